"""Numbers the cells of many grids at once: one grid at a time on a GPU, and a SIMD register of them on the CPU.

A row has an entry for each grid, and is padded to `registers` whole registers. `reals` and `wholes` are such rows, one
after the other. Whole numbers have 32 bits, and wrap around.
"""

from typing import Any

from numba.core import types
from numba.extending import intrinsic, overload

from torchq.kernel.compiler import INLINE, compiled_as
from torchq.kernel.primitives import Array, Count, length, narrow
from torchq.kernel.simd import SIMD_WIDTH, with_registers


def add_axis(numbers: Array, axis: int, unit: float, reals: Array, wholes: Array, registers: Count) -> None:
    """`numbers += floor(unit * scale + shift) * stride`, where the first axis starts from 0.

    `reals` has each axis's scale and shift. `wholes` has the rows `mask` and `first`, and then each axis's stride.
    """
    width = SIMD_WIDTH * length(registers)
    for k in range(width):
        cell = narrow(unit * reals[2 * axis * width + k] + reals[(2 * axis + 1) * width + k])
        numbers[k] = (numbers[k] if axis else 0) + cell * wholes[(2 + axis) * width + k]


def place(columns: Array, numbers: Array, spacing: int, offset: int, wholes: Array, registers: Count) -> None:
    """`columns = ((numbers & mask) + first) * spacing + offset`"""
    width = SIMD_WIDTH * length(registers)
    for k in range(width):
        columns[k] = ((numbers[k] & wholes[k]) + wholes[width + k]) * spacing + offset


compiled_as(add_axis)(add_axis)
compiled_as(place)(place)


@intrinsic
def _add_axis(_: Any, numbers: Any, axis: Any, unit: Any, reals: Any, wholes: Any, count: Any, k: Any) -> Any:
    def build(*call: Any) -> None:
        numbers, axis, unit, reals, wholes, count, k = with_registers(*call)
        builder = call[1]

        def entry(rows: Any, per_axis: int, first: int) -> Any:
            row = builder.add(builder.mul(axis, axis.type(per_axis)), axis.type(first))
            return rows.load(builder.add(builder.mul(row, count), k))

        scaled = builder.fadd(builder.fmul(reals.splat(unit), entry(reals, 2, 0)), entry(reals, 2, 1))
        old = builder.select(builder.icmp_signed("==", axis, axis.type(0)), numbers.type(None), numbers.load(k))
        numbers.store(k, builder.add(old, builder.mul(builder.fptosi(scaled, numbers.type), entry(wholes, 1, 2))))

    return types.none(numbers, types.int64, types.float64, reals, wholes, types.int64, types.int64), build


@intrinsic
def _place(_: Any, columns: Any, numbers: Any, spacing: Any, offset: Any, wholes: Any, count: Any, k: Any) -> Any:
    def build(*call: Any) -> None:
        columns, numbers, spacing, offset, wholes, count, k = with_registers(*call)
        builder = call[1]
        tile = builder.add(builder.and_(numbers.load(k), wholes.load(k)), wholes.load(builder.add(count, k)))
        columns.store(k, builder.add(builder.mul(tile, wholes.splat(spacing)), wholes.splat(offset)))

    return types.none(columns, numbers, types.int32, types.int32, wholes, types.int64, types.int64), build


@overload(add_axis, jit_options=INLINE | {"fastmath": False}, target="cpu")
def _add_axis_on_the_cpu(numbers, axis, unit, reals, wholes, registers):  # type: ignore[no-untyped-def]
    """With no fused multiply-add, so a point on an edge is in the same cell when it is learned and when it is read."""

    def add_axis(numbers, axis, unit, reals, wholes, registers):  # type: ignore[no-untyped-def]
        for k in range(length(registers)):
            _add_axis(numbers, axis, unit, reals, wholes, length(registers), k)

    return add_axis


@overload(place, jit_options=INLINE, target="cpu")
def _place_on_the_cpu(columns, numbers, spacing, offset, wholes, registers):  # type: ignore[no-untyped-def]
    def place(columns, numbers, spacing, offset, wholes, registers):  # type: ignore[no-untyped-def]
        for k in range(length(registers)):
            _place(columns, numbers, spacing, offset, wholes, length(registers), k)

    return place
