"""The one matcher of names. It pairs a table with another table or a model, and gives its columns plain types.

Columns and rows are matched by their labels where there are any, and otherwise by position. Where labels
disagree, nothing is paired.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from xdrift.data import cells
from xdrift.errors import InputError, some, unknown

Table: TypeAlias = Any
"""A DataFrame of pandas or Polars (or any other that narwhals knows), an array, or the path of a file or folder."""

UNNAMED = "unnamed column"
_PANDAS_UNNAMED = re.compile(r"Unnamed:[ _](\d+)")
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_TIMES = ("datetime", "date", "timedelta")


# Names.


@lru_cache(2**14, typed=True)  # a wide table's names are asked for again and again
def plain_name(name: object) -> str:
    """A column's name without its letter case, spacing or way of composing accents."""
    return _spaced(name).casefold()


@lru_cache(2**14, typed=True)
def words_of(name: object) -> tuple[str, ...]:
    """The words in a name such as ``order_date`` or ``MonthClaimed``, in small letters."""
    return tuple(re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold()))


def places(names: Iterable[Any], columns: Iterable[Any], what: str = "The table") -> list[int | None]:
    """The position of each name among `columns`, or None. The closest spelling counts, and no column serves twice.

    A name may differ in its type, in its spaces, which LightGBM stores as _, and at last in its letter case.

    >>> places(["AGE", "age", "net_pay", 7, "job"], ["7", "net pay", "age", "Age"])
    [3, 2, 1, 0, None]
    """
    names = list(names)
    found: list[int | None] = [None] * len(names)
    for spell in (lambda name: name, str, _spaced, plain_name):
        if None not in found:
            break
        taken = set(found)
        free = defaultdict(list)
        for place, column in enumerate(columns):
            if place not in taken:
                free[spell(column)].append(place)
        for i, name in enumerate(names):
            if found[i] is None and (alike := free[spell(name)]):
                if len(alike) > 1:
                    raise InputError(f"{what} has more than one column named {name!r}. Rename them.")
                found[i] = alike.pop()
    return found


def has(columns: Iterable[Any], name: Any) -> bool:
    """Whether `name` is among `columns`, however it is spelt. None is in no table."""
    spellings = plain_name(name), plain_name(str(name))
    return name is not None and any(plain_name(column) in spellings for column in columns)


def find(name: Any, columns: Collection[Any], kind: str = "column") -> Any:
    """What `columns` calls the column that a user calls `name`."""
    (place,) = places([name], columns)
    if place is None:
        raise unknown(kind, name, columns)
    return list(columns)[place]


def locate(names: Sequence[Any], columns: Sequence[Any], what: str) -> list[int]:
    """`places`, where every name must be there."""
    found = places(names, columns, what)
    if absent := [name for name, place in zip(names, found) if place is None]:
        raise InputError(f"{what} lacks the column {some(map(repr, absent))}. Add it, or correct its name.")
    return [place for place in found if place is not None]


def check_width(expected: int, given: int, what: str) -> None:
    """Refuse too few or too many columns, where they can only be matched by position."""
    if given != expected:
        raise InputError(
            f"{what} has {given} columns where {expected} are expected, and there are no names to "
            "match them by. Pass the same columns in the same order."
        )


def check_unique(columns: pd.Index, what: str) -> None:
    """Refuse columns that cannot be told apart by name."""
    if not columns.is_unique:
        places(columns, columns, what)


def unnamed(names: Iterable[Any]) -> bool:
    """Whether `names` are only positions, as those of a table made from an array are."""
    return all(name == place for place, name in enumerate(names))


def share_no_names(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Whether one has only the positions that a library gave an array's columns, and the other has real names."""
    for positions, names in ((first, second), (second, first)):
        if are_positions(positions):
            return not any(str(name).isdecimal() for name in names)
    return False


def are_positions(names: Sequence[Any]) -> bool:
    """`unnamed`, also where a library has stored the positions as text."""
    return all(str(name) == str(place) for place, name in enumerate(names))


def _spaced(name: object) -> str:
    text = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)  # as XGBoost joins a MultiIndex
    if place := _PANDAS_UNNAMED.fullmatch(text):  # as pandas calls such a column
        text = f"{UNNAMED} {int(place[1]) + 1}"
    return unicodedata.normalize("NFC", " ".join(text.replace("_", " ").split()))


# Tables.


def is_path(table: Any) -> bool:
    """Whether `table` is the path of a file or a folder, or a list of those."""
    paths = table if isinstance(table, list | tuple) and table else [table]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def is_frame(table: Any) -> bool:
    """Whether `table` has names for its columns, as a DataFrame of any library has, or a file."""
    if isinstance(table, pd.DataFrame | np.ndarray):
        return isinstance(table, pd.DataFrame)
    from narwhals.dependencies import is_into_dataframe

    return isinstance(table, str | os.PathLike) or is_into_dataframe(table)


def as_frame(table: Table, names: Sequence[Any] | None = None, *, what: str = "X") -> pd.DataFrame:
    """`table` as a DataFrame, with just the columns `names` and under those. Values and types stay as they are."""
    if names is None:
        frame = as_pandas(table, what)
        check_unique(frame.columns, what)
        return frame
    frame = for_model(table, names, None, what)
    return frame if frame.columns.tolist() == list(names) else frame.set_axis(names, axis="columns")


def for_model(
    X: Table, features: Sequence[Any] | None, n_features: int | None, what: str = "X"
) -> pd.DataFrame:
    """The columns of `X` that a model takes, in its order and under the names that `X` gives them.

    `features` is None for a model that has kept no names, and `n_features` too for a function.
    """
    table = as_pandas(X, what)
    columns = table.columns.tolist()
    if features is None:
        check_width(n_features or len(columns), len(columns), what)
        is_shuffled = n_features and set(columns) == set(range(n_features)) and not unnamed(columns)
        if is_shuffled and what != "reference":  # which is taken to be in the order of training
            raise InputError(
                f"{what} has the columns {some(columns)}, in that order, and the model kept no names to match "
                "them by. Put them in the order of training, and pass them as an array."
            )
    elif columns != list(features):
        if _has_names(X) and not share_no_names(features, columns):
            return table.iloc[:, locate(features, columns, what)]
        check_width(len(features), len(columns), what)
        if unnamed(columns) and not are_positions(features):
            return table.set_axis(features, axis="columns")
    return table


def for_estimator(estimator: Any, X: Table) -> pd.DataFrame:
    """`for_model`, for a forest or a detector that records its features as scikit-learn does."""
    names = getattr(estimator, "feature_names_in_", None)
    return for_model(X, None if names is None else list(names), getattr(estimator, "n_features_in_", None))


def as_pandas(table: Table, what: str) -> pd.DataFrame:
    """Any table as it stands, even with a name twice. A file's columns are typed by the reader."""
    if isinstance(table, pd.DataFrame):
        return table
    if is_path(table):
        from xdrift.data.reader import Reader

        return Reader(exact=True).inputs(table, what)
    if is_frame(table):
        import narwhals

        return narwhals.from_native(table, eager_only=True).to_pandas()
    values = _array(table, what)
    if values.ndim != 2:
        found = f"has shape {values.shape}" if values.ndim else f"is a {type(table).__name__}"
        raise InputError(
            f"{what} {found}. Pass a table of rows by features: a DataFrame, such as a Dataset's .table, "
            "an array or a path."
        )
    return pd.DataFrame(values, copy=False)


def beside(values: Any, table: pd.DataFrame, what: str, given: Table = None) -> pd.DataFrame:
    """One row of `values`, or a row for each of `table`, with the columns of `table`.

    `table` holds a model's columns of the table that the user has `given`, which decides what a position means.
    """
    frame = as_frame(values, what=what)
    given = table if given is None else given
    if is_frame(given) and unnamed(frame.columns):
        _check_one_order(as_frame(given).columns, table.columns, what, is_frame(values))
    frame = as_frame(frame if is_frame(values) else values, table.columns, what=what)
    if len(frame) == 1:
        return frame
    if len(frame) != len(table):
        raise InputError(
            f"{what} has {len(frame):,} rows and X has {len(table):,}. Give one row, or one for each row of X."
        )
    return _on_rows(frame, given, what) if isinstance(values, pd.DataFrame) else frame


def row_values(values: Any, X: Table, what: str) -> np.ndarray:
    """Labels or weights as an array, in the order of the rows of `X`."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(as_frame(X))
    array = _array(values, what)
    if array.ndim == 0 or len(array) != n_rows:
        raise InputError(f"{what} has shape {array.shape}. Give one for each of the table's {n_rows:,} rows.")
    if isinstance(values, pd.Series | pd.DataFrame):
        return np.asarray(_on_rows(values, X, what))
    return array


def like(X: Any, values: np.ndarray, columns: Any = None, name: str | None = None) -> Any:
    """A value a row, or a row of values a row: pandas if `X` was any DataFrame, and an array otherwise."""
    if not _has_names(X):
        return values
    index = X.index if isinstance(X, pd.DataFrame) else None
    if values.ndim == 1:
        return pd.Series(values, index=index, name=name)
    return pd.DataFrame(values, index=index, columns=columns, copy=False)


def _has_names(table: Any) -> bool:
    return is_frame(table) or is_path(table)


def _array(values: Any, what: str) -> np.ndarray:
    if hasattr(type(values), "toarray"):  # it is sparse
        return values.toarray()
    if np.ma.is_masked(values):  # what lies under the mask is no measurement
        return values.astype(float if values.dtype.kind in "biuf" else object).filled(np.nan)
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {what} differ in length. Give each the same columns.") from None


def _check_one_order(given: pd.Index, own: pd.Index, what: str, is_labelled: bool) -> None:
    """Refuse values without names if X and the model order the columns differently. Either could be meant."""
    if is_labelled and set(own) == set(range(len(own))):
        return  # 0, 1 and 2 are then names
    if own.isin(given).all() and given[given.isin(own)].tolist() != own.tolist():
        raise InputError(
            f"{what} has no column names, and X has its columns in another order than the model. Give {what} "
            "as a Series or DataFrame with names, or put X in the model's order."
        )


def _on_rows(values: Any, X: Table, what: str) -> Any:
    """A Series or DataFrame as long as `X`, in the order of the rows of `X`."""
    if not isinstance(X, pd.DataFrame) or values.index.equals(X.index):
        return values
    has_every_row = values.index.is_unique and X.index.isin(values.index).all()
    # The labels 0, 1, 2 may only be those that an array gets. They count if X has just those rows, reordered.
    if values.index.equals(pd.RangeIndex(len(values))) and not (has_every_row and X.index.is_unique):
        return values
    if has_every_row:
        return values.iloc[values.index.get_indexer(X.index)]
    raise InputError(
        f"The row labels of {what} are not those of its table. Give it for the same rows, or pass "
        f"{what}.to_numpy() to match the rows by position."
    )


# Types.


def is_category(column: pd.Series) -> bool:
    """Whether a column holds text, flags or a pandas category, and not numbers or times."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) not in (*_NUMBERS, *_TIMES)
    return column.dtype.kind in "bOSU" and not _is_odd_number(column)


def of_type(table: pd.DataFrame, is_wanted: Callable[[Any], bool]) -> dict[int, pd.Series]:
    """The columns whose dtype is wanted, by their positions. The others, of a wide table, cost next to nothing."""
    return {j: table.iloc[:, j] for j, kind in enumerate(table.dtypes.tolist()) if is_wanted(kind)}


def with_columns(table: pd.DataFrame, changed: Mapping[int, Any]) -> pd.DataFrame:
    """`table` with other values in the columns at some positions. It is itself left alone."""
    table = table.copy(deep=False) if changed else table
    for j, column in changed.items():
        table.isetitem(j, column)
    return table


def plain_type(column: pd.Series) -> pd.Series:
    """Floats for numbers of any special type, a pandas category for Arrow's dictionary, and a plain flag for any."""
    if is_plain_number(column.dtype):
        return column
    if _is_odd_number(column):
        with suppress(OverflowError):  # a whole number beyond any float stays as it is
            return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)
    if column.dtype.name.startswith("dictionary"):
        return column.astype(object).where(column.notna()).astype("category")
    if pd.api.types.infer_dtype(column) == "boolean":
        return column.astype("boolean" if column.hasnans else bool)
    return column


def plain_types(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with the `plain_type` of each column."""
    special = of_type(table, lambda kind: not is_plain_number(kind))
    return with_columns(table, {j: plain_type(column) for j, column in special.items()})


def numbers(table: pd.DataFrame, dtype: Any = np.float64, *, what: str = "X") -> np.ndarray:
    """The values of a table of numbers, however they are typed or spelt, with NaN for gaps."""
    if all(is_plain_number(kind) for kind in set(table.dtypes.tolist())):
        return table.to_numpy(dtype=dtype)
    values = np.empty(table.shape, dtype, order="F")
    for j, (_, column) in enumerate(table.items()):
        values[:, j] = floats(column, what)
    return values


def floats(column: pd.Series, what: str = "X") -> np.ndarray:
    """One column of `numbers`. A stray word is a gap, with a warning, and a column of words is refused."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    notes: list[str] = []
    values = cells.as_numbers(column.set_axis(range(1, len(column) + 1)), what, ".", notes)
    cells.warn(notes)
    return values.to_numpy()


def is_plain_number(kind: Any) -> bool:
    """Whether a dtype is one of NumPy's own for numbers or flags."""
    return isinstance(kind, np.dtype) and kind.kind in "biuf"


def typical_values(table: pd.DataFrame) -> dict[Any, Any]:
    """Each numeric column's median, and any other's commonest value."""
    return {name: _typical(plain_type(column)) for name, column in table.items()}


def median(values: np.ndarray) -> Any:
    """That of the numbers among `values`, or NaN. NumPy sorts in vector instructions, sooner than it selects."""
    count = np.count_nonzero(~np.isnan(values))
    return np.sort(values)[(count - 1) // 2 : count // 2 + 1].mean() if count else np.nan


def _is_odd_number(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in _NUMBERS
    return column.dtype.kind in "iuf" or column.dtype.name.startswith(("decimal", "null"))


def _typical(column: pd.Series) -> Any:
    return median(column.to_numpy()) if column.dtype.kind in "iuf" else column.mode().get(0, np.nan)
