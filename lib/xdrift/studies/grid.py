"""Tables of models by windows: running a measurement on each cell, and reading trends off them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from xdrift import parallel
from xdrift.data.periods import Period
from xdrift.intervals import Estimate, combine


def over_grid(
    measure: Callable[..., list[dict[str, Any]]],
    models: dict[str, Any],
    windows: list[Period],
    *settings: Any,
) -> pd.DataFrame:
    """The rows that ``measure(forest, window, *settings)`` gives, for every model on every window."""
    if len(models) > 2 * parallel.threads():  # a forest is then sent to a worker only once
        tasks = [(measure, name, forest, windows, settings) for name, forest in models.items()]
    else:
        tasks = [(measure, name, forest, [w], settings) for name, forest in models.items() for w in windows]
    return pd.DataFrame([row for rows in parallel.run(_cells, tasks) for row in rows])


def _cells(
    measure: Any, name: str, forest: Any, windows: list[Period], settings: Any
) -> list[dict[str, Any]]:
    return [
        {"model": name, "window": w.name, **row} for w in windows for row in measure(forest, w, *settings)
    ]


def pick(table: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """The rows of a tidy table with these values in these columns."""
    return table[np.logical_and.reduce([table[column] == value for column, value in values.items()])]


def values_of(table: pd.DataFrame) -> pd.Series:
    """The estimates as plain numbers."""
    return table["estimate"].map(lambda each: each.value).astype(float)


def defined(table: pd.DataFrame) -> pd.DataFrame:
    """The rows whose estimate exists."""
    return table[np.isfinite(values_of(table))]


def first_to_last(table: pd.DataFrame, *, relative: bool = True) -> Estimate:
    """The change from the first to the last window in which the estimate exists."""
    estimates = defined(table)["estimate"]
    if len(estimates) < 2:
        return Estimate(np.nan)
    first, last = estimates.iloc[0], estimates.iloc[-1]
    return last / first - 1 if relative else last - first


def ends(table: pd.DataFrame) -> str:
    """The windows that `first_to_last` compares, as words."""
    windows = defined(table)["window"] if len(defined(table)) > 1 else table["window"]
    return f"from {windows.iloc[0]} to {windows.iloc[-1]}"


def slope(table: pd.DataFrame) -> Estimate:
    """The least-squares change for each window that passes."""
    steps = np.arange(len(table)) - (len(table) - 1) / 2
    return combine(lambda *values: steps @ values / (steps @ steps), *table["estimate"])


def change_by_model(table: pd.DataFrame) -> pd.DataFrame:
    """Each model's relative change from the first window to the last."""
    rows = [(model, first_to_last(part)) for model, part in table.groupby("model", sort=False)]
    return pd.DataFrame(rows, columns=["model", "estimate"])
