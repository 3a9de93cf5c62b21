"""Kernels over packed trees. Tables arrive as the bits of their float32 values.

A block of rows is turned into ordered integer keys, feature by feature, and each tree then finds the leaves
of the whole block at once. Rows never share a sum, so the number of threads cannot change a result.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import int32, njit, uint8, uint64, void
from numba.core import cgutils
from numba.extending import intrinsic

from xdrift.forest.lanes import add_run, copy_run, zeros
from xdrift.forest.strided import Strided
from xdrift.parallel import kernel

BLOCK = 128
"""Rows that go through the trees together. Their values are held feature by feature."""

SLOT = 32
"""A node's slot is its feature times this. Saved forests hold slots, so it must not change."""

MOST_SWEPT = 256
"""The most nodes that a byte can tell apart. A larger tree is walked down."""

LOWEST = np.int32(-(2**31))
HIGHEST = np.int32(2**31 - 1)

_inner: Any = njit(  # type: ignore[call-overload]
    no_cpython_wrapper=True, no_cfunc_wrapper=True
)  # compiles sooner; only for kernels to call


class Packed(NamedTuple):
    """All trees of a forest. Arrays have a value a node, except the last three."""

    slot: np.ndarray
    slot_with_gaps: np.ndarray  # that of the feature's copy in which NaN goes the node's way
    threshold: np.ndarray  # as an ordered key
    left: np.ndarray
    length: np.ndarray  # a leaf's path length, with the usual allowance for unsplit rows
    parent: np.ndarray  # a root is its own
    parent_slot: np.ndarray
    ratio: np.ndarray  # n(parent) / n(node); 0 at a root
    splits: np.ndarray  # a row a split: its two slots, its threshold, and each child's leftmost leaf
    roots: np.ndarray
    depths: np.ndarray


class Weights(NamedTuple):
    """What a path adds to a feature: a value a node."""

    step: np.ndarray  # for reaching the node by a split on the feature
    leaf: np.ndarray  # multiplies all the steps of a path that ends at the node; empty for 1


@njit(inline="always")
def _is_gap(bits: Any) -> Any:
    return int32(bits & 0x7FFFFFFF) > int32(0x7F800000)


@njit(inline="always")
def _key(bits: Any, gap: Any) -> Any:
    return int32(gap) if _is_gap(bits) else int32(bits ^ (int32(bits >> 31) & HIGHEST))


@_inner
def _load(table: Strided, start: int, rows: int, keys: np.ndarray, gaps: bool) -> bool:
    """Fill `keys` with a block of rows, and say whether it has gaps, or will have.

    NaN is the lowest key. A block with any NaN gets a second copy in which it is the highest, and a
    node that sends NaN to the right reads that copy.
    """
    bits = table.single
    size = table.columns * BLOCK
    down = table.down
    across = table.across
    if down < across:  # read in the order of the table's memory
        for feature in range(table.columns):
            for row in range(rows):
                keys[uint64(feature * BLOCK + row)] = bits[uint64((start + row) * down + feature * across)]
    else:
        for row in range(rows):
            for feature in range(table.columns):
                keys[uint64(feature * BLOCK + row)] = bits[uint64((start + row) * down + feature * across)]
    for i in range(size):
        gaps |= _is_gap(keys[i])
        keys[i] = _key(keys[i], LOWEST)
    for i in range(size if gaps else 0):
        keys[uint64(size + i)] = HIGHEST if keys[i] == LOWEST else keys[i]
    return gaps


def _lower_sweep(_: Any, keys: Any, splits: Any, leaves: Any, first: Any, end: Any, gaps: Any) -> Any:
    """The last byte of a block's `leaves`, in the tree whose splits are ``splits[first:end]``, parents first.

    Every row starts at the leftmost leaf. At each split, the rows that sit at its leftmost leaf and exceed
    its threshold move to the leftmost leaf of its right child. Nothing branches, and the leaves stay in
    registers, which numba's own loops do not manage. So this is in LLVM's terms, which suit any processor.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        keys, splits, leaves = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in range(3)
        )
        first, end, gaps = arguments[3:]
        word = ir.IntType(32)
        byte = ir.IntType(8)

        def entry(split: Any, column: Any) -> Any:
            return builder.load(builder.gep(splits, [builder.add(builder.mul(split, split.type(5)), column)]))

        def repeated(split: Any, column: int, kind: Any) -> Any:
            value = builder.trunc(entry(split, split.type(column)), kind)
            one = builder.insert_element(ir.VectorType(kind, BLOCK)(None), value, word(0))
            return builder.shuffle_vector(one, one, ir.VectorType(word, BLOCK)(None))

        def as_block(start: Any, kind: Any) -> Any:
            return builder.bitcast(start, ir.VectorType(kind, BLOCK).as_pointer())

        at = cgutils.alloca_once_value(builder, repeated(first, 3, byte))
        with cgutils.for_range(builder, end, start=first) as loop:
            start = builder.gep(keys, [builder.mul(entry(loop.index, gaps), word(BLOCK // SLOT))])
            values = builder.load(as_block(start, word), align=4)
            moves = builder.and_(
                builder.icmp_signed(">", values, repeated(loop.index, 2, word)),
                builder.icmp_signed("==", builder.load(at), repeated(loop.index, 3, byte)),
            )
            builder.store(builder.select(moves, repeated(loop.index, 4, byte), builder.load(at)), at)
        builder.store(builder.load(at), as_block(leaves, byte), align=1)

    return void(keys, splits, leaves, uint64, uint64, uint64), generate


_sweep: Any = intrinsic(_lower_sweep)


@njit(inline="always")
def _after(trees: Packed, tree: int) -> Any:
    """The node after a tree's last."""
    return np.int64(trees.roots[tree + 1]) if tree + 1 < len(trees.roots) else len(trees.left)


@_inner
def _find_leaves(
    keys: np.ndarray, gaps: bool, start: int, rows: int, trees: Packed, leaves: np.ndarray
) -> None:
    """Put a block into `leaves`, trees by rows, from `start` on. Sweep a small tree, and walk down a large one."""
    slot = trees.slot_with_gaps if gaps else trees.slot
    last_bytes = np.empty(BLOCK, np.uint8)
    for tree in range(len(trees.roots)):
        root = np.int64(trees.roots[tree])
        after = _after(trees, tree)
        if 1 < after - root <= MOST_SWEPT:  # each split adds two nodes to a root
            _sweep(keys, trees.splits, last_bytes, (root - tree) >> 1, (after - tree - 1) >> 1, gaps)
            for row in range(rows):
                leaves[tree, uint64(start + row)] = root + uint8(last_bytes[row] - root)
            continue
        found = leaves[tree, start : start + rows]
        found[:] = root
        for _ in range(trees.depths[tree]):
            for row in range(rows):
                node = found[row]
                key = keys[uint64(slot[node] * (BLOCK // SLOT) + row)]
                found[row] = trees.left[node] + (key > trees.threshold[node])


@kernel
def path_lengths(
    table: Strided,
    first: int,
    trees: Packed,
    order: np.ndarray,
    fill: np.ndarray,
    gaps: bool,
    ks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Total path length of rows from `first` on, after their first k features in `order` come from `fill`.

    `ks` rises, and may start at 0. `fill` has one row, or one for each row of the table, and `gaps`
    says whether it holds NaN. Replacements happen in the block, so the table is never copied.
    """
    p = table.columns
    keys = zeros(2 * p * BLOCK, np.int32)
    leaves = np.empty((len(trees.roots), BLOCK), np.uint32)
    total = np.empty(BLOCK)
    for start in range(0, len(out), BLOCK):
        rows = min(BLOCK, len(out) - start)
        done = 0
        has_gaps = _load(table, first + start, rows, keys, gaps)
        for column in range(len(ks)):
            for row in range(rows):
                for rank in range(done, ks[column]):
                    feature = order[first + start + row, rank]
                    value = fill[min(first + start + row, len(fill) - 1), feature]
                    keys[feature * BLOCK + row] = _key(value, LOWEST)
                    keys[(p + feature) * BLOCK + row] = _key(value, HIGHEST)
            done = ks[column]
            _find_leaves(keys, has_gaps, np.int64(0), rows, trees, leaves)
            total[:] = 0
            for tree in range(len(leaves)):
                for row in range(rows):
                    total[row] += trees.length[leaves[tree, row]]
            for row in range(rows):
                out[start + row, column] = total[row]


@kernel
def find_leaves(table: Strided, first: int, trees: Packed, leaves: np.ndarray) -> None:
    """Fill `leaves`, trees by rows, for the rows from `first` on."""
    keys = zeros(2 * table.columns * BLOCK, np.int32)
    for start in range(0, leaves.shape[1], BLOCK):
        rows = min(BLOCK, leaves.shape[1] - start)
        gaps = _load(table, first + start, rows, keys, np.bool_(False))
        _find_leaves(keys, gaps, start, rows, trees, leaves)


@kernel
def climb(leaves: np.ndarray, trees: Packed, weights: Weights, out: np.ndarray) -> None:
    """Add to each row of `out` the `weights` of the splits on its paths, by feature, from its `leaves` up."""
    for start in range(0, len(out), BLOCK):
        for tree in range(len(leaves)):
            for row in range(uint64(start), uint64(min(start + BLOCK, len(out)))):
                node = leaves[tree, row]
                factor = weights.leaf[node] if len(weights.leaf) else 1.0
                for _ in range(trees.depths[tree]):
                    out[row, trees.parent_slot[node] // SLOT] += weights.step[node] * factor
                    node = trees.parent[node]


@kernel
def add_leaf_sums(leaves: np.ndarray, trees: Packed, step: np.ndarray, out: np.ndarray) -> None:
    """As `climb`, and sooner for few features: each path is summed once, and a row adds its leaf's."""
    width = out.shape[1]
    by_node = zeros((2 << trees.depths.max()) * width, np.float64)
    for tree in range(len(leaves)):
        root = np.int64(trees.roots[tree])
        for node in range(uint64(root + 1), uint64(_after(trees, tree))):
            start = uint64((np.int64(node) - root) * width)
            copy_run(by_node, start, (trees.parent[node] - root) * width, width)
            by_node[start + uint64(trees.parent_slot[node] // SLOT)] += step[node]
        for row in range(len(out)):
            add_run(out, row * width, by_node, (leaves[tree, row] - root) * width, width)
