"""The CPU's vector loops, built from LLVM vector types.

LLVM's own vectoriser spends most of a short row in its remainder loop, and its sums depend on the machine.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 8
MAX_IN_REGISTERS = 8  # rows of up to this many registers get straight-line code in `rank_one`
FUSED = ("contract",)


class Registers:
    """A contiguous array seen as SIMD registers, while code is being built."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        array = context.make_array(array_type)(context, builder, value)
        self.builder, self.type = builder, ir.VectorType(context.get_value_type(array_type.dtype), LANES)
        self.data, self.rows = (
            builder.bitcast(array.data, self.type.as_pointer()),
            builder.extract_value(array.shape, 0),
        )
        self.count = builder.udiv(
            builder.extract_value(array.shape, array_type.ndim - 1), cgutils.intp_t(LANES)
        )  # per row

    def load(self, position: Any) -> Any:
        return self.builder.load(self.builder.gep(self.data, [position]), align=4)

    def store(self, position: Any, register: Any) -> None:
        self.builder.store(register, self.builder.gep(self.data, [position]), align=4)

    def multiply_add(self, left: Any, right: Any, addend: Any) -> Any:
        return self.builder.fadd(addend, self.builder.fmul(left, right, flags=FUSED), flags=FUSED)

    def splat(self, scalar: Any) -> Any:
        return self._shuffle(self.builder.insert_element(self.type(None), scalar, cgutils.int32_t(0)), [0] * LANES)

    def dot(self, start: Any, other: "Registers", count: Any) -> Any:
        """The product of `count` registers from `start` with the other array."""
        builder, total = self.builder, cgutils.alloca_once_value(self.builder, self.type(None))
        with cgutils.for_range(builder, count) as loop:
            builder.store(
                self.multiply_add(
                    self.load(builder.add(start, loop.index)), other.load(loop.index), builder.load(total)
                ),
                total,
            )
        sums = builder.load(total)
        while (half := sums.type.count // 2) >= 1:
            sums = builder.fadd(
                self._shuffle(sums, list(range(half))), self._shuffle(sums, list(range(half, 2 * half)))
            )
        return builder.extract_element(sums, cgutils.int32_t(0))

    def blend(self, start: Any, kept: Any, amount: Any, other: "Registers", count: Any) -> None:
        kept, amount = self.splat(kept), self.splat(amount)
        with cgutils.for_range(self.builder, count) as loop:
            place = self.builder.add(start, loop.index)
            self.store(
                place, self.multiply_add(amount, other.load(loop.index), self.builder.fmul(kept, self.load(place)))
            )

    def _shuffle(self, register: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(
            register, register, ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order)
        )


def _arguments(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        Registers(context, builder, kind, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, values, strict=True)
    ]


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def build(*call: Any) -> Any:
        left, right = _arguments(*call)
        return left.dot(cgutils.intp_t(0), right, left.count)

    return left.dtype(left, right), build


@intrinsic
def blend(_: Any, target: Any, kept: Any, amount: Any, vector: Any) -> Any:
    def build(*call: Any) -> None:
        target, kept, amount, vector = _arguments(*call)
        target.blend(cgutils.intp_t(0), kept, amount, vector, target.count)

    return types.none(target, target.dtype, target.dtype, vector), build


@intrinsic
def rank_one(_: Any, matrix: Any, amount: Any, probe: Any, vector: Any) -> Any:
    def build(*call: Any) -> None:
        (matrix, amount, probe, vector), builder = _arguments(*call), call[1]
        general, done = builder.append_basic_block(), builder.append_basic_block()
        switch, cases = builder.switch(matrix.count, general), [(matrix.count, general)]
        for count in range(1, MAX_IN_REGISTERS + 1):
            cases.append((cgutils.intp_t(count), builder.append_basic_block()))
            switch.add_case(*cases[-1])
        for count, block in cases:
            builder.position_at_end(block)
            with cgutils.for_range(builder, matrix.rows) as row:
                start = builder.mul(row.index, count)
                image = builder.fmul(amount, matrix.dot(start, probe, count))
                with builder.if_then(builder.fcmp_unordered("!=", image, image.type(0))):
                    matrix.blend(start, image.type(1), image, vector, count)
            builder.branch(done)
        builder.position_at_end(done)

    return types.none(matrix, matrix.dtype, probe, vector), build
