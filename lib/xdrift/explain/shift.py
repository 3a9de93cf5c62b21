"""Explanation shift: how far each feature's importance has moved, against a null of permuted blocks.

After Mougan, Broelemann, Masip, Kasneci, Thiropanis and Staab (2023), *Explanation Shift*.
"""

from typing import Any

import numpy as np
import pandas as pd

from xdrift.intervals import LEVEL
from xdrift.parallel import kernel, spread
from xdrift.stats import blocks, permutations

SLICES = 32
"""The area between two CDFs is summed over this many slices, a power of 2. It is exact unless they cross inside one."""
OWN_SHARE = 0.25
"""The test against a feature's own variation gets this share of the level, beside the test of its size."""
FEATURES_AT_ONCE = 16
USUAL_SWINGS = 1.25
"""A shift must be this many times what any stretch of `before`, as long as `after`, shows against the rest."""


def explanation_shift(before: pd.DataFrame, after: pd.DataFrame) -> pd.Series:
    """For each feature, the Wasserstein distance between its importance in two tables.

    The unit is the mean total absolute importance of a row of `before`.
    """
    scale = before.abs().sum(axis="columns").mean()
    return pd.Series(distances_between(before.to_numpy(), after.to_numpy()) / (scale or 1.0), before.columns)


def distances_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The same, in the importance's own units."""
    table = np.repeat([0, 1], [len(before), len(after)])
    contrast = np.array([1 / len(before), -1 / len(after)])
    return np.abs(contrast @ _slices([before, after], table)).sum(axis=1)


def shift_test(
    before: np.ndarray,
    after: np.ndarray,
    scale: float,
    tested: np.ndarray,
    n_blocks: int,
    n_permutations: int,
    rng: Any,
) -> pd.DataFrame:
    """A row a feature: the Wasserstein distance between its importance in two tables, over `scale`.

    ``low`` and ``high`` are that ``shift`` give or take what permuted blocks produce. ``p_value`` holds the
    error over the features that `tested` marks, and is NaN for the others. Each is tested twice: by its
    size, and against the variation of its own blocks, so that a feature with wide swings hides no other.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(2000, 2))
    >>> before, after = rows[:1500], rows[1500:] + [1, 0]
    >>> test = shift_test(before, after, 2.0, np.ones(2, bool), n_blocks=5, n_permutations=999, rng=0)
    >>> test["shift"].round(1).tolist(), (test["p_value"] <= 0.0025).tolist()
    ([0.5, 0.1], [True, False])
    """
    tables = sorted([before, after], key=len)
    block = blocks.cut([len(table) for table in tables], n_blocks=n_blocks)
    sizes = np.bincount(block)
    draws = blocks.arrangements(len(sizes), n_blocks, n_permutations, rng, others_only=True).astype(np.uint32)
    # What one group of blocks has above the mean, the other has below it.
    rows_inside = sizes[draws].sum(axis=1)
    balance = rows_inside * (1 - rows_inside / len(block))
    swing_contrast = _stretch_contrast(sizes, n_blocks)[: len(sizes) if len(before) > len(after) else 0]

    distances, studentised = np.zeros((2, before.shape[1], len(draws)))
    swings, noise = np.zeros((2, before.shape[1]))
    varying = np.flatnonzero(np.ptp(before, axis=0) + np.abs(after - before[0]).max(axis=0))

    def measure(start: int, stop: int) -> None:
        features = varying[start:stop]
        slices = _slices([table[:, features] for table in tables], block) / (scale or 1.0)
        centred = slices - sizes[:, None] * slices.sum(axis=1, keepdims=True) / len(block)
        distances[features], between = _apart(centred, draws) / balance
        total = (centred**2 / sizes[:, None]).sum(axis=(1, 2))[:, None]
        studentised[features] = np.sqrt(between / np.maximum(total - between, 1e-9 * total + 1e-300))
        swings[features] = np.abs(swing_contrast @ slices).sum(axis=2).max(axis=1, initial=0)
        # Sorting is faster than the selection that a quantile makes, and leaves that little to do.
        noise[features] = np.quantile(np.sort(distances[features, 1:]), 1 - LEVEL, axis=1)

    spread(measure, len(varying), FEATURES_AT_ONCE)
    shift = distances[:, 0]
    by_size = permutations.extrapolated_step_down(distances[tested].T)
    by_own_variation = permutations.extrapolated_step_down(studentised[tested].T) / OWN_SHARE
    p_values = np.full(len(shift), np.nan)
    p_values[tested] = np.maximum(
        np.minimum(by_size, by_own_variation), blocks.real_share(len(sizes), n_blocks)
    )
    is_usual = shift <= USUAL_SWINGS * swings
    p_values[is_usual] = np.maximum(p_values[is_usual], n_blocks / len(sizes))
    return pd.DataFrame(
        {"shift": shift, "low": np.maximum(shift - noise, 0), "high": shift + noise, "p_value": p_values}
    )


def _stretch_contrast(sizes: np.ndarray, n_blocks: int) -> np.ndarray:
    """Weights that turn the blocks' totals into the mean of one stretch of the longer table, less that of its rest."""
    stretch = np.arange(len(sizes)) // n_blocks
    n_whole = len(sizes) // n_blocks
    inside = stretch == np.arange(1, n_whole if n_whole > 2 else 1)[:, None]
    outside = (stretch > 0) & ~inside
    return inside / (inside @ sizes)[:, None] - outside / (outside @ sizes)[:, None]


@kernel
def _apart(centred: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Features by runs, twice: the summed size of the drawn blocks' totals over the slices, and their squares."""
    sums = np.empty((2, len(centred), len(draws)))
    inside = np.empty(SLICES)
    for feature in range(len(centred)):
        slices = centred[feature]
        for run in range(len(draws)):
            inside[:] = 0
            for block in draws[run]:
                for place in range(SLICES):
                    inside[place] += slices[block, place]
            area = squares = 0.0
            for total in inside:
                area += abs(total)
                squares += total**2
            sums[0, feature, run] = area
            sums[1, feature, run] = squares
    return sums


def _slices(tables: list[np.ndarray], block: np.ndarray) -> np.ndarray:
    """By feature, block and slice, the total length of the slice that lies below the block's values.

    Over a table's rows that is the area above its CDF in the slice, so a difference of means is the area between.
    """
    values = np.ascontiguousarray(np.vstack(tables).T, float)
    values -= values.min(axis=1, keepdims=True)
    ordered = np.sort(values[:, :: len(block) // 4096 + 1])
    edges = ordered.take(np.arange(SLICES) * ordered.shape[1] // SLICES, axis=1)
    edges[:, 0] = 0
    return np.array([_lengths_below(each, block, own_edges) for each, own_edges in zip(values, edges)])


@kernel
def _lengths_below(values: np.ndarray, block: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """`edges` has `SLICES` lower ends, from 0 up. The last slice has no upper end."""
    counts = np.zeros((block[-1] + 1, SLICES))
    lengths = np.zeros((block[-1] + 1, SLICES))
    for row in range(len(values)):
        place = 0
        step = SLICES // 2
        while step:
            place += step * (edges[place + step] <= values[row])
            step //= 2
        counts[block[row], place] += 1
        lengths[block[row], place] += values[row] - edges[place]
    for number in range(len(counts)):
        rows_beyond = 0.0
        for place in range(SLICES - 1, 0, -1):
            rows_beyond += counts[number, place]
            lengths[number, place - 1] += rows_beyond * (edges[place] - edges[place - 1])
    return lengths
