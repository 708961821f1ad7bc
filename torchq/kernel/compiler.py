"""Compiles functions with Numba, and caches them on disk safely."""

import contextlib
import functools
import gc
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.compiler import Compiler
from numba.extending import overload, register_jitable

from torchq.errors import InputError
from torchq.kernel.mistakes import explained

# No reference counting, and no exception on division by zero: both would put branches in the loop.
# Fast-math flags are set for the CPU alone, because the CUDA compiler reads any of them as all of them.
INLINE = {"_nrt": False, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
PACKAGE = Path(__file__).parents[1]


def shared[Function: Callable[..., Any]](function: Function) -> Function:
    """Marks a plain function that both back ends call as it is."""
    register_jitable(**INLINE)(function)
    return function


def compiled_as[Function: Callable[..., Any]](
    torch_form: Callable[..., Any], cpu_fastmath: set[str] | None = None
) -> Callable[[Function], Function]:
    """Registers the decorated function as the compiled form of a primitive."""

    def register(scalar_form: Function) -> Function:
        overload(torch_form, jit_options=INLINE, strict=False)(lambda *_: scalar_form)
        if cpu_fastmath:
            overload(torch_form, jit_options=INLINE | {"fastmath": cpu_fastmath}, strict=False, target="cpu")(
                lambda *_: scalar_form
            )
        return scalar_form

    return register


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiles a numeric routine on its first call."""

    compiled: dict[Any, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        kind = _kind(arguments)
        if kind not in compiled:
            compiled[kind] = specialise(function, tuple(map(numba.typeof, arguments)), standalone=True)
        return compiled[kind](*arguments)

    return call  # type: ignore[return-value]


def _kind(value: Any) -> Any:
    """All that decides the Numba type of an array, a number or a tuple of those, at a tenth of `typeof`'s cost."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.f_contiguous, value.flags.writeable
    return (type(value), *map(_kind, value)) if isinstance(value, tuple) else type(value)


@functools.cache
def specialise(
    function: Any, signature: tuple[Any, ...], standalone: bool = False, aliased: bool = False
) -> Callable[..., Any]:
    """Machine code for one signature, which releases the GIL while it runs. A loop over parts cannot allocate.

    Unless it is `aliased`, nothing else may write to such a loop's arrays while it runs.
    """
    if numba.config.DISABLE_JIT:
        raise InputError("torchq runs compiled code, so it does not work with NUMBA_DISABLE_JIT set; unset it")
    copy, cacheable = cached_copy(function, signature)
    options: dict[str, Any] = {"_nrt": True, "fastmath": False}
    if not standalone:
        pipeline = Compiler if aliased else _UnaliasedCompiler
        options = {"_nrt": False, "fastmath": {"contract"}, "pipeline_class": pipeline}
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(copy)
    _DISPATCHERS.append(dispatcher)
    if cacheable:
        with contextlib.suppress(RuntimeError):  # no writable cache folder
            dispatcher.enable_caching()
    try:
        with explained(users_parts(signature)), _collector_paused():
            return dispatcher.compile(signature)
    except OSError:  # it is compiled, but the cache could not be written
        return dispatcher.compile(signature)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Numba makes millions of objects, and looking for garbage among them takes a seventh of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def cached_copy(function: Any, signature: tuple[Any, ...]) -> tuple[Any, bool]:
    """The function under a name that is unique to its source and signature, and whether it may be cached on disk.

    Numba's cache misses edits to callees, and processes that add signatures to one cache index at
    once can mix them up. Users' parts are not in the digest, so they are never cached.
    """
    sources = _package_digest()
    copy = FunctionType(function.__code__, function.__globals__, function.__name__)
    copy.__qualname__ = f"{function.__name__}_{hashlib.sha1(f'{sources}{signature}'.encode()).hexdigest()[:16]}"
    return copy, not users_parts(signature)


def users_parts(signature: Any) -> list[type]:
    """The classes of the parts in a signature that are not torchq's own."""
    found = []
    for member in signature:
        if isinstance(member, types.BaseNamedTuple) and not member.instance_class.__module__.startswith("torchq."):
            found.append(getattr(member.instance_class, "part", member.instance_class))
        if isinstance(member, types.BaseTuple | types.Array):
            found += users_parts(member.types if isinstance(member, types.BaseTuple) else [member.dtype])
    return found


class _UnaliasedCompiler(Compiler):
    """Tells LLVM that no array a loop writes is also passed to it under another name, so that it may vectorise."""

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


_DISPATCHERS: list[Any] = []  # they own the machine code


@functools.cache
def _package_digest() -> str:
    """Of every file in the package, since compiled code may call a function or read a constant in any."""
    digest = hashlib.sha1()
    for path in sorted(PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
