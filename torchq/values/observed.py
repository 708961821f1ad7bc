"""Value functions that are shown their states one at a time: under action masks, or on a continuous space."""

import math

import torch

from torchq.kernel import Array, Num, Part, derived, index, integer, length, real, where
from torchq.kernel.primitives import Count, happens, listed_add, listed_sum
from torchq.values.encoders import Encoder, encode
from torchq.values.functions import ActionScores, Linear, Observations, Tabular, ValueFunction

END = 0  # the end state of a continuous space, which has no numbered states before it
SLOTS = 2  # of each run: for the state that it is in, and the next


class Masks(Part):
    """Which actions an environment allows. This one allows all."""

    def show(self, seen: Observations, run: Num, state: Num) -> None:
        """Takes note of the mask in the state that the run sees."""

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        """-inf for an action that the mask forbids, else 0."""
        return -0.0


class LastTwoMasks(Masks):
    """Those of the last two states that each run was shown, the newer first."""

    states: Array  # [runs, 2]
    penalties: Array  # [runs, 2, actions]
    tables: int  # of each run

    @classmethod
    def new(cls, weights: torch.Tensor, runs: int, actions: int) -> LastTwoMasks:
        """With none seen yet."""
        states = weights.new_full((runs, 2), -1, dtype=torch.long)
        return cls(states, weights.new_zeros(runs, 2, actions), len(weights) // runs)

    def show(self, seen: Observations, run: Num, state: Num) -> None:
        row = index(run)
        self.states[row, 1] = self.states[row, 0]
        self.states[row, 0] = state
        for action in range(self.penalties.shape[2]):
            self.penalties[row, 1, action] = self.penalties[row, 0, action]
            self.penalties[row, 0, action] = where(seen.allowed[row, action], 0.0, -math.inf)

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        run = index(lane // self.tables)
        older = where(state == self.states[run, 1], self.penalties[run, 1, index(action)], 0.0)
        return where(state == self.states[run, 0], self.penalties[run, 0, index(action)], older)


class Masked(ValueFunction):
    """Adds masks to the value function that follows it among a class's bases."""

    masks: Masks

    def show(self, seen: Observations, run: Num, slot: Num) -> None:
        self.masks.show(seen, run, self.state_of(seen, run, slot))


class MaskedTabular(Masked, Tabular):
    """A table under an environment's action masks."""

    best_of = ValueFunction.best_of
    greedy = ValueFunction.greedy

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        return self.masks.penalty(lane, state, action)


class MaskedLinear(Masked, Linear):
    """Features under an environment's action masks."""

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        return self.penalties[index(self.pair(state, action))] + self.masks.penalty(lane, state, action)


class Continuous(Masked):
    """The rule sees a small stand-in space. State 0 is the end, and each run has two more, which hold features."""

    encoder: Encoder
    kept: Array = derived()  # [runs, actions]: scores, which cost too much to work out twice

    def state_of(self, seen: Observations, run: Num, slot: Num) -> Num:
        return 1 + SLOTS * run + (slot & 1)

    def stream_of(self, state: Num) -> Num:
        return 0

    def seldom_ties(self) -> bool:
        return True

    def keep_scores(self, scores: ActionScores, run: Num, state: Num) -> None:
        for action in range(length(self.actions)):
            self.kept[index(run), index(action)] = scores.score_of(self.weights, run, state, action)

    def kept_score(self, scores: ActionScores, run: Num, state: Num, action: Num) -> Num:
        return self.kept[index(run), index(action)]


class Dense(Continuous, MaskedLinear):
    """A row of features for each pair of the stand-in states."""

    def show(self, seen: Observations, run: Num, slot: Num) -> None:
        state = self.state_of(seen, run, slot)
        encode(self.encoder, seen.point, run, self.features, state)
        self.masks.show(seen, run, state)


class Sparse(Continuous):
    """Features that are 1 in a few columns and 0 in the others. All work is in proportion to those few."""

    active: Array = derived()  # [pairs, count]: those columns; all 0 for the end state
    count: Count
    end: int  # the end state's one column

    def show(self, seen: Observations, run: Num, slot: Num) -> None:
        state = self.state_of(seen, run, slot)
        encode(self.encoder, seen.point, run, self.active, state)
        self.masks.show(seen, run, state)

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        masked = self.masks.penalty(lane, state, action)
        return where((state == END) & (action > 0), -math.inf, masked) if happens(state == END) else masked

    def read(self, rows: Array, row: Num, pair: Num) -> Num:
        total = listed_sum(rows, row, self.active, pair, self.count)
        is_end = self.is_end(pair)
        return where(is_end, rows[index(row), index(self.end)], total) if happens(is_end) else total

    def add(self, rows: Array, row: Num, pair: Num, amount: Num) -> None:
        change = real(amount)
        if happens(self.is_end(pair)):
            rows[index(row), index(self.end)] += change * real(self.is_end(pair))
            change = change * (1 - real(self.is_end(pair)))
        listed_add(rows, row, self.active, pair, self.count, change)

    def is_end(self, pair: Num) -> Num:
        return pair < length(self.actions)

    def active_count(self) -> int:
        return length(self.count)

    def column(self, pair: Num, k: int) -> Num:
        return where(self.is_end(pair), self.end, integer(self.active[index(pair), index(k)]))

    def entry(self, pair: Num) -> Num:
        """The end state names its one column each time, with an equal share of 1."""
        return where(self.is_end(pair), 1 / length(self.count), 1.0)

    def add_cross(self, matrices: Array, lane: Num, pair: Num, other: Num, amount: Num) -> None:
        change = self.entry(pair) * self.entry(other) * amount
        for k in range(length(self.count)):
            for j in range(length(self.count)):
                matrices[index(lane), index(self.column(pair, k)), index(self.column(other, j))] += change
