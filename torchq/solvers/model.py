"""A model in the form that the solvers work on: bare arrays, in which every state has an action."""

import dataclasses
from collections.abc import Hashable
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from torchq.hints import Flags, Floats, Ints, Labels
from torchq.kernel.compiler import jit
from torchq.kernel.pool import shared_out
from torchq.kernel.primitives import index
from torchq.mdp.model import MDP

type Policy = Ints  # an action for each state

MAX_BAND = 40  # the longest move, along the order of the states, for which a banded LU is used


class Rows(NamedTuple):
    """A model's transitions, with a row for each pair.

    Row k owns the outcomes `offsets[k]` to `offsets[k + 1]`, and has the mean reward `reward[k]`.
    """

    offsets: Ints
    probability: Floats
    landing: NDArray[np.int32]  # the number of states stands for the end
    reward: Floats

    @classmethod
    def of(cls, mdp: MDP) -> Rows:
        """The rows of all of an MDP's pairs, which share its memory."""
        return cls(mdp.outcomes.offsets, mdp.outcomes.probability, mdp.outcomes.landing, mdp.mean_reward)

    def selected(self, chosen: Ints) -> Rows:
        """A copy of the chosen rows, in that order."""
        offsets = _offsets(self.offsets, chosen)
        rows = Rows(offsets, np.empty(offsets[-1]), np.empty(offsets[-1], np.int32), np.empty(len(chosen)))
        shared_out(_copy, (self, chosen, rows), len(chosen), offsets[-1])
        return rows


class DecimalRows(NamedTuple):
    """The same as `Rows`, in lists and decimals, for arithmetic of any precision."""

    offsets: list[int]
    probability: list[Decimal]
    landing: list[int]
    reward: list[Decimal]


@dataclasses.dataclass(frozen=True)
class Model:
    """A model in which every state has an action, and rewards are maximised.

    With one action it is a Markov chain with rewards, which is called a chain here.
    """

    rows: Rows
    n_actions: int
    episodic: bool
    numbers: Ints  # each state's index among the labels
    labels: Labels
    sign: float  # for messages: -1 if the user gave costs

    @classmethod
    def of(cls, mdp: MDP) -> Model:
        """An MDP without the states that have no action."""
        whole = cls(Rows.of(mdp), mdp.n_actions, mdp.episodic, np.arange(mdp.n_states), mdp.states, mdp.sign)
        return whole.restricted(mdp.active)

    @property
    def n_states(self) -> int:
        """The number of states, not counting the end."""
        return len(self.numbers)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of states and of actions."""
        return self.n_states, self.n_actions

    @property
    def admissible(self) -> Flags:
        """[S,A]: the pairs that have an outcome."""
        return (self.rows.offsets[1:] > self.rows.offsets[:-1]).reshape(self.shape)

    @cached_property
    def bandwidth(self) -> int:
        """A chain's longest move along the order of the states, or any number above MAX_BAND if it is that long."""
        return _bandwidth(self.rows)

    def name(self, state: int | np.integer) -> Hashable:
        """The user's label for a state."""
        return self.labels[self.numbers[state]]

    def pairs(self, policy: Policy) -> Ints:
        """[S]: the row that a policy takes in each state."""
        return np.arange(self.n_states) * self.n_actions + policy

    def following(self, policy: Policy) -> Model:
        """The chain of a policy."""
        if self.n_actions == 1:
            return self
        return dataclasses.replace(self, rows=self.rows.selected(self.pairs(policy)), n_actions=1)

    def paying(self, reward: Floats) -> Model:
        """The same moves, with another mean reward for each pair."""
        return dataclasses.replace(self, rows=self.rows._replace(reward=np.ascontiguousarray(reward)))

    def restricted(self, kept: Flags) -> Model:
        """The model on the kept states. A move to any other state ends."""
        if kept.all():
            return self
        count = np.count_nonzero(kept)
        continues = np.append(kept, False)  # by landing, the end last
        renumbered = np.where(continues, continues.cumsum() - 1, count).astype(np.int32)
        rows = self.rows.selected(np.flatnonzero(kept.repeat(self.n_actions)))
        rows = rows._replace(landing=renumbered[rows.landing])
        episodic = bool((rows.landing == count).any())
        return dataclasses.replace(self, rows=rows, episodic=episodic, numbers=self.numbers[kept])

    def transitions(self) -> scipy.sparse.csr_array:
        """A new matrix from pairs to landings, the end last."""
        offsets, probability, landing, reward = self.rows
        shape = len(reward), self.n_states + 1
        return scipy.sparse.csr_array((probability, landing, offsets.astype(np.int32)), shape, copy=True)

    def graph(self) -> scipy.sparse.csr_array:
        """The moves that any action can make, among the states and the end. The end has none."""
        offsets, probability, landing, _ = self.rows
        starts = np.append(offsets[:: self.n_actions], offsets[-1]).astype(np.int32)
        size = self.n_states + 1
        return scipy.sparse.csr_array((probability, landing, starts), (size, size), copy=True)


@jit
def _bandwidth(rows: Rows) -> int:
    size = len(rows.reward)
    band = 0
    for state in range(size):
        for outcome in range(index(rows.offsets[state]), index(rows.offsets[state + 1])):
            landing = rows.landing[outcome]
            band = max(band, abs(landing - state) if landing < size else 0)
        if band > MAX_BAND:
            break
    return band


@jit
def first_best(table: Floats | Flags, allowed: Flags) -> Policy:
    """Each row's argmax among its allowed entries, several times faster than NumPy's for short rows."""
    best = np.zeros(len(table), np.int64)
    for row in range(len(table)):
        top = -np.inf
        for column in range(table.shape[1]):
            if allowed[row, column] and table[row, column] > top:
                best[row] = column
                top = table[row, column]
    return best


@jit
def _offsets(offsets: Ints, chosen: Ints) -> Ints:
    packed = np.zeros(len(chosen) + 1, np.int64)
    for k, row in enumerate(chosen):
        packed[k + 1] = packed[k] + offsets[index(row + 1)] - offsets[index(row)]
    return packed


@jit
def _copy(source: Rows, chosen: Ints, target: Rows, first: int, last: int) -> None:
    for k in range(first, last):
        target.reward[k] = source.reward[index(chosen[k])]
        shift = source.offsets[index(chosen[k])] - target.offsets[k]
        for outcome in range(target.offsets[k], target.offsets[k + 1]):
            target.probability[index(outcome)] = source.probability[index(outcome + shift)]
            target.landing[index(outcome)] = source.landing[index(outcome + shift)]
