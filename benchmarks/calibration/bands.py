"""How often a score leaves its no-drift band, and whether it finds the changes planted in the bipolar simulation."""

from benchmarks.calibration import Outcomes, Suite, periods_of
from xdrift.intervals import LEVEL
from xdrift.studies import planted, record, score_bands, stability
from xdrift.studies.monitors import TREES
from xdrift.studies.score_bands import DRIFT, SLOW, S
from xdrift.studies.setup import Setup

RERUNS = 19


def bands(scenario: str, seed: int) -> Outcomes:
    walked = record.of_periods(periods_of(scenario, 2000, seed), 6)
    shap = stability.against_band(walked, stability.Settings(n_rounds=8), RERUNS, seed)
    exiffi = stability.of_exiffi(Setup(periods_of(scenario, 6000, seed), n_trees=TREES, seed=seed))
    outcomes = {}
    for name, banded, score, warns in (
        ("SHAP stability", shap, S, score_bands.below),
        ("Wasserstein score", shap, DRIFT, score_bands.above),
        ("ExIFFI stability", exiffi, S, score_bands.below),
    ):
        outcomes[f"{name}, x1 alone"] = warns(banded.table.set_index("feature"), score)["x1"]
        outcomes[f"{name}, all features"] = banded.p_values[score] <= LEVEL
    outcomes["slow drift, all features"] = shap.p_values[SLOW] <= LEVEL
    return outcomes


def diagnoses(band: str, seed: int) -> Outcomes:
    seed += 100  # the changes were designed on lower seeds
    settings = stability.Settings()
    if band == "the band before planting":
        table = planted.control(settings, RERUNS, seed)
    else:
        table = stability.against_band(planted.record(seed), settings, RERUNS, seed).table
    diagnosis = table.set_index("feature")["diagnosis"]
    return {f"{name}: {meant}": diagnosis[name] == meant for name, meant in planted.EXPECTED.items()}


SUITES = {
    "bands": Suite(bands, ["none", "autocorrelated"], 100),
    "diagnoses": Suite(diagnoses, ["the band before planting", "the record's own band"], runs=10),
}
