"""Parallel kernels over packed trees. Tables arrive as the bits of their float32 values.

A block of rows is turned into ordered integer keys, feature by feature. For scores, eight rows at a time
step through a tree in registers, so that the processor overlaps their loads. Rows never share a sum, so the
number of threads cannot change a result.

numba notices edits only to a kernel's own file, so everything that is compiled in is defined here.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import float64, njit, prange, uint32, uint64
from numba.extending import intrinsic

BLOCK = 32
"""Rows that walk the trees together. Their values are held feature by feature, and a set of them in a uint32."""

STRIPE = 8 * BLOCK
"""Rows that share one set of scratch buffers."""

GROUP = 16
"""Trees that a block is sent down together for ExIFFI."""

CACHE_LINE = 64
HIGHEST = np.uint32(0xFFFFFFFF)


class Packed(NamedTuple):
    """All trees of a forest. Arrays have a value a node, except `roots` and `depths`."""

    slot: np.ndarray  # where the node's feature starts in a block
    slot_with_gaps: np.ndarray  # the same, in the copy of the block that sends NaN the node's way
    threshold: np.ndarray  # as an ordered key
    left: np.ndarray
    length: np.ndarray  # a leaf's path length, with the usual allowance for unsplit rows
    ratio: np.ndarray  # n(node) / n(child), two a node: left, right; 0 at a leaf
    roots: np.ndarray
    depths: np.ndarray


@njit(inline="always")
def _is_gap(bits: Any) -> Any:
    return uint32(bits & 0x7FFFFFFF) > uint32(0x7F800000)


@njit(inline="always")
def _key(bits: Any, gap: Any) -> Any:
    flip = uint32(0xFFFFFFFF) if bits >> 31 else uint32(0x80000000)
    return uint32(gap) if _is_gap(bits) else uint32(bits ^ flip)


@njit(cache=True)
def _load(bits: np.ndarray, start: int, trees: Packed, keys: np.ndarray, gaps: bool) -> np.ndarray:
    """Fill `keys` with a block of rows, and return the slots that the nodes should read.

    NaN is the lowest key. A block with any NaN gets a second copy in which it is the highest, and a
    node that sends NaN to the right reads that copy.
    """
    size = bits.shape[1] * BLOCK
    for row in range(min(BLOCK, len(bits) - start)):
        values = bits[start + row]
        for feature in range(len(values)):
            keys[uint64(feature * BLOCK + row)] = values[feature]
    for i in range(size):
        gaps |= _is_gap(keys[i])
        keys[i] = _key(keys[i], 0)
    if not gaps:
        return trees.slot
    for i in range(size):
        keys[uint64(size + i)] = keys[i] if keys[i] else HIGHEST
    return trees.slot_with_gaps


@njit(inline="always")
def _step(node: Any, row: Any, keys: Any, slot: Any, threshold: Any, left: Any) -> Any:
    return uint64(left[node]) + uint64(keys[uint64(slot[node]) + uint64(row)] > threshold[node])


@njit(cache=True)
def _walk(keys: np.ndarray, slot: np.ndarray, trees: Packed, total: np.ndarray) -> None:
    """The path lengths of a block's rows, summed over the trees."""
    threshold, left, length = trees.threshold, trees.left, trees.length
    total[:] = 0
    for tree in range(len(trees.roots)):
        root, depth = uint64(trees.roots[tree]), trees.depths[tree]
        for row in range(0, BLOCK, 8):
            a = b = c = d = e = f = g = h = root
            for _ in range(depth):
                a = _step(a, row, keys, slot, threshold, left)
                b = _step(b, row + 1, keys, slot, threshold, left)
                c = _step(c, row + 2, keys, slot, threshold, left)
                d = _step(d, row + 3, keys, slot, threshold, left)
                e = _step(e, row + 4, keys, slot, threshold, left)
                f = _step(f, row + 5, keys, slot, threshold, left)
                g = _step(g, row + 6, keys, slot, threshold, left)
                h = _step(h, row + 7, keys, slot, threshold, left)
            for offset, leaf in enumerate((a, b, c, d, e, f, g, h)):
                total[uint64(row + offset)] += length[leaf]


def _lower_split(
    _: Any, keys: Any, first: Any, limit: Any, sums: Any, target: Any, to_left: Any, to_right: Any, rows: Any
) -> Any:
    """One split for a whole block, in vector instructions. Sets of rows are bits of an integer.

    Returns the rows for which ``keys[first + row] > limit``. For each of `rows`, adds `to_right` to
    ``sums[target + row]`` if it is among them, and otherwise `to_left`. numba's own loops cannot turn
    comparisons into bits, so this is written in LLVM's terms, which are the same for every processor.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def block(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            start = builder.gep(array.data, [arguments[place + 1]])
            return builder.bitcast(start, ir.VectorType(start.type.pointee, BLOCK).as_pointer())

        def repeated(value: Any) -> Any:
            empty = ir.VectorType(value.type, BLOCK)(ir.Undefined)
            one = builder.insert_element(empty, value, ir.IntType(32)(0))
            return builder.shuffle_vector(one, empty, ir.VectorType(ir.IntType(32), BLOCK)(None))

        limit, to_left, to_right = (repeated(arguments[place]) for place in (2, 5, 6))
        right = builder.icmp_unsigned(">", builder.load(block(0), align=4), limit)
        here = builder.bitcast(arguments[7], right.type)
        # Other rows gain zero. Leaving them alone would compile to masked stores, which are slow with AVX2.
        gain = builder.select(here, builder.select(right, to_right, to_left), to_left.type(None))
        builder.store(builder.fadd(builder.load(block(3), align=8), gain), block(3), align=8)
        return builder.bitcast(right, ir.IntType(BLOCK))

    return uint32(keys, uint64, uint32, sums, uint64, float64, float64, uint32), generate


_split: Any = intrinsic(_lower_split)


@njit(cache=True)
def _credit(
    keys: np.ndarray, slot: np.ndarray, trees: Packed, weight: np.ndarray, sums: np.ndarray, queue: np.ndarray
) -> None:
    """Add up `weight` (two a node: left, right) along the paths of a block's rows, by feature.

    The rows that reach a node pass its split together. `queue` holds the splits that some row reaches,
    each with those rows, and takes several trees at once so that the processor overlaps their steps.
    """
    threshold, left, home = trees.threshold, trees.left, trees.slot
    for group in range(0, len(trees.roots), GROUP):
        done = end = uint64(0)
        for root in trees.roots[group : group + GROUP]:
            queue[end, 0], queue[end, 1] = root, HIGHEST
            end += uint64(left[root] != root)
        while done < end:
            node, rows = uint64(queue[done, 0]), queue[done, 1]
            to_left, to_right = weight[node + node], weight[node + node + uint64(1)]
            right = _split(keys, slot[node], threshold[node], sums, home[node], to_left, to_right, rows)
            for side, reached in enumerate((uint32(rows & ~right), uint32(rows & right))):
                child = uint64(left[node] + side)
                queue[end, 0], queue[end, 1] = child, reached
                end += uint64((reached != 0) & (left[child] != child))
            done += uint64(1)


@njit(parallel=True, cache=True)
def path_lengths(
    bits: np.ndarray, trees: Packed, order: np.ndarray, fill: np.ndarray, gaps: bool, ks: np.ndarray
) -> np.ndarray:
    """Total path length of each row after its first k features in `order` take their value in `fill`.

    `ks` rises, and may start at 0. `fill` has one row, or one for each row of the table, and `gaps`
    says whether it holds NaN. Replacements happen in the block, so the table is never copied.
    """
    n, p = bits.shape
    out = np.empty((n, len(ks)))
    for stripe in prange((n + STRIPE - 1) // STRIPE):
        keys = np.zeros(2 * p * BLOCK, np.uint32)
        total = np.empty(BLOCK)
        for start in range(stripe * STRIPE, min((stripe + 1) * STRIPE, n), BLOCK):
            slot = _load(bits, start, trees, keys, gaps)
            rows, done = min(BLOCK, n - start), 0
            for column in range(len(ks)):
                for row in range(rows):
                    for rank in range(done, ks[column]):
                        feature = order[start + row, rank]
                        value = fill[min(start + row, len(fill) - 1), feature]
                        keys[feature * BLOCK + row] = _key(value, 0)
                        keys[(p + feature) * BLOCK + row] = _key(value, HIGHEST)
                done = ks[column]
                _walk(keys, slot, trees, total)
                for row in range(rows):
                    out[start + row, column] = total[row]
    return out


@njit(parallel=True, cache=True)
def path_sums(bits: np.ndarray, trees: Packed, weight: np.ndarray, normalise: bool, out: np.ndarray) -> None:
    """For each row and feature, the sum of `weight` over the splits on that feature along the row's paths."""
    n, p = bits.shape
    for stripe in prange((n + STRIPE - 1) // STRIPE):
        keys, sums = _aligned_zeros(2 * p * BLOCK, np.uint32), _aligned_zeros(p * BLOCK, np.float64)
        totals, queue = np.empty(BLOCK), np.empty((len(trees.left), 2), np.uint32)
        for start in range(stripe * STRIPE, min((stripe + 1) * STRIPE, n), BLOCK):
            _credit(keys, _load(bits, start, trees, keys, False), trees, weight, sums, queue)
            _write(sums, normalise, totals, out[start : start + BLOCK])


@njit(cache=True)
def _aligned_zeros(size: int, kind: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    values = np.zeros(size + CACHE_LINE, kind)
    start = (CACHE_LINE - np.int64(values.ctypes.data) % CACHE_LINE) // values.itemsize
    return values[start : start + size]


@njit(cache=True)
def _write(sums: np.ndarray, normalise: bool, totals: np.ndarray, out: np.ndarray) -> None:
    """Turn a block's sums back into rows, and clear them for the next block."""
    totals[:] = 0
    for first in range(uint64(0), uint64(len(sums)), uint64(BLOCK)):
        for row in range(uint64(len(totals))):
            totals[row] += sums[first + row]
    for row in range(len(out)):
        values, scale = out[row], 1 / totals[row] if normalise and totals[row] > 0 else 1.0
        for feature in range(len(values)):
            values[feature] = sums[uint64(feature * BLOCK + row)] * scale
    for i in range(len(sums)):
        sums[i] = 0
