"""The CPU loop for many runs of a table that outgrows the cache, where learning does not sway the trajectory.

A batch's runs first draw a long strip of steps together, so that their misses in the alias table overlap. Then each run
learns from its own strip, so that its table alone fills the cache, and fetches what the steps ahead will need.
"""

from typing import NamedTuple

import numpy as np

from torchq.engine.samplers import Continuing, FixedWalk, Sampler
from torchq.kernel import Array, index, length
from torchq.kernel.bits import mix, tick
from torchq.kernel.compiler import shared
from torchq.kernel.parts import tensors
from torchq.kernel.simd import SIMD_WIDTH, prefetch
from torchq.kernel.varying import fixed
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment
from torchq.values.functions import Tabular

LEAST_TABLE_BYTES = 2**19
LEAST_RUNS = 4  # of a thread
BATCH = 16  # runs
STEPS = 2**16  # of a strip
AHEAD = 16  # steps, at which a table's entries are fetched; the outcome that names them is fetched at twice that


class Strips(NamedTuple):
    """One thread's runs and scratch space."""

    first: int
    last: int
    position: Array  # [BATCH]
    entries: Array  # [BATCH, steps] of the alias table
    tables: tuple[Array, ...]  # the rule's arrays that are laid out like its weights
    lanes: int  # of each run

    @classmethod
    def new(cls, rule: Rule, runs: int, first: int, last: int) -> Strips:
        """The rows are padded, so that they do not all fall in the same sets of the cache."""
        weights = rule.values.weights
        alike = [each for _, each, _ in tensors(rule) if (each.shape, each.dtype) == (weights.shape, weights.dtype)]
        tables = tuple(table.numpy() for table in alike if table.is_contiguous())
        entries = np.empty((BATCH, STEPS + SIMD_WIDTH), np.int64)
        return cls(first, last, np.empty(BATCH, np.int64), entries, tables, len(weights) // runs)


def gains(rule: Rule, sampler: Sampler, runs: int) -> bool:
    """Whether this loop applies, and is the quicker one for a thread of so many runs."""
    is_large = isinstance(rule.values, Tabular) and rule.values.weights[0].nbytes >= LEAST_TABLE_BYTES
    never_ends = isinstance(sampler, FixedWalk) and isinstance(sampler.episodes, Continuing)
    return is_large and never_ends and runs >= LEAST_RUNS


def walk(rule: Rule, sampler: FixedWalk, keys: Array, strips: Strips, done: int, until: int) -> None:
    """It gives what `cpu.walk` would."""
    most = strips.entries.shape[1] - SIMD_WIDTH
    for low in range(strips.first, strips.last, BATCH):
        count = min(BATCH, strips.last - low)
        for start in range(done + 1, until + 1, most):
            steps = min(most, until + 1 - start)
            for k in range(count):
                strips.position[k] = sampler.position[low + k]
            for step in range(steps):
                shared_bits = tick(start + step)
                for k in range(count):
                    entry = sampler.outcomes.draw(strips.position[index(k)], mix(keys[index(low + k)] + shared_bits))
                    strips.entries[index(k), index(step)] = entry
                    strips.position[index(k)] = sampler.outcomes.landing(entry)
            for run in range(low, low + count):
                entries = strips.entries[run - low]
                for step in range(steps):
                    if step + 2 * AHEAD < steps:
                        prefetch(sampler.outcomes.codes, entries[index(step + 2 * AHEAD)] + 1)
                        _fetch(rule, sampler, strips, run, entries[index(step + AHEAD)])
                    now = Moment(run, start + step, mix(keys[index(run)] + tick(start + step)))
                    sampler.advance(fixed(rule, run, now.time), now, entries[index(step)])


@shared
def _fetch(rule: Rule, sampler: FixedWalk, strips: Strips, run: int, entry: int) -> None:
    """The step's reward, its pair in each table, and the values of its next state."""
    weights = rule.values.weights
    actions = length(rule.values.actions)
    pair = sampler.outcomes.pair(entry)
    ahead = sampler.outcomes.landing(entry) * actions
    prefetch(sampler.outcomes.rewards, pair)
    for lane in range(run * strips.lanes, (run + 1) * strips.lanes):
        row = lane * weights.shape[1]
        prefetch(weights, row + ahead)
        prefetch(weights, row + ahead + actions - 1)
        for table in strips.tables:
            prefetch(table, row + pair)
