"""Matching tables to one another and to models: by name where there are names, else by position."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from xdrift.errors import InputError, some

Table: TypeAlias = pd.DataFrame | np.ndarray


def as_frame(table: Any, names: Sequence[Any] | None = None, *, what: str = "X") -> pd.DataFrame:
    """`table` as a DataFrame with just the columns `names`, in that order, without a copy if possible."""
    if not isinstance(table, pd.DataFrame):
        values = table.toarray() if sparse.issparse(table) else np.asarray(table)
        if values.ndim != 2:
            raise InputError(f"{what} has shape {values.shape}. Pass a table of rows by features.")
        table = pd.DataFrame(values, copy=False)
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()].unique()
        raise InputError(f"{what} has more than one column named {some(map(repr, twice))}. Rename them.")
    if names is None or list(table.columns) == list(names):
        return table
    if _unnamed(table.columns) or _unnamed(names):
        if table.shape[1] != len(names):
            raise InputError(
                f"{what} has {table.shape[1]} columns where {len(names)} are expected, and there are no "
                "names to match them by. Pass the same columns in the same order."
            )
        return table.set_axis(names, axis="columns")
    if absent := [name for name in names if name not in table.columns]:
        raise InputError(f"{what} lacks the column {some(map(repr, absent))}. Add it, or correct its name.")
    return table[list(names)]


def for_model(model: Any, X: Any) -> pd.DataFrame:
    """`X` with the columns that `model` was fitted on."""
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
    table = as_frame(X, None if names is None else list(names))
    expected = getattr(model, "n_features_in_", table.shape[1])
    if table.shape[1] != expected:
        raise InputError(
            f"X has {table.shape[1]} columns, and the model was fitted on {expected} unnamed ones. "
            "Pass the same columns in the same order."
        )
    return table


def numbers(table: pd.DataFrame, dtype: Any = np.float64, *, what: str = "X") -> np.ndarray:
    """The values of a numeric table, with NaN for gaps."""
    if text := [name for name, kind in table.dtypes.items() if kind.kind not in "biuf"]:
        try:
            table = table.astype(dict.fromkeys(text, float))
        except (TypeError, ValueError):
            raise InputError(
                f"{what} has columns that are not numeric: {some(map(repr, text))}. Encode or drop them."
            ) from None
    return table.to_numpy(dtype=dtype)


def like(X: Any, values: np.ndarray, columns: Any = None, name: str | None = None) -> Any:
    """A value a row, or a row of values a row: pandas if `X` was pandas, and an array otherwise."""
    if not isinstance(X, pd.DataFrame):
        return values
    if values.ndim == 1:
        return pd.Series(values, index=X.index, name=name)
    return pd.DataFrame(values, index=X.index, columns=columns, copy=False)


def _unnamed(names: Sequence[Any]) -> bool:
    return list(names) == list(range(len(names)))
