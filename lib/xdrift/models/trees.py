"""Each library's trees as plain arrays, and their SHAP values from the TreeSHAP kernel.

The trees are read afresh at every call, so a model that was changed in place is never explained as it was.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from xdrift.forest import treeshap
from xdrift.forest.base import average_path_length
from xdrift.forest.packed import Forest, split_columns
from xdrift.forest.treeshap import Ensemble
from xdrift.models.exactness import Shap

NUMBER_TYPES = {b"d": ">f4", b"D": ">f8", b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8"}
NUMBER_TYPES |= {b"u": ">u2", b"m": ">u4", b"M": ">u8"}
"""The letters by which XGBoost's binary JSON marks a number."""


def shap(trees: Ensemble, values: np.ndarray, offset: float = 0) -> Iterator[Shap]:
    """The SHAP values of a model that adds `offset` to its `trees`, unless they are too deep for the kernel."""
    if result := treeshap.shap(trees, values):
        shap_values, base = result
        yield shap_values, base + float(offset)


def _ensemble(sizes: Any, left: np.ndarray, right: np.ndarray, **rest: np.ndarray) -> Ensemble:
    """Trees of these `sizes` laid end to end, each with its root first and its children numbered from 0."""
    roots = np.cumsum(sizes) - sizes
    none = np.zeros(len(left), np.int32)
    starts = np.repeat(roots, sizes)
    left, right = (np.where(left < 0, -1, child + starts) for child in (left, right))
    without_categories = {"first_word": none, "n_words": none, "words": none[:0]}
    return Ensemble(left, right, roots=roots, **(without_categories | rest))


def of_scikit_learn(estimators: Sequence[Any], leaves: list[np.ndarray], scale: float) -> Ensemble:
    """scikit-learn's decision trees. `leaves` has each one's values by node, which count `scale` times."""
    trees = [estimator.tree_ for estimator in estimators]

    def field(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    return _ensemble(
        [tree.node_count for tree in trees],
        field("children_left"),
        field("children_right"),
        feature=field("feature"),
        threshold=field("threshold"),
        gaps_left=field("missing_go_to_left"),
        cover=field("weighted_n_node_samples"),
        value=np.concatenate(leaves) * scale,
    )


def of_isolation_forest(forest: Any) -> Ensemble:
    """Our forest or scikit-learn's, as trees that add up to the mean path length."""
    if isinstance(forest, Forest):
        nodes = forest.nodes()
        none = np.zeros(len(forest.samples), np.int32)
        left = np.where(nodes.left == np.arange(len(none)), -1, nodes.left.astype(int))
        splits = left, left + 1, nodes.feature, nodes.threshold, nodes.gaps_left, nodes.samples
        value = forest.trees.length / forest.n_estimators
        return Ensemble(*splits, value, none, none, forest.trees.roots, none[:0])
    trees = [estimator.tree_ for estimator in forest.estimators_]  # for their covers, which count repeats
    allowance = average_path_length(np.concatenate([tree.n_node_samples for tree in trees]))
    lengths = np.concatenate([tree.compute_node_depths() for tree in trees]) - 1 + allowance
    ensemble = of_scikit_learn(forest.estimators_, [lengths], 1 / len(trees))
    return ensemble._replace(feature=np.concatenate(split_columns(forest)))


def of_histograms(trees: list[Any], columns: np.ndarray) -> Ensemble:
    """The trees of scikit-learn's histogram boosting. `columns` has the table's position of each that they see."""
    nodes = np.concatenate([tree.nodes for tree in trees])
    sizes = [len(tree.nodes) for tree in trees]
    sets = [tree.raw_left_cat_bitsets for tree in trees]
    sets_before = np.cumsum([0, *map(len, sets[:-1])])
    width = sets[0].shape[1]
    return _ensemble(
        sizes,
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
        nodes["right"],
        feature=columns[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        gaps_left=nodes["missing_go_to_left"],
        cover=nodes["count"],
        value=nodes["value"],
        first_word=(np.repeat(sets_before, sizes) + nodes["bitset_idx"]) * width,
        n_words=(nodes["is_categorical"] != 0) * width,
        words=np.concatenate(sets).ravel(),
    )


def xgboost_shap(booster: Any, values: np.ndarray, margins: Sequence[int]) -> Iterator[Shap]:
    """The arrays are picked out of its binary JSON, in a tenth of the time that text would take.

    There an array is its name, then ``[$``, the letter of its type, ``#L``, its length in 8 bytes, and its numbers.
    A dart's weights are not read, so its values fail to add up, and are left to XGBoost.
    """
    raw = booster.save_raw("ubj")
    dollars = np.flatnonzero(np.frombuffer(raw, np.uint8) == ord("$"))
    gaps = np.full((1, values.shape[1]), np.nan, np.float32)
    for_gaps = booster.inplace_predict(gaps, predict_type="margin", validate_features=False).ravel()

    def read(places: np.ndarray, kind: str) -> Any:
        return np.ndarray(len(raw) - np.dtype(kind).itemsize + 1, kind, raw, strides=1)[places]

    @cache
    def heads(name: str) -> np.ndarray:
        key = b"%c%b[" % (len(name), name.encode())
        return dollars[read(dollars - len(key), f"S{len(key)}") == key]

    def lengths(name: str) -> np.ndarray:
        return read(heads(name)[chosen] + 4, ">i8").astype(int)

    def field(name: str) -> np.ndarray:
        starts = heads(name)[chosen] + 12
        kind = np.dtype(NUMBER_TYPES[read(starts[0] - 11, "S1")])
        stops = starts + lengths(name) * kind.itemsize
        joined = b"".join([raw[start:stop] for start, stop in zip(starts.tolist(), stops.tolist())])
        return np.frombuffer(joined, kind).astype(kind.newbyteorder("="))

    n_trees = len(heads("left_children"))
    side_by_side = n_trees // max(booster.num_boosted_rounds() * len(for_gaps), 1)
    if not side_by_side:  # it has vectors in its leaves
        return
    for margin in margins:
        chosen = np.arange(n_trees) // side_by_side % len(for_gaps) == margin
        try:
            condition = field("split_conditions")
            trees = _ensemble(
                lengths("left_children"),
                field("left_children"),
                field("right_children"),
                feature=field("split_indices"),
                threshold=np.nextafter(condition, -np.inf, dtype=condition.dtype),  # it tests "less than"
                gaps_left=field("default_left") != 0,
                cover=field("sum_hessian"),
                value=condition,
            )
            if (counts := lengths("categories_nodes")).any():
                nodes = field("categories_nodes") + np.repeat(trees.roots, counts)
                trees = _with_codes_to_the_right(trees, nodes, field("categories_sizes"), field("categories"))
        except (LookupError, ValueError):  # a layout other than the one that is known
            return
        yield from shap(trees, values, float(for_gaps[margin]) - treeshap.prediction_for_gaps(trees))


def _with_codes_to_the_right(
    trees: Ensemble, nodes: np.ndarray, counts: np.ndarray, codes: np.ndarray
) -> Ensemble:
    """Make `nodes` splits on categories, each with its next `counts` of `codes`, by swapping their children."""
    split = np.repeat(np.arange(len(nodes)), counts)
    widths = np.ones(len(nodes), int)
    np.maximum.at(widths, split, codes // 32 + 1)
    starts = np.cumsum(widths) - widths
    words = np.zeros(widths.sum(), np.uint32)
    np.bitwise_or.at(words, starts[split] + codes // 32, np.uint32(1) << (codes % 32).astype(np.uint32))
    first_word, n_words = np.zeros((2, len(trees.left)), np.int32)
    first_word[nodes] = starts
    n_words[nodes] = widths
    swap = (n_words > 0) & (trees.left >= 0)
    return trees._replace(
        left=np.where(swap, trees.right, trees.left),
        right=np.where(swap, trees.left, trees.right),
        gaps_left=trees.gaps_left ^ swap,
        first_word=first_word,
        n_words=n_words,
        words=words,
    )


def lightgbm_shap(booster: Any, values: np.ndarray, margins: Sequence[int]) -> Iterator[Shap]:
    """Read from its model text, where splits and leaves are listed apart, and child ``~i`` is leaf i."""
    blocks = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")[1:]
    for margin in margins:
        yield from _of_lightgbm(
            list(map(entries, blocks[margin :: booster.num_model_per_iteration()])), values
        )


def _of_lightgbm(trees: list[dict[str, str]], values: np.ndarray) -> Iterator[Shap]:
    if not trees or any(tree.get("is_linear") == "1" for tree in trees):
        return

    def field(name: str, kind: Any = int) -> np.ndarray:
        return np.array(" ".join(tree.get(name, "") for tree in trees).split(), kind)

    n_splits = field("num_leaves") - 1
    n_sets = field("num_cat")
    is_split = np.repeat(np.tile([True, False], len(trees)), np.c_[n_splits, n_splits + 1].ravel())

    def by_node(at_splits: np.ndarray, at_leaves: Any = 0) -> np.ndarray:
        merged = np.empty(len(is_split), at_splits.dtype)
        merged[is_split] = at_splits
        merged[~is_split] = at_leaves
        return merged

    feature = field("split_feature")
    threshold = field("threshold", float)
    decision = field("decision_type")
    on_codes = (decision & 1) > 0
    gap_rule = decision >> 2 & 3  # 0: a gap is zero; 1: zero is a gap; 2: neither
    zero_is_gap = np.unique(feature[~on_codes & (gap_rule == 1)])
    if np.isin(feature[on_codes | (gap_rule != 1)], zero_is_gap).any():
        return
    tree = np.repeat(np.arange(len(trees)), n_splits)
    bounds = field("cat_boundaries")
    bounds_in_tree = n_sets + (n_sets > 0)
    widths = np.maximum(np.diff(bounds, append=0), 0)  # each tree's bounds start again at 0
    place = (np.cumsum(bounds_in_tree) - bounds_in_tree)[tree[on_codes]] + threshold[on_codes].astype(int)
    first_word, n_words = np.zeros((2, len(feature)), int)
    first_word[on_codes] = (np.cumsum(widths) - widths)[place]
    n_words[on_codes] = widths[place]
    left, right = (np.where(c < 0, n_splits[tree] + ~c, c) for c in map(field, ("left_child", "right_child")))
    ensemble = _ensemble(
        2 * n_splits + 1,
        by_node(left, -1),
        by_node(right, -1),
        feature=by_node(feature),
        threshold=by_node(threshold),
        gaps_left=by_node(~on_codes & np.where(gap_rule == 0, threshold >= 0, (decision & 2) > 0)),
        cover=by_node(field("internal_count"), field("leaf_count")),
        value=by_node(np.zeros(len(feature)), field("leaf_value", float)),
        first_word=by_node(first_word),
        n_words=by_node(n_words),
        words=field("cat_threshold", np.uint32),
    )
    values = np.array(values, float)
    is_zero = abs(values) <= np.float32(1e-35)  # LightGBM's idea of zero
    values[is_zero] = 0
    values[is_zero & np.isin(range(values.shape[1]), zero_is_gap)] = np.nan
    yield from shap(ensemble, values)


def entries(block: str) -> dict[str, str]:
    """The lines NAME=VALUE of the header of LightGBM's model text, or of one tree."""
    return dict(line.split("=", 1) for line in block.split("\n") if "=" in line)
