"""Exact path-dependent SHAP values (Lundberg et al., 2020) of any sum of trees.

Let each feature be known with chance t. A split then sends a row left with chance ``share + pull * trust(t)``:
`share` is the left child's part of the training rows; `pull` is ``1 - share`` for a row that goes left,
``-share`` for one that goes right, and 0 for one that an earlier split on this feature sent elsewhere; and
`trust` is the chance that the feature is known, given that the row got here. A Shapley value is the integral
over t of the expected prediction's slope in that feature's chance (Owen, 1972). The slope is a polynomial of
degree below d, the most distinct features on a path, so d / 2 Gauss-Legendre points give it exactly.

A tree thus takes one pass down, for the chance of reaching each split, and one pass up, for the expected
prediction below it. Every row takes the same steps, so a block of rows takes them in vector instructions.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import uint64

from xdrift.forest.lanes import zeros
from xdrift.forest.strided import Strided, frozen, strided
from xdrift.parallel import kernel, spread, threads

BLOCK = 256
"""Rows that go through the trees together."""

UNROLLED = 32
"""A compiled loop takes this many rows at once, and any left over one by one. So a short block is padded."""

SCRATCH = 512 * 2**20
"""Bytes of working memory for all threads together. Blocks shrink to stay within it."""

WORTH_THREADS = 5_000_000
"""Rows times nodes. Less is done sooner in one block than in a short one for each thread."""

PIECE = 500_000
"""Visits of one row to one split that a thread takes on at a time."""


class Ensemble(NamedTuple):
    """A sum of trees. Arrays have a value a node, except `roots` and `words`."""

    left: np.ndarray  # a child's place in these arrays; negative at a leaf
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # values up to this go left
    gaps_left: np.ndarray
    cover: np.ndarray  # the weight of the training rows that got here
    value: np.ndarray  # at a leaf, what it adds to the prediction
    first_word: np.ndarray  # a split on a category sends left the codes whose bits are set in these `words`
    n_words: np.ndarray  # 0 for a split on a number
    roots: np.ndarray
    words: np.ndarray  # of 32 bits


class _Plan(NamedTuple):
    """What does not depend on the rows. The first five have a value a node, and the last three one a tree."""

    level: np.ndarray  # 1 at a root
    share: np.ndarray  # of the parent's cover
    side: np.ndarray  # 1 for a left child and -1 for a right one
    earlier: np.ndarray  # the level of the last split above on the same feature, times the side taken there
    by_chance: np.ndarray  # the product of the shares taken at all such splits
    steps: np.ndarray  # splits, depth first: `node` on the way down and `~node` on the way up
    ends: np.ndarray  # where the tree's steps end
    points: np.ndarray
    mean: np.ndarray


_TYPES = Ensemble(*map(np.dtype, ["i4", "i4", "i4", "f8", "?", "f8", "f8", "i4", "i4", "i4", "u4"]))  # type: ignore[arg-type]


def _block_rows(n_rows: int, n_shares: int, fitting: int) -> int:
    """A block holds one share of the rows, in whole runs of `UNROLLED`, but no more than are `fitting` in memory."""
    n_runs = max(math.ceil(n_rows / (n_shares * UNROLLED)), 1)
    if fitting >= UNROLLED:
        fitting -= fitting % UNROLLED
    return min(BLOCK, n_runs * UNROLLED, fitting)


def shap(trees: Ensemble, values: np.ndarray) -> tuple[np.ndarray, float] | None:
    """SHAP values of a table of floats, and the mean prediction. None if one row would not fit `SCRATCH`."""
    trees = Ensemble(*map(frozen, trees, _TYPES))
    n, p = values.shape
    if trees.feature[trees.left >= 0].max(initial=0) >= p:
        raise ValueError(f"The trees split on more than the table's {p} columns.")
    sizes = [len(trees.left)] * 6 + [len(trees.roots)] * 3
    plan = _Plan(*map(np.zeros, sizes, ["i4", "f8", "i4", "i4", "f8", "i4", "i8", "i8", "f8"]))
    _make_plan(trees, plan, np.zeros(p, np.int32), np.zeros(len(trees.left), np.int32))
    levels = int(plan.level.max(initial=0)) + 1
    most = int(plan.points.max(initial=0))
    per_row = 8 * (2 * p + levels * (1 + 3 * most))
    workers = min(threads(), SCRATCH // per_row)
    if not workers:
        return None
    n_shares = workers if n * len(trees.left) > WORTH_THREADS else 1
    block = _block_rows(n, n_shares, fitting=SCRATCH // (workers * per_row))
    rules = np.zeros((most + 1, 2, most))
    for count in np.unique(plan.points[plan.points > 0]):
        rules[count, :, :count] = _gauss_legendre(int(count))
    table = strided(values)
    out = np.empty((n, p))
    piece = block * (1 + PIECE // (block * (len(trees.left) // 2 + p + 1)))
    spread(
        lambda start, stop: _explain(table, start, trees, plan, rules, levels, block, out[start:stop]),
        n,
        piece if workers == threads() else max(n, 1),
    )
    return out, float(plan.mean.sum())


def prediction_for_gaps(trees: Ensemble) -> float:
    """What the trees add up to for a row of nothing but gaps."""
    at = np.array(trees.roots)
    while (is_split := trees.left[at] >= 0).any():
        at = np.where(is_split, np.where(trees.gaps_left[at], trees.left[at], trees.right[at]), at)
    return float(trees.value[at].sum(dtype=float))


@cache
def _gauss_legendre(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points in (0, 1), and their weights."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


@kernel
def _make_plan(trees: Ensemble, plan: _Plan, last: np.ndarray, path: np.ndarray) -> None:
    """Fill `plan`. `path` has the node at each level, and `last` each feature's `earlier` below them."""
    end = 0
    for tree in range(len(trees.roots)):
        node = trees.roots[tree]
        level = 1
        distinct = 0
        plan.share[node] = 1
        plan.side[node] = 1
        while level:
            path[level - 1] = node
            plan.level[node] = level
            left = trees.left[node]
            right = trees.right[node]
            feature = trees.feature[node]
            if left >= 0:
                total = trees.cover[left] + trees.cover[right]
                # A share is never quite 0, so that the sign of a pull always tells which way a row went.
                plan.share[left] = max(trees.cover[left] / total, 1e-30) if total > 0 else 0.5
                plan.share[right] = max(trees.cover[right] / total, 1e-30) if total > 0 else 0.5
                plan.side[left] = 1
                plan.side[right] = -1
                plan.earlier[node] = last[feature]
                above = abs(last[feature])
                plan.by_chance[node] = (
                    plan.by_chance[path[above - 1]] * plan.share[path[above]] if above else 1
                )
                distinct += above == 0
                plan.points[tree] = max(plan.points[tree], (distinct + 1) // 2)
                plan.steps[end] = node
                last[feature] = level
                node = left
                level = level + 1
                end = end + 1
                continue
            weight = 1.0
            for above in range(level):
                weight *= plan.share[path[above]]
            plan.mean[tree] += weight * trees.value[node]
            level -= 1
            while level and plan.side[node] < 0:
                node = path[level - 1]
                plan.steps[end] = ~node
                last[trees.feature[node]] = plan.earlier[node]
                level = level - 1
                end = end + 1
                distinct = distinct - (plan.earlier[node] == 0)
            if level:
                last[trees.feature[path[level - 1]]] = -level
                node = trees.right[path[level - 1]]
                level = level + 1
        plan.ends[tree] = end


@kernel
def _explain(
    table: Strided,
    first: int,
    trees: Ensemble,
    plan: _Plan,
    rules: np.ndarray,
    levels: int,
    block: int,
    out: np.ndarray,
) -> None:
    """Fill `out` for the rows from `first` on. Working arrays hold runs of `block` values, one a row."""
    p = table.columns
    most = rules.shape[2]
    single = table.single.view(np.float32)
    x = zeros(p * block, np.float64)
    sums = zeros(p * block, np.float64)
    pull = zeros(levels * block, np.float64)
    reach = zeros(levels * most * block, np.float64)
    below = zeros(2 * levels * most * block, np.float64)
    trust = np.zeros(levels * most)
    slope = np.zeros(levels * most)
    for i in range(block):  # level 0 is above the root: every row gets there
        pull[i] = 1
    for i in range(most * block):
        reach[i] = 1
    for start in range(0, len(out), block):
        n_given = min(block, len(out) - start)
        rows = uint64(min(block, n_given + -n_given % UNROLLED))
        for feature in range(p):
            for row in range(n_given):
                cell = uint64((first + start + row) * table.down + feature * table.across)
                x[uint64(feature * block + row)] = table.double[cell] if len(table.double) else single[cell]
        for tree in range(len(trees.roots)):
            points = plan.points[tree]
            for step in range(plan.ends[tree - 1] if tree else 0, plan.ends[tree]):
                going_down = plan.steps[step] >= 0
                node = plan.steps[step] if going_down else ~plan.steps[step]
                level = plan.level[node]
                left = trees.left[node]
                right = trees.right[node]
                column = uint64(trees.feature[node] * block)
                here = uint64(level * block)
                is_last = trees.left[left] < 0 and trees.left[right] < 0
                share = plan.share[left]
                result = (2 * level - 2 + (plan.side[node] < 0)) * most

                if going_down:
                    gaps_left = trees.gaps_left[node]
                    to_left = plan.share[right]
                    to_right = -share
                    earlier = uint64(abs(plan.earlier[node]) * block)
                    taken = -1.0 if plan.earlier[node] < 0 else 1.0
                    if trees.n_words[node]:
                        words = trees.first_word[node]
                        limit = 32.0 * trees.n_words[node]
                        for i in range(rows):
                            value = x[column + i]
                            listed = (value >= 0) & (value < limit)
                            code = int(value if listed else 0.0)
                            listed &= (trees.words[uint64(words + (code >> 5))] >> (code & 31) & 1) != 0
                            way = to_left if listed | (gaps_left & (value != value)) else to_right
                            pull[here + i] = way if pull[earlier + i] * taken > 0 else 0.0
                    else:
                        threshold = trees.threshold[node]
                        for i in range(rows):
                            value = x[column + i]
                            way = (
                                to_left if (value <= threshold) | (gaps_left & (value != value)) else to_right
                            )
                            pull[here + i] = way if pull[earlier + i] * taken > 0 else 0.0
                    parent = uint64((level - 1) * block)
                    own = plan.share[node]
                    by_chance = plan.by_chance[node]
                    for point in range(points):
                        t = rules[points, 0, point]
                        at = level * most + point
                        scale = 1 / (by_chance * (1 - t) + t)
                        trust[at] = t * scale
                        slope[at] = by_chance * scale * scale * rules[points, 1, point]
                        source = uint64((at - most) * block)
                        lean = plan.side[node] * trust[at - most]
                        if is_last:  # both children are leaves, so the way up is taken at once
                            gap = trees.value[left] - trees.value[right]
                            target = uint64((result + point) * block)
                            mean = trees.value[right] + share * gap
                            swing = trust[at] * gap
                            gain = slope[at] * gap
                            for i in range(rows):
                                way = pull[here + i]
                                chance = reach[source + i] * (own + pull[parent + i] * lean)
                                sums[column + i] += way * gain * chance
                                below[target + i] = mean + way * swing
                        else:
                            target = uint64(at * block)
                            for i in range(rows):
                                reach[target + i] = reach[source + i] * (own + pull[parent + i] * lean)
                elif not is_last:
                    for point in range(points):
                        at = level * most + point
                        target = uint64((result + point) * block)
                        source = uint64(at * block)
                        lean = trust[at]
                        gain = slope[at]
                        a = uint64((at + level * most) * block)
                        b = uint64((at + (level + 1) * most) * block)
                        if trees.left[left] >= 0 and trees.left[right] >= 0:
                            for i in range(rows):
                                way = pull[here + i]
                                other = below[b + i]
                                gap = below[a + i] - other
                                sums[column + i] += way * gain * gap * reach[source + i]
                                below[target + i] = other + (share + way * lean) * gap
                        else:
                            own = share
                            other = trees.value[right]
                            if trees.left[left] < 0:
                                a = b
                                own = plan.share[right]
                                other = trees.value[left]
                                lean = -lean
                                gain = -gain
                            for i in range(rows):
                                way = pull[here + i]
                                gap = below[a + i] - other
                                sums[column + i] += way * gain * gap * reach[source + i]
                                below[target + i] = other + (own + way * lean) * gap
        for row in range(n_given):
            for feature in range(p):
                out[start + row, feature] = sums[feature * block + row]
                sums[feature * block + row] = 0
