"""What a learner converges to: the exact table, or the Galerkin root (42) of its features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray

from torchq import memory
from torchq.algorithms.agent import Agent
from torchq.errors import ConvergenceError, TooLargeError
from torchq.mdp import chains, graphs
from torchq.mdp.model import MDP

Floats = NDArray[np.floating]
MAX_WEIGHTS = 3000


@dataclass(frozen=True)
class Setting:
    """A learner on the model it samples, with the policy it bootstraps from and the one it explores with.

    A cell is a pair, or the end state, whose index follows the pairs'.
    """

    agent: Agent
    mdp: MDP
    sampling: str
    policy: Floats
    exploring: Floats

    @cached_property
    def learned(self) -> NDArray[np.bool_]:
        """[cells]: those that are updated without end."""
        if self.sampling == "sync":
            return np.append(self.mdp.admissible, self.mdp.episodic)
        visited = chains.reachability(self.mdp, self.exploring).visited
        return np.append(visited[:-1, None] & (self.exploring > 0), visited[-1])

    @cached_property
    def rates(self) -> Floats:
        """[cells]: visits per step in the long run."""
        if self.sampling == "sync":
            return self.learned * 1.0
        if (states := int(chains.reachability(self.mdp, self.exploring).visited.sum())) > MAX_WEIGHTS:
            raise TooLargeError(
                f"the stationary law is found for at most {MAX_WEIGHTS:,} states; this model has {states:,}"
            )
        return chains.visit_rates(self.mdp, self.exploring)

    @cached_property
    def mu(self) -> Floats:
        """[cells]"""
        if not self.agent.delta:
            return np.zeros(len(self.learned))
        return self.rates / self.rates.sum() if self.agent.mu is None else np.append(self.agent.mu.numpy(), 0.0)

    @cached_property
    def moves(self) -> scipy.sparse.csr_array:
        """From cells to the states and the end state."""
        end = scipy.sparse.csr_array(([1.0], [self.mdp.n_states], [0, 1]), (1, self.mdp.n_states + 1))
        return scipy.sparse.vstack([self.mdp.transitions(), end], "csr")

    @cached_property
    def choices(self) -> scipy.sparse.csr_array:
        """From the states and the end state to cells: the paper's S."""
        return scipy.sparse.block_diag([chains.selection(self.policy), [[1.0]]], "csr")

    @cached_property
    def target_chain(self) -> scipy.sparse.csr_array:
        """The chain of the policy being learned, over the states that it can lead the learner to."""
        chain = chains.state_chain(self.mdp, self.policy)
        kept = graphs.reachable(chain, np.append(self.learned[:-1].reshape(self.mdp.shape).any(1), self.learned[-1]))
        return chain[kept][:, kept]

    @cached_property
    def features(self) -> Floats:
        """[cells, m], in coordinates in which the learned pairs' features are independent.

        They are the agent's own where those are. Without a baseline the end state stays at 0, so it is left out.
        """
        layout, moving = self.agent.layout, np.append(self.learned[:-1], self.learned[-1] and self.agent.delta > 0)
        memory.require(
            100 * len(moving) * min(layout.size, moving.sum()),
            "the theory of this learner",
            "use fewer pairs or features",
        )
        if layout.tabular:
            return (np.arange(len(moving))[:, None] == np.flatnonzero(moving)) * 1.0
        if layout.size > MAX_WEIGHTS:
            raise TooLargeError(f"the theory handles at most {MAX_WEIGHTS:,} features; this agent has {layout.size:,}")
        own = self._own_features()[:, : layout.size + moving[-1]]
        whitened = own @ layout.whitener().numpy()[: own.shape[1]]
        _, sizes, directions = np.linalg.svd(whitened[moving], full_matrices=False)
        independent = sizes > 1e-7 * sizes[0]
        return (
            own
            if independent.sum() == own.shape[1] and np.linalg.cond(own[moving]) < 1e4
            else whitened @ directions[independent].T
        )

    @cached_property
    def embedding(self) -> Floats:
        """[k + 1, m], the map from those coordinates to the agent's own features, the end state's last."""
        if self.agent.layout.tabular:
            return self.features[np.append(self.mdp.admissible, True)]
        return np.linalg.lstsq(self.features[self.learned], self._own_features()[self.learned])[0].T

    def _own_features(self) -> Floats:
        return scipy.linalg.block_diag(self.agent.layout.sample.flatten(0, 1).numpy(), 1.0)

    def equations(self, bootstrap: float = 1) -> tuple[Floats, Floats]:
        """A = E[z (gamma psi' - psi - delta mu)'] and b = E[z r] where z is psi or its trace.

        `bootstrap` scales psi'.
        """
        psi, agent = self.features, self.agent
        weighted = psi * self.rates[:, None]
        if agent.lam:  # the model has one action, so its cells are its states
            continuing = self.moves * (1 - chains.reachability(self.mdp, self.exploring).restart)
            weighted = np.linalg.solve(np.eye(len(psi)) - agent.gamma * agent.lam * continuing.toarray().T, weighted)
        slopes = bootstrap * agent.gamma * (self.moves @ (self.choices @ psi)) - psi - agent.delta * self.mu @ psi
        return weighted.T @ slopes, weighted.T @ np.append(self.mdp.mean_reward, 0.0)

    def following(self, scores: Floats, keep_rates: bool = False) -> "Setting":
        """The setting of a learner whose values are these."""
        exploring = self.agent.exploring_policy(scores)
        policy = exploring if self.agent.on_policy else self.mdp.policy_table(scores.argmax(1))
        other = Setting(self.agent, self.mdp, self.sampling, policy, exploring)
        if keep_rates or np.array_equal(exploring, self.exploring):
            vars(other).update(
                {name: value for name, value in vars(self).items() if name not in ("policy", "choices", "target_chain")}
            )
        return other


@dataclass(frozen=True)
class Limit:
    setting: Setting
    table: Floats  # [S,A], to be maximised, and -inf where inadmissible
    end: float  # the end state's value

    @property
    def cells(self) -> Floats:
        return np.append(np.where(self.setting.mdp.admissible, self.table, 0), self.end)

    def offsets(self) -> Floats:
        """[runs]: what each run's limit adds to `table`, since entries that are never updated still count in
        <mu, H>.
        """
        agent, stale = self.setting.agent, ~self.setting.learned[:-1]
        if agent.mu is None or not agent.layout.tabular or not (weights := self.setting.mu[:-1] * stale).any():
            return np.zeros(agent.runs)
        pairs = np.flatnonzero(weights)
        held = agent.scores().flatten(1)[:, pairs].double().cpu().numpy() @ weights[pairs]
        return -agent.delta * held / (1 - agent.gamma + agent.delta * (1 - weights.sum()))


def unknown_target(agent: Agent) -> str:
    return f"{type(agent).__name__} has a rule of its own, and does not say what it converges to; define its `exact`"


def exact_setting(agent: Agent, mdp: MDP, sampling: str) -> Setting:
    exact = agent.exact(mdp)
    return Setting(agent, mdp, sampling, exact.policy, agent.exploring_policy(exact.q))


def limit(agent: Agent, mdp: MDP, sampling: str) -> Limit:
    """`mdp` is the model that the rule samples."""
    setting = exact_setting(agent, mdp, sampling)
    return _table_limit(setting) if agent.layout.tabular else _galerkin_root(setting)


def _table_limit(setting: Setting) -> Limit:
    agent, (_, q, level) = setting.agent, setting.agent.exact(setting.mdp)
    pairs = np.flatnonzero(setting.mu * setting.learned)
    mean, mass = setting.mu[pairs] @ np.append(q, 0.0)[pairs], setting.mu[pairs].sum()
    pull = 1 - agent.gamma + agent.delta * mass
    if not pull and not setting.mdp.episodic:
        raise ConvergenceError("at gamma = 1, mu must give weight to pairs that are visited, or H has no limit")
    constant = (level - agent.delta * mean) / pull if pull else 0.0  # (66), in a form that is exact as gamma nears 1
    return Limit(setting, q + constant, constant if agent.delta else 0.0)


def _galerkin_root(setting: Setting) -> Limit:
    """Newton's method, which is policy iteration; damped once it has had time to settle."""
    mdp = setting.mdp
    values = np.zeros(len(setting.learned))
    for attempt in range(200):
        drift, target = setting.equations()
        change = setting.features @ np.linalg.lstsq(-drift, target, rcond=1e-15)[0] - values
        values += change * (1 if attempt < 30 else 0.5)
        table = np.where(mdp.admissible, values[:-1].reshape(mdp.shape), -np.inf)
        if attempt and np.abs(change).max() <= 1e-10 * np.abs(values).max():
            return Limit(setting, table, float(values[-1]))
        setting = setting.following(table)
    raise ConvergenceError(
        "no root of the Galerkin equation (42) was found: the greedy policy keeps changing, "
        "so the learner may not settle either"
    )
