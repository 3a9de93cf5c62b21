"""Paper B's drift score: the Wasserstein distance of each window from its recent past."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft

from xdrift.columns import Table, is_frame
from xdrift.data.kinds import in_one_precision
from xdrift.data.options import Options
from xdrift.data.reader import Reader
from xdrift.drift.tables import are_categories, numeric
from xdrift.errors import InputError, checked_count
from xdrift.parallel import kernel
from xdrift.stats import level_counts

MOST_HISTORY = 100_000
GRID = 2048
REACH = 6
"""Bandwidths of margin on each side of the grid."""


def drift_score(
    windows: Sequence[Table], *, history: int = 3, smooth: bool = True, **options: Any
) -> pd.Series:
    """The mean Wasserstein-1 distance between each window and the pooled windows before it.

    This is the drift score of Ostrowski and Hryniewicz (CEUR 4059, paper 14), in each feature's units.
    For a category it is the total variation distance, which is the Wasserstein distance when any two levels
    are 1 apart, with missing as a level and rare levels pooled.

    Parameters
    ----------
    windows : list of DataFrames, arrays or paths
        In time order, each read as `xdrift.load` reads a table, and matched by column name. Missing numbers are
        left out, and so is a step at which one side has none.
    history : int
        How many earlier windows are pooled.
    smooth : bool
        Compare Gaussian kernel density estimates with Scott's bandwidth, as the paper does. A constant
        sample is a point mass. False compares the samples themselves.
    **options
        Those of `xdrift.load` that describe a table, such as ``time`` or ``categories``.

    Returns
    -------
    Series
        One value for each feature.

    Examples
    --------
    >>> import pandas as pd, xdrift as xd
    >>> windows = [pd.DataFrame({"a": [0, 1, 2]}), pd.DataFrame({"a": [5, 6, 7]})]
    >>> xd.drift_score(windows).round(3).to_dict()
    {'a': 5.0}
    """
    windows = list(windows) if isinstance(windows, Iterable) and not is_frame(windows) else []
    if len(windows) < 2:
        raise InputError("windows must be a list of at least 2 tables, one for each window.")
    history = checked_count("history", history, most=MOST_HISTORY)
    reader = Reader(Options.of(**options))
    tables = in_one_precision(
        [reader.dealt(window, f"Window {i}").table for i, window in enumerate(windows, 1)]
    )
    reader.check_names()
    return drift_of(tables, history, smooth)


def drift_of(tables: list[pd.DataFrame], history: int, smooth: bool = True) -> pd.Series:
    """`drift_score`, for tables that have been read."""
    names = tables[0].columns
    is_level = are_categories(tables)
    scores = np.empty(len(names))
    if not is_level.all():
        arrays = [np.ascontiguousarray(array.T) for array in numeric(tables, ~is_level)]
        scores[~is_level] = _of_numbers(arrays, history, smooth)
    scores[is_level] = [_of_levels([table[name] for table in tables], history) for name in names[is_level]]
    return pd.Series(scores, names, name="drift")


def _of_levels(columns: list[pd.Series], history: int) -> float:
    counts = level_counts.counts(level_counts.pooled(level_counts.coded(columns)))
    pairs = [(counts[t], counts[max(t - history, 0) : t].sum(axis=0)) for t in range(1, len(counts))]
    steps = [level_counts.total_variation(now, past) for now, past in pairs if now.any() and past.any()]
    return float(np.mean(steps)) if steps else np.nan


def _of_numbers(arrays: list[np.ndarray], history: int, smooth: bool) -> np.ndarray:
    """Each window's array is features by rows."""
    summaries = [_summary(array) for array in arrays]
    steps = []
    for t in range(1, len(arrays)):
        sides = slice(t, t + 1), slice(max(t - history, 0), t)
        if smooth:
            steps.append(
                _smoothed([arrays[side] for side in sides], [_pooled(summaries[side]) for side in sides])
            )
        else:
            steps.append(np.array(list(map(_empirical, *(np.hstack(arrays[side]) for side in sides)))))
    return pd.DataFrame(steps).mean().to_numpy()


def _empirical(a: np.ndarray, b: np.ndarray) -> float:
    from scipy import stats  # slow to import

    a = a[np.isfinite(a)]
    b = b[np.isfinite(b)]
    return stats.wasserstein_distance(a, b) if len(a) and len(b) else np.nan


def _smoothed(samples: list[list[np.ndarray]], sides: list[tuple[np.ndarray, ...]]) -> np.ndarray:
    """Bin both samples on one grid, blur each by its kernel, and take the area between the CDFs."""
    (n_a, h_a, low_a, high_a), (n_b, h_b, low_b, high_b) = sides
    usable = (n_a > 0) & (n_b > 0)
    start = np.where(usable, np.minimum(low_a - REACH * h_a, low_b - REACH * h_b), 0)
    step = (np.where(usable, np.maximum(high_a + REACH * h_a, high_b + REACH * h_b), 0) - start) / (GRID - 2)
    scale = np.divide(1, step, out=np.zeros_like(step), where=step > 0)
    spectra = []
    for arrays, (n, bandwidth, _, _) in zip(samples, sides):
        mass = sum(_binned(array, start, scale) for array in arrays) / np.maximum(n, 1)[:, None]
        blur = np.exp(-2 * (np.pi * (bandwidth * scale)[:, None] * fft.rfftfreq(GRID)) ** 2)
        spectra.append(fft.rfft(mass) * blur)
    area = np.abs(fft.irfft(spectra[0] - spectra[1]).cumsum(axis=1)).sum(axis=1) * step
    return np.where(usable, area, np.nan)


def _pooled(summaries: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Count, Scott's bandwidth, lowest and highest value of some windows taken together."""
    counts, means, squares, low, high = np.stack(summaries, axis=1)
    n = counts.sum(axis=0)
    mean = (counts * means).sum(axis=0) / np.maximum(n, 1)
    variance = (squares + counts * (means - mean) ** 2).sum(axis=0) / np.maximum(n - 1, 1)
    return n, np.sqrt(variance) * np.maximum(n, 1) ** -0.2, low.min(axis=0), high.max(axis=0)


@kernel
def _summary(values: np.ndarray) -> np.ndarray:
    """Count, mean, sum of squared deviations, lowest and highest of each feature."""
    out = np.zeros((5, len(values)))
    for j, feature in enumerate(values):
        count = total = squares = origin = 0.0
        low, high = np.inf, -np.inf
        for x in feature:
            if np.isfinite(x):
                origin = origin if count else x  # sums from one of the values keep their precision
                count += 1
                total += x - origin
                squares += (x - origin) ** 2
                low, high = min(low, x), max(high, x)
        mean = total / max(count, 1)
        out[:, j] = count, origin + mean, max(squares - total * mean, 0), low, high
    return out


@kernel
def _binned(values: np.ndarray, start: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Each value's mass shared between the two grid points beside it, which keeps the mean exact."""
    mass = np.zeros((len(values), GRID))
    for j, feature in enumerate(values):
        for x in feature:
            if np.isfinite(x):
                position = min(max((x - start[j]) * scale[j], 0.0), GRID - 2.0)
                cell = int(position)
                mass[j, cell] += cell + 1 - position
                mass[j, cell + 1] += position - cell
    return mass
