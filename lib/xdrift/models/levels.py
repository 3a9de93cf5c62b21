"""A category's levels, between the way a table spells them and the way a model learnt them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import is_category, of_type, with_columns
from xdrift.data.cells import spelt_as
from xdrift.errors import InputError, some


@dataclass(frozen=True)
class Given:
    """Names the levels of a column that came as plain values, and goes back to the model as such.

    `dtype` is the column's own. It is None if the levels had to be spelt another way. `gaps_are_none` is for
    a column of objects, in which an encoder tells None from NaN.
    """

    dtype: Any
    gaps_are_none: bool = False


def is_typed(kind: Any, known: Sequence[Any]) -> bool:
    """Whether the dtype alone shows that `typed` has nothing to do."""
    if not isinstance(kind, pd.CategoricalDtype):
        return False
    return not known or set(known).issuperset(kind.categories.tolist())


def typed(column: pd.Series, known: Sequence[Any]) -> pd.Series:
    """A column that the model takes for a category: as one, with its levels spelt as in `known`."""
    holds_numbers = not is_category(column)
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if not holds_numbers and (not known or (not is_categorical and isinstance(known[0], str | bool))):
        return column
    codes, distinct = codes_of(column)
    given = distinct.tolist()
    if holds_numbers:
        given = [int(level) if isinstance(level, float) and level.is_integer() else level for level in given]
    spelt = spelt_as(given, known)
    if holds_numbers and known and spelt and isinstance(known[0], str) and set(known).isdisjoint(spelt):
        raise InputError(
            f"The column {column.name!r} holds numbers, and the model knows it as a category with the levels "
            f"{some(map(repr, known))}. Pass those levels, not codes."
        )
    if not holds_numbers and spelt == given:
        return column
    merged, levels = pd.Index(spelt).factorize()
    if not is_categorical or has_codes(column.dtype):
        gaps_are_none = column.dtype == object and (codes < 0).any() and column.iloc[codes.argmin()] is None
        levels = levels.rename(Given(column.dtype if spelt == given else None, bool(gaps_are_none)))
    return from_codes(np.append(merged, -1)[codes], levels, column)


def codes_of(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's code, -1 for a gap, and the levels. A pandas category keeps all its levels, in their order."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories
    return column.factorize(sort=column.dtype != object)


def from_codes(codes: np.ndarray, levels: pd.Index, original: pd.Series) -> pd.Series:
    """The reverse of `codes_of`: a category with the name and the rows of `original`."""
    ordered = isinstance(original.dtype, pd.CategoricalDtype) and original.dtype.ordered
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered), original.index, name=original.name)


def observed(column: pd.Series) -> list[Any]:
    """The levels that occur in `column`."""
    codes, levels = codes_of(column)
    return levels[np.unique(codes[codes >= 0])].tolist()


def coded(column: pd.Series, known: Sequence[Any], gap: float = np.nan) -> np.ndarray:
    """Each row's position in `known`, with `gap` for a gap or a level that is not there."""
    place = {level: position for position, level in enumerate(known)}
    if len(column) == 1:  # a replacement, which is not worth factorizing
        return np.array([place.get(column.tolist()[0], gap)])
    codes, levels = codes_of(column)
    return np.array([place.get(level, gap) for level in levels.tolist()] + [gap])[codes]


def recoded(column: pd.Series, known: Sequence[Any]) -> pd.Series:
    """`column` as a pandas category with just the levels `known`. Any other level becomes a gap."""
    return from_codes(coded(column, known, gap=-1), pd.Index(known), column)


def has_codes(kind: Any) -> bool:
    """Whether a column of this dtype came as plain values, and was made a category by `typed`."""
    return isinstance(kind, pd.CategoricalDtype) and isinstance(kind.categories.name, Given)


def as_given(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with its own values and types again in the columns that `typed` made categories."""
    marked = of_type(table, has_codes)
    return with_columns(table, {j: _plain(column) for j, column in marked.items()})


def _plain(column: pd.Series) -> pd.Series:
    codes, levels = codes_of(column)
    values = pd.Series(levels, name=column.name)
    own = None if levels.name.dtype is None else without_loss(values, levels.name.dtype)
    cells = (values if own is None else own).array.take(codes, allow_fill=True)
    if levels.name.gaps_are_none:
        cells = np.where(codes < 0, np.array(None), np.asarray(cells, object))
    return pd.Series(cells, column.index, cells.dtype, column.name)


def without_loss(values: pd.Series, dtype: Any) -> pd.Series | None:
    """`values` as `dtype`, or None if that would change one, as it would change 0.3 to True."""
    if values.dtype == dtype:
        return values
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            cast = values.astype(dtype)
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        return None
    same_gaps = np.array_equal(cast.isna(), values.isna())
    return cast if same_gaps and cast.dropna().tolist() == values.dropna().tolist() else None


def existing(fill: pd.Series, column: pd.Series, known: Sequence[Any]) -> pd.Series:
    """`fill`, with the mode of `column` in place of any value that is no level of it, such as a median."""
    levels = [*known, *codes_of(column)[1].tolist()]
    values = fill.dropna().unique().tolist()
    spelled = dict(zip(values, spelt_as(values, levels)))
    if absent := [value for value, level in spelled.items() if level not in levels]:
        mode = next(iter(column.mode().tolist()), None)
        warnings.warn(
            f"replacement has {absent[0]!r} for the category {column.name!r}, which has no such level, so "
            f"the commonest one in X, {mode!r}, is used. Pass the training mode.",
            stacklevel=2,
        )
        spelled |= dict.fromkeys(absent, mode)
    return pd.Series([spelled.get(value, np.nan) for value in fill.tolist()], fill.index, dtype=object)
