"""Alias tables (Walker, 1977; Vose, 1991): one word of random bits picks an outcome with no search and no branch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import memory
from torchq.errors import TooLargeError
from torchq.kernel.bits import below, shift
from torchq.kernel.compiler import jit
from torchq.kernel.parts import Part
from torchq.kernel.primitives import Array, Num, index, integer

LANDING, PAIR = 1, 3  # where a slot's fields begin


class Alias(Part):
    """One distribution per group. A group owns a run of slots, and a slot holds a threshold and two entries.

    A slot's codes lie side by side, so a draw reads one cache line: the threshold, two landings, then two
    pairs unless the group settles the pair, then two outcomes unless the pair settles the reward.
    """

    first: Array  # [groups + 1]
    codes: Array  # [slots * stride]
    stride: int
    rewards: Array  # by pair, or by outcome
    by_pair: Any  # a tuple, so that the choice is compiled in; empty for rewards by outcome

    def slot(self, group: Num, bits: Num) -> Num:
        first = integer(self.first[index(group)])
        return first + ((integer(shift(bits, 32)) * (self.first[index(group + 1)] - first)) >> 32)

    def draw(self, group: Num, bits: Num) -> Num:
        """An entry."""
        start = self.stride * self.slot(group, bits)
        return start + below(bits, self.codes[index(start)])

    def landing(self, entry: Num) -> Num:
        return integer(self.codes[index(entry + LANDING)])

    def pair(self, entry: Num) -> Num:
        return integer(self.codes[index(entry + PAIR)])

    def reward(self, entry: Num, pair: Num) -> Num:
        return self.rewards[index(pair if len(self.by_pair) else self.codes[index(entry + self.stride - 2)])]


class EvenAlias(Alias):
    """Every group has the same number of slots, which saves a lookup."""

    slots: int

    def slot(self, group: Num, bits: Num) -> Num:
        return integer(group) * self.slots + ((integer(shift(bits, 32)) * self.slots) >> 32)


def alias_tables(
    offsets: NDArray[Any], probability: NDArray[Any], fields: list[NDArray[Any]], rewards: NDArray[Any], by_pair: bool
) -> Alias:
    """Group g draws among the outcomes `offsets[g]` to `offsets[g + 1]`; an empty group draws outcome 0.

    `fields` holds each outcome's landing and, optionally, its pair.
    """
    counts, stride = np.maximum(np.diff(offsets), 1), 1 + 2 * (len(fields) + (not by_pair))
    even = counts.max() * len(counts) <= max(1.25 * counts.sum(), min(3 * counts.sum(), 2**14))
    first = np.arange(len(offsets)) * counts.max() if even else np.concatenate([[0], counts.cumsum()])
    if first[-1] >= 2**31:
        raise TooLargeError(f"sampling needs {first[-1]:,} slots, past the limit of {2**31:,}; use fewer outcomes")
    memory.require(
        (4 * stride + 20) * first[-1], f"sampling from {len(probability):,} outcomes", "use fewer states or outcomes"
    )
    threshold, chosen = np.zeros(first[-1], np.uint32), np.zeros(2 * first[-1], np.int32)
    _fill(offsets.astype(np.int64), first, int(counts.max()), probability, threshold, chosen)
    codes = np.empty((first[-1], stride), np.int32)
    codes[:, 0], codes[:, -2:] = threshold.view(np.int32), chosen.reshape(-1, 2)
    for k, field in enumerate(fields):
        codes[:, 1 + 2 * k : 3 + 2 * k] = field[chosen].reshape(-1, 2)
    common = (
        torch.from_numpy(first.astype(np.int32)),
        torch.from_numpy(codes.ravel()),
        stride,
        torch.from_numpy(rewards),
        ((),) * by_pair,
    )
    return EvenAlias(*common, int(counts.max())) if even else Alias(*common)


@jit
def _fill(offsets: Any, first: Any, widest: int, probability: Any, threshold: Any, chosen: Any) -> None:
    mass, light, heavy = np.empty(widest), np.empty(widest, np.int64), np.empty(widest, np.int64)
    for group in range(len(first) - 1):
        start, count, base, slots = (
            offsets[group],
            offsets[group + 1] - offsets[group],
            first[group],
            first[group + 1] - first[group],
        )
        lights = heavies = 0
        for slot in range(slots if count else 0):
            mass[slot] = probability[start + slot] * slots if slot < count else 0.0
            chosen[2 * (base + slot)] = chosen[2 * (base + slot) + 1] = start + min(slot, count - 1)
            if mass[slot] < 1:
                light[lights], lights = slot, lights + 1
            else:
                heavy[heavies], heavies = slot, heavies + 1
        while lights and heavies:  # slots left over are full, to rounding, and hold one outcome twice
            slot, donor = light[lights - 1], heavy[heavies - 1]
            threshold[base + slot], chosen[2 * (base + slot)] = min(round(mass[slot] * 2**32), 2**32 - 1), start + donor
            mass[donor] += mass[slot] - 1
            if mass[donor] < 1:
                light[lights - 1], heavies = donor, heavies - 1
            else:
                lights -= 1
