"""How often an interval covers the mean over all seeds and all rows."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

import xdrift as xd
from benchmarks.calibration import Outcomes, Suite
from xdrift.intervals import Estimate
from xdrift.studies import detection, plans, probes, transfer
from xdrift.studies.plans import STATIC
from xdrift.studies.setup import Setup
from xdrift.studies.tables import pick

TREES = 40
K = 3
WINDOW = 1000
OTHER_SEEDS = 60
FRESH_ROWS = 600


def coverage(scenario: str, seed: int) -> Outcomes:
    """Nothing drifts, so a change is truly 0. A level's truth comes from other seeds on fresh independent rows."""
    periods = xd.split(xd.simulate(scenario, n_rows=5 * WINDOW, rng=[seed, *scenario.encode()]), windows=2)
    setup = Setup(periods, k=K, seed=seed, n_trees=TREES)
    cells = probes.explanations(setup, plans.static).set_index(["model", "window", "measure"])["estimate"]
    first = cells[STATIC, "W1", probes.FIDELITY]
    last = cells[STATIC, "W2", probes.FIDELITY]
    roc = pick(detection.grid(setup, plans.static), measure="ROC-AUC")["estimate"].tolist()
    ratio = pick(transfer.table(setup), model="cumulative", measure="ratio")["estimate"].iloc[-1]
    own, old, new, auc = _truth(replace(setup, seed=seed + 10**6))
    pairs: dict[str, tuple[Estimate, float]] = {
        "mean fidelity": (last, own),
        "change in fidelity": (last / first - 1, 0),
        "change in entropy": (cells[STATIC, "W2", "entropy"] - cells[STATIC, "W1", "entropy"], 0),
        "ROC-AUC": (roc[1], auc),
        "change in ROC-AUC": (roc[1] / roc[0] - 1, 0),
        "transfer ratio": (ratio, old / new),
    }
    return {
        name: each.interval().low <= truth <= each.interval().high for name, (each, truth) in pairs.items()
    }


def _truth(setup: Setup) -> np.ndarray:
    """The old model's own fidelity, the new model's by old and by new explanations, and the old one's ROC-AUC."""
    periods = setup.periods
    by_seed = []
    fresh = xd.split(xd.simulate("none", n_rows=OTHER_SEEDS * FRESH_ROWS, rng=setup.seed)).rows
    for i in range(OTHER_SEEDS):
        rows = fresh.take(slice(i * FRESH_ROWS, (i + 1) * FRESH_ROWS))
        old = setup.fit((0, len(periods.train)), i)
        new = setup.fit((0, len(periods.rows)), i)
        before = setup.explainer.explain(old, rows.X)
        after = setup.explainer.explain(new, rows.X)
        pairs = ((old, before), (new, before), (new, after))
        means = [xd.fidelity(forest, rows.X, named, setup.fill, K).mean() for forest, named in pairs]
        by_seed.append([*means, roc_auc_score(rows.y, -old.score(rows.X))])
    return np.mean(by_seed, axis=0)


SUITES = {"coverage": Suite(coverage, ["none", "autocorrelated"])}
