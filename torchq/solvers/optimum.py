"""A model's exact solution, in the form that the rest of torchq uses: signed to be maximised."""

import dataclasses
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from torchq.errors import InputError, NoSolutionError
from torchq.hints import Flags, Floats
from torchq.kernel.compiler import jit
from torchq.kernel.primitives import index
from torchq.mdp.model import MDP
from torchq.solvers import endings
from torchq.solvers.average import average_reward
from torchq.solvers.iteration import Proof, policy_iteration, require_finite
from torchq.solvers.model import Model, Policy, Rows, first_best
from torchq.solvers.total import total_reward


@dataclasses.dataclass(frozen=True, eq=False)
class Optimum:
    """A model's optimal policy and values, signed to be maximised.

    V is also given as `relative + level / (1 - gamma)`, which keeps its differences exact as gamma nears 1.
    At gamma = 1 the level is the average reward. In an episodic model it is 0. A state with no action has zeros.
    """

    rows: Rows
    gamma: float
    policy: Policy
    v: Floats
    relative: Floats
    level: float
    optimal: Flags  # [S,A], the actions that attain the maximum in the Bellman equation
    may_rest: Flags | None  # [S], for a total reward: where it is optimal to go on for ever at no reward
    residual: float

    @cached_property
    def q(self) -> Floats:
        """[S,A]: the optimal Q less the common level / (1 - gamma), and -inf where inadmissible."""
        return self.action_values(self.relative, self.level)

    @property
    def scale(self) -> float:
        """The size of the relative values and the level together, against which errors are measured."""
        return float(np.abs(self.relative).max() + abs(self.level))

    def action_values(self, values: Floats, level: float) -> Floats:
        """[S,A]: r - level + gamma * E[values(s')], from the optimal `values`, whole or relative."""
        return _action_values(self.rows, np.append(values, 0.0), self.gamma, level, self.optimal)

    def ends_properly(self, policies: Policy, among: Flags) -> Flags:
        """Which of some policies of optimal actions are also worth the optimum in these states.

        At gamma = 1, a free loop attains the maximum but earns nothing.
        """
        if self.may_rest is None:
            return np.ones(len(policies), bool)
        return np.asarray(~endings.stranded(self.rows, policies, np.append(~among, True), self.may_rest).any(1))


def optimum(mdp: MDP, gamma: float) -> Optimum:
    """A model's exact solution at a discount. The model caches it, for the last discount that was asked for."""
    return require_model(mdp).cached("optimum", gamma, lambda: _optimum(mdp, gamma))


def require_model(mdp: object) -> MDP:
    """The argument, which is refused unless it is an MDP."""
    if not isinstance(mdp, MDP):
        raise InputError(f"an exact solution needs an MDP; got {type(mdp).__name__}")
    return mdp


def _optimum(mdp: MDP, gamma: float) -> Optimum:
    model = Model.of(mdp)
    if gamma == 1:
        proof, may_rest = _undiscounted(mdp, model)
    else:
        proof = policy_iteration(model, gamma)
        may_rest = None
    require_finite(model, proof.high)
    policy = proof.policy if gamma == 1 else first_best(proof.tied, proof.tied)
    relative = proof.high
    level = proof.average
    if gamma < 1 and not mdp.episodic:  # measured from the smallest value, every state keeps its own precision
        smallest = np.abs(proof.high).argmin()
        relative = (proof.high - proof.high[smallest]) + (proof.low - proof.low[smallest])
        level = (1 - gamma) * float(proof.high[smallest])

    def on_all_states[Scalar: np.generic](part: NDArray[Scalar]) -> NDArray[Scalar]:
        if model.n_states == mdp.n_states:
            return part
        whole = np.zeros((mdp.n_states, *part.shape[1:]), part.dtype)
        whole[model.numbers] = part
        return whole

    return Optimum(
        rows=Rows.of(mdp),
        gamma=gamma,
        policy=on_all_states(policy),
        v=on_all_states(proof.high),
        relative=on_all_states(relative),
        level=level,
        optimal=on_all_states(proof.tied),
        may_rest=None if may_rest is None else on_all_states(may_rest),
        residual=proof.residual,
    )


def _undiscounted(mdp: MDP, model: Model) -> tuple[Proof, Flags | None]:
    """The total reward if the model can end, or if its free loops give it a finite one; otherwise the average."""
    ending = mdp.with_free_loops_ended()
    if ending.episodic:
        try:
            return total_reward(Model.of(ending))
        except NoSolutionError:
            if mdp.episodic:
                raise
    return average_reward(model), None


@jit
def _action_values(rows: Rows, values: Floats, gamma: float, level: float, optimal: Flags) -> Floats:
    """An optimal action gets exactly the state's value, and rounding lifts no other above it."""
    n_states, n_actions = optimal.shape
    q = np.full(optimal.shape, -np.inf)
    for state in range(n_states):
        for action in range(n_actions):
            pair = state * n_actions + action
            if optimal[state, action]:
                q[state, action] = values[state]
            elif rows.offsets[pair + 1] > rows.offsets[pair]:
                expected = 0.0
                for outcome in range(index(rows.offsets[pair]), index(rows.offsets[pair + 1])):
                    expected += rows.probability[outcome] * values[index(rows.landing[outcome])]
                q[state, action] = min(rows.reward[pair] - level + gamma * expected, values[state])
    return q
