"""Alias tables (Walker, 1977; Vose, 1991): one word of random bits picks an outcome with no search and no branch."""

import numpy as np
import torch

from torchq import memory
from torchq.errors import TooLargeError
from torchq.hints import Floats, Ints
from torchq.kernel import Array, Num, Part, index, integer, length
from torchq.kernel.bits import LOW_HALF, below, shift
from torchq.kernel.compiler import jit
from torchq.kernel.primitives import Static, static

LANDING = 1  # where a slot's fields begin
PAIR = 3
MAX_SLOTS = 2**31
SCRATCH_BYTES = 20  # per slot, while the tables are built

# Padding every group to the widest saves a lookup. It may enlarge the table by a quarter, or threefold if it is small.
MAX_PADDING = 1.25
MAX_SMALL_PADDING = 3
SMALL_TABLE = 2**14  # slots


class Alias(Part):
    """One distribution per group. A group owns a run of slots, and a slot holds a threshold and two entries.

    A slot's codes lie side by side, so a draw reads one cache line: the threshold, two landings, then two
    pairs unless the group settles the pair, then two outcomes unless the pair settles the reward.
    """

    first: Array  # [groups + 1]
    codes: Array  # [slots * stride]
    stride: Static
    rewards: Array  # by pair, or by outcome
    by_pair: Static

    def slot(self, group: Num, bits: Num) -> Num:
        """One of the group's slots, picked by the high half of the bits."""
        first = integer(self.first[index(group)])
        return first + ((integer(shift(bits, 32)) * (self.first[index(group + 1)] - first)) >> 32)

    def draw(self, group: Num, bits: Num) -> Num:
        """An entry of one of the group's slots, for `landing`, `pair` and `reward`."""
        return self.entry(self.slot(group, bits), bits)

    def entry(self, slot: Num, bits: Num) -> Num:
        """One of the slot's two, picked by the low half of the bits."""
        start = length(self.stride) * slot
        return start + below(bits, self.codes[index(start)])

    def landing(self, entry: Num) -> Num:
        return integer(self.codes[index(entry + LANDING)])

    def pair(self, entry: Num) -> Num:
        return integer(self.codes[index(entry + PAIR)])

    def reward(self, entry: Num, pair: Num) -> Num:
        return self.rewards[index(self.reward_place(entry, pair))]

    def reward_place(self, entry: Num, pair: Num) -> Num:
        return pair if len(self.by_pair) else self.codes[index(entry + length(self.stride) - 2)]


class EvenAlias(Alias):
    """Every group has the same number of slots, which saves a lookup."""

    slots: int

    def slot(self, group: Num, bits: Num) -> Num:
        return (((integer(group) << 32) + integer(shift(bits, 32))) * self.slots) >> 32


def alias_tables(offsets: Ints, probability: Floats, fields: list[Ints], rewards: Floats, by_pair: bool) -> Alias:
    """Group g draws among the outcomes `offsets[g]` to `offsets[g + 1]`; an empty group draws outcome 0.

    `fields` holds each outcome's landing and, optionally, its pair.
    """
    counts = np.maximum(np.diff(offsets), 1)
    widest = int(counts.max())
    stride = 1 + 2 * (len(fields) if by_pair else len(fields) + 1)
    room = max(MAX_PADDING * counts.sum(), min(MAX_SMALL_PADDING * counts.sum(), SMALL_TABLE))
    even = widest * len(counts) <= room
    first = np.arange(len(offsets)) * widest if even else np.concatenate([[0], counts.cumsum()])
    slots = int(first[-1])
    if slots >= MAX_SLOTS:
        raise TooLargeError(f"sampling needs {slots:,} slots, past the limit of {MAX_SLOTS:,}; use fewer outcomes")
    job = f"sampling from {len(probability):,} outcomes"
    memory.require((4 * stride + SCRATCH_BYTES) * slots, job, "use fewer states or outcomes")

    threshold = np.zeros(slots, np.uint32)
    chosen = np.zeros(2 * slots, np.int32)
    _fill(offsets.astype(np.int64), first, widest, probability, threshold, chosen)
    codes = np.empty((slots, stride), np.int32)
    codes[:, 0] = threshold.view(np.int32)
    codes[:, -2:] = chosen.reshape(-1, 2)
    for k, field in enumerate(fields):
        codes[:, 1 + 2 * k : 3 + 2 * k] = field[chosen].reshape(-1, 2)
    common = (
        torch.from_numpy(first.astype(np.int32)),
        torch.from_numpy(codes.ravel()),
        static(stride),
        torch.from_numpy(rewards),
        static(by_pair),
    )
    return EvenAlias(*common, widest) if even else Alias(*common)


@jit
def _fill(offsets: Ints, first: Ints, widest: int, probability: Floats, threshold: Ints, chosen: Ints) -> None:
    """Vose's method: each slot with too little mass is topped up from one with too much."""
    mass = np.empty(widest)
    light = np.empty(widest, np.int64)
    heavy = np.empty(widest, np.int64)
    for group in range(len(first) - 1):
        start = offsets[group]
        count = offsets[group + 1] - start
        base = first[group]
        slots = first[group + 1] - base
        lights = 0
        heavies = 0
        for slot in range(slots if count else 0):
            mass[slot] = probability[start + slot] * slots if slot < count else 0.0
            own = start + min(slot, count - 1)
            chosen[2 * (base + slot)] = own
            chosen[2 * (base + slot) + 1] = own
            if mass[slot] < 1:
                light[lights] = slot
                lights += 1
            else:
                heavy[heavies] = slot
                heavies += 1
        while lights and heavies:  # slots left over are full, to rounding, and hold one outcome twice
            slot = light[lights - 1]
            donor = heavy[heavies - 1]
            threshold[base + slot] = min(round(mass[slot] * 2**32), LOW_HALF)
            chosen[2 * (base + slot)] = start + donor
            mass[donor] += mass[slot] - 1
            if mass[donor] < 1:
                light[lights - 1] = donor
                heavies -= 1
            else:
                lights -= 1
