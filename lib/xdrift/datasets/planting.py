"""Changes and faults that are planted in a table, so that the right answer of a monitor is known."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from xdrift import columns
from xdrift.errors import InputError, unknown

KINDS = ("shift", "mix", "link", "units", "empty", "stuck")
IN_DEVIATIONS = ("shift", "mix")
FACTOR = 100
STEEPEST_TILT = 20
"""Beyond it, a mix would draw the same few rows again and again."""


def plant(
    table: Any,
    kind: str,
    column: Any,
    *,
    start: float = 0.5,
    size: float = 1.0,
    label: Any = None,
    rng: Any = None,
) -> pd.DataFrame:
    """A copy of a table in which one column changes, in a known way and from a known row on.

    Parameters
    ----------
    table : DataFrame
        Its rows are in time order.
    kind : str
        ``"shift"``: the column moves, as a drifting sensor does. ``"mix"``: whole rows are drawn again, more often
        where the column is high, so its range and its link to the label hold; dates, and other columns that only
        rise, stay in place. ``"link"``: each value takes the place of the one with the opposite rank, so its
        distribution holds and its effect is reversed. ``"units"``, ``"empty"`` and ``"stuck"``: it is multiplied
        by 100, lost, or held at its last earlier value.
    column : str
    start : float
        The share of the rows that come before the change.
    size : float
        For a shift or a mix, how far the column's mean moves, in standard deviations of the earlier rows. For any
        other kind, the share of the later rows that are changed.
    label : str, optional
        The column to leave alone: each row keeps its own. For a link, a category's levels are ranked by its mean.
    rng : int, numpy.random.Generator or None

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import xdrift as xd
    >>> xd.plant(pd.DataFrame({"price": [1, 2, 3, 4]}), "units", "price")["price"].tolist()
    [1.0, 2.0, 300.0, 400.0]
    """
    table = columns.as_frame(table, what="table").copy()
    column = columns.find(column, table.columns)
    label = None if label is None else columns.find(label, table.columns)
    _check(table[column], kind, start, size, label)
    rng = np.random.default_rng(rng)
    later = np.arange(round(start * len(table)), len(table))
    earlier = table[column].iloc[: len(table) - len(later)].dropna()
    if kind in (*IN_DEVIATIONS, "stuck") and earlier.nunique() < 2:
        raise InputError(
            f"{column!r} does not vary before the start. Choose a later start or another column."
        )
    if kind == "mix":
        return _mixed(table, column, later, size * earlier.astype(float).std(), label, rng)

    rows = later if kind == "shift" else rng.permutation(later)[: round(size * len(later))]
    is_changed = np.isin(np.arange(len(table)), rows)
    values = table[column].astype(float) if kind in ("shift", "units") else table[column]
    if kind == "shift":
        table[column] = values + is_changed * size * earlier.astype(float).std()
    elif kind == "units":
        table[column] = values * np.where(is_changed, FACTOR, 1)
    elif kind == "link":
        table[column] = values.array[_reversed(values, rows, None if label is None else table[label])]
    else:
        table[column] = values.mask(is_changed, earlier.iloc[-1] if kind == "stuck" else np.nan)
    return table


def _check(values: pd.Series, kind: str, start: Any, size: Any, label: Any) -> None:
    if kind not in KINDS:
        raise unknown("kind of change", kind, KINDS)
    if values.name == label:
        raise InputError(f"{label!r} is the label, which is left alone. Name another column.")
    if not (isinstance(start, Real) and 0 <= float(start) < 1):
        raise InputError(
            f"start is {start!r}. Give the share of the rows before the change, from 0 to under 1."
        )
    if not (isinstance(size, Real) and np.isfinite(float(size))):
        raise InputError(f"size is {size!r}. Give a number.")
    if kind not in IN_DEVIATIONS and not 0 <= float(size) <= 1:
        raise InputError(f"size is {size!r}. For {kind!r} it is a share of the later rows, from 0 to 1.")
    if kind in (*IN_DEVIATIONS, "units") and values.dtype.kind not in "biuf":
        raise InputError(f"{values.name!r} does not hold numbers, which {kind!r} needs. Name another column.")


def _reversed(values: pd.Series, rows: np.ndarray, labels: pd.Series | None) -> np.ndarray:
    """For each row, the row whose value it takes. `rows` are in random order, which breaks ties. Gaps stay."""
    keys = values
    if columns.is_category(values):
        keys = pd.Series(pd.factorize(values, sort=True)[0])
        if labels is not None:
            keys = pd.Series(pd.factorize(labels, sort=True)[0]).groupby(keys).transform("mean")
    rows = rows[values.notna().to_numpy()[rows]]
    ranked = rows[keys.iloc[rows].argsort(kind="stable").to_numpy()]
    sources = np.arange(len(values))
    sources[ranked] = ranked[::-1]
    return sources


def _mixed(
    table: pd.DataFrame, column: Any, later: np.ndarray, rise: float, label: Any, rng: np.random.Generator
) -> pd.DataFrame:
    """Rows are drawn with weights that grow exponentially with the column, as steeply as its `rise` takes."""
    values = table[column].iloc[later].astype(float)
    centred = (values - values.mean()).fillna(0).to_numpy()

    def weights(tilt: float) -> np.ndarray:
        return special.softmax(tilt * centred / (centred.std() or 1))

    def excess(tilt: float) -> float:
        return float(np.average(centred, weights=weights(tilt) * values.notna() + 1e-300)) - rise

    if excess(-STEEPEST_TILT) * excess(STEEPEST_TILT) > 0:
        raise InputError(f"No mix of the later rows moves {column!r} that far. Give a smaller size.")
    sources = np.arange(len(table))
    sources[later] = rng.choice(
        later, len(later), p=weights(optimize.brentq(excess, -STEEPEST_TILT, STEEPEST_TILT))
    )
    for name, cells in table.items():
        is_clock = cells.dtype.kind == "M" or cells.is_monotonic_increasing
        if name in (column, label) or not is_clock:
            table[name] = cells.array[sources]
    return table
