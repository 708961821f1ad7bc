"""Runs a rule in a fused loop on the CPU, in place on its tensors, with the runs shared among threads."""

import functools
from typing import Any, NamedTuple

import numba
import numpy as np
import torch

from torchq.engine.eager import shelf_width
from torchq.engine.samplers import Moment, Sweep
from torchq.kernel.bits import branch, mix, tick
from torchq.kernel.compiler import specialise
from torchq.kernel.parts import pack, tensors
from torchq.kernel.pool import SMALL_JOB, in_parallel
from torchq.kernel.primitives import index, integer, unrolled
from torchq.kernel.simd import LANES, assume_width

BLOCK = 48  # runs that advance together, so that their latencies overlap
STRIP = 256  # pairs whose random bits are drawn together


class Share(NamedTuple):
    """One thread's runs and scratch space."""

    first: int
    last: int
    block: int
    bits: Any
    shelf: Any
    width: Any  # for `assume_width`


def walk(rule: Any, sampler: Any, keys: Any, share: Share, done: int, until: int) -> None:
    assume_width(rule, share.width)
    bits = share.bits
    for low in range(share.first, share.last, share.block):
        count = min(share.block, share.last - low)
        for time in range(done + 1, until + 1):
            shared_bits = tick(time)
            for k in range(count):  # vectorised
                bits[index(k)] = mix(keys[index(low + k)] + shared_bits)
                bits[index(BLOCK + k)] = sampler.aim(rule, Moment(low + k, time, bits[index(k)]))
            for k in range(count):
                sampler.advance(rule, Moment(low + k, time, bits[index(k)]), integer(bits[index(BLOCK + k)]))


def sweep(rule: Any, sampler: Any, keys: Any, share: Share, done: int, until: int) -> None:
    assume_width(rule, share.width)
    bits = share.bits
    for run in range(share.first, share.last):
        for time in range(done + 1, until + 1):
            now = Moment(run, time, mix(keys[index(run)] + tick(time)))
            like = sampler.example(rule, now)
            for k in range(len(sampler.states)):
                sampler.look(rule, now, k, share.shelf, 0)
            for low in range(0, len(sampler.pairs), STRIP):
                count = min(STRIP, len(sampler.pairs) - low)
                for k in range(count):  # vectorised
                    bits[index(k)] = branch(now.bits, low + k)
                for k in range(count):
                    sampler.visit(rule, now, low + k, bits[index(k)], share.shelf, 0, like)


class FusedCpu:
    """Uses `torch.get_num_threads()` threads. The result does not depend on how many that is."""

    name = "fused-cpu"

    def __init__(self, rule: Any, sampler: Any, keys: torch.Tensor) -> None:
        runs, cost, (lanes, width) = len(keys), rule.cost(), rule.values.weights.shape
        sweeping, arrays = isinstance(sampler, Sweep), [tensor for _, tensor, _ in tensors(rule)]
        self.size = runs * cost * (len(sampler.pairs) if sweeping else 1)
        run_bytes = sum(tensor.nbytes for tensor in arrays if len(tensor) == lanes) // runs
        block = _block(run_bytes, reads_matrix=cost > 20)
        dense = cost > 1 and all(tensor.shape[-1] == width for tensor in arrays if tensor.ndim > 1)
        # Threads that write to neighbouring runs would fight over cache lines.
        threads = max(1, min(torch.get_num_threads(), runs if sweeping or cost > 20 else runs // 8))
        self.shares = [
            Share(
                runs * k // threads,
                runs * (k + 1) // threads,
                block,
                np.empty(STRIP, np.uint64),
                np.empty((1, shelf_width(sampler) if sweeping else 0)),
                unrolled(width // LANES) if dense else 0,
            )
            for k in range(threads)
        ]
        self.arguments = *pack((rule, sampler), torch.Tensor.numpy), keys.numpy().view(np.uint64)
        self.kernel = specialise(
            sweep if sweeping else walk, tuple(map(numba.typeof, (*self.arguments, self.shares[0], 0, 0)))
        )

    def __call__(self, done: int, until: int) -> None:
        calls = [functools.partial(self.kernel, *self.arguments, share, done, until) for share in self.shares]
        if self.size * (until - done) > SMALL_JOB:
            in_parallel(calls)
        else:
            for call in calls:
                call()


def _block(run_bytes: int, reads_matrix: bool) -> int:
    """Fewer runs advance together as their tables outgrow the caches. The steps were found by measurement."""
    if reads_matrix:  # whole, at every step
        return int(np.clip(2**14 // run_bytes, 1, BLOCK))
    return BLOCK if run_bytes <= 2**12 else int(np.clip(2**22 // run_bytes, 4, 16))
