"""Estimates whose 95% intervals respect time order.

Rows close in time are dependent, so a window is cut into consecutive batches and the batch is the unit
of evidence. An `Estimate` remembers what it would have been with each batch left out (a block
jackknife). For a mean that is exactly the t interval of the batch means, and it carries through
ratios, differences and any other function, with the pairing of rows kept.
"""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

BATCHES = 10
LEVEL = 0.05
SEEDS = "seeds"

Verdict = Literal["yes", "no", "unclear"]


@dataclass(frozen=True, repr=False)
class Interval:
    """A value with its 95% limits, which are NaN where they cannot be had."""

    value: float
    low: float = np.nan
    high: float = np.nan

    def __format__(self, spec: str) -> str:
        if np.isnan(self.value):
            return "undefined"
        value, low, high = (format(x, spec or ".3g") for x in (self.value, self.low, self.high))
        return value if np.isnan(self.low) else f"{value} ({low} to {high})"

    def __repr__(self) -> str:
        return format(self)

    def judge(self, side: int, margin: float, null: float = 0.0) -> Verdict:
        """Is the truth above `null` (side 1) or below it (side -1)?

        No if the interval lies within `margin` of `null`, where an effect is too small to matter. Otherwise
        yes if it lies on that side with the value beyond the margin, no if it lies on the other, or unclear.
        """
        near, far = sorted((side * (self.low - null), side * (self.high - null)))
        if self.is_negligible(margin, null) or far < 0:
            return "no"
        return "yes" if near > 0 and side * (self.value - null) > margin else "unclear"

    def judge_either_way(self, margin: float) -> Verdict:
        """`judge` on whichever side of zero the value lies."""
        return self.judge(1 if self.value >= 0 else -1, margin)

    def is_negligible(self, margin: float, null: float = 0.0) -> bool:
        """Whether the whole interval lies within `margin` of `null`."""
        return bool(null - margin <= self.low and self.high <= null + margin)


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """A value with its leave-one-out replicates, for each independent source of noise.

    A source is usually a window, whose batches are left out in turn, or the seeds of a forest.
    Estimates combine with ``+ - * /``. ``value`` is the estimate itself, and `interval` gives its limits.
    """

    value: Any
    replicates: Mapping[str, np.ndarray] = field(default_factory=dict)
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def mean(
        cls, values: Any, source: str = "rows", *, where: Any = None, batches: int = BATCHES
    ) -> "Estimate":
        """The mean of `values`, which are in time order, or of those that `where` marks."""
        values = np.asarray(values, dtype=float)
        counted = np.ones(len(values), bool) if where is None else np.asarray(where, bool)
        batch = batch_of(len(values), batches)
        totals = np.bincount(batch, np.where(counted, values, 0))
        return cls.from_totals(totals, np.bincount(batch, counted), source)

    @classmethod
    def from_totals(cls, totals: np.ndarray, counts: np.ndarray, source: str) -> "Estimate":
        """A mean, from each batch's total and number of rows. A total may be a vector."""
        counts = counts.reshape(-1, *[1] * (totals.ndim - 1))
        with np.errstate(invalid="ignore", divide="ignore"):
            value = totals.sum(axis=0) / counts.sum()
            return cls(value, {source: (totals.sum(axis=0) - totals) / (counts.sum() - counts)})

    @classmethod
    def column_means(cls, values: np.ndarray, source: str) -> "Estimate":
        """The mean of each column of `values`, whose rows are in time order, as one estimate of a vector."""
        _, starts, counts = np.unique(batch_of(len(values)), return_index=True, return_counts=True)
        return cls.from_totals(np.add.reduceat(values, starts, dtype=float), counts, source)

    def part(self, which: Any) -> "Estimate":
        """Some of the values of an estimate of a vector."""
        return Estimate(
            self.value[which], {source: each[:, which] for source, each in self.replicates.items()}
        )

    def within(self, low: float, high: float) -> "Estimate":
        """The same estimate, with limits that stop at what the quantity can be."""
        return replace(self, bounds=(low, high))

    @cached_property
    def _noise(self) -> tuple[float, float]:
        """The standard error, and Satterthwaite's degrees of freedom."""
        sizes = np.array([len(each) for each in self.replicates.values()])
        if (
            not len(sizes)
            or sizes.min() < 2
            or not all(np.isfinite(r).all() for r in self.replicates.values())
        ):
            return np.nan, np.nan
        parts = (sizes - 1) * np.array([np.var(each) for each in self.replicates.values()])
        if not parts.any():
            return 0.0, 1.0
        return np.sqrt(parts.sum()), 1 / ((parts / parts.sum()) ** 2 / (sizes - 1)).sum()

    @property
    def standard_error(self) -> float:
        """The jackknife's standard error, which is NaN where it cannot be had."""
        return self._noise[0]

    def interval(self, level: float = LEVEL) -> Interval:
        """The t interval that misses with probability `level`, with a ``value``, a ``low`` and a ``high``."""
        if not np.isfinite(self.value):  # such as a change from zero
            return Interval(np.nan)
        error, freedom = self._noise
        half = special.stdtrit(freedom, 1 - level / 2) * error
        low, high = np.clip([self.value - half, self.value + half], *self.bounds)
        return Interval(float(self.value), float(low), float(high))

    def p_above_zero(self) -> float:
        """The one-sided p-value against a true value of zero. It is 0 for a rise that every batch shows alike."""
        return p_above_zero(self.value, *self._noise)

    def __format__(self, spec: str) -> str:
        return format(self.interval(), spec)

    def __repr__(self) -> str:
        return format(self)

    def __add__(self, other: Any) -> "Estimate":
        return combine(operator.add, self, other)

    def __sub__(self, other: Any) -> "Estimate":
        return combine(operator.sub, self, other)

    def __rsub__(self, other: Any) -> "Estimate":
        return combine(operator.sub, other, self)

    def __mul__(self, other: Any) -> "Estimate":
        return combine(operator.mul, self, other)

    def __truediv__(self, other: Any) -> "Estimate":
        return combine(np.divide, self, other)

    def __rtruediv__(self, other: Any) -> "Estimate":
        return combine(np.divide, other, self)

    def __neg__(self) -> "Estimate":
        return combine(operator.neg, self)

    def __abs__(self) -> "Estimate":
        return combine(operator.abs, self)

    __radd__, __rmul__ = __add__, __mul__


def p_above_zero(value: float, error: float, freedom: float) -> float:
    """The one-sided p-value of Student's t. It agrees with the interval, which at an `error` of 0 is one point.

    >>> p_above_zero(0.1, 0.0, 9), p_above_zero(0.0, 0.0, 9), p_above_zero(0.1, np.nan, 9)
    (0.0, 1.0, 1.0)
    """
    if error > 0:
        return float(special.stdtr(freedom, -value / error))
    return 0.0 if error == 0 and value > 0 else 1.0


def batch_of(n_rows: int, batches: int = BATCHES) -> np.ndarray:
    """For each row, the number of its consecutive batch."""
    return np.arange(n_rows) * min(batches, n_rows) // max(n_rows, 1)


def combine(function: Callable[..., Any], *inputs: Any) -> Estimate:
    """`function` of some estimates and plain numbers, as an estimate."""
    parts = [each if isinstance(each, Estimate) else Estimate(each) for each in inputs]
    sizes = {source: len(values) for part in parts for source, values in part.replicates.items()}

    def without(source: str, i: int) -> Any:
        return function(*(p.replicates[source][i] if source in p.replicates else p.value for p in parts))

    with np.errstate(invalid="ignore", divide="ignore"):
        replicates = {source: np.array([without(source, i) for i in range(n)]) for source, n in sizes.items()}
        return Estimate(function(*(part.value for part in parts)), replicates)


def average(estimates: Iterable[Estimate]) -> Estimate:
    """The mean of the estimates that are defined."""
    defined = [each for each in estimates if np.isfinite(each.value)]
    return combine(lambda *values: sum(values) / len(values), *defined) if defined else Estimate(np.nan)


def over_seeds(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of one estimate a seed, with an interval that covers both the rows and the seeds.

    The seeds may share the rows out, as long as their batches are the same stretches of time. Whatever else is
    compared with the result must list the same seeds in the same order. One seed covers only the rows.
    """
    if len(estimates) == 1:
        return estimates[0]
    values = np.array([each.value for each in estimates], float)
    rows = {s: np.mean([each.replicates[s] for each in estimates], axis=0) for s in estimates[0].replicates}
    seeds = Estimate.from_totals(values, np.ones(len(values)), SEEDS)
    return Estimate(seeds.value, {**rows, **seeds.replicates}, estimates[0].bounds)


def share(hits: int, trials: int) -> Interval:
    """A share of independent trials, with Wilson's interval."""
    if not trials:
        return Interval(np.nan)
    from scipy.stats import binomtest  # slow to import

    return Interval(hits / trials, *binomtest(int(hits), int(trials)).proportion_ci(1 - LEVEL, "wilson"))


def limits(estimate: Estimate | Interval | float) -> Interval:
    """Any kind of estimate as an interval."""
    if isinstance(estimate, Estimate):
        return estimate.interval()
    return estimate if isinstance(estimate, Interval) else Interval(float(estimate))


def with_limits(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with its ``estimate`` column as three columns of numbers: estimate, low and high."""
    if "estimate" not in table or "low" in table:
        return table
    found = [limits(each) for each in table["estimate"]]
    return table.assign(
        estimate=[each.value for each in found],
        low=[each.low for each in found],
        high=[each.high for each in found],
    )
