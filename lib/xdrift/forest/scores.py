"""Anomaly scores of a scikit-learn IsolationForest, as it stands and after replacing features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table, for_model, like, numbers
from xdrift.forest import kernels
from xdrift.forest.packed import average_path_length, pack, require_fitted


def anomaly_score(forest: Any, X: Table) -> Any:
    """The same values as ``forest.score_samples(X)``, much sooner. Lower is more anomalous.

    Parameters
    ----------
    forest : sklearn.ensemble.IsolationForest
        Fitted, with any settings.
    X : DataFrame or array of shape (rows, features)
        Columns are matched to the forest's by name. NaN takes the branch that scikit-learn gives it.

    Returns
    -------
    Series or array of shape (rows,)

    Examples
    --------
    >>> import numpy as np, xdrift as xd
    >>> from sklearn.ensemble import IsolationForest
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> forest = IsolationForest(random_state=0).fit(X)
    >>> np.allclose(xd.anomaly_score(forest, X), forest.score_samples(X))
    True
    """
    require_fitted(forest)
    table = for_model(forest, X)
    scores = replaced_scores(forest, table, np.empty((len(table), 0), np.int32), table.iloc[:1], [0])
    return like(X, scores[:, 0], name="score")


def replaced_scores(
    forest: Any, table: pd.DataFrame, order: np.ndarray, fill: pd.DataFrame, ks: Sequence[int]
) -> np.ndarray:
    """Scores, rows by `ks`, with each row's first k columns in `order` set to their values in `fill`."""
    values = np.array(numbers(fill, np.float32, what="replacement"), order="C")
    gaps = bool(ks[-1] and np.isnan(values).any())
    order = np.ascontiguousarray(order, np.int32)
    lengths = kernels.path_lengths(
        bits_of(table), pack(forest), order, values.view(np.uint32), gaps, np.array(ks)
    )
    return score_of(forest, lengths)


def score_of(forest: Any, total_length: np.ndarray) -> np.ndarray:
    """The score that belongs to a path length summed over the forest's trees."""
    expected = len(forest.estimators_) * average_path_length(forest.max_samples_)
    return -np.exp2(-total_length / expected) if expected else np.full_like(total_length, -0.5)


def bits_of(table: pd.DataFrame) -> np.ndarray:
    """The table's float32 bits, read-only and contiguous, so that a kernel is compiled at most twice."""
    values = numbers(table, np.float32)
    bits = (values if values.flags.f_contiguous else np.ascontiguousarray(values)).view(np.uint32)
    bits.flags.writeable = False
    return bits
