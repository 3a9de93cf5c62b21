"""False alarms and power of the shuffled history, for forests and for boosted trees, and its interval's coverage."""

from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from scipy import signal, special

import xdrift as xd
from benchmarks.calibration import Outcomes, Suite
from xdrift.explain.history import CUMULATIVE, REAL_SEEDS, WINDOW_ONLY, History, shuffled_history
from xdrift.explain.wandering import Stretch, swings
from xdrift.models import Model
from xdrift.stats.blocks import BLOCKS_IN_WINDOW

ROWS = 6000
FEATURES = ["x1", "x2", "x3", "x4", "x5"]
TRAINING = slice(ROWS * 6 // 10)
LAST = slice(ROWS * 9 // 10, ROWS)
NEW = {CUMULATIVE: slice(ROWS), WINDOW_ONLY: LAST}
SETTINGS: dict[str, Any] = {"n_shuffles": 19, "most_explained": 200}
FOREST_TREES = 100
BOOSTED = {"objective": "binary:logistic", "eta": 0.5, "max_depth": 3, "max_bin": 32, "nthread": 1}
ROUNDS = 10
WEIGHTS = np.array([1.5, -1, 1, 0.5, 0])
"""Of the features, in the label's log-odds."""
MEMORIES = {"independent": 0.0} | {f"AR({memory})": memory for memory in (0.9, 0.99, 0.995, 0.999, 0.9995)}


def autoregressive(noise: np.ndarray, memory: float) -> np.ndarray:
    """Columns of standard normal `noise` as AR(1) series of variance 1, stationary from their first row."""
    shocks = noise * np.sqrt(1 - memory**2)
    shocks[0] = noise[0]
    return signal.lfilter([1], [1, -memory], shocks, axis=0)


def simulate(case: str, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """A case is one of `MEMORIES`, perhaps with a change in the last fifth: "AR(0.9), step 1.5" or ", link 1".

    A step raises x1 by so many standard deviations. A link of 1 reverses the effect of x2.
    """
    memory, _, change = case.partition(", ")
    kind, _, size = change.partition(" ")
    late = float(size or 0) * (np.arange(ROWS) >= 0.8 * ROWS)
    values = autoregressive(rng.normal(size=(ROWS, len(FEATURES))), MEMORIES[memory])
    if kind == "step":
        values[:, 0] += late
    log_odds = values @ WEIGHTS
    if kind == "link":
        log_odds -= 2 * late * WEIGHTS[1] * values[:, 1]
    return pd.DataFrame(values, columns=FEATURES), (rng.random(ROWS) < special.expit(log_odds)).astype(int)


def boost(X: pd.DataFrame, y: np.ndarray, seed: int = 0) -> xgboost.Booster:
    """XGBoost without its scikit-learn wrapper, which would take most of the time. It ignores its seed."""
    return xgboost.train(BOOSTED, xgboost.DMatrix(X.to_numpy(), y, feature_names=list(X)), ROUNDS)


@cache
def learner(name: str, n_trees: int = FOREST_TREES) -> Model:
    """Only its refits are used, so any rows will do."""
    X, y = simulate("independent", np.random.default_rng(0))
    return xd.adapt(xd.grow_forest(X, n_trees)) if name == "forest" else xd.adapt(boost(X, y), refit=boost)


def rules_out_a_yes(X: pd.DataFrame) -> bool:
    """Whether every feature wanders and none dwarfs its swings. Then no model can say yes, and none is fitted."""
    block = np.arange(ROWS) // (len(X[LAST]) // BLOCKS_IN_WINDOW)
    training, later = (Stretch(X[part], block[part]) for part in (TRAINING, slice(TRAINING.stop, ROWS)))
    table = swings(training, later, X[LAST])
    return table["wanders"].all() and not table["dwarfs"].any()


def changes(name: str, case: str, seed: int) -> Outcomes:
    """Whether each kind of new model says yes. Shuffling stops once a yes is out of reach."""
    X, y = simulate(case, np.random.default_rng([seed, *case.encode()]))
    if rules_out_a_yes(X):
        return {f"{model}, yes": False for model in NEW}
    settings = SETTINGS | {"n_seeds": REAL_SEEDS if name == "forest" else 1}
    histories = shuffled_history(learner(name), X, y, TRAINING, NEW, LAST, rng=seed, settle=True, **settings)
    return {f"{model}, yes": history.verdict == "yes" for model, history in histories.items()}


def large_change(n_trees: int, seed: Any, **settings: Any) -> History:
    """A step of 6, whose excess varies far more from seed to seed than the shuffles do."""
    X, _ = simulate("independent, step 6", np.random.default_rng(0))
    new = {CUMULATIVE: NEW[CUMULATIVE]}
    model = learner("forest", n_trees)
    return shuffled_history(model, X, None, TRAINING, new, LAST, rng=seed, **SETTINGS | settings)[CUMULATIVE]


@cache
def mean_over_seeds(n_trees: int) -> float:
    return large_change(n_trees, [0, 1], n_seeds=400, n_shuffles=99).excess.value


def coverage(case: str, seed: int) -> Outcomes:
    """Whether one run's interval holds the excess's mean over 400 other seeds."""
    n_trees = int(case.split()[0])
    excess = large_change(n_trees, seed).excess
    return {"covers the mean over seeds": excess.low <= mean_over_seeds(n_trees) <= excess.high}


forest = partial(changes, "forest")
boosted = partial(changes, "boosted")
STEPS = ["independent, step 1.5", "AR(0.9), step 1.5"]
SUITES = {
    "history-forest": Suite(forest, [*MEMORIES, *STEPS]),
    "history-boosted": Suite(boosted, [*MEMORIES, *STEPS]),
    "history-coverage": Suite(coverage, ["50 trees", "300 trees"]),
    "history-forest-power": Suite(
        forest, [*(f"independent, step {size}" for size in (0.25, 0.5, 1)), "AR(0.999), step 8"], 20
    ),
    "history-boosted-power": Suite(boosted, [f"independent, link {size}" for size in (0.25, 0.5, 1)], 20),
}
