"""Runs a rule as a CUDA kernel, in place on its tensors and on torch's current stream.

Only this file names the CUDA compiler.
"""

import functools
import warnings
from typing import Any

import numba
import torch
from numba import cuda
from numba.extending import overload

from torchq.engine import threads
from torchq.engine.grid import Grid
from torchq.engine.threads import Launch
from torchq.kernel import primitives, vectors
from torchq.kernel.compiler import cached_copy, users_parts
from torchq.kernel.mistakes import explained
from torchq.kernel.parts import pack
from torchq.kernel.primitives import index


def walk(rule: Any, sampler: Any, keys: Any, shelf: Any, launch: Launch) -> None:
    threads.walk(cuda.grid(1), rule, sampler, keys, shelf, launch)


def sweep(rule: Any, sampler: Any, keys: Any, shelf: Any, launch: Launch) -> None:
    threads.sweep(cuda.grid(1), rule, sampler, keys, shelf, launch)


KERNELS = {threads.walk: walk, threads.sweep: sweep}


class FusedCuda(Grid):
    def prepare(self, body: Any) -> None:
        self.device = self.arguments[2].device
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


def signature(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The kernel's argument types, which do not depend on where the tensors are."""
    stand_ins = pack(arguments, lambda tensor: torch.empty((1,) * tensor.ndim, dtype=tensor.dtype).numpy())
    return tuple(map(numba.typeof, (*stand_ins, Launch(0, 0, 0, 0))))


@functools.cache
def _compiled(kernel: Any, types: tuple[Any, ...], device: int) -> Any:
    function, cacheable = cached_copy(kernel, types)
    try:
        with explained(users_parts(types)):
            return cuda.jit(types, cache=cacheable)(function)
    except (RuntimeError, OSError):  # no writable cache folder
        return cuda.jit(types)(function)


def _on_gpu(primitive: Any) -> Any:
    return lambda form: overload(primitive, target="cuda", strict=False)(lambda *_: form)


@_on_gpu(threads.barrier)
def _barrier() -> None:
    cuda.syncthreads()


@_on_gpu(primitives.accumulate)
def _accumulate(array: Any, place: Any, amount: Any, contended: Any) -> None:
    if len(contended):
        cuda.atomic.add(array, place, amount)
    else:
        array[index(place)] += amount


@_on_gpu(vectors.dot)
def _dot(left: Any, right: Any) -> Any:
    total = 0.0
    for column in range(len(left)):
        total += left[index(column)] * right[index(column)]
    return total


@_on_gpu(vectors.blend)
def _blend(rows: Any, row: Any, kept: Any, amount: Any, vector: Any) -> None:
    for column in range(len(vector)):
        rows[index(row), index(column)] = kept * rows[index(row), index(column)] + amount * vector[index(column)]


@_on_gpu(vectors.rank_one)
def _rank_one(matrices: Any, matrix: Any, amount: Any, probe: Any, vector: Any) -> None:
    lines = matrices[index(matrix)]
    for line in range(len(lines)):
        vectors.blend(lines, line, 1.0, amount * vectors.dot(lines[index(line)], probe), vector)


@_on_gpu(vectors.combine)
def _combine(rows: Any, row: Any, weights: Any, matrices: Any, matrix: Any) -> None:
    vectors.clear(rows, row)
    for line in range(matrices.shape[1]):
        if weights[index(line)] != 0:
            vectors.blend(rows, row, 1.0, weights[index(line)], matrices[index(matrix), index(line)])
