"""When a column left the reference's distribution, and whether at once or by degrees.

Each row gets one number that tells the latest rows from the reference. A level, a straight ramp and a new
level are fitted to those numbers by least squares; a step is a ramp of no length. The range holds every
start that fits nearly as well as the best one, as in Bai (1997), *Estimation of a change point in multiple
regression models*.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.audit.changes import single_precision
from xdrift.columns import is_category
from xdrift.intervals import batch_of
from xdrift.stats import level_counts
from xdrift.stats.metrics import ranks_among

CELLS = 200
NOISE_BATCHES = 25
NEARLY_AS_WELL = 10.0
"""In units of the noise. A lone step needs 7.35 for 95%; here the noise is estimated and ramps compete."""
STEP_CELLS = 2
"""A step inside a cell looks like a short ramp, so a ramp over this many cells is still a step."""


class Onset(NamedTuple):
    """Positions in the current rows. At `low` 0, the change may have begun before them."""

    start: int
    low: int
    high: int
    shape: str


def onset(before: pd.Series, after: pd.Series, latest: int) -> Onset:
    """Where in `after` the change began that its rows from `latest` on show.

    Examples
    --------
    >>> values = pd.Series([0.0, 1.0] * 300 + [5.0] * 100)
    >>> onset(values[:500], values[500:], latest=150)
    Onset(start=100, low=99, high=101, shape='step')
    """
    signal = _signal(before, after, latest)
    signal -= signal.mean()
    n_before = len(before)
    cell = batch_of(len(after), CELLS)
    edges = np.r_[0, np.bincount(cell).cumsum()]
    fits = _ramp_fits(np.bincount(cell, signal[n_before:]), edges, len(signal))
    first, last = np.unravel_index(fits.argmax(), fits.shape)

    climbed = (np.arange(len(signal)) - n_before + 0.5 - edges[first]) / max(edges[last] - edges[first], 1e-9)
    shape = np.clip(climbed, 0, 1)
    shape -= shape.mean()
    residuals = signal - shape * (shape @ signal) / (shape @ shape)
    noise = max(map(_long_run_variance, np.split(residuals, [n_before])))
    is_near = fits >= (1 - 1e-9) * fits.max() - NEARLY_AS_WELL * noise

    near = np.flatnonzero(is_near.any(axis=1))
    low = int(edges[max(near[0] - 1, 0)])
    high = int(min(edges[near[-1] + 1], len(after) - 1))
    if not np.tril(is_near, STEP_CELLS).any():
        return Onset(int(edges[first]), low, high, "ramp")
    step = _best_step(signal, n_before)
    return Onset(step, min(low, step), max(high, step), "step")


def _ramp_fits(totals: np.ndarray, edges: np.ndarray, n_rows: int) -> np.ndarray:
    """The squares that each ramp explains, by the cell where it starts and the edge where it ends.

    `totals` has each cell's sum of a signal whose mean over all `n_rows` is 0.
    """
    sizes = np.diff(edges)
    climbed = np.maximum((edges[:-1] + edges[1:]) / 2 - edges[:-1, None], 0)
    length = np.maximum(edges - edges[:-1, None], 1)

    def weighted(weights: np.ndarray, power: int) -> np.ndarray:
        """The sum over the cells of `weights` times the ramp's height to this `power`."""
        on_the_ramp = np.pad((climbed**power * weights).cumsum(axis=1), ((0, 0), (1, 0))) / length**power
        on_top = weights.sum() - np.r_[0, weights.cumsum()]
        return on_the_ramp + on_top

    variation = weighted(sizes, 2) - weighted(sizes, 1) ** 2 / n_rows
    return np.triu(np.maximum(weighted(totals, 1), 0) ** 2 / np.maximum(variation, 1e-12))


def _best_step(signal: np.ndarray, n_before: int) -> int:
    """The current row from which a new level fits best."""
    totals_from = signal[::-1].cumsum()[::-1][n_before:]
    rows_from = np.arange(len(totals_from), 0, -1)
    return int((totals_from / np.sqrt(rows_from * (1 - rows_from / len(signal)))).argmax())


def _signal(before: pd.Series, after: pd.Series, latest: int) -> np.ndarray:
    """Of a few plain summaries of each row of both tables, the one that sets the latest rows furthest above."""
    if is_category(before):
        old, new = level_counts.pooled(level_counts.coded([before, after]))
        codes = np.r_[old, new]
        then, now, _ = level_counts.counts([old, new[latest:], codes])
        gained = now / now.sum() - then / then.sum()
        candidates = [codes == gained.argmax(), codes == gained.argmin(), gained[codes] > 0]
    else:
        values = np.concatenate([single_precision(before), single_precision(after)])
        known = single_precision(before.dropna())
        gaps = np.isnan(values)
        # A rank in the reference stops growing at the reference's edge, so the first departure counts most.
        rank = np.where(gaps, 0.5, ranks_among(known, values) / max(len(known), 1))
        candidates = [rank, gaps, np.abs(rank - 0.5)]

    signals = np.array(candidates, float)
    first, last = signals[:, : len(before)], signals[:, len(before) + latest :]
    rises = (last.mean(axis=1) - first.mean(axis=1)) / np.sqrt(first.var(axis=1) + last.var(axis=1) + 1e-6)
    # The last candidate is the vaguest: it cannot tell a rise from a fall. So it must do clearly better.
    best = np.argmax(np.abs(rises) * [1, 1, 0.8])
    return signals[best] if rises[best] >= 0 else -signals[best]


def _long_run_variance(residuals: np.ndarray) -> float:
    """The variance of a sum of neighbouring rows, a row. Batches let in dependence."""
    batch = batch_of(len(residuals), NOISE_BATCHES)
    return (np.bincount(batch, residuals) ** 2 / np.bincount(batch)).mean()
