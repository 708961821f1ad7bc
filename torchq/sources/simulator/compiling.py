"""Turns a simulator's plain functions into a part that the fused loops call."""

import builtins
import functools
import hashlib
import inspect
import math
import sys
from annotationlib import Format
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import overload

from torchq.engine.worlds import Dynamics
from torchq.kernel import Num, trigonometry
from torchq.kernel.compiler import shared
from torchq.sources.simulator.functions import Functions

# A user's code rounds as Python does, may allocate, and fails on a bad division or index. CUDA has no bounds checks.
ON_ANY_DEVICE = {"fastmath": False, "forceinline": True, "no_cfunc_wrapper": True}
ON_THE_CPU = ON_ANY_DEVICE | {"_nrt": True, "error_model": "python", "boundscheck": True}
BUILT_IN = "torchq.problems."
KNOWN_TO_NUMBA = {"numpy", "numba", "scipy", *sys.stdlib_module_names}

QUICK_MATH = ModuleType("quick_math")
vars(QUICK_MATH).update(vars(math), __name__="quick_math", sin=trigonometry.sin, cos=trigonometry.cos)
QUICKER = (math, QUICK_MATH), (math.sin, trigonometry.sin), (math.cos, trigonometry.cos)


class NotPlainError(Exception):
    """A callable that has no code of its own to compile."""


class Translation:
    """Copies of a user's functions, and of the helpers that those call, which Numba can compile.

    A copy keeps the values that its global variables have now. `files` holds their source.
    """

    def __init__(self) -> None:
        self.copies: dict[int, FunctionType] = {}  # by the original's id
        self.files: set[str] = set()

    def function(self, given: Callable[..., Any]) -> Callable[..., Any]:
        if id(given) in self.copies:
            return self.copies[id(given)]
        keywords = {}
        original = getattr(given, "py_func", given)  # of one that is already marked for Numba
        if isinstance(given, functools.partial) and not given.args:
            original = getattr(given.func, "py_func", given.func)
            keywords = given.keywords
        if not isinstance(original, FunctionType):
            raise NotPlainError(f": {given!r} is not a plain function")
        code = original.__code__
        code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)  # for Numba
        self.files.add(code.co_filename)
        closure = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(
            code, {"__name__": original.__module__, "__builtins__": builtins}, original.__name__, closure=closure
        )
        self.copies[id(given)] = copy
        copy.__defaults__ = tuple(map(self._value, _defaults(original, keywords)))
        for name in _names(code) & original.__globals__.keys():
            copy.__globals__[name] = self._value(original.__globals__[name])
        for cell, old in zip(closure, original.__closure__ or (), strict=True):
            cell.cell_contents = self._value(old.cell_contents)
        overload(copy, jit_options=ON_ANY_DEVICE, strict=False)(_always(copy))
        overload(copy, jit_options=ON_THE_CPU, strict=False, target="cpu")(_always(copy))
        return copy

    def _value(self, value: object) -> object:
        """A list is frozen into a tuple, of one kind of number if it mixes them, so that it can be indexed."""
        for slow, quick in QUICKER:
            if value is slow:
                return quick
        plain = getattr(value, "py_func", value)
        if isinstance(plain, FunctionType) and str(plain.__module__).partition(".")[0] not in KNOWN_TO_NUMBA:
            return self.function(plain)
        if isinstance(value, functools.partial) and isinstance(value.func, FunctionType) and not value.args:
            return self.function(value)
        if isinstance(value, np.ndarray):
            return value.copy()
        if isinstance(value, list) and _kinds(value) == {int, float}:
            return _as_floats(value)
        if isinstance(value, list) or type(value) is tuple:
            return tuple(map(self._value, value))
        return value


def built_in_name(functions: Functions) -> str | None:
    """A name that differs with all that is compiled in, if every function is torchq's own."""
    fields = vars(functions)
    code = {key: value for key, value in fields.items() if callable(value)}
    if not all(getattr(function, "__module__", "").startswith(BUILT_IN) for function in code.values()):
        return None
    described = fields | {key: function.__qualname__ for key, function in code.items()}
    return f"{functions.step.__name__}_{hashlib.sha1(repr(described).encode()).hexdigest()[:12]}"


def dynamics(functions: Functions, translation: Translation, name: str | None = None) -> Dynamics:
    """The part for a simulator. A built-in one has a `name`, by which its loops are found in the cache on disk."""
    if name in globals():
        return globals()[name]()
    first = functions.start
    step = translation.function(functions.step)
    start = translation.function(first if callable(first) else _constant(functions.first_state(None)))
    allowed = translation.function(functions.allowed or _everything)
    as_given = _whole if functions.is_a_tuple else _only_entry
    low = functions.low
    high = functions.high
    if not functions.finite:  # so that an infinite state is past them
        low = tuple(max(limit, -sys.float_info.max) for limit in low)
        high = tuple(min(limit, sys.float_info.max) for limit in high)
    members = {
        "__module__": __name__ if name else "simulator",
        "step": lambda self, state, action, rng: step(as_given(state), action, rng),
        "start": lambda self, rng: start(rng),
        "allows": lambda self, state, action: allowed(as_given(state), action),
        "limits": lambda self: (low, high),
    }
    kind: Any = type(name or "UsersDynamics", (Dynamics,), members)
    if name:
        globals()[name] = kind
    return kind()


@overload(np.clip, strict=False)
def _clip_a_number(value, low, high):  # type: ignore[no-untyped-def]
    """Numba's own takes only arrays."""
    if all(isinstance(kind, types.Number) for kind in (value, low, high)):
        return lambda value, low, high: low if value < low else high if value > high else value
    return None


@shared
def _whole(state: Num) -> Num:
    return state


@shared
def _only_entry(state: Num) -> Num:
    return state[0]


def _kinds(value: object) -> set[type]:
    """Of the entries of nested lists."""
    return set().union(*map(_kinds, value)) if isinstance(value, list) else {type(value)}


def _as_floats(value: Num) -> object:
    return tuple(map(_as_floats, value)) if isinstance(value, list) else float(value)


def _everything(state: Num, action: Num) -> bool:
    return True


def _constant(state: Num) -> Callable[[Num], Num]:
    return lambda rng: state


def _always(function: FunctionType) -> Callable[..., FunctionType]:
    return lambda *arguments, **keywords: function


def _defaults(function: FunctionType, keywords: dict[str, object]) -> list[object]:
    """The values of the last parameters, with those that `functools.partial` gives."""
    parameters = inspect.signature(function, follow_wrapped=False, annotation_format=Format.STRING).parameters.values()
    values = [keywords.get(parameter.name, parameter.default) for parameter in parameters]
    required = [place for place, value in enumerate(values) if value is inspect.Parameter.empty]
    return values[max(required, default=-1) + 1 :]


def _names(code: CodeType) -> set[str]:
    """Those that the code, or any inside it, may look up among the globals."""
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
