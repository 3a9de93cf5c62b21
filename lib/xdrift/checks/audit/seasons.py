"""Cycles in the reference, and the part of it that a span of current rows should be compared with."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from xdrift.checks.audit.rules import FEWEST_ROWS
from xdrift.checks.audit.windows import Part
from xdrift.data.times import local_clock
from xdrift.errors import InputError, unknown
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


class Seasons:
    """Where the rows of both tables lie in each cycle. `used` collects the cycles that a comparison followed."""

    def __init__(
        self, before: pd.Series | None, after: pd.Series | None, n_reference: int, choice: str
    ) -> None:
        if choice not in CHOICES:
            raise unknown("season", choice, CHOICES)
        has_dates = all(time is not None and time.dtype.kind == "M" for time in (before, after))
        if choice in CYCLES and not has_dates:
            raise InputError(
                f"A season of one {choice} needs dates in both tables. Name their column with --time."
            )
        self.is_given = choice in CYCLES
        self.cycles = [name for name in CYCLES if has_dates and choice in ("auto", name)]
        self.everything = np.arange(n_reference)
        self.used: set[str] = set()
        self._phases: dict[str, np.ndarray] = {}
        if self.cycles:
            self.before = pd.DatetimeIndex(local_clock(before))
            self.after = pd.DatetimeIndex(local_clock(after))

    def reference_phase(self, cycle: str) -> np.ndarray:
        """How far each reference row lies into the cycle, from 0 to 1."""
        if cycle not in self._phases:
            self._phases[cycle] = phase(self.before, cycle)
        return self._phases[cycle]

    def covers_twice(self, cycle: str) -> bool:
        """Whether the reference is long enough to show how the same part of the cycle differs from itself."""
        return self.cycles_covered(cycle) >= TWICE

    def cycles_covered(self, cycle: str) -> float:
        return _days(self.before[0], self.before[-1]) / CYCLES[cycle].days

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
        known = self.reference_phase(cycle)[:: len(self.everything) // SEARCHED_ROWS + 1]
        is_known = np.bincount((known * n_parts).astype(int), minlength=n_parts) > 0
        return bool(is_known[(phase(times, cycle) * n_parts).astype(int)].mean() >= COVERED)

    def same_part(self, rows: np.ndarray, cycles: list[str]) -> np.ndarray:
        """The reference's rows in the same part of each cycle, or the nearest if those are too few."""
        ends = self.after[rows[[0, -1]]]
        days = _days(ends[0], ends[1])
        distance = np.zeros(len(self.everything))
        for name in cycles:
            cycle = CYCLES[name]
            start, end = phase(ends, name)
            length = (end - start) % 1
            margin = max((cycle.fewest_days - days) / 2, 1 if name == "year" else 1e-6) / cycle.days
            from_middle = np.abs((self.reference_phase(name) - start - length / 2 + 0.5) % 1 - 0.5)
            distance = np.maximum(distance, from_middle - length / 2 - margin)
        reach = np.partition(distance, FEWEST_ROWS - 1)[FEWEST_ROWS - 1]
        return np.flatnonzero(distance <= reach)


class Pattern:
    """Which of some columns of the reference follow each cycle. `values` has them for the rows at `rows`."""

    def __init__(self, seasons: Seasons, values: np.ndarray, rows: np.ndarray | None = None) -> None:
        kept = evenly(np.arange(len(values)), SEARCHED_ROWS)
        self.seasons = seasons
        self._values = values[kept]
        self._rows = kept if rows is None else rows[kept]
        self._follows: dict[str, np.ndarray] = {}

    def follows(self, cycle: str) -> np.ndarray:
        """A flag for each column."""
        if self.seasons.is_given:
            return np.ones(self._values.shape[1], bool)
        if self.seasons.cycles_covered(cycle) < HALF:
            return np.zeros(self._values.shape[1], bool)
        if cycle not in self._follows:
            self._follows[cycle] = self._search(cycle)
        return self._follows[cycle]

    def baselines(self, rows: np.ndarray) -> list[tuple[Part, np.ndarray]]:
        """The parts of the reference to compare these current rows with, each with flags for the columns it serves."""
        seasons = self.seasons
        whole = Part("the reference", seasons.everything)
        all_columns = np.ones(self._values.shape[1], bool)
        cycles = [name for name in seasons.open_cycles(rows) if self.follows(name).any()]
        if not cycles:
            return [(whole, all_columns)]
        seasons.used.update(cycles)
        is_seasonal = np.any([self.follows(name) for name in cycles], axis=0)
        parts = " and ".join(CYCLES[name].same_part for name in cycles)
        matched = Part(f"the reference at the same {parts}", seasons.same_part(rows, cycles))
        # One cycle cannot show how its parts differ from their repeats, so the whole reference counts too.
        by_whole = ~is_seasonal if all(map(seasons.covers_twice, cycles)) else all_columns
        return [each for each in ((whole, by_whole), (matched, is_seasonal)) if each[1].any()]

    def nearest(self, rows: np.ndarray, test: Callable[[Part, np.ndarray], pd.DataFrame]) -> pd.DataFrame:
        """A row for each column: its `test` against the ``baseline`` from which its ``size`` is least."""
        tables = [
            test(part, columns).assign(baseline=part.name)[columns] for part, columns in self.baselines(rows)
        ]
        return pd.concat(tables).sort_values("size", kind="stable").groupby(level=0).head(1).sort_index()

    def levelled(
        self, column: int, values: Sequence[np.ndarray], times: Sequence[pd.DatetimeIndex]
    ) -> Sequence[np.ndarray]:
        """Values of one column in the reference and in the current table, less what its cycles add at their `times`."""
        for name in self.seasons.cycles:
            if self.follows(name)[column] and self.seasons.has_seen(times[1], name):
                known = pd.DataFrame({"phase": phase(times[0], name), "value": values[0]}).dropna()
                usual = known.groupby((known["phase"] * 24).astype(int)).mean()
                added = [np.interp(phase(at, name), usual["phase"], usual["value"], period=1) for at in times]
                values = [each - cycle for each, cycle in zip(values, added)]
        return values

    @cached_property
    def _ranks(self) -> np.ndarray:
        return stats.rankdata(np.nan_to_num(self._values, nan=-np.inf), axis=0)

    def _search(self, cycle: str) -> np.ndarray:
        """An analysis of variance: do the parts of the cycle differ by more than each differs from its repeats?"""
        part, repeat = self._parts_and_repeats(cycle)
        cells, cell = np.unique(repeat * CYCLES[cycle].n_parts + part, return_inverse=True)
        parts, part_of_cell = np.unique(cells % CYCLES[cycle].n_parts, return_inverse=True)
        if len(parts) < 2 or len(cells) < 1.5 * len(parts):
            return np.zeros(self._values.shape[1], bool)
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
        phases = self.seasons.reference_phase(cycle)[self._rows]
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


def _days(start: pd.Timestamp | pd.DatetimeIndex, end: pd.Timestamp | pd.DatetimeIndex) -> float:
    return (end - start) / pd.Timedelta(days=1)  # type: ignore[return-value,operator]


def _group_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    weights = 1 / np.bincount(group)[group]
    return sparse.csr_array((weights, (group, np.arange(len(group))))) @ values
