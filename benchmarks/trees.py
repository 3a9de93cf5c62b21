"""TreeSHAP against its peers, with set-up included and the same threads for all.

Run with ``make bench``. It prints the first table of ``book/reference/performance.md``, and fails if results
that should agree do not. The newest XGBoost needs Python 3.12 or later.
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
import shap
import xgboost
from scipy.special import expit
from sklearn.ensemble import IsolationForest, RandomForestRegressor
from woodelf import WoodelfExplainer

import xdrift as xd
from benchmarks.peers import THREADS, Row, report, timed

ROWS = 60_000
SAMPLED = 6_000
TREES = 300
SHORT_REPEATS = 30


def boosted(rng: np.random.Generator) -> tuple[Any, pd.DataFrame]:
    X = pd.DataFrame(rng.standard_normal((ROWS, 50), np.float32)).add_prefix("x")
    odds = X.to_numpy()[:, :20] @ np.geomspace(1.5, 0.05, 20) + X["x0"] * X["x1"]
    model = xgboost.XGBClassifier(n_estimators=TREES, max_depth=6, learning_rate=0.05, n_jobs=THREADS)
    return model.fit(X, rng.random(ROWS) < expit(odds)), X


def boosted_rows(model: Any, X: pd.DataFrame) -> Iterator[Row]:
    def own(rows: pd.DataFrame) -> np.ndarray:
        return model.get_booster().predict(xgboost.DMatrix(rows), pred_contribs=True)[:, :-1]

    shap_values, ours = timed(lambda: xd.shap_values(model, X))
    expected, theirs = timed(lambda: WoodelfExplainer(model).shap_values(X, verbose=False), 1)
    disputed = ~np.isclose(shap_values, expected, rtol=0, atol=1e-4).all(axis=1)
    assert disputed.sum() < 10  # XGBoost itself settles the odd row on which Woodelf differs
    np.testing.assert_allclose(shap_values[disputed], own(X[disputed]), atol=1e-4)
    yield f"SHAP: {TREES} trees of depth 6, 50 features, {ROWS:,} rows", "Woodelf", ours, theirs, 3

    expected, theirs = timed(lambda: own(X[:SAMPLED]), 1)
    np.testing.assert_allclose(shap_values[:SAMPLED], expected, atol=1e-4)
    peer = f"XGBoost {xgboost.__version__}"
    yield "the same", f"{peer}, scaled from {SAMPLED:,} rows", ours, theirs * ROWS / SAMPLED, 10
    for few, target in ((X[:1], 1), (X[:100], 3.3)):
        _, ours = timed(partial(xd.shap_values, model, few), SHORT_REPEATS)
        _, theirs = timed(partial(own, few), SHORT_REPEATS)
        yield f"the same model on {len(few)}", peer, ours, theirs, target


def shap_rows(work: str, model: Any, X: np.ndarray, sampled: int, target: float) -> Iterator[Row]:
    shap_values, ours = timed(lambda: xd.shap_values(model, X), 2)
    with joblib.Parallel(THREADS) as pool:  # shap holds the interpreter, so it gets processes
        parts = pool(joblib.delayed(_by_shap)(model, part) for part in np.array_split(X[:sampled], THREADS))
    expected, set_up, seconds = zip(*parts)
    np.testing.assert_allclose(shap_values[:sampled], np.concatenate(expected), atol=1e-5)
    theirs = max(set_up) + max(seconds) * len(X) / sampled
    yield work, f"shap's TreeExplainer, scaled from {sampled} rows", ours, theirs, target


def _by_shap(model: Any, rows: np.ndarray) -> tuple[np.ndarray, float, float]:
    explainer, set_up = timed(lambda: shap.TreeExplainer(model), 1)
    values, seconds = timed(lambda: explainer.shap_values(rows, check_additivity=False), 1)
    return values, set_up, seconds


def rows(model: Any, X: pd.DataFrame) -> Iterator[Row]:
    yield from boosted_rows(model, X)
    periods = xd.split(xd.load("transactions"))
    train = np.array(periods.train.values)
    window = np.array(periods.windows[0].values)
    forest = IsolationForest(n_estimators=TREES, random_state=42).fit(train)
    yield from shap_rows(
        f"SHAP: an Isolation Forest, 376 features, {len(window):,} rows", forest, window, 400, 10
    )
    values = X.to_numpy()[:5000]
    deep = RandomForestRegressor(10, max_features=0.3, random_state=0).fit(
        values, values[:, 0] * values[:, 1]
    )
    yield from shap_rows("SHAP: 10 trees of unlimited depth, 500 rows", deep, values[:500], 40, 1)


def seconds_for_classes(X: pd.DataFrame, n_classes: int) -> float:
    """To score and explain every class of a model."""
    fitted = xgboost.XGBClassifier(n_estimators=30, max_depth=4).fit(X, np.arange(len(X)) % n_classes)
    model = xd.adapt(fitted, output=0)
    return timed(lambda: (model.all_scores(X), model.all_explanations(X)))[1]


def main() -> int:
    model, X = boosted(np.random.default_rng(0))
    has_missed = report(rows(model, X))
    _, small = timed(lambda: xd.shap_values(model, X[: ROWS // 10]))
    _, large = timed(lambda: xd.shap_values(model, X))
    print(f"\nTen times the rows take SHAP {large / small:.1f} times as long.")
    few, many = (seconds_for_classes(X[:3000], n_classes) for n_classes in (4, 40))
    print(f"Ten times the classes take scores and SHAP {many / few:.1f} times as long.")
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
