"""An Isolation Forest as a few flat arrays that the kernels can step through without branches.

Nodes are numbered so that a right child follows its sibling, and a leaf is its own left child with
a threshold that nothing exceeds. One step is then ``node = left[node] + (x > threshold[node])`` for
every node, and the layout grows with the number of nodes, however deep the trees are.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import is_
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numba import njit, uint64

from xdrift.errors import InputError
from xdrift.forest import kernels
from xdrift.forest.base import BaseForest, as_shares, average_path_length, divided
from xdrift.forest.encoding import Frequencies, encoded
from xdrift.forest.kernels import BLOCK, HIGHEST, SLOT, Packed
from xdrift.forest.lanes import padded
from xdrift.forest.strided import frozen, strided
from xdrift.parallel import kernel, spread

NARROW = 32
FEW_SAMPLES = 256
"""With no more features than the first, and no more rows a tree than the second, paths are summed leaf by leaf."""

PIECE = 400_000
"""Walks of one row through one tree that a thread takes on at a time: about a millisecond's worth."""


class Nodes(NamedTuple):
    """A value a node, numbered as described above. A leaf's feature, threshold and `gaps_left` mean nothing."""

    feature: np.ndarray
    threshold: np.ndarray  # values up to this go left
    gaps_left: np.ndarray
    left: np.ndarray
    samples: np.ndarray
    depth: np.ndarray


NODE_TYPES = (np.int32, np.float64, np.bool_, np.int32, np.int32, np.int32)


@dataclass(frozen=True, eq=False, repr=False)
class Forest(BaseForest):
    """An ordinary Isolation Forest, each of whose splits tests one feature. `grow_forest` makes one."""

    trees: Packed
    samples: np.ndarray  # training rows that reached each node
    max_samples_: int
    n_features_in_: int
    names: tuple[Any, ...] | None = None
    frequencies: Frequencies = field(default_factory=dict)
    offset_: float = -0.5

    splits = "axis"

    def __post_init__(self) -> None:
        object.__setattr__(self, "trees", Packed(*map(frozen, self.trees)))

    def nodes(self) -> Nodes:
        """The trees in plain numbers."""
        trees = self.trees
        return Nodes(
            feature=trees.slot // SLOT,
            threshold=(trees.threshold ^ (trees.threshold >> 31 & HIGHEST)).view(np.float32),
            gaps_left=trees.slot == trees.slot_with_gaps,
            left=trees.left,
            samples=self.samples,
            depth=np.rint(trees.length - average_path_length(self.samples)).astype(int),
        )

    def numbers(self, table: pd.DataFrame, *, what: str = "X") -> np.ndarray:
        return encoded(table, self.frequencies, np.float32, what=what)

    def scores_after(
        self, values: np.ndarray, order: np.ndarray, fill: np.ndarray, ks: Sequence[int]
    ) -> np.ndarray:
        table = strided(values.astype(np.float32, copy=False))
        fill_has_gaps = bool(ks[-1] and np.isnan(fill).any())
        fill_bits = frozen(fill, np.float32).view(np.int32)
        changes = (frozen(order, np.int32), fill_bits, fill_has_gaps, frozen(ks, np.int64))
        lengths = np.empty((len(values), len(ks)))
        spread(
            lambda start, stop: kernels.path_lengths(table, start, self.trees, *changes, lengths[start:stop]),
            len(values),
            self._piece(len(ks)),
        )
        return self.score_of(lengths)

    def exiffi(self, values: np.ndarray, *, per_split: bool = False) -> np.ndarray:
        if per_split:
            return as_shares(divided(self.path_sums(values, self.trees.ratio), self.split_counts(values)))
        return self.path_sums(values, self.trees.ratio, in_shares=True)

    def split_counts(self, values: np.ndarray, leaf_weight: np.ndarray | None = None) -> np.ndarray:
        """For each row and feature, how many splits on it the row meets. Each counts as its leaf's weight."""
        return self.path_sums(values, np.sign(self.trees.ratio), leaf_weight)

    def path_sums(
        self,
        values: np.ndarray,
        weight: np.ndarray,
        leaf_weight: np.ndarray | None = None,
        in_shares: bool = False,
    ) -> np.ndarray:
        """For each row and feature, the sum of `weight` over the nodes that its splits send the row to.

        Each path's part is multiplied by the `leaf_weight` of the node that it ends at.
        """
        table = strided(values.astype(np.float32, copy=False))
        weights = kernels.Weights(frozen(weight), frozen([] if leaf_weight is None else leaf_weight, float))
        n_features = values.shape[1]
        by_leaf = n_features <= NARROW and self.max_samples_ <= FEW_SAMPLES and leaf_weight is None
        sums = np.empty((len(values), padded(n_features) if by_leaf else n_features))

        def add_up(start: int, stop: int) -> None:
            leaves = np.empty((self.n_estimators, stop - start), np.uint32)
            kernels.find_leaves(table, start, self.trees, leaves)
            piece = sums[start:stop]  # it is cleared and scaled here, while it is in this core's cache
            piece[:] = 0
            if by_leaf:
                kernels.add_leaf_sums(leaves, self.trees, weights.step, piece)
            else:
                kernels.climb(leaves, self.trees, weights, piece)
            if in_shares:
                as_shares(piece[:, :n_features])

        spread(add_up, len(values), self._piece(1))
        return np.ascontiguousarray(sums[:, :n_features])

    def _first_trees(self, n_trees: int, n_nodes: int) -> Self:
        ends = {"splits": (n_nodes - n_trees) // 2, "roots": n_trees, "depths": n_trees}
        fewer = Packed(*(values[: ends.get(name, n_nodes)] for name, values in self.trees._asdict().items()))
        return replace(self, trees=fewer, samples=self.samples[:n_nodes])

    def _piece(self, walks: int) -> int:
        return BLOCK * (1 + PIECE // (BLOCK * walks * self.n_estimators))


def is_forest(model: Any) -> bool:
    """Whether `model` is one of our forests, ordinary or oblique, or a scikit-learn IsolationForest."""
    ensembles = sys.modules.get("sklearn.ensemble")  # whoever has such a forest has imported it
    return isinstance(model, (BaseForest, getattr(ensembles, "IsolationForest", BaseForest)))


def is_axis_forest(model: Any) -> bool:
    """Whether `model` is a forest each of whose splits tests one feature."""
    return is_forest(model) and getattr(model, "splits", "axis") == "axis"


_PACKED: WeakKeyDictionary[Any, tuple[list[Any], Forest]] = WeakKeyDictionary()


def as_forest(forest: Any) -> BaseForest:
    """Any kind of forest, packed. scikit-learn's is packed again only when it holds other trees."""
    if isinstance(forest, BaseForest):
        return forest
    if not is_forest(forest):
        raise InputError(
            f"forest is a {type(forest).__name__}, not an IsolationForest. For a pipeline, pass its last "
            "step and the transformed table. For any other model, use xdrift.shap_values."
        )
    if not hasattr(forest, "estimators_"):
        raise InputError("The forest is not fitted. Call forest.fit(X) first.")
    parts = [estimator.tree_ for estimator in forest.estimators_] + list(forest.estimators_features_)
    parts += [forest.offset_, getattr(forest, "feature_names_in_", None)]
    known, packed = _PACKED.get(forest, ([], None))
    if packed is None or len(known) != len(parts) or not all(map(is_, known, parts)):
        packed = _from_scikit_learn(forest)
        _PACKED[forest] = parts, packed
    return packed


def as_axis_forest(forest: Any, needed_by: str) -> Forest:
    """As `as_forest`, for a method that an oblique forest does not have."""
    packed = as_forest(forest)
    if not isinstance(packed, Forest):
        raise InputError(
            f"{needed_by} needs splits that each test one feature, and this forest's are oblique. Explain it "
            "with xdrift.exiffi or xdrift.shap_values, or grow it with splits='axis'."
        )
    return packed


def split_columns(forest: Any) -> list[np.ndarray]:
    """For each of scikit-learn's trees, the table's column that each node splits. A leaf's has no meaning."""
    return [
        columns[np.maximum(tree.tree_.feature, 0)]
        if len(columns) < forest.n_features_in_
        else np.maximum(tree.tree_.feature, 0)
        for tree, columns in zip(forest.estimators_, forest.estimators_features_)
    ]


def pack(nodes: Nodes, roots: np.ndarray, n_features: int) -> Packed:
    """Lay out trees for the kernels."""
    nodes = Nodes(*map(frozen, nodes, NODE_TYPES))
    n_nodes = len(nodes.left)
    trees = Packed(
        slot=np.empty(n_nodes, np.uint32),
        slot_with_gaps=np.empty(n_nodes, np.uint32),
        threshold=np.full(n_nodes, HIGHEST),
        left=nodes.left.astype(np.uint32),
        length=np.empty(n_nodes),
        parent=np.empty(n_nodes, np.uint32),
        parent_slot=np.empty(n_nodes, np.uint32),
        ratio=np.empty(n_nodes),
        splits=np.empty(((n_nodes - len(roots)) // 2, 5), np.int32),
        roots=roots.astype(np.uint32),
        depths=np.maximum.reduceat(nodes.depth, roots).astype(np.int64),
    )
    allowance = average_path_length(np.arange(nodes.samples[roots].max() + 1))
    split_nodes = np.flatnonzero(trees.left != np.arange(n_nodes, dtype=np.uint32))
    _fill(nodes, split_nodes, allowance, n_features, trees.left.copy(), trees)
    return trees


@kernel
def _fill(
    nodes: Nodes,
    split_nodes: np.ndarray,
    allowance: np.ndarray,
    n_features: int,
    leftmost: np.ndarray,
    trees: Packed,
) -> None:
    """`leftmost` starts as each node's left child, and ends as its leftmost leaf."""
    for node in range(len(nodes.left)):
        slot = nodes.feature[node] * SLOT
        trees.slot[node] = slot
        trees.slot_with_gaps[node] = slot + (0 if nodes.gaps_left[node] else n_features * SLOT)
        trees.length[node] = nodes.depth[node] + allowance[uint64(nodes.samples[node])]
    for root in trees.roots:
        trees.parent[root] = root
        trees.parent_slot[root] = trees.slot[root]
        trees.ratio[root] = 0
    for split in range(len(split_nodes) - 1, -1, -1):  # children before their parents
        node = uint64(split_nodes[split])
        left = uint64(nodes.left[node])
        right = left + uint64(1)
        for child in (left, right):
            trees.parent[child] = node
            trees.parent_slot[child] = trees.slot[node]
            trees.ratio[child] = nodes.samples[node] / nodes.samples[child]
        leftmost[node] = leftmost[left]
        trees.threshold[node] = _threshold_key(nodes.threshold[node])
        trees.splits[split, 0] = trees.slot[node]
        trees.splits[split, 1] = trees.slot_with_gaps[node]
        trees.splits[split, 2] = trees.threshold[node]
        trees.splits[split, 3] = leftmost[left]
        trees.splits[split, 4] = leftmost[right]


@njit(inline="always")
def _threshold_key(threshold: float) -> Any:
    """A threshold as an integer that sorts as the numbers do.

    scikit-learn compares float32 values with float64 thresholds; rounding down keeps every outcome.
    """
    single = np.float32(threshold) + np.float32(0)  # adding zero turns -0.0 into 0.0
    bits = np.float32(single).view(np.int32)
    key = (bits ^ (bits >> 31 & HIGHEST)) - (single > threshold)
    return key - (key == -1)  # just below zero is not -0.0, which equals it


def _from_scikit_learn(forest: Any) -> Forest:
    trees = [estimator.tree_ for estimator in forest.estimators_]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    their_left = joined("children_left")
    splits = np.flatnonzero(their_left >= 0)
    tree_of_split = np.repeat(np.arange(len(trees)), sizes)[splits]
    # Each tree keeps its place: its root, then the two children of each of its splits in turn.
    children = 2 * np.arange(len(splits)) + tree_of_split + 1
    theirs = np.arange(len(their_left))  # their number for each of our nodes
    theirs[children] = roots[tree_of_split] + their_left[splits]
    theirs[children + 1] = roots[tree_of_split] + joined("children_right")[splits]
    first_child = np.full(len(theirs), -1)
    first_child[splits] = children
    first_child = first_child[theirs]
    nodes = Nodes(
        feature=np.concatenate(split_columns(forest))[theirs],
        threshold=joined("threshold")[theirs],
        gaps_left=joined("missing_go_to_left")[theirs] != 0,
        left=np.where(first_child < 0, np.arange(len(theirs)), first_child),
        samples=joined("n_node_samples")[theirs].astype(np.int32),
        depth=_depths(first_child, roots),
    )
    n_features = int(forest.n_features_in_)
    names = getattr(forest, "feature_names_in_", None)
    return Forest(
        pack(nodes, roots, n_features),
        nodes.samples,
        forest.max_samples_,
        n_features,
        names=None if names is None else tuple(names),
        offset_=forest.offset_,
    )


def _depths(first_child: np.ndarray, roots: np.ndarray) -> np.ndarray:
    depth = np.zeros(len(first_child), int)
    level = roots
    while len(splits := level[first_child[level] >= 0]):
        level = np.r_[first_child[splits], first_child[splits] + 1]
        depth[level] = depth[splits[0]] + 1
    return depth
