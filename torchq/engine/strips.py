"""The CPU loop for tables that outgrow the cache, where learning does not sway the trajectory.

Steps are drawn ahead of the learning, so that what they need can be fetched in time. The runs of a batch take turns to
learn from a strip of steps. Beside each update one later step is drawn, for each run in turn, so that the misses in
the alias table overlap with one another and with the learning.
"""

from typing import NamedTuple

import numpy as np
import torch

from torchq import memory
from torchq.engine.samplers import FixedWalk, Sampler
from torchq.kernel import Array, index, integer, length
from torchq.kernel.bits import mix, tick
from torchq.kernel.compiler import shared
from torchq.kernel.parts import tensors
from torchq.kernel.simd import SIMD_WIDTH, prefetch
from torchq.kernel.varying import fixed
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment
from torchq.values.functions import Tabular

LEAST_BYTES = 2**25  # of a table, times the number of tables to the fourth; a fit to where this loop overtakes
UNREAD = "tuner_before", "exploration_scores"  # tables that a step on a fixed walk does not touch
BATCH = 16  # runs
AHEAD = 16  # steps, at which a table's entries are fetched
RING = 2**17  # steps at most, a power of 2. It holds two strips.
VISITS = 4  # to each pair in a strip, which are enough to repay bringing the table into the cache

PAIR = 0  # the columns of a drawn step
LANDING = 1
REWARD = 2  # its place among the alias table's


class Strips(NamedTuple):
    """One thread's runs and scratch space."""

    first: int
    last: int
    bits: Array  # [batch], for each run's next draw
    slots: Array  # [batch], which those bits have picked
    drawn: Array  # [batch, steps, 3], by the step's time modulo `ring`
    ring: int
    tables: tuple[Array, ...]  # see `_tables`
    lanes: int  # of each run

    @classmethod
    def new(cls, rule: Rule, runs: int, first: int, last: int) -> Strips:
        """The rings are padded, so that they do not all fall in the same sets of the cache."""
        tables = tuple(table.numpy() for table in _tables(rule))
        bits = memory.aligned_zeros((BATCH,), np.uint64)
        slots = memory.aligned_zeros((BATCH,), np.int64)
        lanes, width = rule.values.weights.shape
        ring = min(RING, 1 << (2 * (VISITS * width + AHEAD)).bit_length())
        drawn = np.empty((min(BATCH, last - first), ring + SIMD_WIDTH, 3), np.int32)
        return cls(first, last, bits, slots, drawn, ring, tables, lanes // runs)


def gains(rule: Rule, sampler: Sampler) -> bool:
    """Whether this loop applies, and is the quicker one."""
    if not (isinstance(rule.values, Tabular) and isinstance(sampler, FixedWalk)):
        return False
    return rule.values.weights[0].nbytes * len(_tables(rule)) ** 4 >= LEAST_BYTES


def _tables(rule: Rule) -> list[torch.Tensor]:
    """The arrays in which a step reads its pair's entry. Each has a row for each lane, or one for all."""
    weights = rule.values.weights
    shapes = weights.shape, weights[:1].shape
    return [
        table
        for name, table, _ in tensors(rule)
        if table.shape in shapes and table.dtype == weights.dtype and table.is_contiguous() and name not in UNREAD
    ]


def walk(rule: Rule, sampler: FixedWalk, keys: Array, strips: Strips, done: int, until: int) -> None:
    """It gives what `cpu.walk` would."""
    steps = strips.ring // 2 - AHEAD  # of a strip
    for low in range(strips.first, strips.last, BATCH):
        count = min(BATCH, strips.last - low)
        for k in range(count):
            _pick_slot(sampler, keys[low + k], strips, k, done + 1, sampler.position[low + k])
        drawing = done + 1  # the time of the next draw
        turn = 0  # and whose it is
        while drawing <= min(done + steps + AHEAD, until):
            for k in range(count):
                _draw(sampler, keys[index(low + k)], strips, k, drawing)
            drawing += 1
        for start in range(done + 1, until + 1, steps):
            for k in range(count):
                run = low + k
                for time in range(start, min(start + steps, until + 1)):
                    if drawing <= until:
                        _draw(sampler, keys[index(low + turn)], strips, turn, drawing)
                        turn = turn + 1 if turn + 1 < count else 0
                        drawing += turn == 0
                    if time + AHEAD <= until:
                        _fetch(rule, sampler, strips, run, _drawn(strips, k, time + AHEAD))
                    pair, landing, reward = _drawn(strips, k, time)
                    now = Moment(run, time, mix(keys[index(run)] + tick(time)))
                    sampler.take(fixed(rule, run, time), now, pair, landing, sampler.outcomes.rewards[index(reward)])


@shared
def _pick_slot(sampler: FixedWalk, key: int, strips: Strips, k: int, time: int, state: int) -> None:
    """The first half of a draw for the batch's k-th run. It starts to fetch what the second will read."""
    outcomes = sampler.outcomes
    bits = mix(key + tick(time))
    slot = outcomes.slot(state, bits)
    prefetch(outcomes.codes, slot * length(outcomes.stride))
    prefetch(outcomes.codes, (slot + 1) * length(outcomes.stride) - 1)
    strips.bits[index(k)] = bits
    strips.slots[index(k)] = slot


@shared
def _draw(sampler: FixedWalk, key: int, strips: Strips, k: int, time: int) -> None:
    """Finishes a draw, and begins the run's next."""
    outcomes = sampler.outcomes
    bits = strips.bits[index(k)]
    entry = outcomes.entry(strips.slots[index(k)], bits)
    pair = outcomes.pair(entry)
    landing = outcomes.landing(entry)
    _pick_slot(sampler, key, strips, k, time + 1, sampler.episodes.next_state(landing, bits))
    step = strips.drawn[index(k), index(time & (strips.ring - 1))]
    step[PAIR] = pair
    step[LANDING] = landing
    step[REWARD] = outcomes.reward_place(entry, pair)


@shared
def _drawn(strips: Strips, k: int, time: int) -> tuple[int, int, int]:
    step = strips.drawn[index(k), index(time & (strips.ring - 1))]
    return integer(step[PAIR]), integer(step[LANDING]), integer(step[REWARD])


@shared
def _fetch(rule: Rule, sampler: FixedWalk, strips: Strips, run: int, step: tuple[int, int, int]) -> None:
    """The step's reward, its pair in each table, and the values of its next state."""
    pair, landing, reward = step
    weights = rule.values.weights
    actions = length(rule.values.actions)
    prefetch(sampler.outcomes.rewards, reward)
    for lane in range(run * strips.lanes, (run + 1) * strips.lanes):
        row = lane * weights.shape[1]
        prefetch(weights, row + landing * actions)
        prefetch(weights, row + landing * actions + actions - 1)
        for table in strips.tables:
            prefetch(table, row + pair if len(table) > 1 else pair)
