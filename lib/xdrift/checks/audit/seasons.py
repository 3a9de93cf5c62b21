"""Cycles in the reference, and the part of it that a span of current rows should be compared with."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from xdrift.checks.audit.rules import FEWEST_ROWS
from xdrift.checks.audit.scored import Scored
from xdrift.checks.audit.windows import Part
from xdrift.data.times import local_clock
from xdrift.errors import InputError, unknown
from xdrift.intervals import Interval
from xdrift.stats.metrics import ranks_among
from xdrift.stats.samples import evenly


class Cycle(NamedTuple):
    """It lasts `days`, and is looked for in `n_parts` parts. No fewer than `fewest_days` of it are compared."""

    days: float
    n_parts: int
    fewest_days: float
    same_part: str


CYCLES = {
    "year": Cycle(365.25, 12, 14, "time of year"),
    "week": Cycle(7, 7, 0, "days of the week"),
    "day": Cycle(1, 8, 0, "time of day"),
}
CHOICES = ("auto", *CYCLES, "none")
SEARCHED_ROWS = 10_000
CYCLE_LEVEL = 0.005
LEAST_VARIANCE = 0.01
"""A cycle must be significant at `CYCLE_LEVEL`, and account for this share of the variance of a column's ranks."""
HALF = 0.45
TWICE = 1.9
"""How many cycles a reference must span to have one looked for, and to count as covering it twice."""
COVERED = 0.8

Tests = list[tuple[Interval, float, str]]
"""For each column: a size, its p-value, and the name of its baseline."""


class Seasons:
    """Where the rows of both tables lie in each cycle. `used` collects the cycles that a comparison followed.

    For each cycle, `phases` has how far each reference row lies into it, and `covered` how many the reference spans.
    """

    def __init__(self, reference: Scored, current: Scored, choice: str) -> None:
        times = reference.time, current.time
        if choice not in CHOICES:
            raise unknown("season", choice, CHOICES)
        has_dates = all(time is not None and time.dtype.kind == "M" for time in times)
        if choice in CYCLES and not has_dates:
            raise InputError(
                f"A season of one {choice} needs dates in both tables. Name their column with --time."
            )
        self.is_given = choice in CYCLES
        self.cycles = [name for name in CYCLES if has_dates and choice in ("auto", name)]
        self.whole = reference.whole
        self.used: set[str] = set()
        if self.cycles:
            self.before, self.after = (pd.DatetimeIndex(local_clock(time)) for time in times)
        self.phases = {name: phase(self.before, name) for name in self.cycles}
        self.covered = {
            name: _days(self.before[0], self.before[-1]) / CYCLES[name].days for name in self.cycles
        }

    def covers_twice(self, cycle: str) -> bool:
        """Whether the reference is long enough to show how the same part of the cycle differs from itself."""
        return self.covered[cycle] >= TWICE

    def open_cycles(self, rows: np.ndarray) -> list[str]:
        """The cycles of which these current rows are only a part, and which the reference has seen there."""
        if not self.cycles:
            return []
        times = self.after[evenly(rows, 200)]
        days = _days(self.after[rows[0]], self.after[rows[-1]])
        return [name for name in self.cycles if days < 0.9 * CYCLES[name].days and self.has_seen(times, name)]

    def has_seen(self, times: pd.DatetimeIndex, cycle: str) -> bool:
        """Whether the reference has rows in the parts of the cycle where most of `times` lie."""
        n_parts = CYCLES[cycle].n_parts
        known = self.phases[cycle][:: len(self.whole) // SEARCHED_ROWS + 1]
        is_known = np.bincount((known * n_parts).astype(int), minlength=n_parts) > 0
        return bool(is_known[(phase(times, cycle) * n_parts).astype(int)].mean() >= COVERED)

    def same_part(self, rows: np.ndarray, cycles: list[str]) -> np.ndarray:
        """The reference's rows in the same part of each cycle, or the nearest if those are too few."""
        ends = self.after[rows[[0, -1]]]
        days = _days(ends[0], ends[1])
        distance = np.zeros(len(self.whole))
        for name in cycles:
            cycle = CYCLES[name]
            start, end = phase(ends, name)
            length = (end - start) % 1
            margin = max((cycle.fewest_days - days) / 2, 1 if name == "year" else 1e-6) / cycle.days
            from_middle = np.abs((self.phases[name] - start - length / 2 + 0.5) % 1 - 0.5)
            distance = np.maximum(distance, from_middle - length / 2 - margin)
        reach = np.partition(distance, FEWEST_ROWS - 1)[FEWEST_ROWS - 1]
        return np.flatnonzero(distance <= reach)


class Pattern:
    """Which of some columns of the reference follow each cycle. `values` has them for the rows at `rows`."""

    def __init__(self, seasons: Seasons, values: np.ndarray, rows: np.ndarray) -> None:
        kept = evenly(np.arange(len(values)), SEARCHED_ROWS)
        self.seasons = seasons
        self._values = values[kept]
        self._rows = rows[kept]
        self._all_columns = np.ones(values.shape[1], bool)
        self.follows = cache(self._follows)

    def baselines(self, rows: np.ndarray) -> list[tuple[Part, np.ndarray]]:
        """The parts of the reference to compare these current rows with, each with flags for the columns it serves."""
        seasons = self.seasons
        cycles = [name for name in seasons.open_cycles(rows) if self.follows(name).any()]
        if not cycles:
            return [(seasons.whole, self._all_columns)]
        seasons.used.update(cycles)
        is_seasonal = np.any([self.follows(name) for name in cycles], axis=0)
        parts = " and ".join(CYCLES[name].same_part for name in cycles)
        matched = Part(f"the reference at the same {parts}", seasons.same_part(rows, cycles))
        # One cycle cannot show how its parts differ from their repeats, so the whole reference counts too.
        by_whole = ~is_seasonal if all(map(seasons.covers_twice, cycles)) else self._all_columns
        return [each for each in ((seasons.whole, by_whole), (matched, is_seasonal)) if each[1].any()]

    def nearest(self, rows: np.ndarray, test: Callable[[Part, np.ndarray], Any]) -> Tests:
        """Each column's test against the baseline from which it lies least far.

        `test` takes a baseline and its columns' flags, and gives a row for each: a size, its limits and a p-value.
        """
        tests: dict[Any, Any] = {}
        for part, serves in self.baselines(rows):
            for column, (*size, p_value) in zip(np.flatnonzero(serves), test(part, serves).tolist()):
                if column not in tests or size[0] < tests[column][0].value:
                    tests[column] = Interval(*size), p_value, part.name
        return [tests[column] for column in sorted(tests)]

    def levelled(self, column: int, before: pd.Series, after: pd.Series) -> tuple[pd.Series, pd.Series]:
        """Some values of one column in each table, indexed by their positions, less what its cycles add there."""
        seasons = self.seasons
        for name in seasons.cycles:
            if self.follows(name)[column] and seasons.has_seen(times := seasons.after[after.index], name):
                then = seasons.phases[name][before.index]
                known = pd.DataFrame({"phase": then, "value": before}).dropna()
                usual = known.groupby((known["phase"] * 24).astype(int)).mean()
                before = before - np.interp(then, usual["phase"], usual["value"], period=1)
                after = after - np.interp(phase(times, name), usual["phase"], usual["value"], period=1)
        return before, after

    @cached_property
    def _ranks(self) -> np.ndarray:
        columns = np.nan_to_num(self._values.T, nan=-np.inf)
        return np.reshape([ranks_among(each, each) for each in columns], columns.shape).T

    def _follows(self, cycle: str) -> np.ndarray:
        """A flag for each column, by an analysis of variance: do the parts differ more than each from its repeats?"""
        if self.seasons.is_given or self.seasons.covered[cycle] < HALF:
            return self._all_columns & self.seasons.is_given
        part, repeat = self._parts_and_repeats(cycle)
        cells, cell = np.unique(repeat * CYCLES[cycle].n_parts + part, return_inverse=True)
        parts, part_of_cell = np.unique(cells % CYCLES[cycle].n_parts, return_inverse=True)
        if len(parts) < 2 or len(cells) < 1.5 * len(parts):
            return ~self._all_columns
        ranks = self._ranks
        cell_means = _group_means(ranks, cell)
        part_means = _group_means(cell_means, part_of_cell)[part_of_cell]
        between = ((part_means - cell_means.mean(axis=0)) ** 2).sum(axis=0)
        within = ((cell_means - part_means) ** 2).sum(axis=0)
        freedom = len(parts) - 1, len(cells) - len(parts)
        is_significant = between / freedom[0] > stats.f.isf(CYCLE_LEVEL, *freedom) * within / freedom[1]
        return is_significant & (between / len(cells) > LEAST_VARIANCE * ranks.var(axis=0) + 1e-6)

    def _parts_and_repeats(self, cycle: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's part of the cycle, and which cycle it lies in. With one cycle, thirds of a part stand in."""
        phases = self.seasons.phases[cycle][self._rows]
        part = (phases * CYCLES[cycle].n_parts).astype(int)
        if self.seasons.covers_twice(cycle):
            times = self.seasons.before[self._rows]
            elapsed = np.asarray(_days(times[0], times)) / CYCLES[cycle].days
            return part, np.round(elapsed - phases + phases[0]).astype(int)
        by_part = pd.Series(part).groupby(part)
        return part, (3 * by_part.cumcount() // by_part.transform("size")).to_numpy()


def phase(times: pd.DatetimeIndex, cycle: str) -> np.ndarray:
    """How far each time lies into its day, week or year, from 0 to 1. Each month is a twelfth of a year.

    >>> phase(pd.DatetimeIndex(["2024-01-01", "2023-07-01"]), "year").tolist()
    [0.0, 0.5]
    """
    of_day = np.asarray(_days(times.normalize(), times))
    if cycle == "day":
        return of_day
    if cycle == "week":
        return (times.day_of_week.to_numpy() + of_day) / 7
    of_month = (times.day.to_numpy() - 1 + of_day) / times.days_in_month.to_numpy()
    return (times.month.to_numpy() - 1 + of_month) / 12


def _days(start: Any, end: Any) -> Any:
    return (end - start) / pd.Timedelta(days=1)


def _group_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    weights = 1 / np.bincount(group)[group]
    return sparse.csr_array((weights, (group, np.arange(len(group))))) @ values
