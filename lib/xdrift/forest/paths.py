"""A row's paths as scikit-learn itself reports them: for showing ExIFFI at work, and for checking it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import for_model, numbers
from xdrift.forest.exiffi import exiffi
from xdrift.forest.packed import average_path_length, split_columns
from xdrift.forest.scores import score_of


def path_through(forest: Any, row: pd.DataFrame, tree: int = 0) -> pd.DataFrame:
    """The splits that a table of one row meets in one tree, with the credit that each earns."""
    row = for_model(forest, row)
    fitted = forest.estimators_[tree].tree_
    nodes = list(_visits(forest, row))[tree].indices
    columns, sizes = split_columns(forest)[tree][nodes[:-1]], fitted.n_node_samples[nodes]
    return pd.DataFrame(
        {
            "feature": row.columns[columns],
            "value": row.to_numpy()[0, columns],
            "threshold": fitted.threshold[nodes[:-1]],
            "rows_before": sizes[:-1],
            "rows_after": sizes[1:],
            "credit": sizes[:-1] / sizes[1:],
        }
    )


def path_validity(forest: Any, X: pd.DataFrame) -> dict[str, float]:
    """Whether importance is non-zero exactly on the paths' features, and the paths give the score."""
    X = for_model(forest, X)
    on_path, length = np.zeros(X.shape, bool), np.zeros(len(X))
    for estimator, columns, visits in zip(forest.estimators_, split_columns(forest), _visits(forest, X)):
        rows, nodes = visits.nonzero()
        splits = estimator.tree_.children_left[nodes] >= 0
        on_path[rows[splits], columns[nodes[splits]]] = True
        allowance = average_path_length(estimator.tree_.n_node_samples[nodes])
        length += np.bincount(rows, np.where(splits, 1, allowance))
    return {
        "rows": len(X),
        "rows_that_match": int(((exiffi(forest, X).to_numpy() > 0) == on_path).all(axis=1).sum()),
        "largest_score_error": np.abs(score_of(forest, length) - forest.score_samples(X)).max(),
    }


def _visits(forest: Any, X: pd.DataFrame) -> Iterator[Any]:
    values = numbers(X, np.float32)
    for estimator, columns in zip(forest.estimators_, forest.estimators_features_):
        yield estimator.tree_.decision_path(values[:, columns] if len(columns) < X.shape[1] else values)
