"""Runs a rule in a fused loop on the CPU, in place on its tensors, with the runs shared among threads."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numba
import numpy as np
import torch

from torchq import memory
from torchq.engine import strips
from torchq.engine.loop import Loop
from torchq.engine.samplers import Sampler, Sweep, Walk
from torchq.kernel import Array, fold_in, index, integer
from torchq.kernel.bits import mix, tick
from torchq.kernel.compiler import specialise
from torchq.kernel.parts import pack, tensors
from torchq.kernel.pool import SMALL_JOB, in_parallel
from torchq.kernel.primitives import Count, Static, length, static, unrolled
from torchq.kernel.simd import SIMD_WIDTH, assume_width, prefetch
from torchq.kernel.varying import fixed, settings_of_runs
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment

MAX_BATCH = 48  # runs that advance together, so that their latencies overlap
STRIP = 256  # pairs whose random bits are drawn together
MANY_STATES = 500_000  # from which it pays a sweep to fetch its lookaheads ahead
COSTLY = 20  # an update that costs more than this reads a whole matrix, or a long trace
PRIVATE_BYTES = 256  # for each run, in an array of which each thread may get a copy
RUNS_PER_THREAD = 8  # at least; threads that write to neighbouring runs would fight over cache lines

# Fewer runs advance together as their tables outgrow the caches. These were found by measurement.
SMALL_RUN_BYTES = 2**12
SMALL_BATCH_BYTES = 20_000
LEAST_SMALL_BATCH = 16
MATRIX_BATCH_BYTES = 2**14
TABLE_BATCH_BYTES = 2**22
LARGE_TABLE_BATCH = 4, 16  # at least, and at most


class Share(NamedTuple):
    """One thread's runs and scratch space."""

    first: int
    last: int
    batches: Array  # the first run of each, and then `last`
    is_single: Static  # whether there is only one run
    mixes_settings: Static  # whether a batch's runs may differ in their settings
    bits: Array
    lookaheads: Array
    fetches_lookaheads: Static
    registers: Count  # in a row of weights, for `assume_width`


def walk(rule: Rule, sampler: Walk, keys: Array, share: Share, done: int, until: int) -> None:
    """The compiled loop for one transition per run and step. `bits` holds a batch's bits, and then its draws."""
    assume_width(rule, share.registers)
    bits = share.bits
    apart = length(share.mixes_settings)  # if it is 0, the rule is fixed once for the whole batch
    for batch in range(len(share.batches) - 1):
        low = share.batches[batch]
        count = 1 if length(share.is_single) else share.batches[batch + 1] - low
        for time in range(done + 1, until + 1):
            shared_bits = tick(time)
            for k in range(count):  # vectorised
                bits[index(k)] = mix(keys[index(low + k)] + shared_bits)
            for k in range(count):
                now = Moment(low + k, time, bits[index(k)])
                bits[index(MAX_BATCH + k)] = sampler.draw(fixed(rule, low + apart * k, time), now)
            for k in range(count):
                now = Moment(low + k, time, bits[index(k)])
                sampler.move(fixed(rule, low + apart * k, time), now, integer(bits[index(MAX_BATCH + k)]))
            for k in range(count):
                now = Moment(low + k, time, bits[index(k)])
                sampler.advance(fixed(rule, low + apart * k, time), now, integer(bits[index(MAX_BATCH + k)]))


def sweep(rule: Rule, sampler: Sweep, keys: Array, share: Share, done: int, until: int) -> None:
    """The compiled loop for synchronous steps."""
    assume_width(rule, share.registers)
    bits = share.bits
    for run in range(share.first, share.last):
        for time in range(done + 1, until + 1):
            now = Moment(run, time, mix(keys[index(run)] + tick(time)))
            own = fixed(rule, run, time)
            like = sampler.example(own, now)
            for k in range(len(sampler.states)):
                sampler.look(own, now, k, share.lookaheads, 0)
            for low in range(0, len(sampler.pairs), STRIP):
                count = min(STRIP, len(sampler.pairs) - low)
                for k in range(count):  # vectorised
                    bits[index(k)] = fold_in(now.bits, low + k)
                for k in range(count if length(share.fetches_lookaheads) else 0):
                    prefetch(share.lookaheads, sampler.landing(low + k, bits[index(k)]))
                for k in range(count):
                    sampler.visit(own, now, low + k, bits[index(k)], share.lookaheads, 0, like)


class FusedCpu(Loop):
    """Uses `torch.get_num_threads()` threads. The result does not depend on how many that is."""

    name = "fused-cpu"

    def __init__(self, rule: Rule, sampler: Sampler, keys: torch.Tensor) -> None:
        sweeping = isinstance(sampler, Sweep)
        updates = len(sampler.pairs) if isinstance(sampler, Sweep) else 1
        self.work_per_step = len(keys) * (rule.cost() + sampler.cost()) * updates
        in_strips = strips.gains(rule, sampler)
        self.shares = _shares(rule, sampler, len(keys), in_strips)
        arguments = *pack((rule, sampler), torch.Tensor.numpy), keys.numpy().view(np.uint64)
        loop: Callable[..., None] = sweep if sweeping else walk
        parts: Sequence[Share | strips.Strips] = self.shares
        if in_strips:
            loop = strips.walk
            parts = [strips.Strips.new(rule, len(keys), share.first, share.last) for share in self.shares]
        signature = tuple(map(numba.typeof, (*arguments, parts[0], 0, 0)))
        kernel = specialise(loop, signature, aliased=sampler.calls_python())
        self.calls: list[Callable[[int, int], None]] = [functools.partial(kernel, *arguments, part) for part in parts]
        self.parallel_calls = self.calls
        if (sampler.cost() or in_strips) and len(self.shares) > 1:
            self.parallel_calls = [_OnPrivateCopies(kernel, rule, sampler, keys, part) for part in parts]

    def __call__(self, done: int, until: int) -> None:
        if self.work_per_step * (until - done) > SMALL_JOB:
            in_parallel([functools.partial(call, done, until) for call in self.parallel_calls])
        else:
            for call in self.calls:
                call(done, until)


class _OnPrivateCopies:
    """A thread's call, on its own copy of each array in which several runs share a cache line.

    A world keeps a dozen numbers for each run, so with few runs the threads would fight over those lines at every step.
    """

    def __init__(
        self,
        kernel: Callable[..., None],
        rule: Rule,
        sampler: Sampler,
        keys: torch.Tensor,
        share: Share | strips.Strips,
    ) -> None:
        runs = len(keys)
        self.copies: list[tuple[Array, Array, slice]] = []

        def view(tensor: torch.Tensor) -> Array:
            array = tensor.numpy()
            if len(array) not in (runs, len(rule.values.weights)) or array.nbytes > PRIVATE_BYTES * len(array):
                return array
            lanes = len(array) // runs
            copy = memory.aligned_zeros(array.shape, array.dtype.type)
            self.copies.append((array, copy, slice(lanes * share.first, lanes * share.last)))
            return copy

        self.call = functools.partial(kernel, *pack((rule, sampler), view), keys.numpy().view(np.uint64), share)

    def __call__(self, done: int, until: int) -> None:
        for array, copy, _ in self.copies:
            copy[...] = array  # all of it, since a table that is only read may happen to have this length
        try:
            self.call(done, until)
        finally:
            for array, copy, own in self.copies:
                array[own] = copy[own]


def _shares(rule: Rule, sampler: Sampler, runs: int, in_strips: bool) -> list[Share]:
    lanes, width = rule.values.weights.shape
    arrays = [tensor for _, tensor, _ in tensors(rule)]
    is_costly = rule.cost() > COSTLY
    batch = _batch(sum(tensor.nbytes for tensor in arrays if len(tensor) == lanes) // runs, is_costly)
    reads_rows = rule.cost() > 1 and all(tensor.shape[-1] == width for tensor in arrays if tensor.ndim > 1)
    registers = unrolled(width // SIMD_WIDTH) if reads_rows else 0
    columns = sampler.lookahead_columns() if isinstance(sampler, Sweep) else 0
    has_slow_steps = isinstance(sampler, Sweep) or is_costly or in_strips or sampler.cost()
    most_threads = runs if has_slow_steps else runs // RUNS_PER_THREAD
    threads = 1 if sampler.calls_python() else max(1, min(torch.get_num_threads(), most_threads))
    setting = settings_of_runs(rule)
    borders = np.zeros(0, np.int64) if setting is None else np.flatnonzero(np.diff(setting.numpy())) + 1
    mixes_settings = len(borders) > 0 and runs < min(batch, LEAST_SMALL_BATCH) * (len(borders) + 1)
    return [
        Share(
            first=first,
            last=last,
            batches=_batches(first, last, batch, borders[:0] if mixes_settings else borders),
            is_single=static(bool(sampler.cost()) and runs == 1),  # its step then stays in registers
            mixes_settings=static(mixes_settings),
            bits=np.empty(STRIP, np.uint64),
            lookaheads=np.empty((1, columns)),
            fetches_lookaheads=static(isinstance(sampler, Sweep) and len(sampler.states) >= MANY_STATES),
            registers=registers,
        )
        for first, last in itertools.pairwise(runs * k // threads for k in range(threads + 1))
    ]


def _batches(first: int, last: int, most: int, borders: Array) -> Array:
    """The runs between two borders are cut into batches of about one size, so that none is left very short."""
    edges = [first, *borders[(first < borders) & (borders < last)].tolist(), last]
    starts = []
    for low, high in itertools.pairwise(edges):
        even = math.ceil((high - low) / math.ceil((high - low) / most))
        starts.append(np.arange(low, high, min(most, SIMD_WIDTH * math.ceil(even / SIMD_WIDTH))))
    return np.concatenate([*starts, [last]])


def _batch(run_bytes: int, is_costly: bool) -> int:
    if is_costly:
        return int(np.clip(MATRIX_BATCH_BYTES // run_bytes, 1, MAX_BATCH))
    if run_bytes <= SMALL_RUN_BYTES:
        return int(np.clip(SMALL_BATCH_BYTES // run_bytes // SIMD_WIDTH * SIMD_WIDTH, LEAST_SMALL_BATCH, MAX_BATCH))
    return int(np.clip(TABLE_BATCH_BYTES // run_bytes, *LARGE_TABLE_BATCH))
