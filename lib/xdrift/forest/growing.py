"""Growing an Isolation Forest, ordinary or oblique."""

from typing import Any

import numpy as np
import pandas as pd

from xdrift.columns import Table
from xdrift.data.reader import Reader
from xdrift.errors import InputError, checked_count
from xdrift.forest import axis_growing, oblique_growing
from xdrift.forest.draws import draw_rows
from xdrift.forest.encoding import Frequencies, Scaling, encoded, exact_floats, frequencies_of, own_floats
from xdrift.forest.oblique import ObliqueForest
from xdrift.forest.packed import Forest, pack

SAMPLE = 256
"""Rows that a tree is grown on, as with scikit-learn's ``max_samples="auto"``."""

SPLITS = {"axis": "Isolation Forest", "oblique": "Extended Isolation Forest", "oblique+": "EIF+"}
"""Each kind of split, and the name of the forest that is made of it."""


def grow_forest(X: Table, n_trees: int = 300, rng: Any = 0, *, splits: str = "axis") -> Any:
    """An Isolation Forest, ordinary or oblique, grown in milliseconds.

    Each tree takes 256 rows, and cuts them at random until they stand alone or it is 8 levels deep.

    Parameters
    ----------
    X : DataFrame or array of shape (rows, features)
        Gaps are allowed. A column of text or categories is seen as its level's share of these rows:
        a gap counts as a level, and a level that is new later has a share of 0.
    n_trees : int
        At most 10,000. For an oblique forest, trees times features is at most 2 million, and the memory must
        hold 2 KiB for each such pair.
    rng : int or numpy.random.Generator
    splits : "axis", "oblique" or "oblique+"
        With "axis", a node draws a feature that is not constant in it, and a threshold between that feature's
        extremes there (Liu, Ting and Zhou, 2008). The forests have the same distribution as scikit-learn's,
        though a seed does not give the same trees.

        "oblique" is the Extended Isolation Forest (Hariri, Carrasco Kind and Brunner, 2021). A node draws a
        direction, and cuts between the extremes of its rows along it, as Arcudi et al. do (arXiv:2310.05468).
        Hariri's own cut passes through a random point of the box around the rows, and so can miss them all.
        "oblique+" is Arcudi's EIF+. It draws the cut from a normal distribution with the rows' mean and 1.5
        times their standard deviation, so that it can also fall outside them.

        Both standardise the columns on `X`, so units change no score. A gap in a column of numbers counts
        as the column's mean, and a column that is constant in `X` is ignored. Every cut holds some of every
        feature, so their ExIFFI is nearly flat: read the order of a row's values, and not their sizes.

    Returns
    -------
    Forest
        It goes wherever xdrift takes a fitted ``IsolationForest``, and has ``score_samples``,
        ``decision_function``, ``predict`` and ``first_trees(n)``.

    Examples
    --------
    >>> import numpy as np, xdrift as xd
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> forest = xd.grow_forest(X, n_trees=300, rng=0)
    >>> forest.predict([[0, 0, 0], [4, -4, 4]])
    array([ 1, -1])
    >>> xd.grow_forest(X, splits="oblique").predict([[0, 0, 0], [4, -4, 4]])
    array([ 1, -1])
    """
    return forest_of(Reader(exact=True).inputs(X, "X"), n_trees, rng, splits)


def forest_of(table: pd.DataFrame, n_trees: int, rng: Any, splits: str) -> Any:
    """`grow_forest`, for a table that has been read."""
    n_trees = checked_count("n_trees", n_trees)
    if not isinstance(splits, str) or splits not in SPLITS:
        raise InputError(f"splits is {splits!r}. Choose from {', '.join(map(repr, SPLITS))}.")
    if not table.size:
        raise InputError(f"X has shape {table.shape}. A forest needs at least one row and one column.")
    n_rows, n_features = table.shape
    names = None if table.columns.equals(pd.RangeIndex(n_features)) else tuple(table.columns.tolist())
    frequencies = frequencies_of(table)
    row_seeds, cut_seeds = np.random.default_rng(rng).integers(2**64, size=(n_trees, 2), dtype=np.uint64).T
    size = min(SAMPLE, n_rows)
    rows = draw_rows(row_seeds, n_rows, size)
    if splits == "axis":
        nodes, roots = axis_growing.grow_trees(*_drawn(table, frequencies, rows), cut_seeds)
        return Forest(
            pack(nodes, roots, n_features), nodes.samples.copy(), size, n_features, names, frequencies
        )
    values = exact_floats(table, frequencies)
    scaling = Scaling.of(values)
    trees = oblique_growing.grow_trees(values, scaling, rows, cut_seeds, plus=splits == "oblique+")
    return ObliqueForest(trees, scaling, splits, size, n_features, names, frequencies)


def _drawn(table: pd.DataFrame, frequencies: Frequencies, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A table of floats, and the positions of `rows` in it. Of a long table, only those rows are converted."""
    values = own_floats(table)
    if values is not None:
        return values, rows
    if len(table) > rows.size:
        table = table.take(rows.ravel())
        rows = np.arange(rows.size).reshape(rows.shape)
    return encoded(table, frequencies, np.float32), rows
