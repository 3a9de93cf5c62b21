"""The one cutter of windows, for `split` and for the audit, with its rule for rows that share a time."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_array

from xdrift.columns import plain_name
from xdrift.data.cells import factorized, loosely, read_numbers
from xdrift.data.dataset import Dataset
from xdrift.data.times import moment
from xdrift.errors import InputError, checked_count, unknown

MIN_TRAINING_ROWS = 50
MIN_WINDOW_ROWS = 10
MAX_WINDOWS = 120
"""For `split`, since the book fits a model on each window."""
MAX_AUDITED_WINDOWS = 1000
CALENDAR = {"hour": "h", "day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


class Window(NamedTuple):
    """Consecutive positions in a table that is in time order."""

    name: str
    start: int
    stop: int

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def size(self) -> int:
        return self.stop - self.start


def cut(data: Dataset, windows: int | str) -> list[Window]:
    """All the rows in equal windows, or in one for each calendar period from the first to the last, even if empty."""
    if isinstance(windows, str):
        word = calendar_word(windows, data.time)
        assert data.time is not None
        period = _period_numbers(data.time, word)
        if period[-1] >= MAX_AUDITED_WINDOWS:
            raise InputError(
                f"{data.name} runs from {moment(data.time.iloc[0])} to {moment(data.time.iloc[-1])}, which is "
                f"{period[-1] + 1:,} windows of one {word}; there can be {MAX_AUDITED_WINDOWS:,}. Choose a longer "
                "period, or fewer rows."
            )
        edges = np.searchsorted(period, np.arange(period[-1] + 2))
        names = _period_names(data.time, word, len(edges) - 1)
    else:
        edges = _equal_edges(0, len(data.X), checked_count("windows", windows, most=MAX_AUDITED_WINDOWS))
        names = [f"W{number}" for number in range(1, len(edges))]
    return [Window(name, int(start), int(stop)) for name, start, stop in zip(names, edges, edges[1:])]


def edges_after(
    data: Dataset, n_training: int, n_rows: int, windows: int | str, notes: list[str]
) -> np.ndarray:
    """The first row of a training period and of each window after it, then `n_rows`. No window is thin."""
    if isinstance(windows, str):
        edges = _whole_periods(data, n_training, calendar_word(windows, data.time), notes)
    else:
        edges = _equal_edges(n_training, n_rows, checked_count("windows", windows, most=MAX_WINDOWS))
    smallest = np.diff(edges).min()
    if edges[0] < MIN_TRAINING_ROWS or smallest < MIN_WINDOW_ROWS:
        raise InputError(
            f"{data.name} has too few rows: {n_rows:,} give {edges[0]:,} for training and {smallest:,} for "
            f"a window, where at least {MIN_TRAINING_ROWS} and {MIN_WINDOW_ROWS} are needed. Use more rows or "
            "fewer windows."
        )
    return np.r_[0, edges]


def deal_ties(data: Dataset, fewest: int = 2, scores: np.ndarray | None = None) -> np.ndarray | None:
    """A new order of the rows, in which any `fewest` or more that share a time are shuffled. None if none do.

    Exports often sort such rows by some column, and a cut through them would show that as drift. The new order
    depends on the rows' content alone, so it is the same however the rows and the columns were sorted.
    """
    if data.time is None:
        return None
    group = pd.factorize(data.time)[0]
    tied = np.flatnonzero(np.bincount(group)[group] >= fewest)
    if not len(tied):
        return None
    rows = tied if len(tied) < len(group) else slice(None)
    content = np.zeros(len(tied), np.uint64)
    for name in sorted(data.columns, key=plain_name):
        content = hash_array(content + _digests(data.table[name].iloc[rows]))
    if scores is not None:
        content = hash_array(content + _digests(pd.Series(scores[rows])))
    # Equal rows are told apart by counting them, or they would stay side by side.
    keys = pd.DataFrame({"group": group[rows], "content": content})
    repeated = keys[keys["content"].duplicated(keep=False)]
    if data.y is not None:
        repeated = repeated.take(data.y.to_numpy()[tied[repeated.index]].argsort(kind="stable"))
    copies = repeated.groupby(["group", "content"]).cumcount().reindex(keys.index, fill_value=0)
    shuffled = tied[hash_array(content + _digests(copies)).argsort()]
    order = np.arange(len(group))
    order[tied] = shuffled[group[shuffled].argsort(kind="stable")]
    return order


def _digests(column: pd.Series) -> np.ndarray:
    """A hash of each cell, however it is spelt. Numbers count in single precision, as a file may have kept them."""
    if column.dtype.kind != "f":
        numbers = read_numbers(column)
        if len(numbers.unread):
            codes, distinct = factorized(column)
            return hash_array(np.array([*map(loosely, distinct), ""], object))[codes]
        column = numbers.values
    single = column.to_numpy(np.float32) + np.float32(0)  # so that there is one zero
    single[np.isnan(single)] = np.inf
    return hash_array(single)


def calendar_word(period: str, time: pd.Series | None) -> str:
    """The calendar period that "months", "monthly" or "M" stands for, if `time` holds dates to cut by it."""
    spellings = {code: word for word, code in CALENDAR.items()} | {"daily": "day"}
    stem = period.lower().removesuffix("s").removesuffix("ly")
    word = spellings.get(period) or spellings.get(period.lower()) or stem
    if word not in CALENDAR:
        raise unknown("calendar period", period, CALENDAR)
    if time is None or time.dtype.kind != "M":
        raise InputError(
            f"Windows of one {word} need dates. Name a date column with --time, or give a number of windows."
        )
    return word


def _equal_edges(start: int, stop: int, count: int) -> np.ndarray:
    return start + np.arange(count + 1) * (stop - start) // count


def _period_numbers(time: pd.Series, word: str) -> np.ndarray:
    """Each row's hour, day, week, month, quarter or year on the local clock, counted from the first row's."""
    clock = pd.DatetimeIndex(time)
    local = clock.tz_localize(None)
    if word == "hour":  # when the clocks go back, two hours have one name
        hour_began = clock - (local - local.floor("h"))
        numbers = np.asarray((hour_began - hour_began[0]) // pd.Timedelta(hours=1))
    else:
        numbers = local.to_period(CALENDAR[word]).asi8
    return np.maximum.accumulate(numbers) - numbers[0]


def _period_names(time: pd.Series, word: str, count: int) -> list[str]:
    first = time.iloc[0]
    if word == "hour":
        return [f"{first + pd.Timedelta(hours=i):%Y-%m-%d %H:00 %Z}".strip() for i in range(count)]
    periods = pd.period_range(first.tz_localize(None), periods=count, freq=CALENDAR[word])
    return [str(period).partition("/")[0] for period in periods]  # a week is called by its Monday


def _whole_periods(data: Dataset, n_training: int, word: str, notes: list[str]) -> np.ndarray:
    """The edges of the calendar periods that start after the training rows. A thin one joins a neighbour."""
    period = _period_numbers(data.time, word)
    n_rows = len(period)
    starts = np.flatnonzero(np.diff(period)) + 1
    starts = starts[starts >= n_training]
    edges: list[int] = []
    for start in starts:
        if n_rows - start >= MIN_WINDOW_ROWS and (not edges or start - edges[-1] >= MIN_WINDOW_ROWS):
            edges.append(int(start))
    if not 1 <= len(edges) <= MAX_WINDOWS:
        raise InputError(
            f"After the training period, {data.name} has {len(edges)} windows of one {word} with at least "
            f"{MIN_WINDOW_ROWS} rows; there must be 1 to {MAX_WINDOWS}. Choose another period or a number."
        )
    notes.append(f"There is one window for each {word}, and the training period ends with a whole {word}.")
    if joined := len(starts) - len(edges):
        notes.append(
            f"{joined} {word}(s) were joined to a neighbour to give each window {MIN_WINDOW_ROWS} rows."
        )
    return np.array([*edges, n_rows])
