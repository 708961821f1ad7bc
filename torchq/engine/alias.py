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

THRESHOLD, LANDING, PAIR, FIELDS = 0, 1, 2, 3


class Alias(Part):
    """One distribution per group. A group owns a run of slots, and a slot holds two entries."""

    first: Array  # [groups + 1]
    codes: Array  # [entries * FIELDS], side by side so that a draw reads one cache line of them
    reward: Array  # [entries]

    def slot(self, group: Num, bits: Num) -> Num:
        first = integer(self.first[index(group)])
        return first + ((integer(shift(bits, 32)) * (self.first[index(group + 1)] - first)) >> 32)

    def draw(self, group: Num, bits: Num) -> Num:
        """An entry."""
        slot = self.slot(group, bits)
        return 2 * slot + below(bits, self.codes[index(2 * FIELDS * slot + THRESHOLD)])

    def landing(self, entry: Num) -> Num:
        return integer(self.codes[index(FIELDS * entry + LANDING)])

    def pair(self, entry: Num) -> Num:
        return integer(self.codes[index(FIELDS * entry + PAIR)])


class EvenAlias(Alias):
    """Every group has the same number of slots, which saves a lookup."""

    slots: int

    def slot(self, group: Num, bits: Num) -> Num:
        return integer(group) * self.slots + ((integer(shift(bits, 32)) * self.slots) >> 32)


def alias_tables(
    offsets: NDArray[Any],
    probability: NDArray[Any],
    landing: NDArray[Any],
    reward: NDArray[Any],
    pair: NDArray[Any] | None = None,
) -> Alias:
    """Group g draws among the outcomes `offsets[g]` to `offsets[g + 1]`. An empty group must never be drawn from."""
    counts = np.maximum(np.diff(offsets), 1)
    even = counts.max() * len(counts) <= max(1.25 * counts.sum(), min(3 * counts.sum(), 2**14))
    first = np.arange(len(offsets)) * counts.max() if even else np.concatenate([[0], counts.cumsum()])
    if first[-1] >= 2**31:
        raise TooLargeError(f"sampling needs {first[-1]:,} slots, past the limit of {2**31:,}; use fewer outcomes")
    memory.require(56 * first[-1], f"sampling from {len(probability):,} outcomes", "use fewer states or outcomes")
    threshold, chosen = np.zeros(first[-1], np.uint32), np.zeros(2 * first[-1], np.int32)
    _fill(offsets.astype(np.int64), first, probability, threshold, chosen)
    codes = np.zeros((len(chosen), FIELDS), np.int32)
    codes[::2, THRESHOLD], codes[:, LANDING], codes[:, PAIR] = (
        threshold.view(np.int32),
        landing[chosen],
        0 if pair is None else pair[chosen],
    )
    tables = [torch.from_numpy(array) for array in (first.astype(np.int32), codes.ravel(), reward[chosen])]
    return EvenAlias(*tables, int(counts.max())) if even else Alias(*tables)  # type: ignore[call-arg]


@jit
def _fill(offsets: Any, first: Any, probability: Any, threshold: Any, chosen: Any) -> None:
    widest = np.diff(first).max()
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
