"""Exact optimal values and exact policy values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from torchq import checks
from torchq.errors import InputError
from torchq.mdp import undiscounted
from torchq.mdp.evaluation import EPSILON
from torchq.mdp.iteration import Optimum, policy_iteration
from torchq.mdp.model import MDP


@dataclass(frozen=True)
class Solution:
    """Optimal values in the user's sign. For a continuing model at gamma = 1 they are relative values."""

    q: torch.Tensor  # [S,A]
    v: torch.Tensor  # [S]; 0 in a state that has no action
    policy: torch.Tensor  # [S]; -1 in a state that has no action
    residual: float  # the largest violation of the Bellman equation
    average: float | None  # the best long-run average, for a continuing model at gamma = 1


def solve(mdp: MDP, gamma: float) -> Solution:
    """Solves the Bellman equation to rounding error, or raises: it never returns an unconverged answer.

    Ties go to the lowest action, except that at gamma = 1 a policy that ends is preferred.
    """
    gamma = checks.discount(gamma)
    policy, values, q = optimum(mdp, gamma)
    best = np.where(mdp.active, row_max(q), 0.0)
    residual = float(np.abs(best - values.relative)[mdp.active].max())
    common = values.level / (1 - gamma) if gamma < 1 else 0.0
    return Solution(
        q=torch.from_numpy(mdp.sign * (q + common) + 0.0),
        v=torch.from_numpy(mdp.sign * np.where(mdp.active, best + common, 0.0) + 0.0),
        policy=torch.from_numpy(np.where(mdp.active, policy, -1)),
        residual=residual,
        average=mdp.sign * values.level + 0.0 if gamma == 1 and not mdp.episodic else None,
    )


def evaluate(mdp: MDP, policy: Any, gamma: float) -> torch.Tensor:
    """The values [S] of a policy given as [S] actions or [S,A] probabilities.

    The tensor has the attributes `residual` and `average`, as in `Solution`. At gamma = 1 in an episodic
    model, the value is infinite in a state from which the policy can go on paying for ever.
    """
    followed = _model(mdp).under(policy)
    if checks.discount(gamma) == 1 and mdp.episodic:
        totals = undiscounted.policy_totals(followed)
        finite = np.where(np.isfinite(totals), totals, 0.0)
        residuals = (followed.mean_reward + followed.transitions()[:, :-1] @ finite - finite)[np.isfinite(totals)]
        values, facts = torch.from_numpy(mdp.sign * totals + 0.0), (float(np.abs(residuals).max(initial=0)), None)
    else:
        solution = solve(followed, gamma)
        values, facts = solution.v, (solution.residual, solution.average)  # type: ignore[assignment]
    vars(values).update(residual=facts[0], average=facts[1])
    return values


def optimum(mdp: MDP, gamma: float) -> Optimum:
    """The solution in the solver's own form. The model keeps the last one."""
    return _model(mdp).remembered("optimum", gamma, lambda: _optimum(mdp, gamma))


def row_max(table: Any) -> Any:
    """`table.max(-1)`, several times faster than NumPy's for short rows."""
    top = table[..., 0].copy()
    for column in range(1, table.shape[-1]):
        np.maximum(top, table[..., column], out=top)
    return top


def _optimum(mdp: MDP, gamma: float) -> Optimum:
    if gamma == 1:
        return undiscounted.total_reward(mdp) if mdp.episodic else undiscounted.average_reward(mdp)
    _, values, q = policy_iteration(mdp, gamma)
    return Optimum((q >= row_max(q)[:, None] - 16 * EPSILON * values.scale).argmax(1), values, q)


def _model(mdp: Any) -> MDP:
    if not isinstance(mdp, MDP):
        raise InputError(f"an exact solution needs an MDP; got {type(mdp).__name__}")
    return mdp
