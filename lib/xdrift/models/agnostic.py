"""Explanations that need nothing of a model but its scores: some cells are replaced, and it is asked again.

A call of a model costs about as much as a thousand rows, so many altered copies of each row go into one call.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from xdrift.columns import floats, numbers, typical_values, with_columns
from xdrift.models import levels
from xdrift.stats.samples import evenly

CHUNK_CELLS = 4_000_000
COPIED_CELLS = 500_000
"""Copies of rows are made in runs this small, which stay in the processor's cache."""
BACKGROUND_ROWS = 16

ScoresAfter = Callable[[Any, np.ndarray, pd.DataFrame, Sequence[int]], np.ndarray]
"""As `Model.scores_after`, with a last axis for the outputs. After `on_copies` it takes positions for rows."""


class Anchor(NamedTuple):
    """What is kept of a reference table.

    `typical` is one row of medians and modes, for occlusion. `background` is a few evenly spaced rows, for
    sampled SHAP values. `rows` is the whole table for a linear model, which needs its means, and else those few.
    """

    typical: pd.DataFrame
    background: pd.DataFrame
    rows: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame, keep_rows: bool = False) -> Self:
        typical = pd.DataFrame([list(typical_values(table).values())], columns=table.columns)
        background = table.iloc[evenly(np.arange(len(table)), BACKGROUND_ROWS)]
        return cls(typical, background, table if keep_rows else background)


def chunks(n_rows: int, width: int, most_cells: int = CHUNK_CELLS) -> Iterator[slice]:
    """Consecutive runs of rows, each small enough to copy."""
    step = max(most_cells // max(width, 1), 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def rows_of(fill: pd.DataFrame, rows: Any) -> pd.DataFrame:
    """The replacements for some `rows`. One row of them serves for all."""
    return fill if len(fill) == 1 else fill.iloc[rows]


def on_copies(scores_after: ScoresAfter, table: pd.DataFrame, is_rowwise: bool) -> ScoresAfter:
    """`scores_after`, for positions in `table` that recur. Unless the model `is_rowwise`, a call holds each once."""

    def scores(rows: np.ndarray, order: np.ndarray, fill: pd.DataFrame, ks: Sequence[int]) -> np.ndarray:
        if is_rowwise:
            return scores_after(table.take(rows), order, fill, ks)
        copy = pd.Series(rows).groupby(rows).cumcount().to_numpy()
        calls = [np.flatnonzero(copy == number) for number in range(copy.max() + 1)]
        parts = [scores_after(table.take(rows[each]), order[each], rows_of(fill, each), ks) for each in calls]
        return np.concatenate(parts)[np.concatenate(calls).argsort()]

    return scores


def occluded(scores_after: ScoresAfter, table: pd.DataFrame, fill: pd.DataFrame) -> np.ndarray:
    """Scores with each feature alone set to its value in `fill`: features by rows by outputs."""
    scores = []
    for cells in chunks(table.size, table.shape[1], COPIED_CELLS):
        columns, rows = np.divmod(np.r_[cells], len(table))
        scores.append(scores_after(rows, columns[:, None], rows_of(fill, rows), [1]))
    return np.concatenate(scores).reshape(*table.shape[::-1], -1)


def sampled_shap(
    scores_after: ScoresAfter, table: pd.DataFrame, background: pd.DataFrame, ends: np.ndarray
) -> np.ndarray:
    """Interventional SHAP values by permutation (Strumbelj and Kononenko, 2014): rows by features by outputs.

    The explained row is turned into each background row one feature at a time, in some order and in its reverse.
    The steps add up exactly to the distance from that row's scores, which are among `ends`. The split is exact
    where no more than two features interact. The orders are fixed, so a row's values do not depend on other rows.
    """
    width = table.shape[1]
    rng = np.random.default_rng(0)
    orders = np.array([rng.permutation(width) for _ in range(len(background))])
    orders = np.r_[orders, orders[:, ::-1]]
    values = []
    for part in chunks(len(table), orders.size, COPIED_CELLS):
        rows, walks = np.mgrid[part, : len(orders)].reshape(2, -1)
        goals = walks % len(background)
        scores = scores_after(rows, orders[walks], background.take(goals), range(width))
        steps = -np.diff(scores, axis=1, append=ends[goals, None]).reshape(-1, *orders.shape, ends.shape[1])
        values.append(np.take_along_axis(steps, orders.argsort()[None, :, :, None], axis=2).mean(axis=1))
    return np.concatenate(values)


# Replacing cells. A column keeps its type wherever the new values fit it.


def replaced(table: pd.DataFrame, chosen: np.ndarray, fill: pd.DataFrame) -> pd.DataFrame:
    """`table` with the `chosen` cells set to their values in `fill`, which has one row or as many."""
    is_float = np.array([isinstance(kind, np.dtype) and kind.kind == "f" for kind in table.dtypes.tolist()])
    if is_float.all():
        values = np.where(chosen, numbers(fill, what="replacement"), table.to_numpy())
        return pd.DataFrame(values, table.index, table.columns, copy=False)
    is_changed = chosen.any(axis=0)
    places = np.flatnonzero(is_changed & ~is_float).tolist()
    table = with_columns(
        table, {j: _replaced_column(table.iloc[:, j], chosen[:, j], fill.iloc[:, j]) for j in places}
    )
    in_block = is_changed & is_float
    if not in_block.any():
        return table
    block = replaced(table.iloc[:, in_block], chosen[:, in_block], fill.iloc[:, in_block])
    own_order = np.argsort(~in_block, kind="stable").argsort()
    joined = pd.concat([block, table.iloc[:, ~in_block]], axis="columns", sort=False)
    return joined.take(own_order, axis="columns")


def _replaced_column(column: pd.Series, chosen: np.ndarray, values: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, known = levels.codes_of(column)
        if new := [value for value in values.dropna().unique().tolist() if value not in known]:
            known = pd.Index([*known.tolist(), *new], name=known.name)
        wanted = levels.coded(values, known.tolist(), gap=-1)
        return levels.from_codes(np.where(chosen, wanted, codes), known, column)
    fitting = levels.without_loss(values, column.dtype)
    if fitting is not None:
        cells = column.array.copy()
        cells[chosen] = fitting.array[chosen] if len(fitting) == len(column) else fitting.array[0]
        return pd.Series(cells, column.index, column.dtype)
    if pd.api.types.is_numeric_dtype(column.dtype):
        # Whole numbers may need a fractional median, and a flag its mean.
        return np.where(chosen, floats(values, "replacement"), floats(column))
    mixed = np.where(chosen, values.to_numpy(object), column.to_numpy(object))
    return pd.Series(mixed, column.index, object)
