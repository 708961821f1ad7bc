"""Runs a rule as a CUDA kernel, in place on its tensors and on torch's current stream.

Only this file names the CUDA compiler.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numba
import torch
from numba import cuda
from numba.extending import overload

from torchq.engine import threads
from torchq.engine.grid import Grid
from torchq.engine.samplers import Sweep, Walk
from torchq.engine.threads import Launch
from torchq.kernel import Array, Num, index, primitives, vectors
from torchq.kernel.compiler import cached_copy, users_parts
from torchq.kernel.mistakes import explained
from torchq.kernel.parts import pack
from torchq.kernel.primitives import Static
from torchq.rules.rule import Rule


def walk(rule: Rule, sampler: Walk, keys: Array, lookaheads: Array, launch: Launch) -> None:
    """The kernel for one transition per run and step."""
    threads.walk(cuda.grid(1), rule, sampler, keys, lookaheads, launch)


def sweep(rule: Rule, sampler: Sweep, keys: Array, lookaheads: Array, launch: Launch) -> None:
    """The kernel for synchronous steps."""
    threads.sweep(cuda.grid(1), rule, sampler, keys, lookaheads, launch)


KERNELS: dict[Callable[..., None], Callable[..., None]] = {threads.walk: walk, threads.sweep: sweep}


class FusedCuda(Grid):
    """The fused loop on the GPU that holds the rule's tensors."""

    def prepare(self, body: Callable[..., None]) -> None:
        _, _, keys, _ = self.arguments
        self.device = keys.device
        with cuda.gpus[self.device.index]:
            self.kernel = _compiled(KERNELS[body], signature(self.arguments), self.device.index)
            self.views = pack(self.arguments, lambda tensor: cuda.as_cuda_array(tensor, sync=False))

    def launch(self, blocks: int, launch: Launch) -> None:
        with cuda.gpus[self.device.index], warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Grid size")  # a small job is the user's choice
            stream = torch.cuda.current_stream(self.device).cuda_stream
            self.kernel[blocks, self.block, cuda.external_stream(stream) if stream else 0](*self.views, launch)

    def wait(self) -> None:
        torch.cuda.current_stream(self.device).synchronize()


def signature(arguments: tuple[object, ...]) -> tuple[numba.types.Type, ...]:
    """The kernel's argument types, which do not depend on where the tensors are."""
    stand_ins = pack(arguments, lambda tensor: torch.empty((1,) * tensor.ndim, dtype=tensor.dtype).numpy())
    return tuple(map(numba.typeof, (*stand_ins, Launch(0, 0, 0, 0))))


@functools.cache
def _compiled(kernel: Callable[..., None], types: tuple[numba.types.Type, ...], device: int) -> Any:
    function, cacheable = cached_copy(kernel, types)
    try:
        with explained(users_parts(types)):
            return cuda.jit(types, cache=cacheable)(function)
    except RuntimeError, OSError:  # no writable cache folder
        return cuda.jit(types)(function)


def _on_gpu[Function: Callable[..., Any]](primitive: Callable[..., object]) -> Callable[[Function], Function]:
    """Registers the decorated function as the CUDA form of a primitive."""

    def register(form: Function) -> Function:
        overload(primitive, target="cuda", strict=False)(lambda *_: form)
        return form

    return register


@_on_gpu(threads.barrier)
def _barrier() -> None:
    cuda.syncthreads()


@_on_gpu(primitives.accumulate)
def _accumulate(array: Array, place: Num, amount: Num, contended: Static) -> None:
    if len(contended):
        cuda.atomic.add(array, place, amount)
    else:
        array[index(place)] += amount


@_on_gpu(vectors.dot)
def _dot(left: Num, right: Num) -> Num:
    total = 0.0
    for column in range(len(left)):
        total += left[index(column)] * right[index(column)]
    return total


@_on_gpu(vectors.blend)
def _blend(rows: Array, row: Num, kept: Num, amount: Num, vector: Num) -> None:
    for column in range(len(vector)):
        rows[index(row), index(column)] = kept * rows[index(row), index(column)] + amount * vector[index(column)]


@_on_gpu(vectors.both_products)
def _both_products(rows: Array, images: Array, row: Num, weights: Num, matrices: Array, probe: Num) -> None:
    vectors.combine(rows, row, weights, matrices, row)
    for line in range(matrices.shape[1]):
        images[index(row), index(line)] = vectors.dot(matrices[index(row), index(line)], probe)


@_on_gpu(vectors.combine)
def _combine(rows: Array, row: Num, weights: Num, matrices: Array, matrix: Num) -> None:
    vectors.clear(rows, row)
    for line in range(matrices.shape[1]):
        if weights[index(line)] != 0:
            vectors.blend(rows, row, 1.0, weights[index(line)], matrices[index(matrix), index(line)])
