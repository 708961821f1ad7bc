"""The vector operations that exist once per back end.

A vector is a row of a matrix: [runs, width] under torch, a 1-D view when compiled. Widths are padded
to a multiple of `SIMD_WIDTH`, so the CPU form is whole SIMD registers with no remainder loop.
A matrix may leave out the rows of the padding.
"""

import torch
from numba.core import types
from numba.extending import overload

from torchq.kernel import simd
from torchq.kernel.compiler import INLINE, compiled_as, shared
from torchq.kernel.primitives import Array, Count, Num, index, length
from torchq.kernel.simd import SIMD_WIDTH


def padded(width: int) -> int:
    """The least multiple of `SIMD_WIDTH` that holds the width."""
    return -(-width // SIMD_WIDTH) * SIMD_WIDTH


def _column(value: Num) -> Num:
    return value.unsqueeze(-1) if isinstance(value, torch.Tensor) else value


def dot(left: Num, right: Num) -> Num:
    """The inner product of two vectors."""
    return (left * right).sum(-1)


def blend(rows: Array, row: Num, kept: Num, amount: Num, vector: Num) -> None:
    """`rows[row] = kept * rows[row] + amount * vector`."""
    added = _column(amount) * vector  # first, since the vector may be one of the rows
    rows[row] = rows[row].mul_(_column(kept)).add_(added)


def clear(rows: Array, row: Num) -> None:
    """`rows[row] = 0`."""
    rows[row] = 0


@compiled_as(clear)
def _clear(rows: Array, row: Num) -> None:
    for column in range(rows.shape[1]):
        rows[index(row), index(column)] = 0


def combine(rows: Array, row: Num, weights: Num, matrices: Array, matrix: Num) -> None:
    """`rows[row] = weights @ matrices[matrix]`. The compiled form skips zero weights."""
    rows[row] = (weights[..., None, : matrices.shape[1]] @ matrices[matrix]).squeeze(-2)


@overload(combine, jit_options=INLINE, target="cpu")
def _combine(rows, row, weights, matrices, matrix):  # type: ignore[no-untyped-def]
    return lambda rows, row, weights, matrices, matrix: simd.combine(rows[index(row)], weights, matrices[index(matrix)])


def add_outer(matrices: Array, matrix: Num, amount: Num, left: Num, right: Num) -> None:
    """`matrices[matrix] += amount * outer(left, right)`."""
    matrices[matrix] += (_column(amount) * left[..., : matrices.shape[1]]).unsqueeze(-1) * right.unsqueeze(-2)


@compiled_as(add_outer)
def _add_outer(matrices: Array, matrix: Num, amount: Num, left: Num, right: Num) -> None:
    for line in range(matrices.shape[1]):
        if left[index(line)] != 0:
            blend(matrices[index(matrix)], line, 1.0, amount * left[index(line)], right)


def both_products(rows: Array, images: Array, row: Num, weights: Num, matrices: Array, probe: Num) -> None:
    """`rows[row] = weights @ M` and `images[row] = M @ probe`, for `M = matrices[row]`. The CPU makes one pass."""
    combine(rows, row, weights, matrices, row)
    images[row, : matrices.shape[1]] = dot(matrices[row], probe.unsqueeze(-2))


@overload(both_products, jit_options=INLINE, target="cpu")
def _both_products(rows, images, row, weights, matrices, probe):  # type: ignore[no-untyped-def]
    def multiply(rows, images, row, weights, matrices, probe):  # type: ignore[no-untyped-def]
        simd.both_products(rows[index(row)], weights, matrices[index(row)], probe, images[index(row)])

    return multiply


@overload(dot, jit_options=INLINE, target="cpu")
def _dot(left, right):  # type: ignore[no-untyped-def]
    return lambda left, right: simd.dot(left, right)


@overload(blend, jit_options=INLINE, target="cpu")
def _blend(rows, row, kept, amount, vector):  # type: ignore[no-untyped-def]
    return lambda rows, row, kept, amount, vector: simd.blend(rows[index(row)], kept, amount, vector)


def _segment(table: Array, row: Num, group: Num, count: Count) -> Num:
    width = length(count)
    return table[:, : table.shape[1] // width * width].unflatten(1, (-1, width))[row, group]


def _may_fill_registers(table: types.Array, count: types.Type) -> bool:
    """Whether a segment's entries lie side by side, and their count is not one of the short ones that are unrolled."""
    return table.layout == "C" and not isinstance(count, types.BaseTuple)


def segment_max(table: Array, row: Num, group: Num, count: Count) -> Num:
    """The largest of `table[row, group * count : (group + 1) * count]`."""
    return _segment(table, row, group, count).amax(-1)


@compiled_as(segment_max)
@shared
def _segment_max(table: Array, row: Num, group: Num, count: Count) -> Num:
    first = group * length(count)
    top = table[index(row), index(first)]
    for offset in range(1, length(count)):
        value = table[index(row), index(first + offset)]
        top = value if value > top else top
    return top


@overload(segment_max, jit_options=INLINE | {"fastmath": {"nnan", "nsz"}}, strict=False, target="cpu")
def _segment_max_on_cpu(table, row, group, count):  # type: ignore[no-untyped-def]
    def in_registers(table, row, group, count):  # type: ignore[no-untyped-def]
        if count < SIMD_WIDTH:
            return _segment_max(table, row, group, count)
        return simd.maximum(table[index(row)], group * count, count)

    return in_registers if _may_fill_registers(table, count) else _segment_max


def segment_argmax(table: Array, row: Num, group: Num, count: Count) -> Num:
    """The place in its segment of the first entry that equals `segment_max`."""
    return _segment(table, row, group, count).argmax(-1)


@compiled_as(segment_argmax)
@shared
def _segment_argmax(table: Array, row: Num, group: Num, count: Count) -> Num:
    top = segment_max(table, row, group, count)
    place = 0
    is_further = True
    for offset in range(length(count) - 1):
        is_further &= table[index(row), index(group * length(count) + offset)] < top
        place += is_further  # with no branch, which would often be mispredicted
    return place


@overload(segment_argmax, jit_options=INLINE, strict=False, target="cpu")
def _segment_argmax_on_cpu(table, row, group, count):  # type: ignore[no-untyped-def]
    def in_registers(table, row, group, count):  # type: ignore[no-untyped-def]
        if count < SIMD_WIDTH:
            return _segment_argmax(table, row, group, count)
        return simd.first_at_least(table[index(row)], group * count, count, segment_max(table, row, group, count))

    return in_registers if _may_fill_registers(table, count) else _segment_argmax
