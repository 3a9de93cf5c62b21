"""One alarm for a whole table, calibrated on how much each column varies from block to block."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numba import uint64

from xdrift.columns import Table
from xdrift.drift.tables import are_categories, numeric, read_pair
from xdrift.errors import InputError, checked_count
from xdrift.intervals import LEVEL, Interval
from xdrift.parallel import kernel, spread
from xdrift.stats import blocks, level_counts, permutations

CUTS = 127
"""The CDFs are compared at this many pooled quantiles, so KS is at most about 1/128 too small."""
COLUMNS_AT_ONCE = 16
CELLS_AT_ONCE = 200_000
MOST_BLOCKS = 1000


@dataclass(frozen=True, repr=False)
class Alarm:
    """The result of `calibrated_alarm`.

    Attributes
    ----------
    ks : Series
        The KS statistic of each feature; for a category, the total variation distance.
    spread : Series
        The yardstick of each feature: how much its blocks differ within the two tables, in units of ``ks``.
    null_scores : array
        The largest ``ks / spread`` over the features, under each permutation of blocks.
    p_value : float
    p_values : Series
        For each feature, allowing for all the others. ``p_value`` is the smallest.
    fired : bool
        Whether ``p_value`` is at most 0.05.
    features : list
        Those whose own p-value is at most 0.05, largest ``ks`` first.
    statistic : float
        The largest ``ks`` among ``features``, or among all when the alarm is quiet.
    null : array
        ``null_scores`` in the units of ``statistic``.
    """

    ks: pd.Series
    spread: pd.Series
    null_scores: np.ndarray

    @property
    def p_values(self) -> pd.Series:
        adjusted = permutations.p_values((self.ks / self.spread).to_numpy(), self.null_scores)
        return pd.Series(adjusted, self.ks.index, name="p_value")

    @property
    def p_value(self) -> float:
        return float(self.p_values.min())

    @property
    def fired(self) -> bool:
        return self.p_value <= LEVEL

    @property
    def features(self) -> list[Any]:
        return self.named()

    @property
    def statistic(self) -> float:
        return float(self.ks.loc[self.clearest()])

    @property
    def null(self) -> np.ndarray:
        return np.minimum(self.null_scores * self.spread.loc[self.clearest()], 1.0)

    def named(self, level: float = LEVEL) -> list[Any]:
        """The features with a p-value of at most `level`, largest ``ks`` first."""
        return list(self.ks[self.p_values <= level].sort_values(ascending=False, kind="stable").index)

    def clearest(self, level: float = LEVEL) -> Any:
        """The named feature with the largest ``ks``, or that of all if none is named."""
        return [*self.named(level), self.ks.idxmax()][0]

    def thresholds(self, level: float = LEVEL) -> pd.Series:
        """The ``ks`` that each feature must pass for a p-value of at most `level`."""
        rank = int(level * (1 + len(self.null_scores)) + 1e-9)
        score = np.sort(self.null_scores)[-rank] * (1 + 1e-9) if rank else np.inf
        return (self.spread * score).clip(upper=1.0).rename("threshold")

    def threshold(self, level: float = LEVEL) -> float:
        """The value that the statistic must pass for a p-value of at most `level`."""
        return float(self.thresholds(level).loc[self.clearest(level)])

    def intervals(self, level: float = LEVEL) -> dict[Any, Interval]:
        """Each feature's ``ks``, give or take what chance produces. It excludes 0 for a named feature."""
        return {
            name: Interval(ks, max(ks - noise, 0.0), min(ks + noise, 1.0))
            for (name, ks), noise in zip(self.ks.items(), self.thresholds(level))
        }

    def interval(self, level: float = LEVEL) -> Interval:
        """The statistic, give or take what chance alone produces. It excludes 0 when the alarm fires."""
        return self.intervals(level)[self.clearest(level)]

    def __repr__(self) -> str:
        state = "fired" if self.fired else "quiet"
        return f"<alarm {state}: KS {self.statistic:.3f}, p = {self.p_value:.3f}, names {self.features}>"


def calibrated_alarm(
    reference: Table,
    current: Table,
    *,
    n_permutations: int = 999,
    n_blocks: int = blocks.BLOCKS_IN_WINDOW,
    rng: Any = None,
    **options: Any,
) -> Alarm:
    """Does `current` differ from `reference` by more than stretches of these rows differ anyway?

    Both tables are cut into consecutive blocks a fifth of the shorter one long, and whole blocks are permuted
    between them, so rows that resemble their neighbours raise no false alarm. Each feature's KS statistic is
    divided by the spread of its blocks within the two tables, afresh for each permutation, and compared with
    the largest such score over all features. So each feature is named on its own evidence, and the chance of
    naming any without drift is 5%. A missing value sorts below every number, so a change in the missing share
    counts as drift. A category is scored by its clearest level, with missing as a level and rare ones pooled.

    Parameters
    ----------
    reference, current : DataFrame, array or path
        Read as `xdrift.load` reads a table, and matched by column name. Dates put the rows in order, and are not
        compared. Without any, the rows must be in time order. Each needs two rows a block.
    n_permutations : int
        From 19, the fewest with which the alarm can fire, to 100,000.
    n_blocks : int
        The blocks in the shorter table. Tables of equal size need 4 to fire, and 6 for a p-value below 0.008;
        shorter blocks allow for less dependence between rows.
    rng : int, numpy.random.Generator or None
    **options
        Those of `xdrift.load` that describe a table, such as ``time`` or ``categories``.

    Returns
    -------
    Alarm

    References
    ----------
    Westfall and Young (1993), *Resampling-Based Multiple Testing*, for the largest studentised statistic;
    Künsch (1989), *The jackknife and the bootstrap for general stationary observations*, for blocks.

    Examples
    --------
    >>> import xdrift as xd
    >>> periods = xd.split(xd.simulate("sudden", rng=1))
    >>> sorted(xd.calibrated_alarm(periods.train.X, periods.windows[-1].X, rng=0).features)
    ['x1', 'x3']
    """
    return alarm_of(read_pair(reference, current, options), n_permutations, n_blocks, rng)


def alarm_of(
    tables: list[pd.DataFrame], n_permutations: int, n_blocks: int, rng: Any, *, others_only: bool = False
) -> Alarm:
    """`calibrated_alarm` of two tables that have been read. `others_only` is as for `blocks.arrangements`."""
    before, after = map(len, tables)
    n_permutations = checked_count("n_permutations", n_permutations, least=round(1 / LEVEL) - 1)
    n_blocks = checked_count("n_blocks", n_blocks, least=2, most=MOST_BLOCKS)
    if min(before, after) < 2 * n_blocks:
        raise InputError(f"The tables have {before} and {after} rows. Give at least {2 * n_blocks} each.")
    columns = tables[0].columns
    is_level = are_categories(tables)
    # The test is symmetric. With the shorter table first, a permutation is a draw of a few blocks.
    tables = sorted(tables, key=len)
    sizes = np.bincount(blocks.cut([len(table) for table in tables], n_blocks=n_blocks))
    _check_can_fire(len(sizes), n_blocks)
    draws = blocks.arrangements(len(sizes), n_blocks, n_permutations, rng, others_only=others_only)
    drawn, slots = np.unique(draws.ravel(), return_inverse=True)
    slots = slots.reshape(draws.shape)

    ks = np.empty(len(columns))
    scores = np.empty((len(columns), len(draws)))

    def score(start: int, stop: int) -> None:
        for are_levels, encode in ((False, _number_codes), (True, _level_codes)):
            places = start + np.flatnonzero(is_level[start:stop] == are_levels)
            if len(places):
                for place, codes in zip(places, encode(tables, places)):
                    ks[place], scores[place] = _scores(codes, sizes, drawn, slots, are_levels)

    spread(score, len(columns), max(COLUMNS_AT_ONCE, CELLS_AT_ONCE // (before + after)))
    floor = np.full(len(columns), 1 / sizes.mean())
    yardstick = np.divide(ks, scores[:, 0], out=floor, where=scores[:, 0] > 0)
    return Alarm(
        pd.Series(ks, columns, name="ks"),
        pd.Series(yardstick, columns, name="spread"),
        scores[:, 1:].max(axis=0),
    )


def _check_can_fire(total: int, n_blocks: int) -> None:
    """Refuse so few blocks that too many permutations would repeat the real order, or its mirror image."""
    if blocks.real_share(total, n_blocks) >= LEVEL:
        raise InputError(
            f"With n_blocks={n_blocks}, no p-value for these tables can reach {LEVEL}. Give more blocks."
        )


def _level_codes(tables: list[pd.DataFrame], places: np.ndarray) -> np.ndarray:
    codes = (level_counts.coded([table.iloc[:, place] for table in tables]) for place in places)
    return np.array([np.concatenate(level_counts.pooled(each)) for each in codes])


def _number_codes(tables: list[pd.DataFrame], places: np.ndarray) -> np.ndarray:
    """For each column, the bin of every row of the tables: 0 for a gap, then by pooled quantile."""
    values = numeric(tables, places)
    step = sum(map(len, values)) // 8192 + 1
    sample = np.vstack([each[::step] for each in values])
    sample = np.sort(np.where(np.isfinite(sample), sample, -np.inf), axis=0)
    cuts = np.array(sample[np.arange(CUTS) * len(sample) // CUTS].T, order="C")
    cuts[:, 0] = -np.inf
    # A common value is cut on both sides, or rare values just below it would share its bin.
    repeated = cuts[:, :-1] == cuts[:, 1:]
    cuts[:, :-1][repeated] = np.nextafter(cuts[:, :-1][repeated], -np.inf)
    return np.hstack([_binned(each, cuts) for each in values])


@kernel
def _binned(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    codes = np.empty(values.shape[::-1], np.uint8)
    for column in range(values.shape[1]):
        for row in range(len(values)):
            place = uint64(0)
            value = values[row, column]
            for half in (64, 32, 16, 8, 4, 2, 1):
                place += uint64(half) * uint64(cuts[column, place + uint64(half - 1)] < value)
            codes[column, row] = place * uint64(value < np.inf)
    return codes


@kernel
def _scores(
    codes: np.ndarray, sizes: np.ndarray, drawn: np.ndarray, draws: np.ndarray, are_levels: bool
) -> tuple[float, np.ndarray]:
    """One column's distance in the first draw, and its studentised distance in each.

    `draws` holds places in `drawn`, the blocks that any draw takes. Only their counts are kept, so memory
    does not grow with the number of blocks. The variance within the groups is the whole less that between.
    """
    bins = np.int64(codes.max()) + 1
    n = len(codes)
    kept = np.empty((len(drawn), bins))
    total = np.zeros(bins)
    squares = np.zeros(bins)
    counts = np.empty(bins)
    start = slot = 0
    for block, size in enumerate(sizes):
        counts[:] = 0
        for code in codes[start : start + size]:
            counts[code] += 1
        start += size
        for i in range(1, 0 if are_levels else bins):
            counts[i] += counts[i - 1]
        for i in range(bins):
            total[i] += counts[i]
            squares[i] += counts[i] * counts[i] / size
        if slot < len(drawn) and drawn[slot] == block:
            kept[slot] = counts
            slot += 1

    freedom = n * (len(sizes) - 2) / len(sizes)
    floor = freedom * (len(sizes) / n) ** 2
    distance = 0.0
    scores = np.empty(len(draws))
    for draw in range(len(draws)):
        counts[:] = 0
        rows = 0
        for slot in draws[draw]:
            rows += sizes[drawn[slot]]
            for i in range(bins):
                counts[i] += kept[slot, i]
        per_inside = 1 / rows
        per_outside = 1 / (n - rows)
        widest = summed = clearest = 0.0
        most_within = floor
        for i in range(bins):
            gap = abs(counts[i] * n - total[i] * rows)  # in whole numbers, so equal shares give 0
            within = squares[i] - counts[i] ** 2 * per_inside - (total[i] - counts[i]) ** 2 * per_outside
            widest = max(widest, gap)
            most_within = max(most_within, within)
            if are_levels:
                summed += gap
                clearest = max(clearest, gap / np.sqrt(max(within, floor)))
        pairs = rows * (n - rows)
        scores[draw] = (clearest if are_levels else widest / np.sqrt(most_within)) * np.sqrt(freedom) / pairs
        if draw == 0:
            distance = (summed / 2 if are_levels else widest) / pairs
    return distance, scores
