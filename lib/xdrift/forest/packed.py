"""A fitted IsolationForest as a few flat arrays that the kernels can step through without branches.

Nodes are renumbered so that a right child follows its sibling, and a leaf is its own left child with
a threshold that nothing exceeds. One step is then ``node = left[node] + (x > threshold[node])`` for
every node, and the layout grows with the number of nodes, however deep the trees are.
"""

from typing import Any

import numpy as np
from numba import njit

from xdrift.errors import InputError
from xdrift.forest.kernels import BLOCK, HIGHEST, Packed


def is_forest(model: Any) -> bool:
    """Whether `model` is a scikit-learn IsolationForest."""
    from sklearn.ensemble import IsolationForest

    return isinstance(model, IsolationForest)


def require_fitted(forest: Any) -> None:
    """Refuse anything but a fitted IsolationForest."""
    if not is_forest(forest):
        raise InputError(
            f"forest is a {type(forest).__name__}, not an IsolationForest. For a pipeline, pass its last "
            "step and the transformed table."
        )
    if not hasattr(forest, "estimators_"):
        raise InputError("The forest is not fitted. Call forest.fit(X) first.")


def average_path_length(n: Any) -> np.ndarray:
    """The expected path length c(n) in a random tree grown on n rows."""
    n = np.asarray(n, dtype=float)
    many = np.maximum(n, 2)
    return np.where(n > 2, 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many, n == 2)


def split_columns(forest: Any) -> list[np.ndarray]:
    """For each tree, the table's column that each node splits. A leaf's entry has no meaning."""
    return [
        columns[np.maximum(tree.tree_.feature, 0)]
        if len(columns) < forest.n_features_in_
        else np.maximum(tree.tree_.feature, 0)
        for tree, columns in zip(forest.estimators_, forest.estimators_features_)
    ]


def pack(forest: Any) -> Packed:
    """Lay out the trees of a fitted forest."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    left, right, samples, threshold, gaps_left = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "n_node_samples", "threshold", "missing_go_to_left")
    )
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    old, first_child, depth, ratio = _renumber(left, right, samples, roots)
    slot = np.concatenate(split_columns(forest))[old] * BLOCK
    return Packed(
        slot=slot.astype(np.uint32),
        slot_with_gaps=(slot + (gaps_left[old] == 0) * forest.n_features_in_ * BLOCK).astype(np.uint32),
        threshold=np.where(left[old] < 0, HIGHEST, _threshold_keys(threshold[old])),
        left=first_child,
        length=depth + average_path_length(samples[old]),
        ratio=ratio,
        roots=roots.astype(np.uint32),
        depths=np.array([tree.max_depth for tree in trees]),
    )


def _threshold_keys(threshold: np.ndarray) -> np.ndarray:
    """Thresholds as integers that sort as the numbers do.

    scikit-learn compares float32 values with float64 thresholds; rounding down keeps every outcome.
    """
    single = threshold.astype(np.float32)
    single = np.where(single > threshold, np.nextafter(single, np.float32(-np.inf)), single)
    bits = (single + np.float32(0)).view(np.uint32)  # adding zero turns -0.0 into 0.0
    return np.where(bits >> 31, ~bits, bits | np.uint32(0x80000000))


@njit(cache=True)
def _renumber(
    left: np.ndarray, right: np.ndarray, samples: np.ndarray, roots: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Number each tree breadth first: the old number, left child, depth and ratios of each new node."""
    old = np.empty(len(left), np.int64)
    first_child = np.empty(len(left), np.uint32)
    depth = np.zeros(len(left))
    ratio = np.zeros(2 * len(left))
    for root in roots:
        old[root] = root
        node, free = root, root + 1
        while node < free:
            source = old[node]
            first_child[node] = node
            if left[source] >= 0:
                first_child[node] = free
                old[free], old[free + 1] = root + left[source], root + right[source]
                for side in range(2):
                    depth[free + side] = depth[node] + 1
                    ratio[2 * node + side] = samples[source] / samples[old[free + side]]
                free += 2
            node += 1
    return old, first_child, depth, ratio
