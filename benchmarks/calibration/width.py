"""The power of the shuffled history against the number of features and of trees, and on a documented change."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import xdrift as xd
from benchmarks.calibration import Outcomes, Suite
from benchmarks.calibration.history import LAST, ROWS, SETTINGS, TRAINING, WEIGHTS, boost
from xdrift.explain.history import CUMULATIVE, History, shuffled_history
from xdrift.models import Model
from xdrift.studies import shuffles
from xdrift.studies.setup import Setup
from xdrift.studies.when import origins

WIDTHS = [f"{width} features" for width in (8, 32, 128, 376)]
INSECTS_ENDS = (12_075, 16_905, 24_150)
"""Half of the rows, 70% of them, and all. The documented change is at row 14,028."""


def cumulative(model: Model, X: pd.DataFrame, y: np.ndarray | None, seed: int) -> History:
    new = {CUMULATIVE: slice(ROWS)}
    return shuffled_history(model, X, y, TRAINING, new, LAST, rng=seed, settle=True, **SETTINGS)[CUMULATIVE]


def normals(case: str, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(ROWS, int(case.split()[0])))).add_prefix("x")


def forest(case: str, seed: int, *, shifted_share: float) -> Outcomes:
    """A share of the features, or at least one, rises by two standard deviations for the last fifth of the rows."""
    X = normals(case, np.random.default_rng(seed))
    for name in X.columns[: max(round(shifted_share * X.shape[1]), 1)]:
        X = xd.plant(X, "shift", name, start=0.8, size=2)
    outcomes: Outcomes = {}
    for n_trees in (100, 300, 3000):
        history = cumulative(xd.adapt(xd.grow_forest(X, n_trees)), X, None, seed)
        outcomes[f"{n_trees} trees, changed"] = history.verdict_of_interval == "yes"
        outcomes[f"mean excess, {n_trees} trees"] = history.excess.value
        outcomes[f"mean moved by chance, {n_trees} trees"] = float(history.null.mean())
    return outcomes


def booster(case: str, seed: int) -> Outcomes:
    """The link of the strongest of four causes is reversed for the last fifth of the rows."""
    rng = np.random.default_rng(seed)
    X = normals(case, rng)
    y = (rng.random(ROWS) < special.expit(X.iloc[:, : len(WEIGHTS)] @ WEIGHTS)).to_numpy(int)
    X = xd.plant(X, "link", "x0", start=0.8, rng=rng)
    history = cumulative(xd.adapt(boost(X, y), refit=boost), X, y, seed)
    return {
        "changed": history.verdict_of_interval == "yes",
        "mean moved by chance": float(history.null.mean()),
    }


def insects(case: str, seed: int) -> Outcomes:
    """A forest on the table's first rows. Only the seed differs between the runs."""
    periods = origins.ending_at(xd.split(xd.load("insects")), int(case.split()[0]))
    outcomes: Outcomes = {}
    for n_trees in (300, 3000):
        setup = Setup(periods, n_trees=n_trees, seed=seed)
        history = shuffles.last_window_history(setup, CUMULATIVE, n_shuffles=19, most_explained=500)
        outcomes[f"{n_trees} trees, changed"] = history.verdict_of_interval == "yes"
        outcomes[f"mean excess, {n_trees} trees"] = history.excess.value
    return outcomes


SUITES = {
    "width-forest": Suite(partial(forest, shifted_share=0), WIDTHS, 20),
    "width-forest-eighth": Suite(partial(forest, shifted_share=1 / 8), WIDTHS, 20),
    "width-boosted": Suite(booster, WIDTHS, 20),
    "insects": Suite(insects, [f"{end} rows" for end in INSECTS_ENDS], 20),
}
