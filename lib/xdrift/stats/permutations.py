"""P-values from permutations, which hold the error rate over many features.

Each feature is compared with the largest statistic that any feature reached in each permutation (Westfall and
Young, 1993). A year of daily tests needs a level that would take 100,000 permutations each, so a p-value can
also be extrapolated from the shape of their tail (Knijnenburg and others, 2009).
"""

import numpy as np

from xdrift.parallel import kernel

TIE = 1e-9
"""A permutation that ties with the real order must count, however the two were rounded."""
TAIL = 30
"""How many of the largest permutations show how fast the tail falls."""


def p_values(observed: np.ndarray, null_largest: np.ndarray) -> np.ndarray:
    """For each `observed` statistic, the share of runs that reach it, the real run included.

    `null_largest` has the largest statistic of each permutation.

    >>> p_values(np.array([5.0, 2.0]), np.array([1.0, 2.0, 3.0])).tolist()
    [0.25, 0.75]
    """
    beaten = np.searchsorted(np.sort(null_largest), observed - TIE * np.abs(observed))
    n_runs = 1 + len(null_largest)
    return (n_runs - beaten) / n_runs


def standardised(runs: np.ndarray, floor: float = 1e-12) -> np.ndarray:
    """Each column of `runs` less its mean, over its standard deviation or `floor` if that is larger.

    The real run is treated like the permutations, so that all stay exchangeable.
    """
    deviation = np.maximum(runs.std(axis=0, ddof=1), floor)
    return (runs - runs.mean(axis=0)) / deviation


def extrapolated_p_values(observed: np.ndarray, null_largest: np.ndarray) -> np.ndarray:
    """As `p_values`, but beyond the last permutation the p-value goes on falling exponentially.

    The tail of a sum of blocks falls faster than that, so this errs on the safe side. No permutation may repeat
    the real order; see `blocks.arrangements`.

    >>> null = np.random.default_rng(0).exponential(size=999)
    >>> inside, beyond = extrapolated_p_values(np.array([2.3, 12.0]), null)
    >>> round(float(inside), 1), bool(1e-6 < beyond < 1e-4)
    (0.1, True)
    """
    tail = np.sort(null_largest)[-TAIL:]
    mean_excess = max((tail - tail[0]).mean(), TIE * abs(tail[-1]), 1e-300)
    with np.errstate(over="ignore"):
        steps_beyond = np.maximum(observed - tail[-1] * (1 + TIE), 0) / mean_excess
    return p_values(observed, null_largest) * np.exp(-steps_beyond)


def extrapolated_step_down(runs: np.ndarray) -> np.ndarray:
    """P-values for the first row of `runs`, which is runs by features. The other rows are permutations.

    A feature meets only the features whose real statistic is no larger than its own. So one huge change
    does not hide a smaller one. A feature that no permutation reaches gets its p-value from their tail.
    """
    weakest_first = np.argsort(runs[0], kind="stable")
    rivals = _running_largest(np.ascontiguousarray(runs.T[weakest_first])).T
    counted = (rivals >= rivals[0] - TIE).mean(axis=0)
    adjusted = np.maximum.accumulate(counted[::-1])[::-1]  # never below that of a stronger feature
    for place in np.flatnonzero(adjusted * len(runs) < 1.5):
        adjusted[place] = extrapolated_p_values(rivals[0, place], rivals[1:, place])
    return adjusted[np.argsort(weakest_first)]


@kernel
def _running_largest(rows: np.ndarray) -> np.ndarray:
    """NumPy's ``maximum.accumulate``, in place and in vector instructions."""
    for row in range(1, len(rows)):
        for place in range(rows.shape[1]):
            rows[row, place] = max(rows[row - 1, place], rows[row, place])
    return rows
