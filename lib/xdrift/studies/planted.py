"""Chapter 7's positive control: do paper B's scores find changes that were planted in the bipolar simulation?"""

import pandas as pd

from xdrift.data.periods import split
from xdrift.datasets import bipolar
from xdrift.studies import score_bands, stability
from xdrift.studies.record import Record, of_periods

EXPECTED = {
    "jitter": "adapting to drift",
    "shimmer": "unstable model",
    "energy": "robust to drift",
    "F0": "dependable",
}
"""What the change in each feature is meant to be called."""


def record(seed: int, *, planted: bool = True) -> Record:
    """The simulation on its schedule."""
    return of_periods(split(bipolar.bipolar(seed, planted=planted)), bipolar.CYCLES)


def control(settings: stability.Settings, n_reruns: int, seed: int) -> pd.DataFrame:
    """The planted record's scaled scores, against the band of the same draws with nothing planted.

    Only a simulation has that band. The record's own band is wider, since its shuffles hold the changes too.
    """
    calm = stability.against_band(record(seed, planted=False), settings, n_reruns, seed)
    changed = record(seed)
    scores = stability.scores(changed, stability.walk(changed, settings), settings, calm.unit)
    table = calm.table.set_index("feature").loc[changed.features]
    for name in (score_bands.S, score_bands.DRIFT, stability.USE):
        table[name] = scores[name]
    return table.assign(diagnosis=score_bands.diagnosed(table), expected=pd.Series(EXPECTED)).reset_index()
