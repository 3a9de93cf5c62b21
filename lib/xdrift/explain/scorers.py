"""Any model as a score for each row, before and after some of its features are replaced."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import as_frame
from xdrift.errors import InputError
from xdrift.forest.packed import is_forest, require_fitted
from xdrift.forest.scores import anomaly_score, replaced_scores

CHUNK_CELLS = 4_000_000


def is_detector(model: Any) -> bool:
    """Whether `model` scores rows as scikit-learn's outlier detectors do: higher is more normal."""
    return hasattr(model, "score_samples")


def score(model: Any, table: pd.DataFrame) -> np.ndarray:
    """A detector's score, a classifier's probability of its positive class, or a function's value."""
    if is_forest(model):
        return anomaly_score(model, table).to_numpy()
    methods = (
        "score_samples",
        "predict_proba",
        "decision_function",
        "inplace_predict",
        "predict",
        "__call__",
    )
    method = next((name for name in methods if hasattr(model, name)), None)
    if method is None:
        raise InputError(
            f"model is a {type(model).__name__}. Pass a fitted estimator or a function of a table."
        )
    # Arrays stay arrays: for a function that was handed one, and for an estimator fitted on one.
    unnamed = isinstance(table.columns, pd.RangeIndex) or (
        hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_")
    )
    scores = np.asarray(getattr(model, method)(table.to_numpy() if unnamed else table), dtype=float)
    if scores.shape in ((len(table), 1), (len(table), 2)):
        scores = scores[:, -1]
    if scores.shape != (len(table),):
        raise InputError(
            f"The model gave scores of shape {scores.shape} for {len(table):,} rows. Pass a function that "
            "returns one number a row, such as the probability of one class."
        )
    return scores


def typical_values(table: pd.DataFrame) -> dict[Any, Any]:
    """Each numeric column's median, and any other's commonest value."""
    return {
        name: column.median() if column.dtype.kind in "iuf" else next(iter(column.mode()), None)
        for name, column in table.items()
    }


def replacement_table(replacement: Any, table: pd.DataFrame) -> pd.DataFrame:
    """One value for each feature, or a table of them, as a table of one row or of a row for each of `table`."""
    if isinstance(replacement, Mapping | pd.Series):
        replacement = pd.DataFrame([dict(replacement)])
    elif np.ndim(replacement) < 2:
        values = np.full(table.shape[1], replacement) if np.ndim(replacement) == 0 else replacement
        replacement = pd.DataFrame([list(values)])
    fill = as_frame(replacement, table.columns, what="replacement")
    if len(fill) not in (1, len(table)):
        raise InputError(
            f"replacement has {len(fill):,} rows. Give one, or one for each of the {len(table):,}."
        )
    return fill


def scores_after(
    model: Any, table: pd.DataFrame, order: np.ndarray, fill: pd.DataFrame, ks: Sequence[int]
) -> np.ndarray:
    """Scores, rows by `ks`, with each row's first k columns in `order` set to their values in `fill`."""
    if is_forest(model):
        require_fitted(model)
        return replaced_scores(model, table, order, fill, ks)
    scores, step = np.empty((len(table), len(ks))), max(CHUNK_CELLS // table.shape[1], 1)
    for start in range(0, len(table), step):
        rows = slice(start, start + step)
        part, values = table.iloc[rows], fill if len(fill) == 1 else fill.iloc[rows]
        for column, k in enumerate(ks):
            chosen = np.zeros(part.shape, bool)
            np.put_along_axis(chosen, order[rows, :k], True, axis=1)
            scores[rows, column] = score(model, _replaced(part, chosen, values))
    return scores


def _replaced(table: pd.DataFrame, chosen: np.ndarray, fill: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for j, (name, column) in enumerate(table.items()):
        if chosen[:, j].any():
            mixed = pd.Series(
                np.where(chosen[:, j], fill.iloc[:, j].to_numpy(), column.to_numpy()), table.index
            )
            # Whole numbers may need a fractional median; categories, text and flags keep their type.
            column = mixed if column.dtype.kind in "iuf" else mixed.astype(column.dtype)
        columns[name] = column
    return pd.DataFrame(columns, columns=table.columns)
