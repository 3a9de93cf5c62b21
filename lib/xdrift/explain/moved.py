"""How far two models' explanations of the same rows lie apart."""

from typing import Any

import numpy as np

from xdrift.columns import Table, as_frame, beside, is_frame, locate, numbers
from xdrift.errors import InputError
from xdrift.intervals import Estimate, batch_of


def moved_by_feature(old: Table, new: Table) -> np.ndarray:
    """Each feature's part of the moved share, in the order of `old`, for two tables of importance.

    They have the same rows and columns, which are matched by their labels if both tables have any.

    Each table is scaled so that a row's total absolute importance averages 1. The moved share is the mean
    over rows of half the total absolute difference: 0 for equal explanations, and 1 for reversed ones.

    >>> moved_by_feature([[3, 1]], [[1, 1]]).tolist()
    [0.125, 0.125]
    """
    before = as_frame(old, what="old")
    after = as_frame(new, what="new")
    if before.shape != after.shape:
        raise InputError(
            f"old has shape {before.shape} and new {after.shape}. Explain the same rows and columns."
        )
    if is_frame(old) and is_frame(new):
        after = beside(after.iloc[:, locate(before.columns, after.columns, "new")], before, "new")
    return moved_parts(numbers(before, what="old"), numbers(after, what="new"))


def moved_share(old: Any, new: Any, source: str = "rows") -> Estimate:
    """The moved share of rows in time order, with an interval that covers the two scales as well."""
    old = np.asarray(old, float)
    new = np.asarray(new, float)
    batch = batch_of(len(old))
    without = [moved_parts(old[batch != b], new[batch != b]).sum() for b in range(batch[-1] + 1)]
    return Estimate(moved_parts(old, new).sum(), {source: np.array(without)}).within(0, 1)


def leading_changes(old: Any, new: Any) -> np.ndarray:
    """For each row, whether the feature with the largest absolute importance differs."""
    before, after = (np.abs(np.asarray(each, float)).argmax(axis=1) for each in (old, new))
    return before != after


def moved_parts(old: Any, new: Any) -> np.ndarray:
    """`moved_by_feature`, for tables whose rows and columns are known to be in the same order."""
    return np.abs(scaled(old) - scaled(new)).mean(axis=0) / 2


def scaled(importance: Any) -> np.ndarray:
    """Importance, rows by features, in units in which a row's total absolute value averages 1."""
    values = np.asarray(importance, float)
    return values / (np.abs(values).sum(axis=1).mean() or 1.0)
