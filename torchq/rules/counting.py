"""Counts outcomes in place of an update. `runtime/counts.py` solves the counts when the values are needed."""

from collections.abc import Mapping

import numpy as np
import torch

from torchq import checks, memory
from torchq.errors import InputError, TooLargeError
from torchq.hints import Floats, Ints
from torchq.kernel import Array, Num, derived, index, integer, real, where
from torchq.kernel.bits import stirred, word
from torchq.kernel.compiler import jit, shared
from torchq.kernel.primitives import happens, narrow
from torchq.mdp.space import Space
from torchq.rules.gains import GlobalGain, Updatable
from torchq.rules.steps import Schedule
from torchq.rules.transition import Moment, Progress, Transition

# The columns of an entry.
KEY = 0  # 1 + pair * landings + landing
COUNT = 1
MEAN = 2  # of the rewards
SCATTER = 3  # their sum of squared deviations
MAX_KEYS = 2**53  # that a float64 tells apart

# Spare entries. A loop stops before they could run out, so few of them would make many stops.
SPARE_IN_ALL = 2**22
SPARE_PER_RUN = 2**10, 2**16  # at least, and at most
LOW_WATER = 8  # the table grows once less than this fraction of it is spare


@shared
def first_slot(key: Num, keys: int, slots: int) -> Num:
    """Where the search for a key starts. The slots are a power of 2 in number."""
    return key if keys < slots else integer(stirred(word(key))) & (slots - 1)


class Counting(GlobalGain):
    """A hash table for each run, with an entry for each pair and landing that has occurred, in the order of that.

    Entry 0 stays empty. Its memory is taken from the system only as it is filled.
    """

    entries: Array  # [runs, capacity, 4]
    used: Array  # [runs]: the last entry
    slots: Array = derived()  # [runs, slots]: an entry, or 0
    landings: int
    keys: int  # the largest

    @classmethod
    def new(cls, schedule: Schedule, space: Space, runs: int) -> Counting:
        """With no room yet; see `grown`."""
        landings = space.n_states + 1
        keys = (space.admissible.size + 1) * landings
        if keys >= MAX_KEYS:
            raise TooLargeError(f"{space} has too many possible outcomes to count; use RelativeQ")
        zero = torch.zeros((), dtype=torch.float64)
        return cls(
            schedule, zero.expand(runs, 1, 4), zero.long().expand(runs), zero.int().expand(runs, 1), landings, keys
        )

    def apply(self, rule: Updatable, now: Moment, step: Transition, error: Num) -> None:
        run = index(now.run)
        entry = index(self.entry_of(run, 1 + step.pair * self.landings + step.next_state))
        count = self.entries[run, entry, COUNT] + 1
        deviation = step.reward - self.entries[run, entry, MEAN]
        mean = self.entries[run, entry, MEAN] + deviation / count  # exact, if the reward is always the same
        self.entries[run, entry, COUNT] = count
        self.entries[run, entry, MEAN] = mean
        self.entries[run, entry, SCATTER] += deviation * (step.reward - mean)

    def absorb(self, rule: Updatable, now: Moment, step: Transition, next_pair: Num, error: Num) -> None:
        """As Zap's gains have it."""
        self.apply(rule, now, step, error)

    def entry_of(self, run: Num, key: Num) -> Num:
        """Finds the key's entry, or adds one."""
        slot = first_slot(key, self.keys, self.slots.shape[1])
        entry = integer(self.slots[run, index(slot)])
        while happens(self.entries[run, index(entry), KEY] != key):
            is_new = entry == 0
            self.used[run] += is_new
            entry = where(is_new, self.used[run], entry)
            self.slots[run, index(slot)] = narrow(entry)
            held = where(is_new, real(key), self.entries[run, index(entry), KEY])
            self.entries[run, index(entry), KEY] = held
            slot = where(held == key, slot, (slot + 1) & (self.slots.shape[1] - 1))
            entry = integer(self.slots[run, index(slot)])
        return entry

    # On the host.

    def couples_pairs(self) -> bool:
        return True

    def safe_steps(self, progress: Progress, pairs: int) -> int | None:
        """How many steps cannot overflow any run's table; None if no number can."""
        capacity = self.entries.shape[1]
        if capacity > self.keys:
            return None
        spare = capacity - 2 - int(self.used.max())  # the end state's entry comes on top of a step's
        return spare // (pairs if progress.synchronous else 1)

    def grown(self, progress: Progress, pairs: int) -> tuple[torch.Tensor, torch.Tensor] | None:
        """Larger `entries` and `slots`, if those are needed for the steps to come."""
        runs, capacity, _ = self.entries.shape
        used = int(self.used.max())
        per_step = pairs if progress.synchronous else 1
        has_room = capacity > self.keys or capacity - 2 - used >= max(per_step, capacity // LOW_WATER)
        if has_room and self.slots.shape[1] > capacity:
            return None
        spare = max(int(np.clip(SPARE_IN_ALL // runs, *SPARE_PER_RUN)), used // 2, 2 * per_step)
        capacity = min(used + 2 + spare, self.keys + 1)
        count = 1 << (capacity * 3 // 2).bit_length()
        job = f"counting {used:,} different outcomes in each of {runs:,} runs"
        memory.require(runs * (32 * capacity + 4 * count), job, "lower runs, or use relq")
        entries = memory.aligned_zeros((runs, capacity, 4), np.float64)
        entries[:, : used + 1] = self.entries[:, : used + 1].cpu().numpy()
        slots = memory.aligned_zeros((runs, count), np.int32)
        _fill_slots(entries, self.used.cpu().numpy(), self.keys, slots)
        return torch.from_numpy(entries).to(self.used.device), torch.from_numpy(slots).to(self.used.device)

    def check_state(self, state: Mapping[str, torch.Tensor], space: Space) -> None:
        """Refuses counts that are about to be loaded, unless they are of this space."""
        entries = state["gain_entries"].cpu().numpy()
        used = state["gain_used"].cpu().numpy()
        if entries.ndim != 3 or entries.shape[::2] != self.entries.shape[::2] or used.shape != self.used.shape:
            raise InputError(f"the counts have the shape {list(entries.shape)}, which is not that of this agent's")
        checks.whole("gain_used", used.min(), 0)
        checks.whole("gain_used", used.max(), 0, min(entries.shape[1] - 1, self.keys))
        place = np.arange(entries.shape[1])
        filled = (place > 0) & (place <= used[:, None])
        key = checks.indices("the counts' keys", entries[filled, KEY] - 1, self.keys)
        known = np.append(space.admissible, True)[key // self.landings]
        if entries[~filled].any() or not (known.all() and (entries[filled, COUNT] >= 1).all()):
            raise InputError("the counts are damaged, or hold a pair that is inadmissible here")


@jit
def _fill_slots(entries: Floats, used: Ints, keys: int, slots: Ints) -> None:
    for run in range(len(used)):
        for entry in range(1, used[run] + 1):
            slot = first_slot(np.int64(entries[run, entry, KEY]), keys, slots.shape[1])
            while slots[run, slot]:
                slot = (slot + 1) & (slots.shape[1] - 1)
            slots[run, slot] = entry
