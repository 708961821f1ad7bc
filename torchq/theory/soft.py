"""The limit of soft Q-learning: the best values when each step also pays for the policy's entropy."""

import numpy as np
import scipy.special

from torchq.errors import ConvergenceError, NoSolutionError
from torchq.hints import Floats
from torchq.mdp.altering import altered
from torchq.mdp.model import MDP
from torchq.solvers.optimum import optimum
from torchq.theory.on_policy import action_values
from torchq.theory.recursion import Exact

MAX_ITERATIONS = 100
TOLERANCE = 1e-12  # of the values' size
LOOSEST = 1e-4  # of what a step pays, so that values that have run away do not pass for settled


def soft_optimum(mdp: MDP, gamma: float, temperature: float) -> Exact:
    """Soft policy iteration, from the hard optimum. The model keeps the last one."""
    try:
        return mdp.cached("soft", (gamma, temperature), lambda: _iterate(mdp, gamma, temperature))
    except NoSolutionError as reason:
        raise ConvergenceError(f"with the entropy's bonus, {reason}") from None


def _iterate(mdp: MDP, gamma: float, temperature: float) -> Exact:
    policy, _ = _softened(optimum(mdp, gamma).q, mdp, temperature)
    loosest = LOOSEST * (temperature + np.abs(mdp.mean_reward).max())
    for _ in range(MAX_ITERATIONS):
        bonus = temperature * scipy.special.entr(policy).sum(1, keepdims=True)
        values = optimum(altered(mdp.under(policy), bonus=bonus), gamma)
        q = action_values(mdp, values)
        policy, soft_maximum = _softened(q, mdp, temperature)
        if np.abs(soft_maximum - values.relative)[mdp.active].max() <= min(TOLERANCE * values.scale, loosest):
            return Exact(policy, q, values.level)
    raise ConvergenceError("the soft values grow without bound; lower gamma or the temperature")


def _softened(q: Floats, mdp: MDP, temperature: float) -> tuple[Floats, Floats]:
    """The [S,A] softmax policy, and the [S] soft maxima."""
    top = np.where(mdp.active, q.max(1), 0.0)
    with np.errstate(over="ignore"):
        weights = np.exp((q - top[:, None]) / temperature)
    totals = np.maximum(weights.sum(1), 1)
    return weights / totals[:, None], top + temperature * np.log(totals)
