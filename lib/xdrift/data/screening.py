"""Which columns become features, judged on the training period alone."""

import numpy as np
import pandas as pd

from xdrift.data.dataset import Dataset
from xdrift.data.kinds import ID_NAME

MOST_MISSING = 0.95
CONSTANT = "constant in the training period"
MOSTLY_MISSING = f"over {MOST_MISSING:.0%} missing in the training period"
COPY_OF_LABEL = "a copy of the label; --keep uses it anyway"
FEWEST_IN_CLASS = 10
MOST_MISMATCHES = 0.02
"""Of the rarer class: so many rows may disagree, and a column is still a copy of the label."""


def reason_to_drop(
    data: Dataset, name: str, column: np.ndarray, training: np.ndarray | slice, is_category: bool
) -> str | None:
    """Why a `column` is no feature, if its `training` rows show that it is none."""
    values = column[training]
    gaps = np.isnan(values)
    if np.count_nonzero(gaps) > MOST_MISSING * len(values):
        return MOSTLY_MISSING
    is_judged = name not in data.keep
    if is_judged and not is_category and (sign := identifier_sign(name, values[~gaps], len(column))):
        return f"an identifier or clock ({sign}); --keep uses it anyway"
    if np.float32(np.nanmin(values)) == np.float32(np.nanmax(values)):
        return CONSTANT
    if is_judged and data.y is not None and not data.simulated:
        return COPY_OF_LABEL if _copies_label(values, data.y.to_numpy(float)[training], is_category) else None
    return None


def _copies_label(training: np.ndarray, y: np.ndarray, is_category: bool) -> bool:
    """Whether a column only restates the label `y`, both in the training period.

    For a number to predict, it is the label in other units. For two classes, it has one value (or a gap) for
    one class and never for the other, or it is a category each of whose levels belongs to one class.
    """
    labelled = ~np.isnan(y)
    if not np.isin(y[labelled][:1000], (0, 1)).all():
        both = labelled & ~np.isnan(training)
        varies = both.sum() >= 2 * FEWEST_IN_CLASS and np.ptp(training[both]) > 0 and np.ptp(y[both]) > 0
        return bool(varies and not is_category and abs(np.corrcoef(training[both], y[both])[0, 1]) > 0.9999)
    by_class = [training[y == label] for label in (0, 1)]
    rarer = min(map(len, by_class))
    if rarer < FEWEST_IN_CLASS:
        return False
    if is_category:
        counts = pd.crosstab(y[labelled], np.nan_to_num(training[labelled], nan=-1)).to_numpy()
        has_common_levels = counts.sum() >= FEWEST_IN_CLASS * counts.any(axis=0).sum()
        return bool(has_common_levels and counts.min(axis=0).sum() <= MOST_MISMATCHES * rarer)
    for own, other in (by_class, by_class[::-1]):
        first = np.sort(own[:101])
        value = first[len(first) // 2]  # if nearly all are equal, the middle one is that value
        mismatches = np.sum(~_equal(own, value)) + np.sum(_equal(other, value))
        if mismatches <= MOST_MISMATCHES * rarer:
            return True
    return False


def _equal(values: np.ndarray, value: float) -> np.ndarray:
    return np.isnan(values) if np.isnan(value) else values == value


def identifier_sign(name: str, seen: np.ndarray, n_rows: int) -> str | None:
    """What shows that a column with these numbers, in time order, is an identifier or a clock, if anything does."""
    steps = np.diff(seen)
    if np.count_nonzero(steps) >= 20 and (steps.min() >= 0 or steps.max() <= 0):
        return "it moves one way with time"
    if (seen != np.floor(seen)).any():
        return None
    distinct = len(np.unique(seen))
    if distinct > 2 and ID_NAME.search(name):
        return "by its name and its whole numbers"
    if distinct == len(seen) >= 50 and np.ptp(seen) < 2 * n_rows:
        return "it numbers the rows"
    return None
