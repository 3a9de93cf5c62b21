"""The rows that a model learns from or is judged on: in time order, and joined so that each stands once."""

from itertools import combinations
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.columns import Table
from xdrift.data.reader import Reader
from xdrift.data.sources import Cells
from xdrift.data.times import as_days
from xdrift.errors import InputError
from xdrift.models import Model
from xdrift.stats.samples import evenly

RUN = 10
"""Tables without labels of their own overlap if this many consecutive rows agree, and all that follow."""


class TooFewRows(InputError):
    """The new rows are too few to choose by, in all or of a class."""


class Rows(NamedTuple):
    """Rows as the model takes them, each with a label if they have any, a weight, and its marks.

    The marks are what tells a row from those of another table: the owner's index if there is one, its ``position`` as
    given, and its ``time``.
    """

    table: pd.DataFrame
    labels: Any
    weights: np.ndarray
    marks: pd.DataFrame

    def take(self, positions: Any) -> "Rows":
        labels = None if self.labels is None else self.labels[positions]
        return Rows(self.table.iloc[positions], labels, self.weights[positions], self.marks.iloc[positions])

    def thinned(self, most: int) -> "Rows":
        return self.take(evenly(np.arange(len(self.table)), most))

    @property
    def weights_to_fit(self) -> np.ndarray | None:
        """None if all are 1, so that a learner which takes no weights is not given any."""
        return None if (self.weights == 1).all() else self.weights

    def refit(self, model: Model, seed: Any) -> Model:
        return model.refit(self.table, self.labels, seed, self.weights_to_fit)

    def absent_classes(self, model: Model) -> list[Any]:
        """The classes that a model would forget if it were fitted on these rows."""
        return [each for each in model.outputs if model.kind == "classifier" and each not in self.labels]


def read_rows(reader: Reader, cells: Cells, what: str, y: Any = None) -> tuple[Rows, Any]:
    """A table's rows in time order, as yet without labels or weights, and the `Dataset` that they come from."""
    data: Any = reader.dealt(cells, what, y)
    table = data.inputs
    marks = pd.DataFrame({"position": data.positions}, data.positions)
    if data.time is not None:
        marks["time"] = as_days(data.time).to_numpy()
    if cells.has_labels and not cells.index.equals(pd.RangeIndex(len(cells.index))):
        table, marks = table.set_axis(data.index), marks.set_axis(data.index)
    return Rows(table, None, np.ones(len(table)), marks), data


def labelled(reader: Reader, X: Table, y: Any, weights: Any, what: str) -> tuple[Rows, list[str]]:
    """The rows that have a label and some weight, and what there is to say of how they were read."""
    cells = reader.open(X, what)
    rows, data = read_rows(reader, cells, what, y)
    labels = data.y if data.classes is None else data.classes
    if n_strays := (labels.isna() & data.y.notna()).sum():
        raise InputError(
            f"{what} has {n_strays:,} label(s) that are none of the model's classes. Code the labels as they were "
            "in training."
        )
    rows = rows.take(labels.notna().to_numpy())._replace(labels=np.array(labels.dropna().tolist()))
    if weights is not None:
        name = "sample_weight" if what == "X" else "train_weight"
        rows = rows._replace(weights=_weights(cells, weights, rows.marks["position"], name))
    time = reader.options.time
    order = [] if time is None else [f"The rows were put in the order of {time!r}."]
    return rows.take(rows.weights > 0), order + data.notes


def _weights(cells: Cells, given: Any, positions: pd.Series, what: str) -> np.ndarray:
    values = np.full(len(cells.table), given) if isinstance(given, Real) else cells.beside(given, what)
    if values.size != len(cells.table):
        raise InputError(f"{what} has shape {values.shape}. Give one weight for each of the table's rows.")
    weights = pd.to_numeric(values.ravel()[positions], errors="coerce").astype(float)
    if n_bad := np.sum(~np.isfinite(weights) | (weights < 0)):
        raise InputError(
            f"{what} has {n_bad:,} value(s) that are missing, negative or no finite number. Give each labelled "
            "row a weight of 0 or more."
        )
    return weights


def pooled(*tables: Rows) -> tuple[Rows, list[np.ndarray]]:
    """The rows of the first table, then those that only the next has, and so on; and where each table's rows stand.

    Two rows are the same where their values agree, and their index labels or their times. One whose label was changed
    is another row. An array, a Polars table or one numbered from 0 has no index to go by, so it is also recognised as
    a run of the same rows in the same order. Tables without labels come last. A row has its latest weight.
    """
    table = pd.concat([each.table for each in tables], ignore_index=True)
    categories = tables[0].table.select_dtypes("category")
    table = table.astype(dict.fromkeys(categories, "category"))  # concat gives up on levels that differ
    own = np.split(np.arange(len(table)), np.cumsum([len(each.table) for each in tables])[:-1])
    values = with_labels = hashes(table)
    labels = None
    if tables[0].labels is not None:
        labels = np.concatenate([each.labels for each in tables if each.labels is not None])
        # A row without a label is never fitted, so any will do in its place.
        labels = labels.take(table.index, axis=0, mode="clip")
        with_labels = values ^ hashes(pd.DataFrame(labels))

    places = own.copy()
    for earlier, later in combinations(range(len(tables)), 2):
        keys = values if tables[later].labels is None else with_labels
        twins = _twins(tables[later].marks, keys[own[later]], tables[earlier].marks, keys[own[earlier]])
        places[later] = np.where(twins >= 0, places[earlier][twins], places[later])
    weights = np.empty(len(table))
    for each, place in zip(tables, places):
        weights[place] = each.weights
    kept = np.unique(np.concatenate(places))
    rows = Rows(table, labels, weights, table[[]]).take(kept)
    renumbered = [kept.searchsorted(each) for each in places]
    return rows._replace(table=rows.table.reset_index(drop=True)), renumbered


def hashes(values: pd.DataFrame | pd.Series | pd.Index) -> np.ndarray:
    """A number for each row, which depends on its values alone."""
    return pd.util.hash_pandas_object(values, index=False).to_numpy()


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
    both = pd.Series(hashes(mark) * 3 + keys)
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
