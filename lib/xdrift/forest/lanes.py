"""Arithmetic on short runs of numbers, in vector instructions.

numba's own loops take longer to start than a run of 20 numbers takes to add. So these are in LLVM's terms, which
suit any processor. A run is a stretch of a flat array, and its width is a multiple of `LANES`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, njit, uint64, void
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
CACHE_LINE = 64


def padded(n: int) -> int:
    """The width of a run that holds `n` numbers."""
    return -(-n // LANES) * LANES


@njit(inline="always")
def zeros(size: int, dtype: Any) -> np.ndarray:
    """Zeros from the start of a cache line, so that no vector straddles two."""
    values = np.zeros(size + CACHE_LINE, dtype)
    start = (CACHE_LINE - np.int64(values.ctypes.data) % CACHE_LINE) // values.itemsize
    return values[start : start + size]


def _run(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """A pointer to the vectors of `array` from `start` on."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(first, vector.as_pointer())


def _load(builder: Any, run: Any, place: Any) -> Any:
    return builder.load(builder.gep(run, [place]), align=4)


def _each_vector(builder: Any, width: Any) -> Any:
    return cgutils.for_range(builder, builder.udiv(width, width.type(LANES)))


def _lower_dot(_: Any, a: Any, a_start: Any, b: Any, b_start: Any, width: Any) -> Any:
    """The dot product of two runs of float32. It adds in one order on every processor."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a_run = _run(context, builder, a, *arguments[0:2])
        b_run = _run(context, builder, b, *arguments[2:4])
        total = cgutils.alloca_once_value(builder, ir.VectorType(ir.FloatType(), LANES)(None))
        with _each_vector(builder, arguments[4]) as loop:
            product = builder.fmul(_load(builder, a_run, loop.index), _load(builder, b_run, loop.index))
            builder.store(builder.fadd(builder.load(total), product), total)
        sums = builder.load(total)
        for half in (4, 2, 1):
            partners = ir.VectorType(ir.IntType(32), LANES)([lane ^ half for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return float32(a, uint64, b, uint64, uint64), generate


def _lower_add(_: Any, target: Any, target_start: Any, source: Any, source_start: Any, width: Any) -> Any:
    """Add a run of `source` to a run of `target`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target_run = _run(context, builder, target, *arguments[0:2])
        source_run = _run(context, builder, source, *arguments[2:4])
        with _each_vector(builder, arguments[4]) as loop:
            total = builder.fadd(
                _load(builder, target_run, loop.index), _load(builder, source_run, loop.index)
            )
            builder.store(total, builder.gep(target_run, [loop.index]), align=4)

    return void(target, uint64, source, uint64, uint64), generate


def _lower_copy(_: Any, values: Any, target_start: Any, source_start: Any, width: Any) -> Any:
    """Copy one run of `values` over another."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target_run = _run(context, builder, values, arguments[0], arguments[1])
        source_run = _run(context, builder, values, arguments[0], arguments[2])
        with _each_vector(builder, arguments[3]) as loop:
            builder.store(
                _load(builder, source_run, loop.index), builder.gep(target_run, [loop.index]), align=4
            )

    return void(values, uint64, uint64, uint64), generate


dot: Any = intrinsic(_lower_dot)
add_run: Any = intrinsic(_lower_add)
copy_run: Any = intrinsic(_lower_copy)
