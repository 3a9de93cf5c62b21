"""An oblique Isolation Forest, each of whose splits cuts across a direction, and the kernels that walk it.

Nodes are numbered as in `packed`, so one step is ``node = left[node] + (direction . x > threshold[node])``.
Rows are standardised as a batch of them is loaded, and each tree then takes the whole batch down, level by level.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numba import njit, uint64

from xdrift.forest.base import BaseForest, as_shares, divided
from xdrift.forest.encoding import FARTHEST, Frequencies, Scaling, exact_floats
from xdrift.forest.lanes import add_run, copy_run, dot, padded
from xdrift.forest.strided import Strided, cell, frozen, strided
from xdrift.parallel import kernel, spread

BATCH = 256
"""Rows that go through the trees together, and that a thread takes on at a time."""


class ObliqueTrees(NamedTuple):
    """All trees of a forest. Arrays have a value a node, except the last three."""

    left: np.ndarray
    threshold: np.ndarray  # projections up to this go left; infinite at a leaf
    direction: np.ndarray  # the node's row of `directions`; any at a leaf
    samples: np.ndarray  # training rows that reached it; EIF+ can leave none
    length: np.ndarray  # a leaf's path length, with the usual allowance for unsplit rows
    directions: np.ndarray  # a unit vector a split, padded with zeros to fill its lanes
    roots: np.ndarray
    depths: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class ObliqueForest(BaseForest):
    """An Extended Isolation Forest, or an EIF+. `grow_forest` makes one."""

    trees: ObliqueTrees
    scaling: Scaling
    splits: str
    max_samples_: int
    n_features_in_: int
    names: tuple[Any, ...] | None
    frequencies: Frequencies
    offset_: float = -0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "trees", ObliqueTrees(*map(frozen, self.trees)))
        object.__setattr__(self, "scaling", Scaling(*map(frozen, self.scaling)))

    def numbers(self, table: pd.DataFrame, *, what: str = "X") -> np.ndarray:
        return exact_floats(table, self.frequencies, what=what)

    def scores_after(
        self, values: np.ndarray, order: np.ndarray, fill: np.ndarray, ks: Sequence[int]
    ) -> np.ndarray:
        table = strided(values)
        changes = (frozen(order, np.int32), frozen(self.scaling.applied(fill)), frozen(ks, np.int64))
        lengths = np.zeros((len(values), len(ks)))

        def walk(start: int, stop: int) -> None:
            _path_lengths(table, start, self.scaling, self.trees, *changes, lengths[start:stop])

        spread(walk, len(values), BATCH)
        return self.score_of(lengths)

    def exiffi(self, values: np.ndarray, *, per_split: bool = False) -> np.ndarray:
        table = strided(values)
        importance = np.empty(values.shape)
        n_features = self.n_features_in_

        def explain(start: int, stop: int) -> None:
            sums = np.zeros((stop - start, 2 if per_split else 1, padded(n_features)))
            _path_sums(table, start, self.scaling, self.trees, sums)
            credit = sums[:, 0, :n_features]
            importance[start:stop] = divided(credit, sums[:, 1, :n_features]) if per_split else credit

        spread(explain, len(values), 4 * BATCH)  # each piece sums every path again
        return as_shares(importance)

    def _first_trees(self, n_trees: int, n_nodes: int) -> Self:
        # A forest without a split still has one direction, for its leaves to point to.
        ends = {"directions": max((n_nodes - n_trees) // 2, 1), "roots": n_trees, "depths": n_trees}
        fewer = (values[: ends.get(name, n_nodes)] for name, values in self.trees._asdict().items())
        return replace(self, trees=ObliqueTrees(*fewer))


@njit(inline="always")
def load_row(table: Strided, row: int, scaling: Scaling, points: np.ndarray, start: int) -> None:
    """Write a row of the table to the run of `points` at `start`, as `Scaling.applied` would."""
    for column in range(table.columns):
        value = (cell(table, row, column) - scaling.mean[column]) * scaling.factor[column]
        points[uint64(start + column)] = min(max(value, -FARTHEST), FARTHEST) if value == value else 0.0


@njit(inline="always")
def _find_leaves(points: np.ndarray, trees: ObliqueTrees, tree: int, leaves: np.ndarray) -> None:
    width = trees.directions.shape[1]
    for row in range(len(leaves)):
        leaves[row] = trees.roots[tree]
    for _ in range(trees.depths[tree]):
        for row in range(len(leaves)):
            node = leaves[row]
            projection = dot(points, row * width, trees.directions, trees.direction[node] * width, width)
            leaves[row] = trees.left[node] + (projection > trees.threshold[node])


@kernel
def _path_lengths(
    table: Strided,
    first: int,
    scaling: Scaling,
    trees: ObliqueTrees,
    order: np.ndarray,
    fill: np.ndarray,
    ks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Total path length of rows from `first` on, after their first k features in `order` come from `fill`.

    `ks` rises, and may start at 0. `fill` is standardised, and has one row or one for each row of the table.
    """
    width = trees.directions.shape[1]
    points = np.zeros(len(out) * width, np.float32)
    leaves = np.zeros(len(out), np.uint32)
    for row in range(len(out)):
        load_row(table, first + row, scaling, points, row * width)
    done = 0
    for column in range(len(ks)):
        for row in range(len(out)):
            for rank in range(done, ks[column]):
                feature = order[first + row, rank]
                points[row * width + feature] = fill[min(first + row, len(fill) - 1), feature]
        done = ks[column]
        for tree in range(len(trees.roots)):
            _find_leaves(points, trees, tree, leaves)
            for row in range(len(out)):
                out[row, column] += trees.length[leaves[row]]


@kernel
def _path_sums(table: Strided, first: int, scaling: Scaling, trees: ObliqueTrees, out: np.ndarray) -> None:
    """For rows from `first` on, two sums over the splits on their paths, or just the first.

    They are those of n(parent) / n(child) times |direction|, and of |direction| alone. Each tree's paths are
    summed once, and each row adds its leaf's sums.
    """
    n_rows, n_sums, width = out.shape
    size = n_sums * width
    points = np.zeros(n_rows * width, np.float32)
    leaves = np.zeros(n_rows, np.uint32)
    by_node = np.zeros((2 << trees.depths.max()) * size)
    for row in range(n_rows):
        load_row(table, first + row, scaling, points, row * width)
    for tree in range(len(trees.roots)):
        root = np.int64(trees.roots[tree])
        end = np.int64(trees.roots[tree + 1]) if tree + 1 < len(trees.roots) else len(trees.left)
        for node in range(root, end):
            left = np.int64(trees.left[node])
            for child in range(left, left + 2 if left != node else left):
                start = (child - root) * size
                copy_run(by_node, start, (node - root) * size, size)
                ratio = trees.samples[node] / max(trees.samples[child], 1)
                direction = uint64(trees.direction[node])
                for which in range(n_sums):
                    weight = 1.0 if which else ratio
                    for i in range(width):
                        by_node[uint64(start + which * width + i)] += weight * abs(
                            trees.directions[direction, i]
                        )
        _find_leaves(points, trees, tree, leaves)
        for row in range(n_rows):
            add_run(out, row * size, by_node, (leaves[row] - root) * size, size)
