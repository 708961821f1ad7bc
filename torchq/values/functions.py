"""The value function as a rule sees it.

Weights are [lanes, width]. A lane is one table of one run. After the last state comes the end state,
into which every terminated transition leads; it has one action.
"""

import abc
from typing import Protocol

import torch

from torchq.kernel import Array, Num, Part, blend, derived, dot, index, length, where, zeros_like
from torchq.kernel.compiler import shared
from torchq.kernel.primitives import Count
from torchq.kernel.vectors import add_outer, segment_argmax, segment_max
from torchq.mdp.space import Space


class Observations(Part):
    """What each run sees of a simulator, an environment or a user's loop."""

    position: Array  # [runs]: the state, in a finite space
    point: Array  # [runs, coordinates], in a continuous one
    allowed: Array  # [runs, actions]

    @classmethod
    def new(cls, space: Space, runs: int) -> Observations:
        """On the CPU, with every action allowed."""
        point = torch.zeros(runs, space.n_coordinates, dtype=torch.float64)
        return cls(torch.zeros(runs, dtype=torch.long), point, torch.ones(runs, space.n_actions, dtype=torch.bool))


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

    # For a rule that is shown its states one at a time. The state of step t is in the slot t, and the next in t + 1.

    def show(self, seen: Observations, run: Num, slot: Num) -> None:
        """Works out what it needs of the state that the run sees, such as its features."""

    def state_of(self, seen: Observations, run: Num, slot: Num) -> Num:
        """The number by which the rule knows that state."""
        return seen.position[index(run)]

    def stream_of(self, state: Num) -> Num:
        """A number by which each state of a sweep gets bits of its own. It must not depend on the run's place."""
        return state

    # For exploration, which reads each of a state's scores several times.

    def seldom_ties(self) -> bool:
        """Whether it is rare for two actions to have the same value."""
        return False

    def keep_scores(self, scores: ActionScores, run: Num, state: Num) -> None:
        """Comes before `kept_score`."""

    def kept_score(self, scores: ActionScores, run: Num, state: Num, action: Num) -> Num:
        return scores.score_of(self.weights, run, state, action)

    # For a table or tiles, whose psi is 0 but in a few columns.

    def active_count(self) -> int:
        return 1

    def column(self, pair: Num, k: int) -> Num:
        """The k-th of those."""
        return pair

    def entry(self, pair: Num) -> Num:
        """What psi is in each."""
        return 1.0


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

    def greedy(self, lane: Num, state: Num) -> Num:
        return segment_argmax(self.weights, lane, state, self.actions)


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
