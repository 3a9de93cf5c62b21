"""A table's clock: which column it is, which of its times are real, and the order of the rows."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift import columns
from xdrift.data.cells import Caution, rows_named
from xdrift.data.kinds import FEW_LEVELS
from xdrift.data.options import Options
from xdrift.data.sources import Cells
from xdrift.data.times import (
    DATE_NAMES,
    DATE_WORDS,
    GIVE_FORMAT,
    as_days,
    holds_dates,
    is_named_as_date,
    read_times,
)
from xdrift.errors import InputError, some
from xdrift.stats.samples import evenly

MOST_ROWS_WITHOUT_TIME = 0.1
SAMPLE_ROWS = 2000
NO_CLOCK = "No time column was named, so the order of the rows stands for time."
OWN_CLOCK = "No time column was named, so the rows were put in the order of"
IN_ORDER = 0.9
"""The rank correlation with the row number from which dates count as running with the rows, or against them."""

_FIRST_DAY, _LAST_DAY = np.array(["1901", "2200"], "datetime64[D]").astype(float)
_CLOCK_WORDS = DATE_WORDS | {"time", "index", "stamp"}
_OTHER_EVENTS = {"birth", "birthday", "birthdate", "born", "dob", "expiry", "expires", "expiration", "due"}
_OTHER_EVENTS |= {"maturity", "opened", "joined", "signup", "hired", "registered", "since", "first", "last"}
"""Words for a date that describes a row's subject, and not when the row happened."""


class Clock(NamedTuple):
    """The time column, its times in order, and the positions of their rows. A row without a time has none."""

    column: Any
    times: pd.Series | None
    order: np.ndarray


def read_clock(
    cells: Cells, options: Options, taken: Collection[Any], features: Collection[Any], notes: list[str]
) -> Clock:
    """The clock that `options` names, or else the table's own.

    The columns that are `taken` have another role, and `features` are those that a model reads.
    """
    table = cells.table
    if options.time is not None:
        column = columns.find(options.time, table.columns)
    elif (column := _own_clock(cells, options.date_format, taken, features)) is not None:
        notes.append(Caution(f"{OWN_CLOCK} {column!r}."))
    else:
        notes.append(NO_CLOCK)
        return Clock(None, None, np.arange(len(table)))

    times = read_times(cells.column(column), options.date_format, cells.decimal, notes).rename(column)
    _check_not_year_last(times)
    is_placeholder = _placeholders(times)
    n_empty = table[times.isna()].isna().all(axis="columns").sum()  # such rows may only set groups apart
    if (times.isna() | is_placeholder).sum() - n_empty > MOST_ROWS_WITHOUT_TIME * len(table):
        raise _too_many_lost(times, times[is_placeholder])
    causes = {"cannot be read": times.isna(), "is a placeholder, far from all the others": is_placeholder}
    for cause, is_lost in causes.items():
        if len(rows := table.index[is_lost]):
            notes.append(Caution(f"Left out {len(rows):,} row(s) whose time {cause}: {rows_named(rows)}."))
    times = times[~is_placeholder].dropna().sort_values(kind="stable")
    return Clock(column, times.reset_index(drop=True), table.index.get_indexer(times.index))


def holds_any_dates(column: pd.Series) -> bool:
    """Whether a column holds dates, also as numbers such as 20240131 under the name of a date."""
    if column.dtype.kind in "iuf" and _may_number_dates(column.name):
        return read_times(column.head(SAMPLE_ROWS), None, ".", []).dtype.kind == "M"
    return holds_dates(column)


def _check_not_year_last(times: pd.Series) -> None:
    """Refuse dates such as 31012024, which as numbers would be sorted by their days."""
    if times.dtype.kind != "f":
        return
    first = times.dropna().head(SAMPLE_ROWS).map("{:08.0f}".format)
    if first.size and first.str.fullmatch(r"([0-3]\d){2}(19|20)\d\d").all() and first.str[:4].nunique() > 1:
        raise InputError(
            f"The time column {times.name!r} seems to hold dates with the year last. {GIVE_FORMAT} %d%m%Y or %m%d%Y."
        )


def _too_many_lost(times: pd.Series, placeholders: pd.Series) -> InputError:
    unread = times.index[times.isna()]
    if len(unread) >= len(placeholders):
        return InputError(
            f"{len(unread):,} of {len(times):,} cells in the time column {times.name!r} are not dates or numbers: "
            f"{rows_named(unread)}. Check --time, or give --date-format, such as %d/%m/%Y."
        )
    return InputError(
        f"{len(placeholders):,} of {len(times):,} times in {times.name!r} are placeholders, such as "
        f"{placeholders.iloc[0].date()}: {rows_named(placeholders.index)}. Correct or remove those rows."
    )


def _placeholders(times: pd.Series) -> pd.Series:
    """Flags for dates such as 1900-01-01 or 9999-12-31, which stand for "unknown" or "not yet".

    Up to three dates at either end count, if more than a year parts them from the rest, and that gap is ten
    times any other.
    """
    if times.dtype.kind != "M":
        return pd.Series(False, times.index)
    days = np.floor(as_days(times))
    distinct = np.unique(days.dropna())
    real = distinct[(distinct > _FIRST_DAY) & (distinct < _LAST_DAY)]
    if len(distinct) - len(real) > 6 or not len(real):  # a record of another age
        real = distinct
    if len(real) >= 10:
        gaps = np.diff(real)
        wide = np.flatnonzero(gaps > max(366, 10 * gaps[3:-3].max()))
        start = wide[wide < 3].max(initial=-1) + 1
        stop = wide[wide >= 3].min(initial=len(gaps)) + 1
        real = real[start:stop]
    return days.notna() & ~days.isin(real)


def _own_clock(
    cells: Cells, date_format: str | None, taken: Collection[Any], features: Collection[Any]
) -> Any:
    """The column that says when each row happened. None if there is none, or the rows' order serves as well."""
    sample = cells.table.iloc[evenly(np.arange(len(cells.table)), SAMPLE_ROWS)].dropna(how="all")
    trends = {}
    for name, column in sample.items():
        trend = None if name in taken else _trend(column, name in features, date_format, cells.decimal)
        if trend is None:
            continue
        # A few dates that a model reads may be mere levels, unless they run with the rows or against them.
        if abs(trend) > IN_ORDER or name not in features or column.astype(str).nunique() > FEW_LEVELS:
            trends[name] = trend

    plain = [name for name in trends if _is_plain_clock(name)]
    if len(plain) == 1:
        return plain[0]
    directions = {trend > 0 for trend in trends.values() if abs(trend) > IN_ORDER}
    if len(directions) == 1:
        chosen = max(trends, key=lambda name: abs(trends[name]))
        would_only_lose_rows = trends[chosen] > 0 and not plain and cells.column(chosen).hasnans
        return None if would_only_lose_rows else chosen
    events = [name for name in trends if _is_event(name) and name not in features]
    if not events:
        return None
    if len(events) == 1 and not _CLOCK_WORDS.isdisjoint(columns.words_of(events[0])):
        return events[0]
    raise InputError(
        f"The table has dates in {some(map(repr, events))}, and it is not clear whether they or the order of the "
        "rows stand for time. Name the time column with --time (time in Python), or leave the dates out with --drop."
    )


def _trend(column: pd.Series, is_feature: bool, date_format: str | None, decimal: str | None) -> float | None:
    """The rank correlation of a column's times with the row number. None if the column is no clock."""
    is_dated = holds_dates(column)
    if not is_dated and (is_feature or not _may_number_dates(column.name)):
        return None
    try:
        times = read_times(column, date_format if is_dated else None, decimal, [])
    except InputError:  # such as 01/02/2024. Its order is unknown, and it is refused only if it is chosen
        return 0 if is_dated else None
    if times.isna().mean() > MOST_ROWS_WITHOUT_TIME or times.nunique() < 2:
        return None
    ranks = times.dropna().rank()
    trend = ranks.is_monotonic_increasing - ranks.is_monotonic_decreasing
    trend = trend or np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]
    are_dates = times.dtype.kind == "M" and (is_dated or is_named_as_date(column.name))
    # Plain numbers may be a duration or a month's number. They count only where they show the newest rows first.
    is_countdown = trend == -1 and _is_plain_clock(column.name) and times.nunique() > 12
    return trend if are_dates or is_countdown else None


def _is_event(name: object) -> bool:
    return _OTHER_EVENTS.isdisjoint(columns.words_of(name))


def _may_number_dates(name: object) -> bool:
    return _is_plain_clock(name) or not DATE_NAMES.isdisjoint(columns.words_of(name))


def _is_plain_clock(name: object) -> bool:
    """Whether a name says no more than `date`, `timestamp` or the like."""
    words = columns.words_of(name)
    return bool(words) and _CLOCK_WORDS.issuperset(words)
