"""The value function as a rule sees it.

Weights are [lanes, width]. A lane is one table of one run. After the last state comes the end state,
into which every terminated transition leads; it has one action.
"""

import abc
from typing import Protocol

from torchq.kernel import Array, Num, Part, blend, derived, dot, index, length, where, zeros_like
from torchq.kernel.compiler import shared
from torchq.kernel.primitives import Count, segment_max
from torchq.kernel.vectors import add_outer


class ActionScores(Protocol):
    """Something that ranks a state's actions."""

    def score_of(self, rows: Array, lane: Num, state: Num, action: Num) -> Num:
        """The action's score under the weights `rows`, or -inf if it may not be taken."""


@shared
def best_action(scores: ActionScores, rows: Array, lane: Num, state: Num, actions: Count) -> tuple[Num, Num]:
    """The first action with the highest score, and that score."""
    choice = zeros_like(state)
    top = scores.score_of(rows, lane, state, 0)
    for action in range(1, length(actions)):
        score = scores.score_of(rows, lane, state, action)
        better = score > top
        choice = where(better, action, choice)
        top = where(better, score, top)
    return choice, top


class ValueFunction(Part):
    """Q(state, action) = weights . psi(state, action), where psi is the pair's feature vector.

    Methods that take `rows` work on any array shaped like the weights.
    """

    weights: Array
    actions: Count

    @abc.abstractmethod
    def read(self, rows: Array, row: Num, pair: Num) -> Num:
        """rows[row] . psi"""

    @abc.abstractmethod
    def add(self, rows: Array, row: Num, pair: Num, amount: Num) -> None:
        """rows[row] += amount * psi"""

    @abc.abstractmethod
    def add_cross(self, matrices: Array, lane: Num, pair: Num, other: Num, amount: Num) -> None:
        """matrices[lane] += amount * outer(psi, the other pair's psi)"""

    def pair(self, state: Num, action: Num) -> Num:
        """The pair's index."""
        return state * length(self.actions) + action

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        """-inf for a pair that may not be taken, else 0."""
        return -0.0  # the one number whose addition the compiler may drop

    def of(self, lane: Num, pair: Num) -> Num:
        """The value of a pair, by its index."""
        return self.read(self.weights, lane, pair)

    def value(self, lane: Num, state: Num, action: Num) -> Num:
        """Q(state, action)"""
        return self.of(lane, self.pair(state, action))

    def score_of(self, rows: Array, lane: Num, state: Num, action: Num) -> Num:
        """`score`, under other weights."""
        return self.read(rows, lane, self.pair(state, action)) + self.penalty(lane, state, action)

    def score(self, lane: Num, state: Num, action: Num) -> Num:
        """The value, or -inf for a pair that may not be taken."""
        return self.score_of(self.weights, lane, state, action)

    def best_of(self, rows: Array, lane: Num, state: Num) -> Num:
        """`best`, under other weights."""
        return best_action(self, rows, lane, state, self.actions)[1]

    def best(self, lane: Num, state: Num) -> Num:
        """The largest of the state's scores."""
        return self.best_of(self.weights, lane, state)

    def greedy(self, lane: Num, state: Num) -> Num:
        """The first action with the best score."""
        return best_action(self, self.weights, lane, state, self.actions)[0]


class Tabular(ValueFunction):
    """One weight per pair. An inadmissible pair holds -inf."""

    def read(self, rows: Array, row: Num, pair: Num) -> Num:
        return rows[index(row), index(pair)]

    def add(self, rows: Array, row: Num, pair: Num, amount: Num) -> None:
        rows[index(row), index(pair)] += amount

    def add_cross(self, matrices: Array, lane: Num, pair: Num, other: Num, amount: Num) -> None:
        matrices[index(lane), index(pair), index(other)] += amount

    def best_of(self, rows: Array, lane: Num, state: Num) -> Num:
        return segment_max(rows, lane, state, self.actions)


class MaskedTabular(Tabular):
    """A table under the action mask that each lane's environment gave last."""

    penalties: Array  # [lanes, actions]

    best_of = ValueFunction.best_of

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        return self.penalties[index(lane), index(action)]


class Linear(ValueFunction):
    """A row of features per pair. The end state has a feature of its own."""

    features: Array = derived()  # [pairs, width]
    penalties: Array = derived()  # [pairs]

    def read(self, rows: Array, row: Num, pair: Num) -> Num:
        return dot(rows[index(row)], self.features[index(pair)])

    def add(self, rows: Array, row: Num, pair: Num, amount: Num) -> None:
        blend(rows, row, 1.0, amount, self.features[index(pair)])

    def add_cross(self, matrices: Array, lane: Num, pair: Num, other: Num, amount: Num) -> None:
        add_outer(matrices, lane, amount, self.features[index(pair)], self.features[index(other)])

    def penalty(self, lane: Num, state: Num, action: Num) -> Num:
        return self.penalties[index(self.pair(state, action))]
