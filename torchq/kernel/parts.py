"""Parts: frozen records whose methods run unchanged under torch and under Numba.

A rule is a tree of parts. Under torch a method is simply called, with a tensor of all runs for each
index. For a compiled loop the tree is packed into named tuples, each class with a Numba type of its
own, so every method call is resolved and inlined at compile time.
"""

import abc
import dataclasses
import functools
import inspect
import itertools
from annotationlib import Format
from collections import namedtuple
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, dataclass_transform

import numba
import torch
from numba.core import types
from numba.extending import models, overload_method, register_model, typeof_impl

from torchq.kernel.compiler import INLINE

_serial = itertools.count()


def derived() -> Any:
    """Declares a field that is scratch space or is rebuilt from settings, and so is not saved."""
    return dataclasses.field(metadata={"saved": False}, repr=False)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field, derived))
class Part(abc.ABC):
    """Subclass it like a dataclass. Fields hold numbers, tensors and other parts."""

    Packed: ClassVar[Any]
    Type: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False)(cls)
        # Numba tells named tuples apart by name, so a class that a user redefines needs a new one.
        name = cls.__name__ if cls.__module__.startswith("torchq.") else f"{cls.__name__}{next(_serial)}"
        cls.Packed = namedtuple(name, [field.name for field in _fields(cls)])  # type: ignore[misc]
        cls.Packed.part = cls
        # Numba passes `self` only if its type is true, and that of an empty tuple is not.
        cls.Type = type(name, (types.NamedTuple,), {"__bool__": lambda _: True})
        for twin, attribute in (cls.Packed, "Packed"), (cls.Type, "Type"):
            twin.__module__ = cls.__module__
            twin.__qualname__ = f"{cls.__qualname__}.{attribute}"
        register_model(cls.Type)(models.TupleModel)
        typeof_impl.register(cls.Packed)(lambda packed, _: numba_type(cls, [numba.typeof(item) for item in packed]))

    def narrowed[Tree](self, base: type[Tree]) -> Tree:
        """The part as one of its base classes, on the same tensors."""
        return base(**{field.name: getattr(self, field.name) for field in _fields(base)})


def numba_type(part: type[Part], members: list[types.Type]) -> types.Type:
    """That of a packed part whose fields have these types."""
    _register_methods(part)
    return part.Type(members, part.Packed)


@functools.cache
def _register_methods(part: type[Part]) -> None:
    """On first use, since a job needs only a few of the classes."""
    for name, method in inspect.getmembers(part, inspect.isfunction):
        if not name.startswith("__"):
            overload_method(part.Type, name, jit_options=INLINE, strict=False)(_always(method))


def pack(value: Any, view: Callable[[torch.Tensor], Any]) -> Any:
    """The tree as named tuples, with `view` of each tensor in its place."""
    if isinstance(value, Part):
        return value.Packed(*(pack(getattr(value, name), view) for name in value.Packed._fields))
    if type(value) is tuple:
        return tuple(pack(item, view) for item in value)
    return view(value) if isinstance(value, torch.Tensor) else value


def tensors(part: Any, prefix: str = "") -> Iterator[tuple[str, torch.Tensor, bool]]:
    """Each tensor in the tree, with its name and whether it is saved."""
    for field in _fields(part):
        value = getattr(part, field.name)
        if isinstance(value, Part):
            yield from tensors(value, f"{prefix}{field.name}_")
        elif isinstance(value, torch.Tensor):
            yield prefix + field.name, value, field.metadata.get("saved", True)


def rebind[Tree](part: Tree, lookup: Callable[[str, torch.Tensor], Any], prefix: str = "") -> Tree:
    """A copy of the tree with each tensor replaced by `lookup(name, tensor)`."""
    copy = object.__new__(type(part))
    for name, value in vars(part).items():
        if isinstance(value, Part):
            value = rebind(value, lookup, f"{prefix}{name}_")
        elif isinstance(value, torch.Tensor):
            value = lookup(prefix + name, value)
        object.__setattr__(copy, name, value)
    return copy


def with_setting[Tree](part: Tree, name: str, value: Any) -> Tree:
    """A copy of the tree in which every field of that name has the value."""
    copy = object.__new__(type(part))
    for key, old in vars(part).items():
        new = with_setting(old, name, value) if isinstance(old, Part) else old
        object.__setattr__(copy, key, value if key == name else new)
    return copy


def set_fields(part: Part, **values: Any) -> None:
    """Stores checked or derived fields from `__post_init__`."""
    vars(part).update(values)


def arguments_of(part: Part) -> list[str]:
    """The fields that its constructor takes."""
    return [field.name for field in _fields(part) if field.init]


def _fields(part: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(part)


def _always(method: Any) -> Callable[..., Any]:
    def choose(*_: Any, **__: Any) -> Any:
        return method

    choose.__signature__ = inspect.signature(method, annotation_format=Format.FORWARDREF)  # type: ignore[attr-defined]
    return choose
