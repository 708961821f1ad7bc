"""The scalar operations that exist once per back end: the torch form, then the compiled form.

A `Num` is a tensor with one entry per run under torch, and a single number in a compiled loop.
"""

import math
from typing import Any, TypeAlias

import numpy as np
import torch
from numba.core import types
from numba.extending import intrinsic, overload

from torchq.kernel.compiler import INLINE, compiled_as

Num: TypeAlias = Any
Array: TypeAlias = Any

MAX_UNROLLED = 8


def unrolled(count: int) -> Any:
    """A loop length for `length`. A short one travels in the type, so that its loop is unrolled."""
    return ((),) * count if count <= MAX_UNROLLED else count


def length(count: Any) -> int:
    return len(count) if isinstance(count, tuple) else count


@overload(length, jit_options=INLINE)
def _length(count):  # type: ignore[no-untyped-def]
    return (lambda count: len(count)) if isinstance(count, types.BaseTuple) else (lambda count: count)


def index(value: Num) -> Num:
    """An array index. Unsigned when compiled, which spares the test for negative indices."""
    return value


@compiled_as(index)
def _index(value: Num) -> Num:
    return np.uint64(value)


def integer(value: Num) -> Num:
    return value.long() if isinstance(value, torch.Tensor) else int(value)


@compiled_as(integer)
def _integer(value: Num) -> Num:
    return np.int64(value)


def real(value: Num) -> Num:
    return value.double() if isinstance(value, torch.Tensor) else float(value)


@compiled_as(real)
def _real(value: Num) -> Num:
    return np.float64(value)


def where(condition: Num, yes: Num, no: Num) -> Num:
    if not isinstance(condition, torch.Tensor):
        return yes if condition else no
    if isinstance(yes, float) and not isinstance(no, torch.Tensor):
        yes = torch.tensor(yes, dtype=torch.float64, device=condition.device)
    return torch.where(condition, yes, no)


@compiled_as(where)
def _where(condition: Num, yes: Num, no: Num) -> Num:
    return yes if condition else no


def happens(condition: Num) -> bool:
    """Whether the condition holds in any run. With `only`, it lets shared code branch on data."""
    return bool(condition.any())


@compiled_as(happens)
def _happens(condition: Num) -> bool:
    return condition


def only(value: Num, condition: Num) -> Num:
    """The entries of the runs in which the condition holds."""
    return value[condition]


@compiled_as(only)
def _only(value: Num, condition: Num) -> Num:
    return value


def accumulate(array: Array, place: Num, amount: Num, contended: Any) -> None:
    """`array[place] += amount`, where the pairs of one sweep may add to the same place at once.

    `contended` is a tuple that is not empty if GPU threads do so.
    """
    place, amount = torch.broadcast_tensors(place, amount)
    array.index_add_(0, place.flatten(), amount.flatten().to(array.dtype))


@overload(accumulate, jit_options=INLINE | {"fastmath": {"contract", "reassoc", "nsz"}}, target="cpu")
def _accumulate(array, place, amount, contended):  # type: ignore[no-untyped-def]
    def add(array, place, amount, contended):  # type: ignore[no-untyped-def]
        array[index(place)] += amount

    return add


def _segment(table: Array, row: Num, group: Num, count: Any) -> Num:
    width = length(count)
    return table[:, : table.shape[1] // width * width].unflatten(1, (-1, width))[row, group]


def segment_max(table: Array, row: Num, group: Num, count: Any) -> Num:
    """The largest of `table[row, group * count : (group + 1) * count]`."""
    return _segment(table, row, group, count).amax(-1)


@compiled_as(segment_max, cpu_fastmath={"nnan", "nsz"})
def _segment_max(table: Array, row: Num, group: Num, count: Any) -> Num:
    first = group * length(count)
    top = table[index(row), index(first)]
    for offset in range(1, length(count)):
        value = table[index(row), index(first + offset)]
        top = value if value > top else top
    return top


def keep(shelf: Array, row: Num, place: Num, item: Num) -> None:
    """Stores a number, or a tuple of two, for `recall`. The shelf has two columns per place."""
    for column, value in enumerate(item if isinstance(item, tuple) else (item,)):
        shelf[row, 2 * place + column] = value.to(shelf.dtype)


@overload(keep, jit_options=INLINE)
def _keep(shelf, row, place, item):  # type: ignore[no-untyped-def]
    def one(shelf, row, place, item):  # type: ignore[no-untyped-def]
        shelf[index(row), index(place)] = item

    def two(shelf, row, place, item):  # type: ignore[no-untyped-def]
        shelf[index(row), index(2 * place)], shelf[index(row), index(2 * place + 1)] = item

    return two if isinstance(item, types.BaseTuple) else one


def recall(shelf: Array, row: Num, place: Num, like: Num) -> Num:
    """What `keep` stored, as floats, in the form of `like`."""
    return (shelf[row, 2 * place], shelf[row, 2 * place + 1]) if isinstance(like, tuple) else shelf[row, 2 * place]


@overload(recall, jit_options=INLINE)
def _recall(shelf, row, place, like):  # type: ignore[no-untyped-def]
    if isinstance(like, types.BaseTuple):
        return lambda shelf, row, place, like: (
            shelf[index(row), index(2 * place)],
            shelf[index(row), index(2 * place + 1)],
        )
    return lambda shelf, row, place, like: shelf[index(row), index(place)]


def _reinterpretation(source: Any, target: Any) -> Any:
    def typer(_, value):  # type: ignore[no-untyped-def]
        return target(source), lambda context, builder, _, values: builder.bitcast(
            values[0], context.get_value_type(target)
        )

    return intrinsic(typer)


_bits_of, _float_of = _reinterpretation(types.float64, types.int64), _reinterpretation(types.int64, types.float64)
KNOT_BITS, OCTAVES = 8, 48
_LN2 = math.log(2)


def power_knots(exponent: float) -> torch.Tensor:
    """The table for `power`: the first series coefficients of (1 + x)^exponent, then n^exponent at each knot."""
    series = np.cumprod([(exponent - k) / (k + 1) for k in range(5)])
    knots = np.outer(2.0 ** np.arange(OCTAVES), 1 + np.arange(2**KNOT_BITS) / 2**KNOT_BITS)
    return torch.from_numpy(np.concatenate([series, knots.ravel() ** exponent]))


def power(n: Num, exponent: float, knots: Array) -> Num:
    """n^exponent for 1 <= n < 2^48.

    The compiled form expands about the nearest knot, to 1e-14, at a tenth of pow's cost.
    """
    return n**exponent


@compiled_as(power)
def _power(n: Num, exponent: float, knots: Array) -> Num:
    knot = _bits_of(n) >> (52 - KNOT_BITS)
    x = n / _float_of(knot << (52 - KNOT_BITS)) - 1.0
    series = 1.0 + x * (knots[0] + x * (knots[1] + x * (knots[2] + x * (knots[3] + x * knots[4]))))
    return series * knots[index(knot - (1023 << KNOT_BITS) + 5)]


def decay(x: Num) -> Num:
    """exp(x) for x <= 0. The compiled form is branch-free and exact to 3e-10, the grain of one random draw."""
    return torch.exp(x)


@compiled_as(decay)
def _decay(x: Num) -> Num:
    clipped = x if x > -700.0 else -700.0
    shifted = clipped * (1 / _LN2) + 1.5 * 2.0**52  # leaves the nearest whole power of two in the low bits
    r = clipped - (shifted - 1.5 * 2.0**52) * _LN2
    square = r * r
    high = (1 / 24 + r * (1 / 120)) + square * ((1 / 720 + r * (1 / 5040)) + square * (1 / 40320))
    series = (1.0 + r) + square * ((1 / 2 + r * (1 / 6)) + square * high)
    return _float_of(_bits_of(series) + (_bits_of(shifted) << 52)) if x > -700.0 else 0.0
