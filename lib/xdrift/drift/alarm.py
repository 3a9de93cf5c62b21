"""One alarm for a whole table, calibrated on how much the table varies from block to block."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numba import njit, prange, uint64

from xdrift.columns import Table, as_frame, numbers
from xdrift.errors import InputError
from xdrift.intervals import LEVEL, Interval, batch_of

BLOCKS_IN_WINDOW = 5
CUTS = 127
"""The CDFs are compared at this many pooled quantiles, so KS is at most about 1/128 too small."""


@dataclass(frozen=True, repr=False)
class Alarm:
    """The result of `calibrated_alarm`.

    Attributes
    ----------
    ks : Series
        The KS statistic of each feature; the largest is the alarm's ``statistic``.
    null : array
        The largest KS under each permutation of blocks.
    p_value : float
    fired : bool
        Whether ``p_value`` is at most 0.05.
    features : list
        Those whose own KS passes the null's 95th percentile, largest first.
    """

    ks: pd.Series
    null: np.ndarray

    @property
    def statistic(self) -> float:
        return float(self.ks.max())

    @property
    def p_value(self) -> float:
        return float((1 + (self.null >= self.statistic).sum()) / (1 + len(self.null)))

    @property
    def fired(self) -> bool:
        return self.p_value <= LEVEL

    @property
    def features(self) -> list[Any]:
        return list(self.ks[self.ks > self.threshold()].sort_values(ascending=False, kind="stable").index)

    def threshold(self, level: float = LEVEL) -> float:
        """The value that the statistic must pass for a p-value of at most `level`."""
        rank = int(level * (1 + len(self.null)) + 1e-9)
        return float(np.sort(self.null)[-rank]) if rank else 1.0

    def interval(self, level: float = LEVEL) -> Interval:
        """The statistic, give or take what chance alone produces. It excludes 0 when the alarm fires."""
        noise = self.threshold(level)
        return Interval(self.statistic, max(self.statistic - noise, 0.0), min(self.statistic + noise, 1.0))

    def __repr__(self) -> str:
        state = "fired" if self.fired else "quiet"
        return (
            f"<alarm {state}: largest KS {self.statistic:.3f}, p = {self.p_value:.3f}, names {self.features}>"
        )


def calibrated_alarm(
    reference: Table, current: Table, *, n_permutations: int = 999, rng: Any = None
) -> Alarm:
    """Does `current` differ from `reference` by more than stretches of these rows differ anyway?

    Both tables are cut into consecutive blocks a fifth of `current` long, and whole blocks are permuted
    between them, so rows that resemble their neighbours raise no false alarm. The statistic is the
    largest KS over all features. A missing value sorts below every number, so a change in the missing
    share counts as drift.

    Parameters
    ----------
    reference, current : DataFrame or array of shape (rows, features)
        Each in time order; matched by column name.
    n_permutations : int
    rng : int, numpy.random.Generator or None

    Returns
    -------
    Alarm

    Examples
    --------
    >>> import xdrift as xd
    >>> periods = xd.split(xd.simulate("sudden", rng=0))
    >>> sorted(xd.calibrated_alarm(periods.train.X, periods.windows[-1].X, rng=0).features)
    ['x1', 'x3']
    """
    first = as_frame(reference, what="reference")
    values = [
        numbers(table, np.float32) for table in (first, as_frame(current, first.columns, what="current"))
    ]
    return alarm_of(values, [~np.isfinite(each) for each in values], first.columns, n_permutations, rng)


def alarm_of(
    values: list[np.ndarray], gaps: list[np.ndarray], names: Any, n_permutations: int, rng: Any
) -> Alarm:
    """`calibrated_alarm` for a reference and a window whose gaps are marked apart from their values."""
    before, after = map(len, values)
    if min(before, after) < 2 * BLOCKS_IN_WINDOW:
        raise InputError(
            f"The tables have {before} and {after} rows. Give at least {2 * BLOCKS_IN_WINDOW} each."
        )
    rng = np.random.default_rng(rng)
    # A window longer than its reference takes the reference's block length, or few permutations exist.
    length = min(before, after) / BLOCKS_IN_WINDOW
    blocks = [batch_of(len(each), round(len(each) / length)) for each in values]
    step = (before + after) // 8192 + 1
    pooled = np.sort(
        np.vstack([np.where(g[::step], -np.inf, v[::step]) for v, g in zip(values, gaps)]), axis=0
    )
    cuts = np.array(pooled[np.arange(CUTS) * len(pooled) // CUTS].T, order="C")
    cuts[:, 0] = -np.inf
    below = np.concatenate(
        [_histograms(v, g, cuts, b) for v, g, b in zip(values, gaps, blocks)], axis=1
    ).cumsum(2)

    n_blocks, in_window = below.shape[1], blocks[1][-1] + 1
    draws = [rng.choice(n_blocks, in_window, replace=False) for _ in range(n_permutations)]
    ks = _ks(below.astype(float), np.array([np.arange(n_blocks - in_window, n_blocks), *draws]))
    return Alarm(pd.Series(ks[:, 0], index=names, name="ks"), ks[:, 1:].max(axis=0))


@njit(parallel=True, cache=True)
def _histograms(values: np.ndarray, gaps: np.ndarray, cuts: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Counts by feature, block and bin."""
    counts = np.zeros((values.shape[1], block[-1] + 1, CUTS + 1), np.int32)
    for group in prange((values.shape[1] + 15) // 16):
        for row in range(len(values)):
            for feature in range(16 * group, min(16 * group + 16, values.shape[1])):
                place, value = uint64(0), values[row, feature]
                for half in (64, 32, 16, 8, 4, 2, 1):
                    place += uint64(half) * uint64(cuts[feature, place + uint64(half - 1)] < value)
                counts[feature, block[row], place * uint64(not gaps[row, feature])] += 1
    return counts


@njit(parallel=True, cache=True)
def _ks(below: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """KS by feature and draw, between the drawn blocks and the others."""
    out = np.empty((len(below), len(draws)))
    for feature in prange(len(below)):
        total, drawn = below[feature].sum(axis=0), np.empty(CUTS + 1)
        for i in range(len(draws)):
            drawn[:] = 0
            for block in draws[i]:
                for cut in range(CUTS + 1):
                    drawn[cut] += below[feature, block, cut]
            largest = 0.0
            for cut in range(CUTS):
                largest = max(largest, abs(drawn[cut] * total[-1] - total[cut] * drawn[-1]))
            out[feature, i] = largest / (drawn[-1] * (total[-1] - drawn[-1]))
    return out
