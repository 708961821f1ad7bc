"""What compiled code needs to deal with users' functions: their states as tuples, and calls back into Python."""

import ctypes
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.errors import TypingError
from numba.extending import intrinsic

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


@intrinsic
def as_numbers(_: Any, state: Any) -> Any:
    """A number, or a tuple of any kinds of them, as a tuple of int64s or else of float64s. None raises."""
    given = state.type if isinstance(state, types.Optional) else state
    is_a_tuple = isinstance(given, types.BaseTuple)
    members = list(given) if is_a_tuple else [given]
    if not all(isinstance(member, types.Integer | types.Boolean | types.Float) for member in members):
        raise TypingError("a state must be a number or a tuple of numbers")
    number = types.float64 if any(isinstance(member, types.Float) for member in members) else types.int64
    result = types.UniTuple(number, len(members))

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        items = [builder.extract_value(values[0], k) for k in range(len(members))] if is_a_tuple else values
        cast = [context.cast(builder, item, member, number) for item, member in zip(items, members, strict=True)]
        return context.make_tuple(builder, result, cast)

    return result(given), build


@intrinsic
def replaced(_: Any, numbers: Any, place: Any, value: Any) -> Any:
    """A copy of a tuple of numbers with another value at one place."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        old, chosen, new = values
        items = [
            builder.select(builder.icmp_signed("==", chosen, chosen.type(k)), new, builder.extract_value(old, k))
            for k in range(len(numbers))
        ]
        return context.make_tuple(builder, numbers, items)

    return numbers(numbers, types.int64, numbers.dtype), build


@intrinsic
def call_back(_: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    """Calls the `CALLBACK` at an address. ctypes takes the GIL for it."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        whole = ir.IntType(64)
        return builder.call(builder.inttoptr(values[0], ir.FunctionType(whole, [whole] * 3).as_pointer()), values[1:])

    return types.int64(*[types.int64] * 4), build
