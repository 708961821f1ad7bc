"""The scalar operations that exist once per back end: the torch form, then the compiled form.

A `Num` is a tensor with one entry per run under torch, and a single number in a compiled loop.
"""

from typing import Any

import numpy as np
import torch
from numba.core import types
from numba.extending import overload

from torchq.kernel.compiler import INLINE, compiled_as, shared

type Num = Any
type Array = Any
type Static = tuple[tuple[()], ...]
type Count = int | Static

MAX_UNROLLED = 8


def static(count: int) -> Static:
    """A count or a flag that is compiled in: it is the length of a tuple, which Numba keeps in the type."""
    return ((),) * count


def unrolled(count: int) -> Count:
    """A loop length for `length`. A short one is static, so that its loop is unrolled."""
    return static(count) if count <= MAX_UNROLLED else count


def length(count: Count) -> int:
    """The number that `static` or `unrolled` stands for."""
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


@shared
def zeros_like(value: Num) -> Num:
    """A 0 for each run that has an entry in the finite `value`, of the same type."""
    return 0 * value


def integer(value: Num) -> Num:
    """The value as a signed 64-bit integer."""
    return value.long() if isinstance(value, torch.Tensor) else int(value)


@compiled_as(integer)
def _integer(value: Num) -> Num:
    return np.int64(value)


def narrow(value: Num) -> Num:
    """The value as a signed 32-bit integer, to be stored in an array of those."""
    return value.int()


@compiled_as(narrow)
def _narrow(value: Num) -> Num:
    return np.int32(value)


def real(value: Num) -> Num:
    """The value as a float64."""
    return value.double() if isinstance(value, torch.Tensor) else float(value)


@compiled_as(real)
def _real(value: Num) -> Num:
    return np.float64(value)


def where(condition: Num, yes: Num, no: Num) -> Num:
    """`yes` in the runs in which the condition holds, and `no` in the others. Both are evaluated."""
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


def largest(count: Num) -> int:
    """The largest of the runs' counts, for a loop that must be long enough for each."""
    return int(count.max())


@compiled_as(largest)
def _largest(count: Num) -> int:
    return count


def accumulate(array: Array, place: Num, amount: Num, contended: Static) -> None:
    """`array[place] += amount`, where the pairs of one sweep may add to the same place at once.

    `contended` is a static flag, which is set if GPU threads do so.
    """
    place, amount = torch.broadcast_tensors(place, amount)
    array.index_add_(0, place.flatten(), amount.flatten().to(array.dtype))


@overload(accumulate, jit_options=INLINE | {"fastmath": {"contract", "reassoc", "nsz"}}, target="cpu")
def _accumulate(array, place, amount, contended):  # type: ignore[no-untyped-def]
    def add(array, place, amount, contended):  # type: ignore[no-untyped-def]
        array[index(place)] += amount

    return add


def listed_sum(rows: Array, row: Num, lists: Array, which: Num, count: Count) -> Num:
    """The sum of `rows[row, column]` over the first `count` columns in `lists[which]`."""
    return rows[torch.as_tensor(row)[..., None], lists[which, : length(count)].long()].sum(-1)


@compiled_as(listed_sum)
def _listed_sum(rows: Array, row: Num, lists: Array, which: Num, count: Count) -> Num:
    """In two halves, whose additions overlap."""
    line = rows[index(row)]
    columns = lists[index(which)]
    half = length(count) // 2
    first = -0.0
    second = line[index(columns[index(length(count) - 1)])] if length(count) % 2 else -0.0
    for k in range(half):
        first += line[index(columns[index(k)])]
        second += line[index(columns[index(half + k)])]
    return first + second


def listed_add(rows: Array, row: Num, lists: Array, which: Num, count: Count, amount: Num) -> None:
    """Adds the amount to each of the entries of `listed_sum`, which must all differ unless it is 0."""
    columns = lists[which, : length(count)].long()
    rows[torch.as_tensor(row)[..., None], columns] += amount[..., None] if isinstance(amount, torch.Tensor) else amount


@compiled_as(listed_add)
def _listed_add(rows: Array, row: Num, lists: Array, which: Num, count: Count, amount: Num) -> None:
    line = rows[index(row)]
    columns = lists[index(which)]
    for k in range(length(count)):
        line[index(columns[index(k)])] += amount


@shared
def clipped(value: float, low: float, high: float) -> float:
    """For compiled code alone. NaN becomes `low`."""
    raised = where(value > low, value, low)
    return where(raised < high, raised, high)


def store_lookahead(lookaheads: Array, row: Num, state: Num, ahead: Num) -> None:
    """Keeps a state's lookahead, a number or a tuple of two, during a sweep. There are two columns for each state."""
    for column, value in enumerate(ahead if isinstance(ahead, tuple) else (ahead,)):
        lookaheads[row, 2 * state + column] = value.to(lookaheads.dtype)


@overload(store_lookahead, jit_options=INLINE)
def _store_lookahead(lookaheads, row, state, ahead):  # type: ignore[no-untyped-def]
    def one(lookaheads, row, state, ahead):  # type: ignore[no-untyped-def]
        lookaheads[index(row), index(state)] = ahead

    def two(lookaheads, row, state, ahead):  # type: ignore[no-untyped-def]
        lookaheads[index(row), index(2 * state)] = ahead[0]
        lookaheads[index(row), index(2 * state + 1)] = ahead[1]

    return two if isinstance(ahead, types.BaseTuple) else one


def load_lookahead(lookaheads: Array, row: Num, state: Num, like: Num) -> Num:
    """What `store_lookahead` kept, as floats, in the form of `like`."""
    first = lookaheads[row, 2 * state]
    return (first, lookaheads[row, 2 * state + 1]) if isinstance(like, tuple) else first


@overload(load_lookahead, jit_options=INLINE)
def _load_lookahead(lookaheads, row, state, like):  # type: ignore[no-untyped-def]
    def one(lookaheads, row, state, like):  # type: ignore[no-untyped-def]
        return lookaheads[index(row), index(state)]

    def two(lookaheads, row, state, like):  # type: ignore[no-untyped-def]
        return lookaheads[index(row), index(2 * state)], lookaheads[index(row), index(2 * state + 1)]

    return two if isinstance(like, types.BaseTuple) else one
