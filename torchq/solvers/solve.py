"""Exact optimal values and exact policy values, as users get them."""

import inspect
from collections.abc import Sequence
from typing import overload

import numpy as np
import torch

from torchq import checks
from torchq.errors import InputError
from torchq.hints import ByState, PolicyLike
from torchq.mdp.model import MDP
from torchq.solvers import induction, periods
from torchq.solvers.average import average_reward
from torchq.solvers.model import Model
from torchq.solvers.optimum import optimum, require_model
from torchq.solvers.periods import ByPeriod
from torchq.solvers.solutions import HorizonSolution, Solution
from torchq.solvers.total import chain_totals


@overload
def solve(mdp: MDP, gamma: float) -> Solution: ...
@overload
def solve(mdp: ByPeriod, gamma: float, *, horizon: int, final: ByState | None = None) -> HorizonSolution: ...
@overload
def solve(mdp: Sequence[MDP], gamma: float, *, final: ByState | None = None) -> HorizonSolution: ...
def solve(
    mdp: ByPeriod, gamma: float, *, horizon: int | None = None, final: ByState | None = None
) -> Solution | HorizonSolution:
    """Solves the Bellman equation to rounding error in every state, or raises: it never returns an unproved answer.

    Ties go to the lowest action, except at gamma = 1 with no horizon, where a policy that ends soon is preferred.

    Args:
        mdp: a model or, for one that changes by period, a list of models or a function from the period to one.
        gamma: the discount.
        horizon: a number of periods, for backward induction. A list of models implies it.
        final: the states' values after the last period, in the model's sign: a number, [S], or by label. An outcome
            that terminates gets none.
    """
    gamma = checks.discount(gamma)
    if _has_periods(mdp, horizon, final):
        models = periods.models_by_period(mdp, horizon)
        v, policy = induction.induct(models, gamma, periods.final_values(models[0], final))
        return HorizonSolution(torch.from_numpy(v), torch.from_numpy(policy), gamma, models)
    mdp = require_model(mdp)
    best = optimum(mdp, gamma)
    averaged = gamma == 1 and not mdp.episodic
    q = best.action_values(best.v, best.level if averaged else 0.0)
    return Solution(
        q=torch.from_numpy(mdp.signed(q)),
        v=torch.from_numpy(mdp.signed(best.v)),
        policy=torch.from_numpy(np.where(mdp.active, best.policy, -1)),
        residual=best.residual,
        average=mdp.signed(best.level) if averaged else None,
        gamma=gamma,
        model=mdp,
    )


def evaluate(
    mdp: ByPeriod, policy: PolicyLike, gamma: float, *, horizon: int | None = None, final: ByState | None = None
) -> torch.Tensor:
    """The values [S] of a policy, given in any form that `Space.policy_table` takes.

    The tensor has the attributes `residual` and `average`, as in `Solution`. At gamma = 1 in a model that can end,
    the value is infinite in a state from which the policy can go on gaining, or losing, for ever. In one that
    cannot, a relative value is infinite if it is past the range of float64.

    With a horizon, as in `solve`, the values are [T+1,S], and the policy may also have a row for each period.
    """
    gamma = checks.discount(gamma)
    if _has_periods(mdp, horizon, final):
        models = periods.models_by_period(mdp, horizon)
        tables = periods.policies_backwards(models, policy)
        return torch.from_numpy(induction.follow(models, gamma, periods.final_values(models[0], final), tables))
    mdp = require_model(mdp)
    followed = mdp.under(policy)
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


def _has_periods(mdp: object, horizon: int | None, final: object) -> bool:
    if horizon is not None or (isinstance(mdp, list | tuple) and all(isinstance(each, MDP) for each in mdp)):
        return True
    if final is not None or inspect.isfunction(mdp):
        raise InputError("final values, and a model that is a function of the period, need horizon=")
    return False


def _with_facts(values: torch.Tensor, residual: float, average: float | None) -> torch.Tensor:
    vars(values).update(residual=residual, average=average)
    return values
