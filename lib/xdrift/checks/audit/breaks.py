"""Breaks in an export: runs of rows in which a column does what it never does in the reference.

The search for runs is Page's (1954) cumulative sum of log-likelihood ratios, over the flagged rows alone. The
verdict comes from the reference, so a run is never judged by its own variation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from xdrift.checks.audit import rules
from xdrift.checks.audit.changes import (
    OUT_OF_RANGE,
    UNSEEN_LEVEL,
    Change,
    gap_change,
    is_filler,
    ks_distance,
    level_change,
    novelties,
    single_precision,
    unit_change,
)
from xdrift.checks.audit.windows import Bounded, sampled
from xdrift.checks.audit.wording import number, quoted
from xdrift.columns import is_category
from xdrift.data.times import as_days
from xdrift.parallel import kernel
from xdrift.stats import level_counts

AROUND = 200
"""The rows beside a run that show what the column does otherwise."""
LOOK_BACK = 10
"""A value is a repeat if one of this many rows before it has it too."""
MOST_RUNS = 100
MOST_SEPARATE = 3
"""More breaks of one kind than this are one break that comes and goes."""
EVIDENCE = 15.0
"""The log-likelihood ratio that a run needs, against the reference's worst run of the same length."""
TRIED_SHARES = (0.99, 0.5, 0.15)
MOST_SEARCHES = 200

Finds = Iterator[tuple[Change, np.ndarray, bool]]
"""What a search yields: a change, its rows, and whether it is over."""


@dataclass(eq=False)
class Break(Bounded):
    """`rows` are the positions of the current rows that it touched. It `matters` if its column does."""

    column: Any
    change: Change
    rows: np.ndarray
    is_over: bool
    matters: bool = True


@dataclass
class Run(Bounded):
    """The positions of its flagged rows, and whether enough rows follow to show that it has ended."""

    rows: np.ndarray
    is_over: bool

    @property
    def share(self) -> float:
        return _share(self.rows)

    @property
    def spanned(self) -> np.ndarray:
        """The positions of all the rows from its first to its last."""
        return np.arange(self.start, self.stop)


class Days:
    """The times of both tables' rows. Row numbers stand in for times that are lacking, or of two kinds."""

    def __init__(self, before: pd.Series | None, after: pd.Series | None, sizes: tuple[int, int]) -> None:
        kinds = [time.dtype.kind == "M" for time in (before, after) if time is not None]
        self.are_times = kinds in ([True, True], [False, False])
        self.are_dates = kinds == [True, True]
        self.before, self.after = (
            as_days(time).to_numpy(float) if self.are_times else np.arange(size)
            for time, size in zip((before, after), sizes)
        )
        dates = np.unique(np.floor(np.r_[self.before, self.after]))
        self._spans_months = self.are_dates and np.ptp(dates) >= 56
        # Where rows are dated by the week or the month, a day is known only by its number of rows.
        is_coarse = self._spans_months and np.median(np.diff(dates)) >= 7
        self._largest_clump = rules.SPELL * sum(sizes) / np.ptp(dates) if is_coarse else np.inf

    def is_a_clump(self, rows: np.ndarray, n_days: int = 1) -> bool:
        """Whether nearly all of some current rows lie in `n_days`, as a tour group's bookings or a storm's do."""
        _, counts = np.unique(np.floor(self.after[rows]), return_counts=True)
        lie_together = np.sort(counts)[-n_days:].sum() >= 0.9 * len(rows)
        return bool(self._spans_months and lie_together and len(rows) <= self._largest_clump)


class Scan:
    """One column of both tables. Only where `name_levels` may a sentence quote its values."""

    def __init__(self, before: pd.Series, after: pd.Series, days: Days, name_levels: bool = True) -> None:
        self.before = before
        self.after = after
        self.days = days
        self.name_levels = name_levels
        self.is_category = is_category(before)
        if self.is_category:
            codes = level_counts.coded([before, after])
            self.old, self.new = (np.where(each == level_counts.MISSING, np.nan, each) for each in codes)
        else:
            self.old, self.new = map(single_precision, (before, after))
        self.known = _sample(self.old, np.arange(len(before)))
        self.low = float(np.fmin.reduce(self.old))
        self.high = float(np.fmax.reduce(self.old))

    def breaks(self, is_calendar: bool = False) -> list[Break]:
        """In order. Where two kinds fit the same rows, the plainer is kept.

        A calendar column must move, so its size is known only once it has come round in the reference.
        """
        searches = [self.gaps, self.stuck]
        if self.is_category and not is_calendar:
            searches += [self.piles, self.unseen_levels]
        elif not is_calendar:
            searches += [self.units, self.rounded, self.piles, self.out_of_range]
        elif not self.is_category and (np.diff(self.old) < 0).any():
            searches += [self.units]
        explained = np.zeros(len(self.new), bool)
        by_kind: dict[str, list[Break]] = {}
        for search in searches if len(self.known) else ():
            for change, rows, is_over in search():
                if explained[rows].mean() < 0.5:
                    explained[rows] = True
                    by_kind.setdefault(change.kind, []).append(Break(self.after.name, change, rows, is_over))
        joined = [each for kind in by_kind.values() for each in self._joined(kind)]
        return sorted(joined, key=lambda each: each.start)

    def gaps(self) -> Finds:
        """Far more missing values."""
        was_missing = np.isnan(self.old)
        for run in dense_runs(was_missing, np.isnan(self.new)):
            yield gap_change(was_missing.mean(), run.share), run.rows, run.is_over

    def stuck(self) -> Finds:
        """One value for far longer than the reference holds any, in a column that otherwise varies as it did."""
        places, starts, stops = _equal_runs(self.new)
        long = np.flatnonzero(stops - starts >= rules.SHORTEST)
        for each in long[np.argsort(starts[long] - stops[long], kind="stable")][:MOST_RUNS]:
            rows = places[starts[each] : stops[each]]
            value = self.new[rows[0]]
            usual = (np.sum(self.known == value) + 1) / (len(self.known) + 2)
            around = self.new[np.r_[places[: starts[each]][-AROUND:], places[stops[each] :][:AROUND]]]
            is_only_commoner = len(around) >= rules.SHORTEST and np.mean(around == value) > (1 + usual) / 2
            could_be_chance = is_only_commoner or len(places) * usual ** len(rows) > 1e-5
            if not could_be_chance and (self._is_marker(rows[0]) or self._outlasts(rows)):
                change = Change("constant", f"is stuck at {self._words(rows[0])}", "mend")
                yield change, rows, len(places) - stops[each] >= rules.FEWEST_ROWS

    def units(self) -> Finds:
        """A step at which all the values, or some that then stand far out, are scaled by one factor."""
        old, new = (np.abs(each, dtype=float) for each in (self.old, self.new))
        places = np.flatnonzero(new > 0)
        old = old[old > 0]
        new = new[places]
        if np.count_nonzero(self.known) < rules.SHORTEST:
            return
        cuts = np.quantile(np.abs(self.known[self.known != 0]), [0.998, 0.002, 0.9, 0.1])
        for cut, beyond in zip(cuts, [np.greater, np.less] * 2):
            for run in dense_runs(beyond(old, cut), beyond(new, cut)):
                rows = np.arange(places[run.start], places[run.stop - 1] + 1)
                change = self._unit_change(rows) if run.share >= 0.3 else None
                if not change and abs(np.log(np.median(new[run.rows]) / cut)) > np.log(rules.OUTDOES):
                    rows = places[run.rows]
                    change = self._unit_change(rows)
                    change = change and change._replace(detail=f"{change.detail}, in {run.share:.0%} of rows")
                if change and _is_sudden(np.log(old), np.log(new), run) and not self._could_be_weather(rows):
                    yield change, rows, run.is_over

    def rounded(self) -> Finds:
        """A few values over and over, with none of those that the reference has between them."""
        for run in dense_runs(_repeats(self.old), _repeats(self.new)):
            rows = run.spanned
            values, counts = np.unique(_sample(self.new, rows), return_counts=True)
            between = self.known[(self.known >= values[0]) & (self.known <= values[-1])]
            are_few = 0 < 4 * (len(values) - 1) <= counts.sum() - counts.max()
            if (
                are_few
                and 2 * np.isin(between, values).sum() < len(between)
                and not self.days.is_a_clump(rows)
            ):
                detail = f"has lost most of its distinct values, as by rounding: {len(values):,} are left"
                yield Change("rounded", detail, "mend"), rows, run.is_over

    def piles(self) -> Finds:
        """One value in far more rows than the reference ever piles on any."""
        for value in _repeated(self.new):
            was = np.mean(self.old == value)
            for run in dense_runs(self.old == value, self.new == value):
                rows = run.rows if self._is_marker(run.start) else self._filled_rows(run, value)
                if len(rows):
                    shares = f"{run.share:.0%} of rows, against {was:.0%} in the reference"
                    change = Change("filled", f"is {self._words(run.start)} in {shares}", "mend")
                    yield change, rows, run.is_over

    def out_of_range(self) -> Finds:
        """A sudden move, of most values out of the reference's range or of some far out. It may be real."""
        for run in self._runs_of(OUT_OF_RANGE):
            is_far = np.mean(self._is_far(self.new[run.rows])) > 0.5
            if (is_far or run.share >= 0.5) and _is_sudden(self.old, self.new, run):
                rows = run.rows if run.share < 0.5 else run.spanned
                if not self.days.is_a_clump(rows):
                    detail = f"has left the reference's range, in {run.share:.0%} of rows"
                    yield Change("out of range", detail), rows, run.is_over

    def unseen_levels(self) -> Finds:
        """Far more new levels than a tenth of the reference has against the rest."""
        for run in self._runs_of(UNSEEN_LEVEL):
            inside = self.after.iloc[run.spanned].dropna()
            change = level_change(self.before.dropna(), inside, self.name_levels)
            if change.kind == "mix":
                detail = f"has levels that the reference lacks in {run.share:.0%} of rows"
                change = Change("new levels", detail)
            if not self.days.is_a_clump(run.rows):
                yield change, run.rows, run.is_over

    def _runs_of(self, novelty: int) -> list[Run]:
        return dense_runs(*(each == novelty for each in novelties(self.before, self.after)))

    def _is_far(self, values: Any) -> Any:
        """Outside the reference's range by more than its width, or below 0 where it never is."""
        width = self.high - self.low
        lowest = 0 if self.low >= 0 and self.low < width else self.low - width
        return (values < np.float64(lowest)) | (values > np.float64(self.high + width))

    def _is_marker(self, row: int) -> bool:
        """Whether a current row's value can only stand for a gap, as -999 does among incomes."""
        value = self.new[row]
        if self.is_category:
            return is_filler(self.after.iloc[row])
        if self.low <= value <= self.high or is_filler(f"{value:.10g}"):
            return not self.low <= value <= self.high
        # The whole column may have moved, or it may step from one level to the next.
        rest = self.new[row:][self.new[row:] != value][:AROUND]
        _, starts, stops = _equal_runs(self.old)
        is_alone = 2 * self._is_far(rest).sum() <= len(rest) and (stops - starts).max() < rules.SHORTEST
        return bool(is_alone and self._is_far(value) and value == np.round(value))

    def _unit_change(self, rows: np.ndarray) -> Change | None:
        """In a season that is unlike the whole reference, the factor is measured from the rows just before."""
        values = _sample(self.new, rows)
        change = unit_change(self.known, values)
        just_before = _sample(self.new, np.arange(max(rows[0] - max(len(rows), AROUND), 0), rows[0]))
        if change and len(just_before) >= AROUND and ks_distance(self.known, just_before) > rules.NOVEL:
            return unit_change(just_before, values) or change
        return change

    def _could_be_weather(self, rows: np.ndarray) -> bool:
        """A few days can be far from usual. They are in other units only if many values leave the range."""
        rows = rows[np.abs(self.new[rows]) > 0]
        values = _sample(self.new, rows)
        is_varied = len(np.unique(values)) >= min(rules.FEW_VALUES, len(np.unique(self.known)) - 1)
        is_outside = not self.low <= np.median(values) <= self.high
        return self.days.is_a_clump(rows, rules.SPELL) and not (is_varied and is_outside)

    def _outlasts(self, rows: np.ndarray) -> bool:
        places, starts, stops = _equal_runs(self.old)
        longest = (stops - starts).max()
        if len(rows) < rules.OUTDOES * longest or self.days.is_a_clump(rows):
            return False
        if longest < rules.SHORTEST:
            return True
        # The column does hold still, as a monthly index does. A busy month has more rows, and lasts no longer.
        before = self.days.before[places]
        lasted = (before[np.minimum(stops, len(places) - 1)] - before[starts]).max()
        return len(starts) >= rules.OUTDOES and np.ptp(self.days.after[rows]) > rules.OUTDOES * lasted

    def _filled_rows(self, run: Run, value: float) -> np.ndarray:
        """The rows that a pile on an ordinary number has broken; none, if it could be real."""
        no_rows = run.rows[:0]
        is_plain = self.is_category or len(np.unique(self.known)) < rules.FEW_VALUES
        usual = np.mean(self.known == value)
        excess = run.share - usual
        is_plain |= run.share < rules.OUTDOES * usual
        if is_plain or self.days.is_a_clump(run.rows) or excess < rules.OUTDOES * self._worst_pile(run):
            return no_rows
        others = _sample(self.new, np.setdiff1d(run.spanned, run.rows))
        if len(others) < rules.LEAST_ROWS:
            return run.rows
        allowed = min(excess, 0.2) + 1.4 / np.sqrt(len(others))
        if ks_distance(self.known[self.known != value], others) < allowed:
            return run.rows
        # The whole column has moved. That is a break only if the pile lies where no value ever did.
        could_be_real = self.low <= value <= self.high or (value and not self._is_far(value))
        return no_rows if could_be_real else run.spanned

    def _worst_pile(self, run: Run) -> float:
        """The most by which any value's share of a run of the reference, as long as this one, passes its usual."""
        length = min(run.stop - run.start, len(self.old) // 2)
        values = pd.Series(self.old[: len(self.old) // length * length])
        shares = values.groupby(np.arange(len(values)) // length).value_counts() / length
        return float(shares.sub(values.value_counts() / len(values), level=1).max())

    def _words(self, row: int) -> str:
        """A value for a sentence. In a column that the model does not use, it could be someone's number."""
        value = self.after.iloc[row]
        if self.is_category:
            return quoted(value) if self.name_levels else "one level"
        return (
            number(value, apart=1)
            if self.name_levels or abs(value) <= 1 or self._is_marker(row)
            else "one value"
        )

    def _joined(self, breaks: list[Break]) -> list[Break]:
        if len(breaks) <= MOST_SEPARATE:
            return breaks
        breaks = sorted(breaks, key=lambda each: each.start)
        longest_pause = max(later.start - earlier.stop for earlier, later in zip(breaks, breaks[1:]))
        last = breaks[-1]
        change = last.change._replace(detail=f"{last.change.detail}, in the last of {len(breaks)} runs")
        rows = np.unique(np.concatenate([each.rows for each in breaks]))
        return [
            Break(last.column, change, rows, last.is_over and len(self.new) - last.stop > 2 * longest_pause)
        ]


def _sample(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The values of some of `rows`, without gaps."""
    return values[sampled(rows[~np.isnan(values[rows])])].astype(float)


def _is_sudden(old: np.ndarray, new: np.ndarray, run: Run) -> bool:
    """Whether the rows just before a run are still near the reference's usual value. If not, it drifted there."""
    usual = np.nanmedian(old)
    just_before = np.r_[old[-AROUND:], new[: run.start][-AROUND:]][-AROUND:].astype(float)
    just_before = np.append(just_before[~np.isnan(just_before)], usual)
    first = new[run.rows[:AROUND]].astype(float)
    return bool(abs(np.median(first) - np.median(just_before)) > 0.75 * abs(np.median(first) - usual))


def _equal_runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions that have a value, and where each run of equal values starts and stops among them."""
    places = np.flatnonzero(~np.isnan(values))
    known = values[places]
    edges = np.flatnonzero(known[1:] != known[:-1]) + 1
    return places, np.r_[0, edges], np.r_[edges, len(places)]


def _repeats(values: np.ndarray) -> np.ndarray:
    """A flag for each value that one of the rows just before it has too."""
    flags = np.zeros(len(values), bool)
    for lag in range(1, LOOK_BACK + 1):
        flags[lag:] |= values[lag:] == values[:-lag]
    return flags


def _repeated(values: np.ndarray) -> np.ndarray:
    """The few values that are commonest, those that follow themselves most beyond chance, and those at the ends."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    distinct, counts = (each[counts >= rules.LEAST_ROWS] for each in (distinct, counts))
    repeats = np.sort(values[1:][values[1:] == values[:-1]])
    pairs = np.searchsorted(repeats, distinct, "right") - np.searchsorted(repeats, distinct, "left")
    by_chance = counts.astype(float) ** 2 / len(values)
    surprise = (pairs - by_chance) / np.sqrt(by_chance + 1)
    leading = [distinct[np.argsort(each, kind="stable")[-2:]] for each in (surprise, counts)]
    return np.unique(np.concatenate([*leading, distinct[:1], distinct[-1:]]))


def dense_runs(before: np.ndarray, after: np.ndarray) -> list[Run]:
    """Where the flags `after` are far denser than the flags `before` ever are, in order.

    >>> after = np.arange(300) >= 240
    >>> [(each.start, each.stop, each.is_over) for each in dense_runs(np.zeros(1000, bool), after)]
    [(240, 300, False)]
    """
    base = (before.sum() + 1) / (len(before) + 2)
    accepted = []
    waiting = [np.flatnonzero(after)]
    for _ in range(MOST_SEARCHES):
        if not waiting:
            break
        places = waiting.pop()
        first, last = _densest(places, base) if len(places) else (0, 0)
        flagged = places[first:last]
        if _evidence(flagged, base) < EVIDENCE:
            continue
        if pause := _pause(flagged, base):
            waiting += [places[: first + pause], places[first + pause :]]
            continue
        waiting += [places[:first], places[last:]]
        if _is_unlike(before, flagged):
            accepted.append(Run(flagged, _has_ended(after, flagged, base)))
    return sorted(accepted, key=lambda run: run.start)


def _length(places: np.ndarray) -> int:
    return int(places[-1] - places[0]) + 1


def _share(places: np.ndarray) -> float:
    return len(places) / _length(places)


def _evidence(places: np.ndarray, base: float) -> float:
    """The log-likelihood ratio of the rows from the first flag to the last, at their own share against `base`."""
    if not len(places) or (share := _share(places)) <= base:
        return 0.0
    return _length(places) * float(special.rel_entr([share, 1 - share], [base, 1 - base]).sum())


def _weights(share: float, base: float) -> tuple[float, float]:
    """What a flagged row and a plain row each add to the log-likelihood ratio of `share` against `base`."""
    share = min(share, max(rules.WHOLE, (1 + base) / 2))
    return np.log(share / base), np.log((1 - share) / (1 - base))


@kernel
def _steepest(places: np.ndarray, flagged: float, plain: float) -> tuple[int, int, float]:
    """The slice of `places` over which the running log-likelihood ratio rises most, and that rise."""
    first = last = lowest_at = 0
    lowest, rise = np.inf, 0.0
    for n_flags, place in enumerate(places):
        height = n_flags * flagged + (place - n_flags) * plain
        if height < lowest:
            lowest, lowest_at = height, n_flags
        if height - lowest > rise:
            first, last, rise = lowest_at, n_flags, height - lowest
    return first, last + 1, rise


def _densest(places: np.ndarray, base: float) -> tuple[int, int]:
    """The slice of `places` with the most evidence."""
    tried = [share for share in (*TRIED_SHARES, (1 + base) / 2) if share > base]
    candidates = [places[slice(*_steepest(places, *_weights(share, base))[:2])] for share in tried]
    best = max(candidates, key=lambda each: _evidence(each, base))
    return _steepest(places, *_weights(_share(best), base))[:2]


def _pause(flagged: np.ndarray, base: float) -> int:
    """Where to split a run that holds a return to normal, as a place in `flagged`; 0 if it holds none."""
    start, stop, fall = _steepest(flagged, *np.negative(_weights(_share(flagged), base)))
    return stop - 1 if fall >= EVIDENCE and _length(flagged[start:stop]) > rules.SHORTEST else 0


def _is_unlike(before: np.ndarray, flagged: np.ndarray) -> bool:
    share = _share(flagged)
    if _length(flagged) < rules.SHORTEST or share < rules.LEAST_SHARE:
        return False
    width = min(_length(flagged), len(before))
    running = np.r_[0, before.cumsum()]
    worst = ((running[width:] - running[:-width]).max() + 1) / (width + 1)
    is_far = share >= rules.OUTDOES * worst or share >= rules.WHOLE
    return bool(is_far and _evidence(flagged, worst) >= EVIDENCE)


def _has_ended(after: np.ndarray, flagged: np.ndarray, base: float) -> bool:
    """Whether the rows that follow rule out the run's share. Too few rows never do."""
    later = after[flagged[-1] + 1 :]
    flag, plain = _weights(_share(flagged), base)
    against = -np.where(later, flag, plain).cumsum()
    return bool((against[rules.FEWEST_ROWS - 1 :] >= EVIDENCE / 2).any())
