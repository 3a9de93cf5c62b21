"""Fidelity: how far the score moves when the features that an explanation names are replaced."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table, beside, is_frame, like, numbers
from xdrift.errors import InputError, checked_count
from xdrift.explain.ranking import top_features
from xdrift.explain.replacements import replacement_table
from xdrift.models import Model, adapt
from xdrift.stats.samples import evenly

EPS = 1e-12
ROWS_FOR_THE_SIGN = 1000


def fidelity(
    model: Any,
    X: Table,
    importance: Any,
    replacement: Any,
    k: int | Sequence[int] = 5,
    *,
    signed: bool = False,
    relative: bool | None = None,
) -> Any:
    """The change in each row's score when its `k` most important features are replaced.

    With s the score and x' the changed row, it is ``|s(x') - s(x)|``. For an outlier detector that is divided
    by ``|s(x)| + 1e-12``, as in Ozechi (arXiv:2610.05379).

    Parameters
    ----------
    model : fitted estimator, function or the result of `adapt`
        The score is ``score_samples``, or else the positive class's ``predict_proba``, or else
        ``decision_function`` or ``predict``. A function takes a table and returns a number for each row.
    X : DataFrame or array of shape (rows, features)
    importance : DataFrame or array of shape (rows, features), or one value per feature
        Ranked by absolute value, so signed SHAP values work as they are. Ties go to the earlier column.
        The rows of a DataFrame are matched to those of `X` by their labels, and its columns by their names.
    replacement : Series, dict or array
        One value for each feature, usually the training median, or a category's mode; or a table with a row
        for each row of `X`.
    k : int or list of int
    signed : bool
        Keep the sign of the change. For an outlier detector, positive means more normal.
    relative : bool, optional
        Whether to divide by the score. By default only a detector's change is divided, since the rows with a
        probability near zero would rule a mean. Nor is it divided if the scores of `X` cross zero.

    Returns
    -------
    Series or array of shape (rows,)
        With a list of `k`, a table with a column for each.

    Examples
    --------
    >>> import pandas as pd, xdrift as xd
    >>> X = pd.DataFrame({"a": [3.0], "b": [1.0]})
    >>> total = lambda table: table["a"] + table["b"]
    >>> xd.fidelity(total, X, {"a": 0.9, "b": 0.1}, {"a": 0, "b": 0}, k=1).round(2).tolist()
    [3.0]
    """
    model = adapt(model)
    table = model.table(X)
    ks = [checked_k(each, table) for each in (k if np.ndim(k) else [k])]  # type: ignore[union-attr]
    if not ks:
        raise InputError(
            f"k is empty. Give at least one whole number from 1 to the {table.shape[1]} features."
        )
    order = ranked(importance, table, max(ks), X)
    fill = replacement_table(replacement, table, X)
    values = changes(model, table, order, fill, ks, is_relative(model, table, relative))
    values = values if signed else np.abs(values)
    return like(X, values if np.ndim(k) else values[:, 0], ks, "fidelity")


def checked_k(k: Any, table: pd.DataFrame) -> int:
    """`k`, if that many features can be replaced."""
    try:
        return checked_count("k", k, most=table.shape[1])
    except InputError:
        shown = repr(k) if isinstance(k, str) else k
        raise InputError(
            f"k is {shown}; it must be a whole number from 1 to the {table.shape[1]} features."
        ) from None


def is_relative(model: Model, table: pd.DataFrame, relative: bool | None = None) -> bool:
    """Whether a change is divided by the score: as the user says, or else for a detector alone.

    Some detectors' scores cross zero, as those of PyOD's ``IForest`` do. One row near zero would then outweigh
    all the rest, so their changes are not divided either.
    """
    if relative is not None:
        return bool(relative)
    if model.kind != "detector":
        return False
    scores = model.score(table.iloc[evenly(np.arange(len(table)), ROWS_FOR_THE_SIGN)])
    return bool((scores < 0).all() or (scores > 0).all())


def ranked(importance: Any, table: pd.DataFrame, k: int, given: Table = None) -> np.ndarray:
    """The positions in `table` of each row's `k` features with the largest absolute importance.

    `table` holds the model's columns of the table that the user has `given`.
    """
    values = _matched(importance, table, given)
    order = top_features(np.abs(values) if values.min(initial=0) < 0 else values, k)
    return np.broadcast_to(order, (len(table), k))


def importance_table(importance: Any, table: pd.DataFrame) -> pd.DataFrame:
    """Importance in any form that `fidelity` takes, as floats on the rows and columns of `table`."""
    return pd.DataFrame(np.broadcast_to(_matched(importance, table), table.shape), table.index, table.columns)


def _matched(importance: Any, table: pd.DataFrame, given: Table = None) -> np.ndarray:
    if hasattr(importance, "base_values"):  # a shap.Explanation
        values = importance.values[..., -1] if importance.values.ndim == 3 else importance.values
        index = table.index if len(values) == len(table) else None  # it has no row labels
        importance = pd.DataFrame(values, index, importance.feature_names)
    if isinstance(importance, dict | pd.Series):
        importance = pd.Series(importance).to_frame().T
    elif not is_frame(importance) and np.ndim(importance) == 1:
        importance = np.array([list(importance)], object)
    values = numbers(beside(importance, table, "importance", given), what="importance")
    if np.isnan(values.min(initial=0)):
        raise InputError("importance holds NaN. Fill it with 0 where a feature has no importance.")
    return values


def changes(
    model: Any,
    table: pd.DataFrame,
    order: np.ndarray,
    fill: pd.DataFrame,
    ks: Sequence[int],
    relative: bool = True,
    before: np.ndarray | None = None,
) -> np.ndarray:
    """The signed change in score, rows by `ks`, when the first k features in `order` are replaced.

    `before` has the rows' own scores, if they are known already.
    """
    steps = sorted({0, *ks} if before is None else set(ks))
    scores = adapt(model).scores_after(table, order, fill, steps)
    original = scores[:, :1] if before is None else before[:, None]
    change = scores[:, [steps.index(k) for k in ks]] - original
    return change / (np.abs(original) + EPS) if relative else change


def random_order(table: Table, k: int, rng: np.random.Generator) -> np.ndarray:
    """For each row, `k` features drawn uniformly without replacement."""
    n_rows, n_features = table.shape
    order = np.tile(np.arange(n_features, dtype=np.int32), (n_rows, 1))
    rows = np.arange(n_rows)
    for place in range(k):
        other = rng.integers(place, n_features, n_rows)
        order[rows, other], order[:, place] = order[:, place].copy(), order[rows, other]
    return order[:, :k].copy()  # a view would keep all the columns
