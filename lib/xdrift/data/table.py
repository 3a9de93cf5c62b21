"""A frame of cells as a Dataset: each column gets a role or a reason, and rows go into time order."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from xdrift.data import layout, limits
from xdrift.data.dataset import Dataset
from xdrift.data.labels import read_labels
from xdrift.data.numbers import read_numbers
from xdrift.data.options import Options
from xdrift.data.times import read_times
from xdrift.errors import InputError, some, unknown

MOST_ROWS_WITHOUT_TIME = 0.1
LARGEST = float(np.finfo(np.float32).max)


def from_cells(
    name: str, cells: pd.DataFrame, options: Options, decimal: str | None, notes: list[str]
) -> Dataset:
    """Read `cells`, whose index holds the row numbers that messages should give."""
    limits.check_size(name, *cells.shape)
    if not len(cells):
        raise InputError(f"{name} has a header and no rows. Export the table again.")
    cells = cells.set_axis(layout.unique_names(cells.columns, notes), axis="columns")
    time, label = (None if role is None else _find(role, cells) for role in (options.time, options.label))
    keep, drop = ([_find(each, cells) for each in names] for names in (options.keep, options.drop))
    roles = [role for role in (time, label, *dict.fromkeys(keep), *dict.fromkeys(drop)) if role is not None]
    if twice := [role for role in roles if roles.count(role) > 1]:
        raise InputError(
            f"Column {twice[0]!r} is named twice among time, label, keep and drop. Name it once."
        )

    if time is None:
        notes.append("No time column was named, so the order of the rows stands for time.")
        clock, rows = None, cells.index
    else:
        clock = _in_order(read_times(cells[time], options.date_format, decimal, notes), cells[time], notes)
        rows = clock.index
    order = cells.index.get_indexer(rows)

    dropped = dict.fromkeys(drop, "left out on request")
    candidates = [column for column in cells if column not in (time, label, *drop)]
    values, features = np.empty((len(candidates), len(rows))), list[str]()
    for column in candidates:
        found = _feature(cells[column].take(order), decimal, column in keep, notes)
        if isinstance(found, str):
            dropped[column] = found
        else:
            values[len(features)] = found
            features.append(column)
    y = None if label is None else read_labels(cells[label].take(order), options.positive, notes)
    return Dataset(
        name,
        pd.DataFrame(values[: len(features)].T, columns=features, copy=False),
        y=None if y is None else y.reset_index(drop=True).rename(label),
        time=None if clock is None else clock.reset_index(drop=True).rename(time),
        dropped=dropped,
        notes=notes,
        keep=tuple(keep),
    )


def _find(name: object, cells: pd.DataFrame) -> str:
    if str(name) in cells.columns:
        return str(name)
    alike = [column for column in cells.columns if layout.same_name(column, name)]
    if len(alike) != 1:
        raise unknown("column", name, cells.columns)
    return alike[0]


def _in_order(clock: pd.Series, cells: pd.Series, notes: list[str]) -> pd.Series:
    lost = cells[clock.isna()]
    if len(lost) > MOST_ROWS_WITHOUT_TIME * len(cells):
        raise InputError(
            f"{len(lost):,} of {len(cells):,} cells in the time column {cells.name!r} are not dates or numbers: "
            f"{_cells(lost, 2)}. Check --time, or give --date-format, such as %d/%m/%Y."
        )
    if len(lost):
        notes.append(f"Left out {len(lost):,} row(s) whose time cannot be read: {_cells(lost)}.")
    if clock.nunique() == 1 < len(clock):
        notes.append("Every row has the same time, so the order of the rows stands for time.")
    return clock.dropna().sort_values(kind="stable")


def _feature(cells: pd.Series, decimal: str | None, kept: bool, notes: list[str]) -> pd.Series | str:
    """A column's numbers, or the reason why it has none."""
    values, unread, unit = read_numbers(cells, decimal)
    readable = int(values.notna().sum())
    if len(unread) > readable and not (kept and readable):
        if kept:
            raise InputError(
                f"Column {cells.name!r} is not numeric, so it cannot be kept. Encode it as numbers."
            )
        return "not numeric" + (f" (only {readable:,} cells are numbers)" if readable else "")
    if unit:
        notes.append(f"Column {cells.name!r} was read as numbers in {unit!r}.")
    if len(unread):
        notes.append(
            f"Column {cells.name!r} has {len(unread):,} unreadable cell(s), counted as missing: {_cells(unread)}."
        )
    if (huge := values.abs() > LARGEST).any():
        notes.append(
            f"Column {cells.name!r} has {huge.sum():,} value(s) that are infinite or too large for float32, "
            f"counted as missing: {_cells(cells[huge])}."
        )
        values = values.mask(huge)
    return values


def _cells(cells: pd.Series, most: int = 3) -> str:
    shown: Iterable[str] = (
        f"{'a blank' if pd.isna(cell) else repr(str(cell)[:40])} in row {row}"
        for row, cell in cells.sort_index().head(most).items()
    )
    return some(shown) + (f" and {len(cells) - most:,} more" if len(cells) > most else "")
