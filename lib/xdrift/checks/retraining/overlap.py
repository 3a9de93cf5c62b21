"""Two training sets and some recent rows, which may overlap, as one table in which each row stands once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.data.dataset import Dataset
from xdrift.data.reader import Reader
from xdrift.data.times import as_days

OLD, NEW, RECENT = range(3)
RUN = 10
"""Tables without labels of their own overlap if this many consecutive rows agree, and all that follow."""


class Pooled(NamedTuple):
    """Rows in time order, their labels, and the positions of each table that went in."""

    rows: pd.DataFrame
    labels: np.ndarray | None
    old: np.ndarray
    new: np.ndarray
    explained: np.ndarray


def read_rows(reader: Reader, source: Any, what: str, y: Any = None) -> tuple[Dataset, pd.DataFrame]:
    """A table in time order, whose ``inputs`` keep the owner's own index if there is one, and its rows' marks.

    The marks are what tells a row from those of another table: its label, its ``position`` as given, and its ``time``.
    """
    cells = reader.open(source, what)
    data = reader.dealt(cells, what, y)
    assert data.inputs is not None
    marks = pd.DataFrame({"position": data.positions}, data.positions)
    if data.time is not None:
        marks["time"] = as_days(data.time).to_numpy()
    if cells.has_labels and not cells.index.equals(pd.RangeIndex(len(cells.index))):
        return replace(data, inputs=data.inputs.set_axis(data.index)), marks.set_axis(data.index)
    return data, marks


def pooled(
    train: pd.DataFrame, new_train: pd.DataFrame, X: pd.DataFrame, y: Any, new_y: Any, marks: Sequence[Any]
) -> Pooled:
    """The rows of `train`, then those that only `new_train` has, then those that only `X` has.

    Two rows are the same where their values agree, and their index labels or their times, which are in the three
    tables' `marks`. A training row whose label was changed is another row. An array, a Polars table or one numbered
    from 0 has no labels to go by, so it is also recognised as a run of the same rows in the same order.
    """
    rows = pd.concat([train, new_train, X], ignore_index=True)
    categories = [name for name, kind in train.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
    rows = rows.astype(dict.fromkeys(categories, "category"))  # concat gives up on levels that differ
    old, new, recent = np.split(np.arange(len(rows)), np.cumsum([len(train), len(new_train)]))
    values = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    labels = None
    labelled = values
    if y is not None and new_y is not None:
        labels = np.concatenate([y, new_y])
        hashed = pd.util.hash_pandas_object(pd.DataFrame(labels), index=False).to_numpy()
        labelled = values[: len(labels)] ^ hashed

    def matched(later: int, earlier: int, keys: np.ndarray) -> np.ndarray:
        places = (old, new, recent)
        return _twins(marks[later], keys[places[later]], marks[earlier], keys[places[earlier]])

    in_old = matched(NEW, OLD, labelled)
    seen_by_old = matched(RECENT, OLD, values)
    seen_by_new = matched(RECENT, NEW, values)
    new = np.where(in_old >= 0, in_old, new)
    recent = np.select(
        [seen_by_new >= 0, seen_by_old >= 0], [np.append(new, -1)[seen_by_new], seen_by_old], recent
    )
    kept = np.unique(np.r_[old, new, recent])
    if labels is not None:
        # A row that only X has is never fitted, so any label will do in its place.
        labels = labels[np.minimum(kept, len(labels) - 1)]
    positions = (np.searchsorted(kept, each) for each in (old, new, recent))
    return Pooled(rows.take(kept).reset_index(drop=True), labels, *positions)


def _twins(marks: pd.DataFrame, keys: np.ndarray, other: pd.DataFrame, other_keys: np.ndarray) -> np.ndarray:
    """For each row, its position in the other table, or -1. The way of matching that finds most counts."""
    found = [_identities(other.index, other_keys).get_indexer(_identities(marks.index, keys))]
    if "time" in marks and "time" in other:
        found.append(_identities(other["time"], other_keys).get_indexer(_identities(marks["time"], keys)))
    if any(np.array_equal(each.index, each["position"]) for each in (marks, other)):
        order, other_order = (each["position"].to_numpy().argsort() for each in (marks, other))
        forward = _run(keys[order], other_keys[other_order])
        backward = _run(other_keys[other_order], keys[order])
        inverse = np.full(len(keys), -1)
        inverse[backward[backward >= 0]] = np.flatnonzero(backward >= 0)
        found += [np.append(other_order, -1)[each][order.argsort()] for each in (forward, inverse)]
    return max(found, key=lambda each: (each >= 0).sum())


def _identities(mark: pd.Index | pd.Series, keys: np.ndarray) -> pd.MultiIndex:
    """A row that a table holds twice, as after oversampling, is told apart by its count."""
    both = pd.Series(pd.util.hash_pandas_object(mark, index=False).to_numpy() * np.uint64(3) + keys)
    return pd.MultiIndex.from_arrays([both, both.groupby(both).cumcount()])


def _run(keys: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The same, if the table starts within the other and agrees with it until one of them ends."""
    twins = np.full(len(keys), -1)
    if min(len(keys), len(other)) >= RUN:
        starts = (np.lib.stride_tricks.sliding_window_view(other, RUN) == keys[:RUN]).all(axis=1)
        for start in np.flatnonzero(starts).tolist():
            length = min(len(keys), len(other) - start)
            if np.array_equal(keys[:length], other[start : start + length]):
                twins[:length] = start + np.arange(length)
                break
    return twins
