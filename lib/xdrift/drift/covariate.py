"""Feature by feature: how far has the distribution moved, and could that be chance?

Each sample of a feature is sorted once and reduced to its distinct values with their running counts.
Every statistic is read from that, so a reference is shared by all its windows.
"""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from xdrift.columns import Table
from xdrift.drift import dependence
from xdrift.drift.dependence import Dependence
from xdrift.drift.tables import are_categories, numeric, read_pair
from xdrift.parallel import kernel, spread
from xdrift.stats import level_counts

FEW_VALUES = 10
JS_EDGES = 20
PSI_BINS = 10
EXACT_UP_TO = 10_000
"""SciPy's own limit for an exact KS p-value."""


class _Shift(NamedTuple):
    """One row of the result."""

    ks: float = np.nan
    p_value: float = np.nan
    ks_p_value: float = np.nan
    js: float = np.nan
    wasserstein: float = np.nan
    psi: float = np.nan
    missing_reference: float = np.nan
    missing_current: float = np.nan
    total_variation: float = np.nan
    unseen: float = np.nan
    textbook_p_value: float = np.nan


class _Sample(NamedTuple):
    values: np.ndarray  # distinct and rising
    below: np.ndarray  # 0, then the number of rows at or below each value
    gaps: int
    dependence: Dependence = Dependence()

    @property
    def size(self) -> int:
        return int(self.below[-1])

    def counts(self, cuts: np.ndarray, side: Any) -> np.ndarray:
        inner = self.below[np.searchsorted(self.values, cuts, side)]
        return np.diff(np.concatenate(([0], inner, [self.size])))


def covariate_shift(reference: Table, current: Table, **options: Any) -> pd.DataFrame:
    """Effect sizes and tests for the change in each feature.

    ``p_value`` allows for rows that resemble their neighbours, by counting them as fewer. Where the rows show
    no dependence, it is the textbook p-value. It is 1 for a column that holds its value for long and shows
    fewer than five independent stretches, such as a flag that is switched once: the rows cannot tell that from a
    slow switch. For one verdict on a whole table, use `calibrated_alarm`.

    Parameters
    ----------
    reference, current : DataFrame, array or path
        Read as `xdrift.load` reads a table, and matched by column name. Dates put the rows in order, and are not
        compared. Without any, the rows must be in time order.
    **options
        Those of `xdrift.load` that describe a table, such as ``time`` or ``categories``.

    Returns
    -------
    DataFrame
        One row for each feature, with these columns:

        - ``ks``: the two-sample Kolmogorov-Smirnov statistic.
        - ``p_value``: from that, or from a test of counts where there are at most 10 distinct values.
        - ``p_adjusted``: ``p_value`` after Benjamini-Hochberg across the features.
        - ``js``: Jensen-Shannon divergence in bits, on 20 edges from the pooled 1st to 99th percentile.
        - ``wasserstein``: in the reference's standard deviations (its own units, if it is constant).
        - ``psi``: population stability index on the reference's deciles. A value that fills more than a
          decile has a bin of its own.
        - ``missing_reference``, ``missing_current``: shares of missing values.
        - ``total_variation``: for a category or a flag, half the summed differences between level shares,
          with missing as a level and rare levels pooled.
        - ``unseen``: for those too, the share of rows with a level that the reference lacks.
        - ``textbook_p_value``: ``p_value`` as if the rows were independent. In time order it is often far too small.
        - ``ks_p_value``: the textbook p-value of the KS test for every number, which paper A counts.

        A category has no order, so its ``ks``, ``ks_p_value`` and ``wasserstein`` are NaN; its ``p_value``
        is from a test of counts, and its ``js`` and ``psi`` are over its levels.

        Where only one side of a number is wholly missing, ``ks`` and ``js`` are 1, the p-values compare
        the missing shares, and ``wasserstein`` and ``psi`` are NaN.

    References
    ----------
    Ozechi, *Does Explainability Survive Data Drift?* (arXiv:2610.05379), for KS and JS; Geyer (1992),
    *Practical Markov chain Monte Carlo*, for the effective number of rows.

    Examples
    --------
    >>> import pandas as pd, xdrift as xd
    >>> shift = xd.covariate_shift(pd.DataFrame({"a": range(100)}), pd.DataFrame({"a": range(30, 130)}))
    >>> shift["ks"].round(2).to_dict()
    {'a': 0.3}
    """
    return shifts(read_pair(reference, current, options))[0]


def shifts(tables: Sequence[pd.DataFrame], is_tested: bool = True) -> list[pd.DataFrame]:
    """`covariate_shift` of each later table against the first. All have been read."""
    names = tables[0].columns
    is_level = are_categories(tables)
    is_flag = np.zeros(len(names), bool)
    for place in np.flatnonzero(is_level):
        is_flag[place] = all(_is_flag(table.iloc[:, place]) for table in tables)
    has_numbers = ~is_level | is_flag
    by_feature: list[Any] = [None] * len(names)
    places = np.flatnonzero(has_numbers)
    arrays = numeric(tables, has_numbers)

    def compare(start: int, stop: int) -> None:
        by_table = [
            _samples(array[:, start:stop], may_step=number > 0) for number, array in enumerate(arrays)
        ]
        for place, reference, *windows in zip(places[start:stop], *by_table):
            psi_cuts = _psi_cuts(reference) if reference.size else np.empty(0)
            unit = _deviation(reference.values, reference.below) or 1
            by_feature[place] = [_compare(reference, window, psi_cuts, unit, is_tested) for window in windows]

    with warnings.catch_warnings():
        # SciPy's exact sum can overshoot a p-value of 1, and its fallback then gives 1 as well.
        warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")
        spread(compare, len(places), 16)  # sorting releases the interpreter too
    for place in np.flatnonzero(is_level):
        as_levels = _compare_levels([table.iloc[:, place] for table in tables])
        by_feature[place] = [
            shift._replace(ks=number.ks, ks_p_value=number.ks_p_value, wasserstein=number.wasserstein)
            for shift, number in zip(as_levels, by_feature[place] or [_Shift()] * len(as_levels))
        ]

    index = names if names.nlevels > 1 else names.rename("feature")
    results = [pd.DataFrame(np.array(rows, float), index, _Shift._fields) for rows in zip(*by_feature)]
    for result in results if is_tested else ():
        result.insert(2, "p_adjusted", stats.false_discovery_control(result["p_value"]))
    return results


def distances(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """The sizes in `shifts`, on the tables' own columns. Its p-values for numbers, which cost the most, are NaN."""
    if before.columns.empty:
        return pd.DataFrame(columns=_Shift._fields, dtype=float)
    return shifts([before, after], is_tested=False)[0].set_axis(before.columns)


def _is_flag(column: pd.Series) -> bool:
    return column.dtype == "category" and column.cat.categories.inferred_type == "boolean"


def _compare_levels(columns: list[pd.Series]) -> list[_Shift]:
    reference, *windows = level_counts.coded(columns)
    of_reference = dependence.of_levels(reference, may_step=False)
    by_window = []
    for window in windows:
        before, after = level_counts.counts([reference, window])
        counts = level_counts.counts(level_counts.pooled([reference, window]))
        missing = counts[:, level_counts.MISSING] / counts.sum(axis=1)
        of_window = dependence.of_levels(window, may_step=True)
        textbook, p_value = _count_test(
            counts, dependence.combined(of_reference, of_window, len(reference), len(window))
        )
        by_window.append(
            _Shift(
                p_value=p_value,
                js=_js(*counts),
                psi=_psi(*counts),
                missing_reference=missing[0],
                missing_current=missing[1],
                total_variation=level_counts.total_variation(*counts),
                unseen=after[level_counts.RARE :][before[level_counts.RARE :] == 0].sum() / len(window),
                textbook_p_value=textbook,
            )
        )
    return by_window


def _samples(array: np.ndarray, may_step: bool) -> Iterator[_Sample]:
    for column in _transposed(array):
        in_time_order = dependence.of_numbers(column, may_step)
        column.sort()
        values, below, gaps = _runs(column)
        yield _Sample(values, below, gaps, in_time_order)


def _compare(a: _Sample, b: _Sample, psi_cuts: np.ndarray, unit: float, is_tested: bool) -> _Shift:
    """The shift from `a` to `b`. The bins for PSI and the `unit` of distance come from `a` alone."""
    shift = _Shift(missing_reference=a.gaps / (a.gaps + a.size), missing_current=b.gaps / (b.gaps + b.size))
    if not a.size or not b.size:
        p, _ = _count_test(np.array([[a.gaps, a.size], [b.gaps, b.size]]), Dependence())
        apart = float(a.size != b.size)
        return shift._replace(ks=apart, js=apart, p_value=p, ks_p_value=p, textbook_p_value=p)
    ks, area, pooled_values, pooled_below = _merge(a.values, a.below, b.values, b.below)
    of_both = dependence.combined(a.dependence, b.dependence, a.size, b.size)
    p_value = textbook = ks_p_value = _ks_p_value(ks, a, b) if is_tested else np.nan
    if len(pooled_values) <= FEW_VALUES:
        counts = np.array([sample.counts(pooled_values[:-1], "right") for sample in (a, b)])
        textbook, p_value = _count_test(counts, of_both)
    elif of_both.inflation > 1:
        p_value = max(textbook, dependence.ks_p_value(ks, a.size, b.size, of_both))
    js_cuts = _js_cuts(_Sample(pooled_values, pooled_below, 0))
    return shift._replace(
        ks=ks,
        p_value=p_value,
        ks_p_value=ks_p_value,
        js=_js(a.counts(js_cuts, "left"), b.counts(js_cuts, "left")),
        wasserstein=area / unit,
        psi=_psi(a.counts(psi_cuts, "right"), b.counts(psi_cuts, "right")),
        textbook_p_value=textbook,
    )


def _js_cuts(pooled: _Sample) -> np.ndarray:
    low, high = _quantiles(pooled, np.array([0.01, 0.99]))
    if high > low:
        return np.linspace(low, high, JS_EDGES)[1:-1]
    return np.array([low, np.nextafter(low, np.inf)])


def _psi_cuts(reference: _Sample) -> np.ndarray:
    cuts = np.unique(_quantiles(reference, np.arange(1, PSI_BINS) / PSI_BINS))
    # A value that fills more than a decile gets a bin of its own, or rows could leave it unnoticed.
    at_or_below = reference.below[np.searchsorted(reference.values, cuts, "right")]
    ties = at_or_below - reference.below[np.searchsorted(reference.values, cuts)]
    return np.union1d(cuts, np.nextafter(cuts[ties > reference.size / PSI_BINS], -np.inf))


def _js(first: np.ndarray, second: np.ndarray) -> float:
    first = first / first.sum()
    second = second / second.sum()
    middle = (first + second) / 2
    return max((special.rel_entr(first, middle) + special.rel_entr(second, middle)).sum() / np.log(4), 0.0)


def _psi(first: np.ndarray, second: np.ndarray) -> float:
    used = first + second > 0
    first = first[used] + 0.5  # half a row keeps an empty bin finite
    second = second[used] + 0.5
    first = first / first.sum()
    second = second / second.sum()
    return ((second - first) * np.log(second / first)).sum()


def _quantiles(sample: _Sample, shares: np.ndarray) -> np.ndarray:
    position = shares * (sample.size - 1)
    lower, upper = (
        sample.values[np.searchsorted(sample.below, rank(position).astype(int), "right") - 1]
        for rank in (np.floor, np.ceil)
    )
    return lower + (upper - lower) * (position % 1)


def _ks_p_value(ks: float, a: _Sample, b: _Sample) -> float:
    n = max(round(a.size * b.size / (a.size + b.size)), 1)
    if max(a.size, b.size) <= EXACT_UP_TO:
        return stats.ks_2samp(*(np.repeat(s.values, np.diff(s.below)) for s in (a, b))).pvalue
    if n <= 5000:
        return float(np.clip(stats.kstwo.sf(ks, n), 0, 1))
    # SciPy's exact sums would now outweigh everything else, and these expansions match them to 0.1%.
    z = np.sqrt(n) * ks
    if z < 1.5:
        return special.kolmogorov(z + 1 / (6 * np.sqrt(n)) + (z - 1) / (4 * n))
    return 2 * np.exp(-2 * z**2 - 2 * ks / 3 + 4 * ks**2 / 9 - n * ks**4 * (4 / 9 + 32 * ks**2 / 135))


def _count_test(counts: np.ndarray, of_rows: Dependence) -> tuple[float, float]:
    """Do two rows of counts share one distribution? The textbook p-value, and the one for dependent rows.

    Values too rare for chi-square are pooled.
    """
    rare = counts.sum(axis=0) * counts.sum(axis=1).min() / counts.sum() < 5
    if counts.shape[1] > 2 and not rare.all():
        counts = np.column_stack([counts[:, ~rare], counts[:, rare].sum(axis=1)])
    counts = counts[:, counts.any(axis=0)]
    if counts.shape[1] < 2:
        return 1.0, 1.0
    test = stats.fisher_exact if counts.shape[1] == 2 else stats.chi2_contingency
    textbook = test(counts).pvalue
    if of_rows.inflation == 1:
        return textbook, textbook
    return textbook, max(textbook, dependence.counts_p_value(counts, of_rows))


@kernel
def _transposed(array: np.ndarray) -> np.ndarray:
    out = np.empty(array.shape[::-1], array.dtype)
    for start in range(0, len(array), 64):
        for column in range(array.shape[1]):
            for row in range(start, min(start + 64, len(array))):
                out[column, row] = array[row, column]
    return out


@kernel
def _runs(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    values = np.empty(len(ordered))
    below = np.empty(len(ordered) + 1, np.int64)
    below[0] = distinct = row = 0
    while row < len(ordered) and ordered[row] < np.inf:
        value = ordered[row]
        start = row
        while row + 64 < len(ordered) and ordered[row + 64] == value:
            row += 64
        while row < len(ordered) and ordered[row] == value:
            row += 1
        if value > -np.inf:
            values[distinct] = value
            below[distinct + 1] = below[distinct] + row - start
            distinct += 1
    return values[:distinct], below[: distinct + 1], len(ordered) - below[distinct]


@kernel
def _merge(
    a: np.ndarray, below_a: np.ndarray, b: np.ndarray, below_b: np.ndarray
) -> tuple[float, float, np.ndarray, np.ndarray]:
    """The largest gap and the area between two CDFs, and the pooled sample."""
    values = np.empty(len(a) + len(b))
    below = np.empty(len(a) + len(b) + 1, np.int64)
    below[0] = i = j = distinct = 0
    largest = area = gap = 0.0
    while i < len(a) or j < len(b):
        next_a = a[i] if i < len(a) else np.inf
        next_b = b[j] if j < len(b) else np.inf
        values[distinct] = min(next_a, next_b)
        area += gap * (values[distinct] - values[max(distinct - 1, 0)])
        i += next_a <= next_b
        j += next_b <= next_a
        distinct += 1
        gap = abs(below_a[i] / below_a[-1] - below_b[j] / below_b[-1])
        largest = max(largest, gap)
        below[distinct] = below_a[i] + below_b[j]
    return largest, area, values[:distinct], below[: distinct + 1]


@kernel
def _deviation(values: np.ndarray, below: np.ndarray) -> float:
    """The standard deviation of a sample; 0 if it is empty."""
    mean = variance = 0.0
    for i in range(len(values)):
        mean += (below[i + 1] - below[i]) / below[-1] * (values[i] - values[0])
    for i in range(len(values)):
        variance += (below[i + 1] - below[i]) / below[-1] * (values[i] - values[0] - mean) ** 2
    return np.sqrt(variance)
