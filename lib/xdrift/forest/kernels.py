"""Parallel kernels over packed trees. Tables arrive as the bits of their float32 values.

A block of rows is turned into ordered integer keys, feature by feature. For scores, eight rows at a time
step through a tree in registers, so that the processor overlaps their loads. Rows never share a sum, so the
number of threads cannot change a result.

numba notices edits only to a kernel's own file, so everything that is compiled in is defined here.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, prange, uint32, uint64

BLOCK = 32
"""Rows that walk the trees together. Their values are held feature by feature."""

STRIPE = 8 * BLOCK
"""Rows that share one set of scratch buffers."""

QUEUE = 16 * BLOCK
"""Room for every row of a block in 16 trees."""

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


@njit(cache=True)
def _credit(
    keys: np.ndarray, slot: np.ndarray, trees: Packed, weight: np.ndarray, sums: np.ndarray, nodes: np.ndarray
) -> None:
    """Add up `weight` (two a node: left, right) along the paths of a block's rows, by feature.

    Isolation trees are lopsided, so most rows follow the spine of heavier children. The whole block takes
    each of those steps at once, in vector instructions. Rows that turn off wait in a queue. The vector
    loop runs over the length of `nodes`, because one of a constant length would be unrolled instead.
    """
    threshold, left, home, ratio = trees.threshold, trees.left, trees.slot, trees.ratio
    waiting = uint64(0)
    queue = np.empty(QUEUE + 1, np.uint64)  # node * BLOCK + row
    for tree in range(len(trees.roots)):
        node = uint64(trees.roots[tree])
        for row in range(BLOCK):
            nodes[row] = node
        while left[node] != node:
            first, limit, child, target = uint64(slot[node]), threshold[node], left[node], uint64(home[node])
            to_left, to_right = weight[node + node], weight[node + node + uint64(1)]
            for row in range(uint64(len(nodes))):
                here, right = nodes[row] == uint32(node), keys[first + row] > limit
                sums[target + row] += (to_right if right else to_left) * here
                nodes[row] += uint32(uint32(here) * uint32(child + uint32(right) - uint32(node)))
            node = uint64(child) + uint64(ratio[node + node + uint64(1)] < ratio[node + node])
        for row in range(BLOCK):
            queue[waiting] = uint64(nodes[row]) * uint64(BLOCK) + uint64(row)
            waiting += uint64(left[nodes[row]] != nodes[row])
        while waiting and ((tree + 1) * BLOCK % QUEUE == 0 or tree == len(trees.roots) - 1):
            count, waiting = waiting, uint64(0)
            for i in range(count):
                node, place = queue[i] // uint64(BLOCK), queue[i] % uint64(BLOCK)
                side = uint64(keys[uint64(slot[node]) + place] > threshold[node])
                sums[uint64(home[node]) + place] += weight[node + node + side]
                node = uint64(left[node]) + side
                queue[waiting] = node * uint64(BLOCK) + place
                waiting += uint64(left[node] != node)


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
        keys = np.zeros(2 * p * BLOCK, np.uint32)
        sums = np.zeros(p * BLOCK)
        scale, nodes = np.empty(BLOCK), np.empty(BLOCK, np.uint32)
        for start in range(stripe * STRIPE, min((stripe + 1) * STRIPE, n), BLOCK):
            _credit(keys, _load(bits, start, trees, keys, False), trees, weight, sums, nodes)
            _write(sums, normalise, scale, out[start : start + BLOCK])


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
