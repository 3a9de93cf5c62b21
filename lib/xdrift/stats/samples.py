"""Samples that cover a stretch of rows evenly, and need no seed."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")

GOLDEN_RATIO = (np.sqrt(5) - 1) / 2


def evenly(positions: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the rows at `positions`, spread evenly and in the same order.

    Multiples of the golden ratio decide which stay. Unlike every nth row, that cannot lock on to a daily or
    weekly cycle, and sets that overlap keep the same rows.
    """
    if len(positions) <= most:
        return positions
    priority = positions * GOLDEN_RATIO
    priority -= np.floor(priority)
    kept = np.argpartition(priority, most)[:most]
    return positions[np.sort(kept)]


def spaced(items: Sequence[Item], most: int = 4) -> list[Item]:
    """At most `most` of a few items, such as windows, at equal steps from the first to the last.

    >>> spaced("abcdefg", 3)
    ['a', 'd', 'g']
    """
    steps = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[position] for position in np.unique(steps.round().astype(int))]
