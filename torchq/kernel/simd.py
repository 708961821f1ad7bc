"""The CPU's vector loops, built from LLVM vector types.

LLVM's own vectoriser spends most of a short row in its remainder loop, and its sums depend on the machine.
"""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from torchq.kernel.primitives import MAX_UNROLLED

SIMD_WIDTH = 8  # float64s in a register
ROWS_TOGETHER = 2  # of a matrix, whose sums overlap and still fit in the registers
FUSED = ("contract",)


@contextlib.contextmanager
def _loop(builder: Any, count: Any) -> Iterator[Any]:
    """A loop that LLVM leaves alone until `assume_width` tells it the count, when it unrolls it whole."""
    with cgutils.for_range(builder, count) as loop:
        yield loop
        body = builder.block
    option = builder.module.add_metadata([ir.MetaDataString(builder.module, "llvm.loop.unroll.runtime.disable")])
    identity = ir.MDValue(builder.module, [], str(len(builder.module.metadata)))
    identity.operands = identity, option  # a loop's node must begin with itself
    body.terminator.set_metadata("llvm.loop", identity)


class Registers:
    """A contiguous array seen as SIMD registers, while code is being built."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        array = context.make_array(array_type)(context, builder, value)
        self.builder = builder
        self.type = ir.VectorType(context.get_value_type(array_type.dtype), SIMD_WIDTH)
        self.data = builder.bitcast(array.data, self.type.as_pointer())
        self.rows = builder.extract_value(array.shape, 0)
        width = builder.extract_value(array.shape, array_type.ndim - 1)
        self.count = builder.udiv(width, cgutils.intp_t(SIMD_WIDTH))  # per row

    def load(self, position: Any) -> Any:
        return self.builder.load(self.builder.gep(self.data, [position]), align=4)

    def entry(self, position: Any) -> Any:
        """The address of one number."""
        return self.builder.gep(self.builder.bitcast(self.data, self.type.element.as_pointer()), [position])

    def at(self, start: Any, offset: Any) -> Any:
        """The register that begins with the number at `start + offset`."""
        address = self.entry(self.builder.add(start, offset))
        return self.builder.load(self.builder.bitcast(address, self.type.as_pointer()), align=4)

    def store(self, position: Any, register: Any) -> None:
        self.builder.store(register, self.builder.gep(self.data, [position]), align=4)

    def multiply_add(self, left: Any, right: Any, addend: Any) -> Any:
        return self.builder.fadd(addend, self.builder.fmul(left, right, flags=FUSED), flags=FUSED)

    def splat(self, scalar: Any) -> Any:
        return self._shuffle(self.builder.insert_element(self.type(None), scalar, cgutils.int32_t(0)), [0] * SIMD_WIDTH)

    def row(self, position: Any) -> Registers:
        row = copy.copy(self)
        row.data = self.builder.gep(self.data, [self.builder.mul(position, self.count)])
        return row

    def dot(self, other: Registers) -> Any:
        builder = self.builder
        total = cgutils.alloca_once_value(self.builder, self.type(None))
        with _loop(builder, self.count) as loop:
            builder.store(self.multiply_add(self.load(loop.index), other.load(loop.index), builder.load(total)), total)
        return self.reduced(builder.load(total), builder.fadd)

    def reduced(self, register: Any, join: Callable[[Any, Any], Any]) -> Any:
        """A register's numbers joined into one, by halves."""
        while register.type.count > 1:
            places = list(range(register.type.count))
            half = len(places) // 2
            register = join(self._shuffle(register, places[:half]), self._shuffle(register, places[half:]))
        return self.builder.extract_element(register, cgutils.int32_t(0))

    def blend(self, kept: Any, amount: Any, other: Registers) -> None:
        kept = self.splat(kept)
        amount = self.splat(amount)
        with _loop(self.builder, self.count) as loop:
            old = self.builder.fmul(kept, self.load(loop.index))
            self.store(loop.index, self.multiply_add(amount, other.load(loop.index), old))

    def _shuffle(self, register: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(
            register, register, ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order)
        )


def with_registers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """An intrinsic's arguments, with each array as `Registers`."""
    return [
        Registers(context, builder, kind, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, values, strict=True)
    ]


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    """The inner product, summed in the same order on every machine."""

    def build(*call: Any) -> Any:
        left, right = with_registers(*call)
        return left.dot(right)

    return left.dtype(left, right), build


@intrinsic
def blend(_: Any, target: Any, kept: Any, amount: Any, vector: Any) -> Any:
    """`target = kept * target + amount * vector`."""

    def build(*call: Any) -> None:
        target, kept, amount, vector = with_registers(*call)
        target.blend(kept, amount, vector)

    return types.none(target, target.dtype, target.dtype, vector), build


@intrinsic
def maximum(_: Any, array: Any, start: Any, count: Any) -> Any:
    """The largest of `count` entries from the flat index `start`. They fill a register at least, and have no NaN."""

    def build(*call: Any) -> Any:
        array, start, count = with_registers(*call)
        builder = call[1]

        def larger(left: Any, right: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", left, right), left, right)

        width = count.type(SIMD_WIDTH)
        top = cgutils.alloca_once_value(builder, array.at(start, builder.sub(count, width)))  # it overlaps the others
        with _loop(builder, builder.udiv(builder.sub(count, count.type(1)), width)) as loop:
            builder.store(larger(array.at(start, builder.mul(loop.index, width)), builder.load(top)), top)
        return array.reduced(builder.load(top), larger)

    return array.dtype(array, types.intp, types.intp), build


@intrinsic
def first_at_least(_: Any, array: Any, start: Any, count: Any, bar: Any) -> Any:
    """The place of the first among the entries of `maximum` that is not below the bar; or 0 if there is none."""

    def build(*call: Any) -> Any:
        array, start, count, bar = with_registers(*call)
        builder = call[1]
        width = count.type(SIMD_WIDTH)
        found = cgutils.alloca_once_value(builder, count.type(0))

        def search(offset: Any) -> None:
            hits = builder.fcmp_unordered(">=", array.at(start, offset), array.splat(bar))
            mask = builder.zext(builder.bitcast(hits, ir.IntType(SIMD_WIDTH)), count.type)
            place = builder.add(offset, builder.cttz(mask, cgutils.false_bit))
            builder.store(builder.select(cgutils.is_not_null(builder, mask), place, builder.load(found)), found)

        search(builder.sub(count, width))  # from the back, so that the first hit is the last to be kept
        others = builder.udiv(builder.sub(count, count.type(1)), width)
        with _loop(builder, others) as loop:
            search(builder.mul(builder.sub(builder.sub(others, loop.index), count.type(1)), width))
        return builder.load(found)

    return types.intp(array, types.intp, types.intp, array.dtype), build


@contextlib.contextmanager
def _summed_into(target: Registers) -> Iterator[Registers]:
    """A sum that starts at 0 and ends up in the target. A short one stays in registers meanwhile."""
    builder = target.builder
    total = copy.copy(target)
    short = builder.icmp_unsigned("<=", target.count, cgutils.intp_t(MAX_UNROLLED))
    total.data = builder.select(short, cgutils.alloca_once(builder, target.type, MAX_UNROLLED), target.data)
    with _loop(builder, target.count) as loop:
        total.store(loop.index, target.type(None))
    yield total
    with _loop(builder, target.count) as loop:
        target.store(loop.index, total.load(loop.index))


@intrinsic
def combine(_: Any, target: Any, weights: Any, matrix: Any) -> Any:
    """`target = weights @ matrix`."""

    def build(*call: Any) -> None:
        target, weights, matrix = with_registers(*call)
        builder = call[1]
        with _summed_into(target) as total, _loop(builder, matrix.rows) as row:
            weight = builder.load(weights.entry(row.index))
            with builder.if_then(builder.fcmp_unordered("!=", weight, weight.type(0))):
                total.blend(weight.type(1), weight, matrix.row(row.index))

    return types.none(target, weights, matrix), build


@intrinsic
def both_products(_: Any, target: Any, weights: Any, matrix: Any, probe: Any, image: Any) -> Any:
    """`target = weights @ matrix` and `image = matrix @ probe`, in one pass over the matrix."""

    def build(*call: Any) -> None:
        target, weights, matrix, probe, image = with_registers(*call)
        builder = call[1]

        def take_rows(first: Any, count: int) -> None:
            rows = [builder.add(first, first.type(k)) for k in range(count)]
            amounts = [total.splat(builder.load(weights.entry(row))) for row in rows]
            sums = [cgutils.alloca_once_value(builder, total.type(None)) for _ in rows]
            with _loop(builder, total.count) as column:
                combined = total.load(column.index)
                probed = probe.load(column.index)
                for row, amount, partial in zip(rows, amounts, sums, strict=True):
                    entries = matrix.row(row).load(column.index)
                    combined = total.multiply_add(amount, entries, combined)
                    builder.store(total.multiply_add(entries, probed, builder.load(partial)), partial)
                total.store(column.index, combined)
            for row, partial in zip(rows, sums, strict=True):
                builder.store(total.reduced(builder.load(partial), builder.fadd), image.entry(row))

        together = matrix.rows.type(ROWS_TOGETHER)
        left_over = builder.urem(matrix.rows, together)
        with _summed_into(target) as total:
            with _loop(builder, left_over) as row:
                take_rows(row.index, 1)
            with _loop(builder, builder.udiv(matrix.rows, together)) as group:
                take_rows(builder.add(left_over, builder.mul(group.index, together)), ROWS_TOGETHER)

    return types.none(target, weights, matrix, probe, image), build


@intrinsic
def assume_width(_: Any, tree: Any, registers: Any) -> Any:
    """If `registers` is static, promises that every matrix in the tree has rows that long, which unrolls loops."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pending = [(tree, values[0])] if isinstance(registers, types.BaseTuple) else []
        for kind, value in pending:
            if isinstance(kind, types.BaseTuple):
                pending += [(member, builder.extract_value(value, k)) for k, member in enumerate(kind)]
            elif isinstance(kind, types.Array) and kind.ndim > 1:
                size = builder.extract_value(context.make_array(kind)(context, builder, value).shape, kind.ndim - 1)
                builder.assume(builder.icmp_signed("==", size, size.type(SIMD_WIDTH * len(registers))))

    return types.none(tree, registers), build


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Starts to bring an entry of a contiguous array into the cache, by its flat index. For the CPU alone."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        whole = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, whole, whole, whole])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        hints = whole(0), whole(3), whole(1)  # to be read, into every level, as data
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *hints])
        return context.get_dummy_value()

    return types.void(array, place), build
