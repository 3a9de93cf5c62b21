"""Performance before the labels come, after NannyML's confidence-based and direct loss estimation.

Both learn from labelled reference rows what a score is worth, and assume that this still holds. So they see
rows that have become harder, and never a change in the link to the label.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import is_category
from xdrift.intervals import Estimate, batch_of
from xdrift.stats import level_counts
from xdrift.stats.metrics import roc_auc_estimate
from xdrift.stats.samples import evenly

CALIBRATED_ROWS = 50_000
FITTED_ROWS = 5000
HELD_BACK = {"eta": 0.12, "min_child_weight": 5, "lambda": 10, "max_bin": 64}

Predictor = Callable[[np.ndarray], np.ndarray]


def calibrator(y: np.ndarray, scores: np.ndarray) -> Predictor:
    """A function from scores to the share of positives that such scores had. Higher must mean positive.

    >>> calibrator(np.array([0, 0, 1, 0, 1, 1]), np.arange(6.0))(np.array([0, 2.5, 9])).tolist()
    [0.0, 0.5, 1.0]
    """
    from sklearn.isotonic import IsotonicRegression

    rows = evenly(np.flatnonzero(np.isfinite(y) & np.isfinite(scores)), CALIBRATED_ROWS)
    return IsotonicRegression(out_of_bounds="clip").fit(scores[rows].astype(float), y[rows]).predict


def expected_roc_auc(scores: np.ndarray, chances: np.ndarray, source: str = "rows") -> Estimate:
    """The ROC-AUC of `scores`, if each row counts as a positive with its chance and as a negative otherwise.

    The rows are in time order. The interval covers the rows, and not the chances' own error.

    >>> round(float(expected_roc_auc(np.array([1.0, 2.0]), np.array([0.2, 0.8])).value), 2)
    0.8
    """
    as_positive_then_negative = np.repeat([1, 0], len(scores))
    return roc_auc_estimate(
        as_positive_then_negative,
        np.tile(scores, 2),
        source,
        weights=np.r_[chances, 1 - chances],
        batch=np.tile(batch_of(len(scores)), 2),
    )


def error_model(X: np.ndarray, y: np.ndarray, predictions: np.ndarray) -> Callable[..., np.ndarray]:
    """A function from rows and their predictions to the absolute error that such rows had.

    The mean of its result estimates the mean absolute error. `X` holds numbers, with codes for categories.
    """
    rows = evenly(np.flatnonzero(np.isfinite(predictions - y)), FITTED_ROWS)
    errors = np.abs(predictions - y)[rows]
    predict = small_model(np.column_stack([X[rows], predictions[rows]]), errors, (60, 4), **HELD_BACK)

    def expected_error(rows: np.ndarray, their_predictions: np.ndarray) -> np.ndarray:
        return np.maximum(predict(np.column_stack([rows, their_predictions])), 0)

    return expected_error


def small_model(X: np.ndarray, y: np.ndarray, size: tuple[int, int], **settings: Any) -> Predictor:
    """Boosted trees, of the number and depth in `size`, fitted to the rows whose `y` is known. They need no seed."""
    import xgboost

    is_known = np.isfinite(y)
    target = y[is_known]
    n_trees, depth = size
    centre, unit = (0.0, 1.0) if np.isin(target, (0, 1)).all() else (target.mean(), target.std() or 1.0)
    data = xgboost.DMatrix(_finite(X[is_known]), nthread=1)
    predict = boosted(data, (target - centre) / unit, n_trees, {"max_depth": depth, "eta": 0.1} | settings)
    return lambda new: centre + unit * predict(_finite(new)).astype(float)


def boosted(data: Any, target: np.ndarray, n_trees: int, settings: dict[str, Any]) -> Predictor:
    """XGBoost's trees on one thread. `data` is its matrix of the rows, which can serve one target after another."""
    import xgboost

    if np.ptp(target) == 0:
        return lambda new: np.full(len(new), target[0])
    objective = "binary:logistic" if np.isin(target, (0, 1)).all() else "reg:squarederror"
    data.set_label(target)
    trees = xgboost.Booster(settings | {"objective": objective, "nthread": 1}, [data])
    for number in range(n_trees):  # xgboost.train spends a quarter of a small fit on its callbacks
        trees.update(data, number)
    return trees.inplace_predict


def coded(tables: list[pd.DataFrame]) -> list[np.ndarray]:
    """Tables with the same columns as arrays of numbers, with one code for each level of a category."""
    arrays = [np.empty(table.shape, order="F") for table in tables]
    for place in range(tables[0].shape[1]):
        parts = [table.iloc[:, place] for table in tables]
        for array, values in zip(arrays, level_counts.coded(parts) if is_category(parts[0]) else parts):
            array[:, place] = values
    return arrays


def _finite(X: np.ndarray) -> np.ndarray:
    """XGBoost refuses what single precision cannot hold."""
    return np.clip(X, -1e37, 1e37).astype(np.float32)
