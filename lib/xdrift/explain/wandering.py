"""Did a feature already swing slowly during training?

Shuffled blocks are a fair null only if a block outlasts the rows' memory. A series that swings more slowly
than that ends far from its mean by luck alone, and the shuffled history would call that a change.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

NEIGHBOURS_ALIKE = 0.3
"""A feature wanders if the means of neighbouring blocks correlate by more than this."""
ROWS_ALIKE = 0.5
"""It also wanders if the rows of one block correlate by more than this, which a few blocks suffice to show."""
BLOCKS_DIFFER = 0.01
"""Neither counts unless the blocks differ by more than independent rows would, at this p-value."""
FAR = 10
"""A mean that moves by more training standard deviations than this dwarfs the swings."""
FAR_IF_ABRUPT = 5
"""So does one that moves by this many, if it jumps. A slow series often creeps as far as that."""
ABRUPT = 4
"""A jump is a change over two blocks that is this many times the size of those during training."""


class Stretch(NamedTuple):
    """Rows in time order, with the number of each one's block."""

    rows: pd.DataFrame
    block: np.ndarray


class Swing(NamedTuple):
    """One feature's memory during training, and how it then moved.

    `autocorrelation` is that of neighbouring blocks' mean ranks. `distance` is from the training mean to the
    mean of the latest rows, in training standard deviations.
    """

    wanders: bool
    autocorrelation: float
    distance: float
    dwarfs: bool


def swings(training: Stretch, later: Stretch, latest: pd.DataFrame) -> pd.DataFrame:
    """A row of `Swing` for each column. `later` runs from the end of training to that of the `latest` rows."""
    rows = [_swing(name, training, later, latest) for name in latest]
    return pd.DataFrame(rows, latest.columns, Swing._fields)


def _swing(name: Any, training: Stretch, later: Stretch, latest: pd.DataFrame) -> Swing:
    before, between, after = _as_numbers(training.rows[name], later.rows[name], latest[name])
    ranks = before.rank(na_option="top")
    by_block = ranks.groupby(training.block)
    autocorrelation = _lag_one(by_block.mean().to_numpy())
    rows_alike, p_value = _within_blocks(ranks, by_block.transform("mean"), by_block.ngroups)
    is_slow = autocorrelation > NEIGHBOURS_ALIKE or rows_alike > ROWS_ALIKE
    wanders = is_slow and p_value <= BLOCKS_DIFFER

    distance = _distance(before, after)
    jumps = _jumps(before.groupby(training.block).mean(), between.groupby(later.block).mean())
    dwarfs = distance > (FAR_IF_ABRUPT if jumps else FAR)
    return Swing(bool(wanders), autocorrelation, distance, dwarfs)


def _as_numbers(*columns: pd.Series) -> list[pd.Series]:
    """Stretches of a column as finite numbers or gaps.

    A category becomes a flag for the level whose share differs most between the first and the last stretch.
    """
    whole = pd.concat([each for each in columns if len(each)], ignore_index=True)
    ends = np.cumsum([len(each) for each in columns[:-1]])
    if pd.api.types.is_numeric_dtype(whole):
        values = whole.to_numpy(float, na_value=np.nan)
        values = np.where(np.isfinite(values), values, np.nan)
    else:
        codes, levels = pd.factorize(whole, use_na_sentinel=False)
        first, *_, last = np.split(codes, ends)
        before, after = (np.bincount(part, minlength=len(levels)) / len(part) for part in (first, last))
        values = (codes == np.abs(after - before).argmax()).astype(float)
    return [pd.Series(part) for part in np.split(values, ends)]


def _lag_one(means: np.ndarray) -> float:
    centred = means - means.mean()
    return float(centred[:-1] @ centred[1:] / (centred @ centred)) if np.ptp(means) else 0.0


def _within_blocks(ranks: pd.Series, block_means: pd.Series, n_blocks: int) -> tuple[float, float]:
    """The correlation of two rows in one block, and the p-value of Kruskal and Wallis that blocks differ."""
    variance = ranks.var()
    if not variance > 0 or n_blocks < 2:
        return 0.0, 1.0
    if n_blocks == len(ranks):  # a block is one row, so only its neighbours can tell
        return 0.0, 0.0
    within = ((ranks - block_means) ** 2).sum() / (len(ranks) - n_blocks)
    statistic = ((block_means - ranks.mean()) ** 2).sum() / variance
    return float(1 - within / variance), float(special.chdtrc(n_blocks - 1, statistic))


def _distance(before: pd.Series, after: pd.Series) -> float:
    shift = abs(after.mean() - before.mean())
    if not shift > 0:
        return 0.0
    return float(shift / before.std()) if before.std() > 0 else np.inf


def _jumps(training_means: pd.Series, later_means: pd.Series) -> bool:
    """Whether the later blocks' means jump. It looks over two blocks, as a step may fall inside one."""
    changes = pd.Series(np.r_[training_means, later_means]).diff(2).abs()
    usual = np.sqrt((changes[: len(training_means)] ** 2).mean())
    return bool(changes[len(training_means) :].max() > ABRUPT * usual)
