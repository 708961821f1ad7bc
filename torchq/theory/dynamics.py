"""The mean dynamics of a recursion while its policies stand still."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg
import scipy.sparse

from torchq import memory
from torchq.errors import TooLargeError
from torchq.hints import Flags, Floats
from torchq.mdp import chains, graphs
from torchq.mdp.model import MDP
from torchq.theory.own_update import Update
from torchq.theory.recursion import Recursion
from torchq.values.features import FeatureLayout

MAX_WEIGHTS = 3000
BYTES_PER_ENTRY = 100  # of the table of features, with all that is derived from it
INDEPENDENT = 1e-7  # a singular value of the whitened features that counts, relative to the largest
WELL_CONDITIONED = 1e4  # up to this condition number, the theory works in the learner's own coordinates
FROM_THE_VALUES = "policy", "cells", "choices", "target_chain", "own"  # attributes of `Dynamics`


@dataclass(frozen=True)
class Dynamics:
    """A recursion, with the [S,A] policy that it bootstraps from and the one that it explores with.

    A cell is a pair, or the end state, whose index follows the pairs'.
    """

    recursion: Recursion
    policy: Floats
    exploring: Floats
    cells: Floats | None = None  # the values at which a rule's own update is linearised

    @classmethod
    def at_exact(cls, recursion: Recursion) -> Dynamics:
        """With the policies of a table that has converged."""
        return cls(recursion, recursion.exact.policy, recursion.exploring_policy(recursion.exact.q))

    def at(self, scores: Floats, end: float = 0.0, keep_rates: bool = False) -> Dynamics:
        """With the policies of a learner whose [S,A] values, and whose value of the end state, are these."""
        exploring = self.recursion.exploring_policy(scores)
        cells = np.append(np.where(self.mdp.admissible, scores, 0), end)
        if self.recursion.update:
            policy = self.recursion.update.policy(cells)
        else:
            policy = exploring if self.recursion.on_policy else self.mdp.policy_table(scores.argmax(1))
        other = Dynamics(self.recursion, policy, exploring, cells)
        if keep_rates or np.array_equal(exploring, self.exploring):
            vars(other).update({name: value for name, value in vars(self).items() if name not in FROM_THE_VALUES})
        return other

    @property
    def mdp(self) -> MDP:
        return self.recursion.mdp

    @cached_property
    def learned(self) -> Flags:
        """[cells]: those that are updated without end."""
        if self.recursion.synchronous:
            return np.append(self.mdp.admissible, self.mdp.episodic)
        visited = chains.reachability(self.mdp, self.exploring).visited
        return np.append(visited[:-1, None] & (self.exploring > 0), visited[-1])

    @property
    def learned_pairs(self) -> Flags:
        """[S,A]: `learned`, without the end state."""
        return self.learned[:-1].reshape(self.mdp.shape)

    @cached_property
    def rates(self) -> Floats:
        """[cells]: visits per step in the long run."""
        if self.recursion.synchronous:
            return self.learned.astype(float)
        states = int(chains.reachability(self.mdp, self.exploring).visited.sum())
        if states > MAX_WEIGHTS:
            raise TooLargeError(
                f"the stationary law is found for at most {MAX_WEIGHTS:,} states; this model has {states:,}"
            )
        return chains.visit_rates(self.mdp, self.exploring)

    @cached_property
    def mu(self) -> Floats:
        """[cells]: the baseline's law in the long run; zeros if there is no baseline."""
        if not self.recursion.delta:
            return np.zeros(len(self.learned))
        if self.recursion.mu is None:
            return self.rates / self.rates.sum()
        return np.append(self.recursion.mu, 0.0)

    @cached_property
    def baseline(self) -> Floats:
        """[cells]: its gradient. In a table, the cells that are never updated are left to `Limit.offsets`."""
        return self.recursion.delta * self.mu * (self.learned | (not self.recursion.layout.tabular))

    @cached_property
    def own(self) -> Update:
        """A rule's own update, at `cells`."""
        assert self.recursion.update
        assert self.cells is not None
        return self.recursion.update.at(self.cells, float(self.baseline @ self.cells))

    @cached_property
    def moves(self) -> scipy.sparse.csr_array:
        """The transition matrix from cells to the states and the end state."""
        end = scipy.sparse.csr_array(([1.0], [self.mdp.n_states], [0, 1]), (1, self.mdp.n_states + 1))
        return scipy.sparse.vstack([self.mdp.transitions(), end], "csr")

    @cached_property
    def choices(self) -> scipy.sparse.csr_array:
        """The policy as a matrix from the states and the end state to cells: the paper's S."""
        return scipy.sparse.block_diag([chains.selection(self.policy), [[1.0]]], "csr")

    @cached_property
    def target_chain(self) -> scipy.sparse.csr_array:
        """The chain of the policy being learned, over the states that it can lead the learner to."""
        chain = chains.state_chain(self.mdp, self.policy)
        kept = graphs.reachable(chain, np.append(self.learned_pairs.any(1), self.learned[-1]))
        return chain[kept][:, kept]

    @cached_property
    def features(self) -> Floats:
        """[cells, m], in coordinates in which the learned pairs' features are independent.

        They are the learner's own where those are. Without a baseline the end state stays at 0, so it is left out.
        """
        layout = self.recursion.layout
        end_moves = bool(self.learned[-1]) and self.recursion.delta > 0
        moving = np.append(self.learned[:-1], end_moves)
        entries = len(moving) * min(layout.size, moving.sum())
        memory.require(BYTES_PER_ENTRY * entries, "the theory of this learner", "use fewer pairs or features")
        if layout.tabular:
            return (np.arange(len(moving))[:, None] == np.flatnonzero(moving)).astype(float)
        if layout.size > MAX_WEIGHTS:
            raise TooLargeError(f"the theory handles at most {MAX_WEIGHTS:,} features; this agent has {layout.size:,}")
        own = self._own_features()[:, : layout.size + end_moves]
        whitened = own @ layout.whitener().numpy()[: own.shape[1]]
        _, sizes, directions = np.linalg.svd(whitened[moving], full_matrices=False)
        independent = sizes > INDEPENDENT * sizes[0]
        if independent.sum() == own.shape[1] and np.linalg.cond(own[moving]) < WELL_CONDITIONED:
            return own
        return whitened @ directions[independent].T

    @cached_property
    def embedding(self) -> Floats:
        """[k + 1, m], the map from those coordinates to the learner's own features, the end state's last."""
        if self.recursion.layout.tabular:
            return self.features[np.append(self.mdp.admissible, True)]
        return np.linalg.lstsq(self.features[self.learned], self._own_features()[self.learned])[0].T

    def mean_update(self, bootstrap: float = 1) -> tuple[Floats, Floats]:
        """A and b in the mean update A @ weights + b.

        A = E[z (gamma psi' - psi - delta mu)'] and b = E[z r], where z is psi or its trace. `bootstrap` scales psi'.
        """
        gamma = self.recursion.gamma
        psi = self.features
        weighted: Floats = psi * self.rates[:, None]
        if self.recursion.update:
            assert self.cells is not None
            own = self.own
            slopes = own.slopes @ psi + np.outer(own.by_level, self.baseline @ psi)
            at_zero = own.mean - own.slopes @ self.cells - own.by_level * (self.baseline @ self.cells)
            return weighted.T @ slopes, weighted.T @ at_zero
        if self.recursion.lam:
            weighted = np.linalg.solve(np.eye(len(psi)) - gamma * self.recursion.lam * self._traced().T, weighted)
        slopes = bootstrap * gamma * (self.moves @ (self.choices @ psi)) - psi - self.recursion.delta * self.mu @ psi
        return weighted.T @ slopes, weighted.T @ np.append(self.mdp.mean_reward, 0.0)

    def _traced(self) -> Floats:
        """[cells, cells]: the chance of going from one to the other with the trace kept.

        A restart cuts it, and off policy so does an action that is not the policy's.
        """
        kept = self.exploring if self.recursion.on_policy else self.exploring * (self.policy > 0)
        continuing = self.moves * (1 - chains.reachability(self.mdp, self.exploring).restart)
        return (continuing @ scipy.sparse.block_diag([chains.selection(kept), [[1.0]]], "csr")).toarray()

    def _own_features(self) -> Floats:
        assert isinstance(self.recursion.layout, FeatureLayout)
        return scipy.linalg.block_diag(self.recursion.layout.sample.flatten(0, 1).numpy(), 1.0)
