"""The labelled rows of a retrain: checked, in time order, and cut into those to learn from and those held out."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xdrift.checks.retraining.overlap import pooled, read_rows
from xdrift.columns import Table
from xdrift.data.reader import Reader
from xdrift.errors import InputError
from xdrift.models import Model

HELD_OUT_SHARE = 0.25
FEWEST_HELD_OUT, FEWEST_OF_A_CLASS = 50, 5


class TooFewRows(InputError):
    """The new rows are too few to choose by, in all or of a class."""


class Labelled(NamedTuple):
    """Rows as the model takes them, each with a label, and with its marks from `read_rows`."""

    table: pd.DataFrame
    labels: np.ndarray
    marks: pd.DataFrame

    def take(self, positions: Any) -> "Labelled":
        return Labelled(self.table.iloc[positions], self.labels[positions], self.marks.iloc[positions])


def labelled(reader: Reader, X: Table, y: Any, what: str) -> tuple[Labelled, list[str]]:
    """The rows that have a label, in time order, and what the reader has to say of them."""
    data, marks = read_rows(reader, X, what, y)
    assert data.y is not None and data.inputs is not None
    labels = data.y if data.classes is None else data.classes
    if n_strays := (labels.isna() & data.y.notna()).sum():
        raise InputError(
            f"{what} has {n_strays:,} label(s) that are none of the model's classes. Code the labels as they were "
            "in training."
        )
    has_label = labels.notna().to_numpy()
    return Labelled(
        data.inputs[has_label], np.array(labels[has_label].tolist()), marks[has_label]
    ), data.notes


def held_out_last(model: Model, rows: Labelled) -> tuple[Labelled, Labelled]:
    """The rows that the candidates learn from, and the latest quarter, on which they are scored."""
    n_held_out = int(HELD_OUT_SHARE * len(rows.table))
    if n_held_out < FEWEST_HELD_OUT:
        raise TooFewRows(
            f"X has {len(rows.table):,} labelled rows, which is too few to hold a quarter out. Pass at least "
            f"{FEWEST_HELD_OUT / HELD_OUT_SHARE:.0f}."
        )
    earlier = rows.take(slice(-n_held_out))
    latest = rows.take(slice(-n_held_out, None))
    if model.kind == "classifier":
        _check_classes(latest.labels)
    return earlier, latest


def absent_classes(model: Model, *training: Labelled | None) -> list[Any]:
    """The classes that a model would forget if it were fitted on these rows."""
    labels = np.concatenate([rows.labels for rows in training if rows is not None])
    return [each for each in model.outputs if each not in labels] if model.kind == "classifier" else []


def joined(old: Labelled, new: Labelled, held_out: Labelled | None = None) -> tuple[pd.DataFrame, np.ndarray]:
    """The old rows and then the new, with a row that both have standing once; and their labels."""
    scored = new if held_out is None else held_out
    marks = [old.marks, new.marks, scored.marks]
    pool = pooled(old.table, new.table, scored.table, old.labels, new.labels, marks)
    if held_out is not None and np.isin(pool.explained, pool.old).any():
        raise InputError(
            "The latest rows of X are in train too, so the old model has seen the rows that judge it. Pass as X "
            "only rows that came after its training."
        )
    assert pool.labels is not None
    learnt = np.union1d(pool.old, pool.new)
    return pool.rows.iloc[learnt], pool.labels[learnt]


def _check_classes(latest: np.ndarray) -> None:
    counts = pd.Series(latest).value_counts()
    n_rarer = len(latest) - counts.max()
    if n_rarer < FEWEST_OF_A_CLASS:
        raise TooFewRows(
            f"The latest quarter of X, which judges the candidates, has {n_rarer} rows outside its commonest "
            f"class, and needs {FEWEST_OF_A_CLASS}. Pass a longer stretch of rows."
        )
