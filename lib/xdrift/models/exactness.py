"""The check that exact SHAP values add up to the model's own output."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from xdrift.stats.samples import evenly

Shap = tuple[np.ndarray, float]
"""SHAP values, rows by features, and their base value."""
Route = Callable[[pd.DataFrame, Sequence[int]], Iterable[Shap]]
"""A way to a table's exact SHAP values, for each of some margins in turn. It gives none where it does not apply."""

CHECKED_ROWS = 1000
TOLERANCE = 1e-4
"""How far a row's SHAP values may be from adding up, over the size of its terms: float32 needs this much."""


def checked_rows(table: pd.DataFrame) -> np.ndarray | slice:
    """Evenly spaced rows, and a row with a gap for each column that has any."""
    if len(table) <= CHECKED_ROWS:
        return slice(None)
    return np.union1d(evenly(np.arange(len(table)), CHECKED_ROWS), table.isna().to_numpy().argmax(axis=0))


def adds_up(values: np.ndarray, base: float, output: np.ndarray) -> bool:
    """Whether each row's SHAP values and the `base` value come to its `output`."""
    error = np.abs(values.sum(axis=1) + base - output)
    size = np.abs(values).sum(axis=1).mean() + np.abs(output - base)
    # Rounding grows with the base value, but a large one must not excuse wrong values.
    allowed = TOLERANCE * (size + 0.1 * abs(base)) + 1e-12
    return bool((error <= allowed).all())
