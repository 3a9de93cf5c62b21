"""Spans: the sets of current rows that a question is asked about. A window is one, and so are pooled windows."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from xdrift.checks.audit import rules
from xdrift.data.dataset import Dataset
from xdrift.data.times import moment
from xdrift.data.windows import calendar_word, cut
from xdrift.errors import InputError
from xdrift.stats.blocks import BLOCKS_IN_WINDOW
from xdrift.stats.samples import evenly

USUAL_WINDOWS = 4
USUAL_ROWS = 500
TESTED_RATIO = 20
"""A permutation test takes at most this many times more rows of the longer table than of the shorter."""
TESTS_A_YEAR = {"hour": 2 * 8760, "day": 2 * 365, "week": 2 * 52}
"""A short window counts twice: its blocks resemble their neighbours, which makes its p-values too small."""


class Bounded:
    """Something that has `rows`, which are rising positions in a table."""

    rows: np.ndarray

    @property
    def start(self) -> int:
        return int(self.rows[0])

    @property
    def stop(self) -> int:
        return int(self.rows[-1]) + 1

    def overlaps(self, other: "Bounded") -> bool:
        return self.start < other.stop and other.start < self.stop


@dataclass(frozen=True, eq=False)
class Part(Bounded):
    """Positions in a table, and what a sentence calls them."""

    name: str
    rows: np.ndarray

    def __str__(self) -> str:
        return self.name

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def key(self) -> tuple[str, int, int]:
        """What a cache knows the part by."""
        return self.name, len(self.rows), int(self.rows.sum())

    def where(self, is_kept: np.ndarray) -> Self:
        """Those of its rows that `is_kept` marks, which has a flag for each row of the table."""
        return replace(self, rows=self.rows[is_kept[self.rows]])


@dataclass(frozen=True, eq=False)
class Span(Part):
    """A part of the current table, which is in time order, and the largest p-value that counts for it.

    `first` and `last` number the windows that it lies in. It `is_recent` if no loss in it may go unmentioned.
    """

    first: int
    last: int
    level: float
    is_recent: bool = False

    def without(self, is_left_out: np.ndarray, kept: str = "unbroken") -> "Span":
        """The same span, less some rows. `kept` is the word for the others."""
        if not is_left_out[self.rows].any():
            return self
        windows = self.name.rpartition(" rows of ")[2]
        return replace(self.where(~is_left_out), name=f"the {kept} rows of {windows}")


class Windows:
    """The current table's windows, and the spans that are made of them."""

    def __init__(self, data: Dataset, asked: int | str | None, level: float, *, scale_level: bool) -> None:
        """With `scale_level`, `level` is for 12 windows a year, and is shared out if there are more."""
        if len(data.X) < rules.FEWEST_ROWS:
            raise InputError(
                f"{data.name} has too few rows: {len(data.X)}, where {rules.FEWEST_ROWS} are needed. Use more rows."
            )
        self.time = data.time
        windows = cut(data, _usual_count(data) if asked is None else asked)
        self.names = [window.name for window in windows]
        self._sizes = [window.size for window in windows]
        self._edges = np.cumsum([0, *self._sizes])
        self.number_of_row = np.repeat(range(len(windows)), self._sizes)
        self.period = calendar_word(asked, data.time) if isinstance(asked, str) else None
        a_year = TESTS_A_YEAR.get(self.period, 12) if self.period else max(len(windows), 12)
        self.level = level * 12 / a_year if scale_level else level
        self.tested = [span for number in range(len(windows)) if (span := self._tested_span(number))]
        self.latest = self.tested[-1]
        self.whole = self.span(0, len(windows) - 1)

    def span(self, first: int, last: int, share: float = 1.0) -> Span:
        """The windows from number `first` to number `last`, with a `share` of the level."""
        name = self.names[first] if first == last else f"{self.names[first]} to {self.names[last]}"
        if self.period == "week":
            name = f"the {'week' if first == last else 'weeks'} of {name}"
        return Span(
            name, np.arange(self._edges[first], self._edges[last + 1]), first, last, self.level * share
        )

    def pooled(self, earliest: int, last: int, is_fine: bool = False) -> list[Span]:
        """The last 2 windows up to number `last`, the last 4 and so on, and all from number `earliest`.

        They share a part of the level. If `is_fine`, the last 3, 6 and so on are among them, and all are recent.
        """
        n_windows = last - earliest + 1
        lengths = {
            base * 2**power for base in (2, 3)[: 1 + is_fine] for power in range(n_windows.bit_length())
        }
        counts = sorted({min(length, n_windows) for length in lengths} - {1})
        share = rules.POOLED_SHARE / max(len(counts), 1)
        return [replace(self.span(last - count + 1, last, share), is_recent=is_fine) for count in counts]

    def time_of(self, row: int) -> Any:
        """A current row's time, or without a time column its number, counted from 1."""
        return row + 1 if self.time is None else self.time.iloc[row]

    def at(self, row: int) -> str:
        """The same, for a sentence."""
        return f"{'row ' if self.time is None else ''}{moment(self.time_of(row))}"

    def during(self, rows: np.ndarray, is_open: bool = False) -> str:
        """When some current rows were, as a phrase. If `is_open`, they run on to the end."""
        first = self.at(rows[0])
        last = self.at(rows[-1])
        if is_open:
            return f"from {first} on"
        return f"at {first}" if first == last else f"from {first} to {last}"

    def _tested_span(self, last: int) -> Span | None:
        """A window; or if it is thin, it and as many of the thin ones just before it as make enough rows."""
        first = last
        while sum(self._sizes[first : last + 1]) < rules.FEWEST_ROWS:
            if not self._sizes[last] or first == 0 or self._sizes[first - 1] >= rules.FEWEST_ROWS:
                return None
            first -= 1
        return self.span(first, last)


def _usual_count(data: Dataset) -> int:
    if data.time is not None and data.time.iloc[0] == data.time.iloc[-1]:
        return 1
    return int(np.clip(len(data.X) // USUAL_ROWS, 1, USUAL_WINDOWS))


def sampled(rows: np.ndarray) -> np.ndarray:
    """Those of some positions that stand for them all."""
    return evenly(rows, rules.TYPICAL_ROWS)


def compared(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of some positions in the reference and some in the current table, those that a permutation test takes.

    Both are thinned at one rate, so that their blocks span equal stretches and stay exchangeable. Of a much
    longer table, whole stretches are taken from its start to its end.
    """
    shorter = min(len(before), len(after))

    def sample(rows: np.ndarray) -> np.ndarray:
        if len(rows) > TESTED_RATIO * shorter:
            starts = np.linspace(0, len(rows) - shorter, TESTED_RATIO).astype(int)
            rows = rows[(starts[:, None] + np.arange(shorter)).ravel()]
        return evenly(rows, round(len(rows) * min(rules.TESTED_ROWS / shorter, 1)))

    return sample(before), sample(after)


def blocks_needed(before: int, after: int, level: float) -> int:
    """The fewest blocks in the shorter table that can be arranged in ways enough to reach the level."""
    ratio = max(before, after) / min(before, after)
    count = BLOCKS_IN_WINDOW
    while math.comb(count + round(count * ratio), count) < 20 / level and 2 * count + 2 <= min(before, after):
        count += 1
    return count
