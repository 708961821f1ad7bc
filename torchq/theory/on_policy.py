"""The limit of a rule that learns the values of its own exploration."""

import numpy as np

from torchq.errors import ConvergenceError
from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.rules.exploration import EpsilonGreedy, Exploration
from torchq.solvers.optimum import Optimum, optimum
from torchq.theory.recursion import Exact, exploring_policy

MAX_ITERATIONS = 1000
TOLERANCE = 1e-11  # of a state's own values
ROUNDING = 1e-15  # of the largest value
DAMPING = 0.7  # shrinks the step whenever the change fails to


def fixed_point(mdp: MDP, gamma: float, exploration: Exploration, algorithm: str) -> Exact:
    """The policy that explores as its own values say. The model keeps the last one."""
    return mdp.cached("on-policy", (gamma, exploration), lambda: _iterate(mdp, gamma, exploration, algorithm))


def action_values(mdp: MDP, values: Optimum) -> Floats:
    """[S,A], as `Exact.q`, from the solution of the model under a policy."""
    ahead = mdp.transitions() @ np.append(values.relative, 0.0)
    return np.where(mdp.admissible, (mdp.mean_reward - values.level + values.gamma * ahead).reshape(mdp.shape), -np.inf)


def _iterate(mdp: MDP, gamma: float, exploration: Exploration, algorithm: str) -> Exact:
    """Damped policy iteration."""
    policy = exploring_policy(exploration, mdp, optimum(mdp, gamma).q)
    step = 1.0
    last_change = np.inf
    for _ in range(MAX_ITERATIONS):
        values = optimum(mdp.under(policy), gamma)
        q = action_values(mdp, values)
        direction = exploring_policy(exploration, mdp, q) - policy
        advantage = np.where(mdp.admissible, q - values.relative[:, None], 0)
        change = np.abs((direction * advantage).sum(1))  # a move between tied actions adds nothing
        own_scale = (policy * np.abs(np.where(mdp.admissible, q, 0))).sum(1) + abs(values.level)
        if (change <= TOLERANCE * own_scale + ROUNDING * values.scale).all():
            return Exact(policy, q, values.level)
        if change.max() >= last_change and not isinstance(exploration, EpsilonGreedy):
            step *= DAMPING
        policy = np.maximum(policy + step * direction, 0)
        last_change = change.max()
    raise ConvergenceError(
        f"{algorithm} has no fixed point that iteration finds with {exploration}; "
        "give the gain as a number, or raise the temperature"
    )
