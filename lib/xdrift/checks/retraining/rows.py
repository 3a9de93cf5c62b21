"""The labelled rows of a retrain: checked, in time order, and cut into those to learn from and those held out."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.retraining.overlap import pooled, read_rows
from xdrift.columns import Table
from xdrift.data.reader import Reader
from xdrift.data.sources import Cells
from xdrift.errors import InputError
from xdrift.models import Model

FEWEST_HELD_OUT, FEWEST_OF_A_CLASS = 50, 5


class TooFewRows(InputError):
    """The new rows are too few to choose by, in all or of a class."""


class Labelled(NamedTuple):
    """Rows as the model takes them, each with a label, a weight, and its marks from `read_rows`."""

    table: pd.DataFrame
    labels: np.ndarray
    weights: np.ndarray
    marks: pd.DataFrame

    def take(self, positions: Any) -> "Labelled":
        return Labelled(
            self.table.iloc[positions],
            self.labels[positions],
            self.weights[positions],
            self.marks.iloc[positions],
        )

    @property
    def weights_to_fit(self) -> np.ndarray | None:
        """None if all are 1, so that a learner which takes no weights is not given any."""
        return None if (self.weights == 1).all() else self.weights

    @property
    def n_rarer(self) -> int:
        """How many rows are outside the commonest class."""
        return len(self.labels) - pd.Series(self.labels).value_counts().max()


class Stretch(NamedTuple):
    """Rows that judge a candidate, and the new rows before them, from which it learns."""

    name: str
    learnt: Labelled
    held_out: Labelled


def labelled(reader: Reader, X: Table, y: Any, weights: Any, what: str) -> tuple[Labelled, list[str]]:
    """The rows that have a label, in time order, and what there is to say of how they were read."""
    cells = reader.open(X, what)
    data, marks = read_rows(reader, cells, what, y)
    assert data.y is not None and data.inputs is not None
    labels = data.y if data.classes is None else data.classes
    if n_strays := (labels.isna() & data.y.notna()).sum():
        raise InputError(
            f"{what} has {n_strays:,} label(s) that are none of the model's classes. Code the labels as they were "
            "in training."
        )
    has_label = labels.notna().to_numpy()
    positions = marks["position"].to_numpy()[has_label]
    rows = Labelled(
        data.inputs[has_label],
        np.array(labels[has_label].tolist()),
        _weights(cells, weights, positions, "sample_weight" if what == "X" else "train_weight"),
        marks[has_label],
    )
    order = (
        [] if reader.options.time is None else [f"The rows were put in the order of {reader.options.time!r}."]
    )
    return rows.take(rows.weights > 0), [*order, *data.notes]


def _weights(cells: Cells, given: Any, positions: np.ndarray, what: str) -> np.ndarray:
    if given is None or isinstance(given, Real):
        values = np.full(len(cells.table), 1 if given is None else given)
    else:
        values = cells.beside(given, what)
    if values.size != len(cells.table):
        raise InputError(f"{what} has shape {values.shape}. Give one weight for each of the table's rows.")
    weights = pd.to_numeric(pd.Series(values.ravel()[positions]), errors="coerce").to_numpy(
        float, na_value=np.nan
    )
    if n_bad := np.sum(~np.isfinite(weights) | (weights < 0)):
        raise InputError(
            f"{what} has {n_bad:,} value(s) that are missing, negative or no finite number. Give each labelled "
            "row a weight of 0 or more."
        )
    return weights


def stretches(model: Model, rows: Labelled) -> list[Stretch]:
    """The third quarter of the rows and the fourth, each with all the rows before it."""
    n_rows = len(rows.table)
    quarter = n_rows // 4
    if quarter < FEWEST_HELD_OUT:
        raise TooFewRows(
            f"X has {n_rows:,} labelled rows, which is too few to hold a quarter out. Pass at least "
            f"{4 * FEWEST_HELD_OUT}."
        )
    starts = {"earlier": n_rows - 2 * quarter, "latest": n_rows - quarter}
    both = [
        Stretch(name, rows.take(slice(start)), rows.take(slice(start, start + quarter)))
        for name, start in starts.items()
    ]
    if model.kind == "classifier" and (n_rarer := both[-1].held_out.n_rarer) < FEWEST_OF_A_CLASS:
        raise TooFewRows(
            f"The latest quarter of X, which judges the candidates, has {n_rarer} rows outside its commonest "
            f"class, and needs {FEWEST_OF_A_CLASS}. Pass a longer stretch of rows."
        )
    return both


def absent_classes(model: Model, *training: Labelled | None) -> list[Any]:
    """The classes that a model would forget if it were fitted on these rows."""
    labels = np.concatenate([rows.labels for rows in training if rows is not None])
    return [each for each in model.outputs if each not in labels] if model.kind == "classifier" else []


def joined(old: Labelled, new: Labelled) -> Labelled:
    """The old rows and then the new, with a row that both have standing once, at its newer weight."""
    pool = pooled(
        old.table, new.table, new.table[:0], old.labels, new.labels, [old.marks, new.marks, new.marks[:0]]
    )
    assert pool.labels is not None
    weights = np.empty(len(pool.rows))
    weights[pool.old] = old.weights
    weights[pool.new] = new.weights
    return Labelled(pool.rows, pool.labels, weights, pool.rows[[]])


def check_unseen(old: Labelled, held_out: Labelled) -> None:
    """Refuse to judge by rows that the old model was fitted on."""
    nothing = held_out.take(slice(0))
    pool = pooled(
        old.table, nothing.table, held_out.table, None, None, [old.marks, nothing.marks, held_out.marks]
    )
    if np.isin(pool.explained, pool.old).any():
        raise InputError(
            "The latest rows of X are in train too, so the old model has seen the rows that judge it. Pass as X "
            "only rows that came after its training."
        )
