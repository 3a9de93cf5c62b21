"""Each row's most important features."""

import numpy as np
from numba import njit, prange


def top_features(importance: np.ndarray, k: int) -> np.ndarray:
    """The columns of each row's `k` largest values, largest first. Ties go to the earlier column."""
    values = np.ascontiguousarray(importance, dtype=float).view()
    values.flags.writeable = False
    return _top(values, min(k, values.shape[1]))


@njit(parallel=True, cache=True)
def _top(values: np.ndarray, k: int) -> np.ndarray:
    order = np.empty((len(values), k), np.int32)
    for i in prange(len(values)):
        row, best, floor = values[i], order[i], -np.inf
        for column in range(len(row)):
            if column < k or row[column] > floor:
                place = min(column, k - 1)
                while place and row[best[place - 1]] < row[column]:
                    best[place] = best[place - 1]
                    place -= 1
                best[place] = column
                floor = row[best[min(column, k - 1)]]
    return order
