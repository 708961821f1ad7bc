"""A model in the form that the solvers work on: bare arrays, in which every state has an action."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from torchq.kernel.compiler import jit
from torchq.kernel.pool import shared_out
from torchq.kernel.primitives import index
from torchq.mdp.model import MDP

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Policy = NDArray[np.int64]

MAX_BAND = 40


class Rows(NamedTuple):
    """Row k (a pair) owns the outcomes `offsets[k]` to `offsets[k + 1]`, and has the mean reward `reward[k]`."""

    offsets: NDArray[np.int64]
    probability: Floats
    landing: NDArray[np.int32]  # the number of states stands for the end
    reward: Floats

    @classmethod
    def of(cls, mdp: MDP) -> "Rows":
        return cls(mdp.outcomes.offsets, mdp.outcomes.probability, mdp.outcomes.landing, mdp.mean_reward)

    def selected(self, chosen: NDArray[np.int64]) -> "Rows":
        offsets = _offsets(self.offsets, chosen)
        rows = Rows(offsets, np.empty(offsets[-1]), np.empty(offsets[-1], np.int32), np.empty(len(chosen)))
        shared_out(_copy, (self, chosen, rows), len(chosen), offsets[-1])
        return rows


@dataclasses.dataclass(frozen=True)
class Model:
    """With one action it is a Markov chain with rewards, which is called a chain here."""

    rows: Rows
    n_actions: int
    episodic: bool
    numbers: NDArray[np.int64]  # each state's index among the labels
    labels: Sequence[Any]
    sign: float  # for messages: -1 if the user gave costs

    @classmethod
    def of(cls, mdp: MDP) -> "Model":
        whole = cls(Rows.of(mdp), mdp.n_actions, mdp.episodic, np.arange(mdp.n_states), mdp.states, mdp.sign)
        return whole.restricted(mdp.active)

    @property
    def n_states(self) -> int:
        return len(self.numbers)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_states, self.n_actions

    @property
    def admissible(self) -> Flags:
        return (self.rows.offsets[1:] > self.rows.offsets[:-1]).reshape(self.shape)

    @cached_property
    def bandwidth(self) -> int:
        """A chain's longest move along the order of the states, or any number above MAX_BAND if it is that long."""
        return _bandwidth(self.rows)

    def name(self, state: Any) -> Any:
        return self.labels[self.numbers[state]]

    def pairs(self, policy: Policy) -> NDArray[np.int64]:
        return np.arange(self.n_states) * self.n_actions + policy

    def following(self, policy: Policy) -> "Model":
        """The chain of a policy."""
        if self.n_actions == 1:
            return self
        return dataclasses.replace(self, rows=self.rows.selected(self.pairs(policy)), n_actions=1)

    def paying(self, reward: Floats) -> "Model":
        return dataclasses.replace(self, rows=self.rows._replace(reward=np.ascontiguousarray(reward)))

    def restricted(self, kept: Flags) -> "Model":
        """The model on the kept states. A move to any other state ends."""
        if kept.all():
            return self
        count = np.count_nonzero(kept)
        renumbered = np.where(np.append(kept, False), np.append(kept, False).cumsum() - 1, count).astype(np.int32)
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
        return scipy.sparse.csr_array((probability, landing, starts), (self.n_states + 1,) * 2, copy=True)


@jit
def _bandwidth(rows: Any) -> int:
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
def first_best(table: Any, allowed: Any) -> Any:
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
def _offsets(offsets: Any, chosen: Any) -> Any:
    packed = np.zeros(len(chosen) + 1, np.int64)
    for k, row in enumerate(chosen):
        packed[k + 1] = packed[k] + offsets[index(row + 1)] - offsets[index(row)]
    return packed


@jit
def _copy(source: Any, chosen: Any, target: Any, first: int, last: int) -> None:
    for k in range(first, last):
        target.reward[k] = source.reward[index(chosen[k])]
        shift = source.offsets[index(chosen[k])] - target.offsets[k]
        for outcome in range(target.offsets[k], target.offsets[k + 1]):
            target.probability[index(outcome)] = source.probability[index(outcome + shift)]
            target.landing[index(outcome)] = source.landing[index(outcome + shift)]
