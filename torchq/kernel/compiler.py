"""Compiles functions with Numba, and caches them on disk safely."""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
from numba.core import types
from numba.core.compiler import Compiler
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No reference counting, and no exception on division by zero: both would put branches in the loop.
INLINE = {"_nrt": False, "error_model": "numpy", "forceinline": True, "fastmath": {"contract"}, "no_cfunc_wrapper": True}
PACKAGE = Path(__file__).parents[1]
KERNEL_FOLDERS = ("kernel", "values", "algorithms", "engine")


def shared(function: Function) -> Function:
    """Marks a plain function that both back ends call as it is."""
    register_jitable(**INLINE)(function)
    return function


def compiled_as(torch_form: Callable[..., Any], **options: Any) -> Callable[[Function], Function]:
    """Registers the decorated function as the compiled form of a primitive."""

    def register(scalar_form: Function) -> Function:
        overload(torch_form, jit_options=INLINE | options, strict=False)(lambda *_: scalar_form)
        return scalar_form

    return register


def jit(function: Function) -> Function:
    """Compiles a self-contained numeric routine on its first call."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return specialise(function, tuple(map(numba.typeof, arguments)), allocates=True)(*arguments)

    return call  # type: ignore[return-value]


@functools.cache
def specialise(function: Any, signature: tuple[Any, ...], allocates: bool = False) -> Callable[..., Any]:
    """Machine code for one signature, which releases the GIL while it runs.

    Numba's cache misses edits to callees, and processes that add signatures to one cache index at
    once can mix them up. So each (source, signature) is compiled under a name of its own.
    """
    sources = _digest(Path(inspect.getfile(function))) + ("" if allocates else _kernel_digest())
    clone = FunctionType(function.__code__, function.__globals__, function.__name__)
    clone.__qualname__ = f"{function.__name__}_{hashlib.sha1(f'{sources}{signature}'.encode()).hexdigest()[:16]}"
    dispatcher = numba.njit(nogil=True, _nrt=allocates, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=Compiler if allocates else _UnaliasedCompiler)(clone)
    if all(module.startswith("torchq.") for module in _part_modules(signature)):  # users' code is not in the digest
        try:
            dispatcher.enable_caching()
        except RuntimeError:  # no writable cache folder
            pass
    try:
        entry = dispatcher.compile(signature)
    except OSError:  # compiled, but the cache could not be written
        entry = dispatcher.compile(signature)
    _DISPATCHERS.append(dispatcher)
    return entry


class _UnaliasedCompiler(Compiler):
    """Tells LLVM that no array a loop writes is also passed to it under another name, so that it may vectorise."""

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


_DISPATCHERS: list[Any] = []  # they own the machine code


def _part_modules(signature: Any) -> Iterator[str]:
    for member in signature:
        if isinstance(member, types.BaseNamedTuple):
            yield member.instance_class.__module__
            yield from _part_modules(member.types)


@functools.cache
def _kernel_digest() -> str:
    return "".join(_digest(path) for folder in KERNEL_FOLDERS for path in sorted((PACKAGE / folder).glob("*.py")))


@functools.cache
def _digest(path: Path) -> str:
    return hashlib.sha1(path.read_bytes()).hexdigest()
