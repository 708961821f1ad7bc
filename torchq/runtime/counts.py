"""Solves the outcomes that an agent has counted, with the solver and the empirical model that `fit` uses."""

import numpy as np
import torch

from torchq.errors import ConvergenceError, NoSolutionError
from torchq.hints import Floats
from torchq.mdp import empirical
from torchq.mdp.columns import Columns
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.rules.baselines import gradients
from torchq.rules.counting import COUNT, KEY, MEAN, SCATTER, Counting
from torchq.rules.rule import Rule
from torchq.solvers.average import PATIENT
from torchq.solvers.optimum import Optimum, optimum

JUST_BELOW = 1e-9  # relative to the values: how far an untried action ranks below those that were tried


def rows(counting: Counting, space: Space, run: int) -> Columns:
    """One row for each outcome that the run has seen, with rewards to be maximised."""
    entries = counting.entries[run, 1 : 1 + int(counting.used[run])].cpu().numpy()
    kept = entries[:, KEY] <= space.admissible.size * counting.landings  # all but the end state's own
    pair, landing = np.divmod(entries[:, KEY][kept].astype(np.int64) - 1, counting.landings)
    state, action = np.divmod(pair, space.n_actions)
    ended = landing == space.n_states
    landing[ended] = state[ended]
    return Columns(
        state=state,
        action=action,
        next_state=landing,
        reward=entries[:, MEAN][kept],
        terminated=ended,
        states=range(space.n_states),
        actions=range(space.n_actions),
        counts=entries[:, COUNT][kept].astype(np.int64),
        scatter=entries[:, SCATTER][kept],
    )


def visits(counting: Counting, space: Space) -> torch.Tensor:
    """[runs,S,A], each pair's number of samples."""
    entries = counting.entries[:, : int(counting.used.max()) + 1]
    pairs = ((entries[..., KEY].long() - 1) // counting.landings).clamp(min=0)
    totals = entries.new_zeros(len(entries), space.admissible.size + 1).scatter_add_(1, pairs, entries[..., COUNT])
    return totals[:, :-1].long().unflatten(1, space.shape)


def solution(rule: Rule, counting: Counting, space: Space) -> torch.Tensor:
    """[runs, width], the weights that solve each run's counts.

    An untried action ranks just below its state's others, and a state with no usable counts keeps its weights.
    """
    weights = rule.values.weights.cpu().numpy().copy()
    slopes = gradients(rule.baseline, rule.values.weights).cpu().numpy()
    for run in range(len(weights)):
        model = _model(counting, space, run)
        if model is not None:
            _write(weights[run], slopes[run], _solved(model, rule.gamma), model.episodic, rule.gamma, space)
    return torch.from_numpy(weights).to(rule.values.weights.device)


def _model(counting: Counting, space: Space, run: int) -> MDP | None:
    usable = empirical.usable_rows(rows(counting, space, run)._replace(scatter=None))
    return empirical.model_of_outcomes(usable, minimize=False) if len(usable.state) else None


def _solved(model: MDP, gamma: float) -> Optimum:
    try:
        return optimum(model, gamma)
    except NoSolutionError, ConvergenceError:
        if gamma < 1:
            raise
        return optimum(model, PATIENT)  # few samples can make a loop that the true model lacks


def _write(weights: Floats, slopes: Floats, best: Optimum, ends: bool, gamma: float, space: Space) -> None:
    """Writes Q less the constant at which the baseline, whose gradient is `slopes`, balances the level."""
    end = space.admissible.size
    q = best.q
    tried = q > -np.inf
    known = tried.any(1, keepdims=True) & space.admissible
    if (known != tried).any():
        worst = np.where(tried, q, np.inf).min(1, keepdims=True)
        q = np.where(tried, q, worst - JUST_BELOW * (np.abs(q[tried]).max() + abs(best.level) or 1))
    known = known.ravel()
    table = np.where(known, q.ravel(), weights[:end])
    baseline = np.sum(slopes[:end] * np.where(space.admissible.ravel(), table, 0))
    restoring = 1 - gamma + np.sum(slopes[:end] * known) + slopes[end]  # the decay rate of a constant error
    constant = (best.level - baseline) / restoring if restoring else 0.0
    weights[:end] = table + known * constant
    weights[end] = constant if ends else 0.0
