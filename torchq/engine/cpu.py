"""Runs a rule in a fused loop on the CPU, in place on its tensors, with the runs shared among threads."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import torch

from torchq.engine.eager import shelf_width
from torchq.engine.samplers import Moment, Sweep
from torchq.kernel.bits import branch, mix, tick
from torchq.kernel.compiler import specialise
from torchq.kernel.parts import pack, tensors
from torchq.kernel.primitives import index, integer

BLOCK = 48  # runs that advance together, so that their latencies overlap
STRIP = 256  # pairs whose random bits are drawn together
SMALL_JOB = 50_000  # updates for which waking threads costs more than it saves


def walk(
    rule: Any, sampler: Any, keys: Any, bits: Any, shelf: Any, first: int, last: int, block: int, done: int, until: int
) -> None:
    for low in range(first, last, block):
        count = min(block, last - low)
        for time in range(done + 1, until + 1):
            shared_bits = tick(time)
            for k in range(count):  # vectorised
                bits[index(k)] = mix(keys[index(low + k)] + shared_bits)
                bits[index(BLOCK + k)] = sampler.aim(rule, Moment(low + k, time, bits[index(k)]))
            for k in range(count):
                sampler.advance(rule, Moment(low + k, time, bits[index(k)]), integer(bits[index(BLOCK + k)]))


def sweep(
    rule: Any, sampler: Any, keys: Any, bits: Any, shelf: Any, first: int, last: int, block: int, done: int, until: int
) -> None:
    for run in range(first, last):
        for time in range(done + 1, until + 1):
            now = Moment(run, time, mix(keys[index(run)] + tick(time)))
            like = sampler.example(rule, now)
            for k in range(len(sampler.states)):
                sampler.look(rule, now, k, shelf, 0)
            for low in range(0, len(sampler.pairs), STRIP):
                count = min(STRIP, len(sampler.pairs) - low)
                for k in range(count):  # vectorised
                    bits[index(k)] = branch(now.bits, low + k)
                for k in range(count):
                    sampler.visit(rule, now, low + k, bits[index(k)], shelf, 0, like)


class FusedCpu:
    """Uses `torch.get_num_threads()` threads. The result does not depend on how many that is."""

    name = "fused-cpu"

    def __init__(self, rule: Any, sampler: Any, keys: torch.Tensor) -> None:
        sweeping, runs = isinstance(sampler, Sweep), len(keys)
        lanes = len(rule.values.weights)
        run_bytes = sum(tensor.nbytes for _, tensor, _ in tensors(rule) if len(tensor) == lanes) // runs
        self.size = runs * (len(sampler.pairs) if sweeping else 1) * rule.cost()
        self.block = int(np.clip(2**14 // run_bytes, 1, BLOCK)) if rule.cost() > 4 else BLOCK
        # Threads that write to neighbouring runs would fight over cache lines.
        threads = max(1, min(torch.get_num_threads(), runs if sweeping or rule.cost() > 20 else runs // 8))
        shared = *pack((rule, sampler), torch.Tensor.numpy), keys.numpy().view(np.uint64)
        self.shares = [
            (
                *shared,
                np.empty(STRIP, np.uint64),
                np.empty((1, shelf_width(sampler) if sweeping else 0)),
                runs * k // threads,
                runs * (k + 1) // threads,
                self.block,
            )
            for k in range(threads)
        ]
        self.kernel = specialise(sweep if sweeping else walk, tuple(map(numba.typeof, (*self.shares[0], 0, 0))))

    def __call__(self, done: int, until: int) -> None:
        pooled = self.shares[1:] if self.size * (until - done) > SMALL_JOB else []
        jobs = [_pool(os.getpid()).submit(self.kernel, *share, done, until) for share in pooled]
        try:
            for share in self.shares[: len(self.shares) - len(pooled)]:
                self.kernel(*share, done, until)
        finally:
            for job in jobs:
                job.result()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), "torchq")
