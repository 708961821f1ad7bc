"""Fields whose value differs from run to run, or from step to step.

Any number or table in a tree of parts may be replaced by a `Varying`. Each loop calls `fixed` before it hands the tree
on, so no rule knows of this, and a tree that has none compiles to what it would anyway.
"""

import abc
from collections.abc import Iterator
from typing import Any

import torch
from numba.core import types
from numba.extending import intrinsic, overload

from torchq.kernel.compiler import INLINE
from torchq.kernel.parts import Part, derived
from torchq.kernel.primitives import Array, Num, index


class Varying(Part):
    """Stands in a field of another part. Its own fields may vary too."""

    @abc.abstractmethod
    def at(self, run: int, time: int) -> Num:
        """The field's value for one run at one step."""


class ByRun(Varying):
    """One value for each setting of a grid."""

    values: Array = derived()  # [settings, ...]
    setting: Array = derived()  # [runs]

    def at(self, run: int, time: int) -> Num:
        return self.values[self.row(run)]

    def row(self, run: int) -> Num:
        """The run's place among the values."""
        return index(self.setting[index(run)])


def varying(part: Part) -> Iterator[Varying]:
    """All those in the tree."""
    for value in vars(part).values():
        if isinstance(value, Varying):
            yield value
        if isinstance(value, Part):
            yield from varying(value)


def settings_of_runs(part: Part) -> torch.Tensor | None:
    """[runs], each run's setting; or None if the tree is the same for all."""
    return next((found.setting for found in varying(part) if isinstance(found, ByRun)), None)


def fixed(value: Any, run: int, time: int) -> Any:
    """The tree as one run has it at one step."""
    if not isinstance(value, Part):
        return value
    copy = object.__new__(type(value))
    vars(copy).update({name: fixed(field, run, time) for name, field in vars(value).items()})
    if not isinstance(copy, Varying):
        return copy
    found = copy.at(run, time)
    return found.item() if isinstance(found, torch.Tensor) and not found.ndim else found


@overload(fixed, jit_options=INLINE)
def _fixed(value, run, time):  # type: ignore[no-untyped-def]
    """It fixes the first member that needs it, and starts again."""
    first = next((k for k, member in enumerate(value) if _varies(member)), None)
    if first is None:
        return (lambda value, run, time: value.at(run, time)) if _varies(value) else (lambda value, run, time: value)
    with_first = _with_member(first)

    def with_a_part(value, run, time):  # type: ignore[no-untyped-def]
        return fixed(with_first(value, fixed(value[first], run, time)), run, time)

    def with_a_row(value, run, time):  # type: ignore[no-untyped-def]
        """With no reference counting, Numba lets no function return a table by itself."""
        return fixed(with_first(value, value[first].values[value[first].row(run)]), run, time)

    return with_a_row if value[first].instance_class.part is ByRun else with_a_part


def _varies(kind: types.Type) -> bool:
    part = getattr(getattr(kind, "instance_class", None), "part", None)
    return part is not None and (issubclass(part, Varying) or any(map(_varies, kind)))


def _with_member(place: int) -> Any:
    """A compiled function that gives a packed part another member, of any type, in that place."""

    @intrinsic
    def replace(_: Any, part: Any, member: Any) -> Any:
        members = [member if k == place else old for k, old in enumerate(part)]
        result = type(part)(members, part.instance_class)

        def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
            items = [values[1] if k == place else builder.extract_value(values[0], k) for k in range(len(members))]
            return context.make_tuple(builder, result, items)

        return result(part, member), build

    return replace
