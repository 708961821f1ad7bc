"""The values as a rule sees them.

Weights are [lanes, width]. A lane is one table of one run. After the last state comes the end state,
into which every terminated transition leads; it has one action.
"""

import math
from typing import Any

from torchq.kernel.parts import Part, derived
from torchq.kernel.primitives import Array, Num, index, length, segment_max, where
from torchq.kernel.vectors import add_outer, blend, dot


class Values(Part):
    """Q(state, action) = weights . psi(state, action).

    Methods that take `rows` work on any array shaped like the weights.
    """

    weights: Array
    actions: Any  # the number of actions, for `length`

    def pair(self, state: Num, action: Num) -> Num:
        return state * length(self.actions) + action

    def read(self, rows: Array, row: Num, pair: Num) -> Num:
        """rows[row] . psi"""
        raise NotImplementedError

    def add(self, rows: Array, row: Num, pair: Num, amount: Num) -> None:
        """rows[row] += amount * psi"""
        raise NotImplementedError

    def add_cross(self, matrices: Array, lane: Num, pair: Num, other: Num, amount: Num) -> None:
        """matrices[lane] += amount * outer(psi, the other pair's psi)"""
        raise NotImplementedError

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        """-inf for a pair that may not be taken, else 0."""
        return -0.0

    def of(self, lane: Num, pair: Num) -> Num:
        return self.read(self.weights, lane, pair)

    def value(self, lane: Num, state: Num, action: Num) -> Num:
        return self.of(lane, self.pair(state, action))

    def score(self, lane: Num, state: Num, action: Num) -> Num:
        """The value, or -inf for a pair that may not be taken."""
        return self.of(lane, self.pair(state, action)) + self.penalty(lane, state, action)

    def best_of(self, rows: Array, lane: Num, state: Num) -> Num:
        top = -math.inf
        for action in range(length(self.actions)):
            score = self.read(rows, lane, self.pair(state, action)) + self.penalty(lane, state, action)
            top = where(score > top, score, top)
        return top

    def best(self, lane: Num, state: Num) -> Num:
        return self.best_of(self.weights, lane, state)

    def greedy(self, lane: Num, state: Num) -> Num:
        """The first action with the best value."""
        choice, top = 0 * state, self.score(lane, state, 0)
        for action in range(1, length(self.actions)):
            score = self.score(lane, state, action)
            choice, top = where(score > top, action, choice), where(score > top, score, top)
        return choice


class Table(Values):
    """One weight per pair. An inadmissible pair holds -inf."""

    def read(self, rows: Array, row: Num, pair: Num) -> Num:
        return rows[index(row), index(pair)]

    def add(self, rows: Array, row: Num, pair: Num, amount: Num) -> None:
        rows[index(row), index(pair)] += amount

    def add_cross(self, matrices: Array, lane: Num, pair: Num, other: Num, amount: Num) -> None:
        matrices[index(lane), index(pair), index(other)] += amount

    def best_of(self, rows: Array, lane: Num, state: Num) -> Num:
        return segment_max(rows, lane, state, self.actions)


class MaskedTable(Table):
    """A table under the action mask that each lane's environment gave last."""

    penalties: Array  # [lanes, actions]

    best_of = Values.best_of

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        return self.penalties[index(lane), index(action)]


class Linear(Values):
    """A row of features per pair. The end state has a feature of its own."""

    features: Array = derived()  # [pairs, width]
    penalties: Array = derived()  # [pairs]

    def read(self, rows: Array, row: Num, pair: Num) -> Num:
        return dot(rows[index(row)], self.features[index(pair)])

    def add(self, rows: Array, row: Num, pair: Num, amount: Num) -> None:
        blend(rows, row, 1.0, amount, self.features[index(pair)])

    def add_cross(self, matrices: Array, lane: Num, pair: Num, other: Num, amount: Num) -> None:
        add_outer(
            matrices,
            lane,
            amount,
            self.features[index(pair)],
            self.features[index(other)],
        )

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        return self.penalties[index(self.pair(state, action))]
