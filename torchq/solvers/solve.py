"""Exact optimal values and exact policy values, as users get them."""

from dataclasses import dataclass

import numpy as np
import torch

from torchq import checks
from torchq.hints import PolicyLike
from torchq.mdp.model import MDP
from torchq.solvers.average import average_reward
from torchq.solvers.model import Model
from torchq.solvers.optimum import optimum, require_model
from torchq.solvers.total import chain_totals


@dataclass(frozen=True)
class Solution:
    """Optimal values in the user's sign. For a continuing model at gamma = 1 they are relative values."""

    q: torch.Tensor  # [S,A]
    v: torch.Tensor  # [S]; 0 in a state that has no action
    policy: torch.Tensor  # [S]; -1 in a state that has no action
    residual: float  # the largest violation of the Bellman equation
    average: float | None  # the best long-run average, for a continuing model at gamma = 1


def solve(mdp: MDP, gamma: float) -> Solution:
    """Solves the Bellman equation to rounding error in every state, or raises: it never returns an unproved answer.

    Ties go to the lowest action, except at gamma = 1, where a policy that ends soon is preferred.
    """
    gamma = checks.discount(gamma)
    best = optimum(mdp, gamma)
    averaged = gamma == 1 and not mdp.episodic
    q = best.action_values(best.v, best.level if averaged else 0.0)
    return Solution(
        q=torch.from_numpy(mdp.signed(q)),
        v=torch.from_numpy(mdp.signed(best.v)),
        policy=torch.from_numpy(np.where(mdp.active, best.policy, -1)),
        residual=best.residual,
        average=mdp.signed(best.level) if averaged else None,
    )


def evaluate(mdp: MDP, policy: PolicyLike, gamma: float) -> torch.Tensor:
    """The values [S] of a policy, given in any form that `Space.policy_table` takes.

    The tensor has the attributes `residual` and `average`, as in `Solution`. At gamma = 1 in a model that can end,
    the value is infinite in a state from which the policy can go on gaining, or losing, for ever. In one that
    cannot, a relative value is infinite if it is past the range of float64.
    """
    gamma = checks.discount(gamma)
    followed = require_model(mdp).under(policy)
    if gamma < 1:
        solution = solve(followed, gamma)
        return _with_facts(solution.v, solution.residual, None)
    chain = Model.of(followed)
    values = np.zeros(mdp.n_states)
    if mdp.with_free_loops_ended().episodic:
        values[mdp.active], residual = chain_totals(chain)
        average = None if mdp.episodic or not np.isfinite(values).all() else 0.0
    else:
        proof = average_reward(chain)
        values[mdp.active] = proof.high
        residual = proof.residual
        average = mdp.signed(proof.average)
    return _with_facts(torch.from_numpy(mdp.signed(values)), residual, average)


def _with_facts(values: torch.Tensor, residual: float, average: float | None) -> torch.Tensor:
    vars(values).update(residual=residual, average=average)
    return values
