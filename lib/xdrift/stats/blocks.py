"""Consecutive blocks of rows: the unit that a permutation test on a table in time order may move."""

from collections.abc import Sequence
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from xdrift.intervals import batch_of

BLOCKS_IN_WINDOW = 5


def cut(lengths: Sequence[int], window: int | None = None, n_blocks: int = BLOCKS_IN_WINDOW) -> np.ndarray:
    """The number of each row's block, for stretches of these `lengths` laid end to end.

    A `window` of rows makes about `n_blocks` blocks, and none straddles two stretches. By default it is the
    shortest stretch, since blocks that suit a longer one would leave few permutations.

    Examples
    --------
    >>> cut([6, 10], window=10)
    array([0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7])
    """
    lengths = [rows for rows in lengths if rows]
    length = max((window or min(lengths)) / n_blocks, 1)
    counts = [max(round(rows / length), 1) for rows in lengths]
    firsts = np.cumsum([0, *counts])
    return np.concatenate([first + batch_of(*each) for first, *each in zip(firsts, lengths, counts)])


def shuffled(block: np.ndarray, rng: Any) -> np.ndarray:
    """The positions of the rows, with the blocks in random order and each block's rows in their own."""
    block, numbers = pd.factorize(block, sort=True)
    new_place = np.random.default_rng(rng).permutation(len(numbers))
    return np.argsort(new_place[block], kind="stable")


def arrangements(total: int, size: int, count: int, rng: Any, *, others_only: bool) -> np.ndarray:
    """For each run, the `size` blocks out of `total` that make the first table. The first run is the real one.

    The other `count` are drawn by Floyd's method, whose cost ignores `total`. A draw may repeat the real run, as a
    counted p-value needs. It would end the tail at the real statistic, though, so a test that extrapolates takes
    `others_only`, and gives no p-value below `real_share`.
    """
    rng, drawn = np.random.default_rng(rng), np.empty((count, 0), int)
    for last in range(total - size, total):
        pick = rng.integers(last + 1, size=(count, 1))
        drawn = np.hstack([drawn, np.where((drawn == pick).any(axis=1, keepdims=True), last, pick)])
    is_real = drawn.max(axis=1) < size
    if total == 2 * size:
        is_real |= drawn.min(axis=1) >= size
    return np.vstack([np.arange(size), drawn[~is_real] if others_only else drawn])


def real_share(total: int, size: int) -> float:
    """The share of all arrangements that are the real one, or for tables of equal size its mirror image.

    >>> real_share(5, 1), real_share(4, 2)
    (0.2, 0.3333333333333333)
    """
    return (2 if total == 2 * size else 1) / comb(total, size)
