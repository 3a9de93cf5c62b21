"""How far a measure swings within the training period, which a change between windows must exceed.

A window's interval covers the luck of its rows and seeds. It does not cover the season in which the window
happens to fall. So the measure is also taken on stretches of the training period, each as long as a window,
and the interval of a change is widened by the swing: the largest difference between two of them. A verdict
should also hold when the same rows are cut into other windows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from xdrift import parallel, text
from xdrift.data.windows import MIN_WINDOW_ROWS
from xdrift.errors import checked_count
from xdrift.finding import Finding, Rule, in_words
from xdrift.intervals import Estimate, Interval
from xdrift.stats.samples import evenly
from xdrift.studies.cache import cached
from xdrift.studies.engine import Case, Probes, Replicate, as_table
from xdrift.studies.setup import Setup, Span

MOST_ROWS = 30_000
"""The most training rows that are explained. That puts a stretch's mean fidelity within about 2%."""
WINDOW_COUNTS = (3, 4, 8, 12)
MOST_SEEDS = 5
MOST_STRETCHES = 60
STARTS_IN_A_WINDOW = 4
"""Stretches overlap, so that one of them falls in about the same season as any window."""
FEWEST_IN_A_STRETCH = 10
FALL = -1
RISE = 1


@cached
def on_training_rows(setup: Setup, span: Span, probes: Probes, labelled: bool = False) -> pd.DataFrame:
    """What the probes say of training rows, by their position, under the model of `span`. A few seeds share them out.

    The rows are all that are `labelled`, or else an even sample: with `sample_rows`, that many in a stretch.
    """
    train = setup.periods.train
    most = ceil(setup.sample_rows * len(train) / _stretch_rows(setup)) or MOST_ROWS
    positions = np.flatnonzero(~np.isnan(train.y)) if labelled else evenly(np.arange(len(train)), most)
    if not len(positions):
        return pd.DataFrame()
    n_seeds = min(setup.replicates, MOST_SEEDS, len(positions))
    shares = map(np.sort, np.array_split(setup.rng("swings").permutation(positions), n_seeds))
    tasks = [(setup, number, share, span, probes) for number, share in enumerate(shares)]
    return pd.concat(parallel.run(_probed, tasks)).sort_index()


def _probed(setup: Setup, number: int, positions: np.ndarray, span: Span, probes: Probes) -> pd.DataFrame:
    case = Case(Replicate(setup, number), setup.periods.train.take(positions), span)
    return pd.DataFrame(case.probed(probes)).set_axis(positions)


def stretches(
    setup: Setup, by_row: pd.DataFrame, estimate: Callable[[pd.DataFrame], Estimate]
) -> pd.DataFrame:
    """The `estimate` from each stretch's part of `by_row`, with the stretch's first and last row."""
    length = _stretch_rows(setup)
    room = len(setup.periods.train) - length
    count = min(round(STARTS_IN_A_WINDOW * room / length) + 1, MOST_STRETCHES)
    cells = {}
    for start in np.linspace(0, room, count).astype(int).tolist():
        part = by_row.loc[start : start + length - 1]
        cells[start + 1, start + length] = (
            estimate(part) if len(part) >= FEWEST_IN_A_STRETCH else Estimate(np.nan)
        )
    return as_table(cells, "first row", "last row")


def _stretch_rows(setup: Setup) -> int:
    """As long as a typical window, but short enough for the training period to hold two."""
    n_train, *window_rows = np.diff(setup.periods.edges)
    return max(int(min(np.median(window_rows), n_train // 2)), 1)


class Levels(NamedTuple):
    """The lowest and the highest level of a measure."""

    lowest: float
    highest: float


def extremes(table: pd.DataFrame) -> tuple[Levels, Levels]:
    """The levels of `stretches` as they were seen, and without the spread that sampling explains.

    For the second, each stretch is drawn toward their mean, the more so the larger its own error is beside the
    real spread. All are NaN unless two stretches that do not overlap were measured.
    """
    table = table[[np.isfinite(each.standard_error) for each in table["estimate"]]]
    if table.empty or table["first row"].max() <= table["last row"].min():
        return Levels(np.nan, np.nan), Levels(np.nan, np.nan)
    seen = np.array([each.value for each in table["estimate"]])
    noise = np.array([each.standard_error**2 for each in table["estimate"]])
    real_variance = seen.var() - np.median(noise)
    kept = np.sqrt(real_variance / (real_variance + noise)) if real_variance > 0 else 0.0
    real = seen.mean() + kept * (seen - seen.mean())
    return Levels(seen.min(), seen.max()), Levels(real.min(), real.max())


@dataclass(frozen=True)
class Change:
    """A change between windows, beside the levels that the training period's stretches have.

    A `relative` change is a ratio less 1. Any other is in the measure's own units, and a swing of 1 can move
    it by `leverage`. Within the `rule`'s margin it is too small to matter.
    """

    plain: Interval
    stretches: pd.DataFrame
    rule: Rule
    relative: bool = True
    leverage: float = 1.0

    @cached_property
    def widened(self) -> Interval:
        """The interval that decides.

        Each limit moves out by the part of the swing that is real, since the interval has covered sampling
        already. And it lies at least a whole swing from the value, so that a change must exceed every one that
        was seen in training. A change that is too small to matter needs no allowance.
        """
        plain = self.plain
        if plain.is_negligible(self.rule.margin):
            return plain
        seen, real = extremes(self.stretches)
        low = np.minimum(self._after(plain.low, real, FALL), self._after(plain.value, seen, FALL))
        high = np.maximum(self._after(plain.high, real, RISE), self._after(plain.value, seen, RISE))
        return Interval(plain.value, float(low), float(high))

    def allowance(self, spec: str) -> str:
        """What the swing does to the interval, as a sentence that starts with a space; or nothing."""
        if self.plain.is_negligible(self.rule.margin) or np.isnan(self.plain.low):
            return ""
        if np.isnan(self.widened.low):
            return " The training period is too thin to show whether a season alone can do that."
        seen, _ = extremes(self.stretches)
        swing = self._after(0.0, seen, FALL if self.plain.value < 0 else RISE)
        words = f" Swings within the training period reach {swing:{spec}}."
        if format(self.widened, spec) == format(self.plain, spec):
            return words
        limits = f"{self.widened.low:{spec}} to {self.widened.high:{spec}}"
        return f"{words} Allowing for them, the interval is {limits}."

    def _after(self, change: float, levels: Levels, direction: int) -> float:
        """`change`, followed by a fall from the highest level to the lowest, or by the reverse rise."""
        if not self.relative:
            return change + direction * self.leverage * (levels.highest - levels.lowest)
        if not levels.lowest > 0:
            return np.nan
        return (1 + change) * (levels.highest / levels.lowest) ** direction - 1


def by_window_count(finding: Callable[..., Finding], setup: Setup, counts: Sequence[int]) -> pd.DataFrame:
    """``finding(setup)``, and ``finding(setup, cut)`` on the first and last window of each other cut that fits."""
    periods = setup.periods
    n_later_rows = len(periods.rows) - len(periods.train)
    by_count = {len(periods.windows): finding(setup)}
    for count in counts:
        count = checked_count("window_counts", count, 2)
        if count not in by_count and count * MIN_WINDOW_ROWS <= n_later_rows:
            by_count[count] = finding(setup, replace(setup, periods=periods.recut(count)))
    rows = [(count, each.verdict, each.estimate) for count, each in sorted(by_count.items())]
    return pd.DataFrame(rows, columns=["windows", "verdict", "estimate"])


def window_counts_sentence(table: pd.DataFrame) -> str:
    """Whether the verdict is the same at every number of windows."""
    sentences = [
        f"With {text.listed(counts, len(table))} windows, the verdict is *{in_words(str(verdict))}*."
        for verdict, counts in table.groupby("verdict", sort=False)["windows"]
    ]
    if len(sentences) > 1:
        sentences.insert(0, "**The verdict depends on the number of windows.**")
    return " ".join(sentences)
