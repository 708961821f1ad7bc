"""Solves the outcomes that an agent has counted, with the solver and the empirical model that `fit` uses."""

import numpy as np
import torch

from torchq.errors import ConvergenceError, NoSolutionError
from torchq.hints import Flags, Floats
from torchq.mdp import empirical
from torchq.mdp.columns import Columns
from torchq.mdp.space import Space
from torchq.rules.baselines import gradients
from torchq.rules.counting import COUNT, KEY, MEAN, SCATTER, Counting
from torchq.rules.rule import Rule
from torchq.solvers.average import PATIENT
from torchq.solvers.model import MAX_BAND
from torchq.solvers.optimum import separate_optima

OUTCOMES_AT_ONCE = 2**18  # of small models that are solved side by side, which spares the calls' overhead
JUST_BELOW = 1e-9  # relative to the values: how far an untried action ranks below those that were tried


def rows(counting: Counting, space: Space, runs: range) -> Columns:
    """One row for each outcome that those runs have seen, with rewards to be maximised.

    Each run has its own copy of the states, after those of the run before it.
    """
    used = counting.used[runs.start : runs.stop].cpu().numpy()
    entries = counting.entries[runs.start : runs.stop, 1 : 1 + used.max()].cpu().numpy()
    last_key = space.admissible.size * counting.landings  # the end state's own come after it
    kept = (entries[..., KEY] > 0) & (entries[..., KEY] <= last_key)
    pair, landing = np.divmod(entries[..., KEY][kept].astype(np.int64) - 1, counting.landings)
    state, action = np.divmod(pair, space.n_actions)
    ended = landing == space.n_states
    landing[ended] = state[ended]
    if len(runs) > 1:
        first = np.repeat(np.arange(len(runs)) * space.n_states, kept.sum(1))
        state += first
        landing += first
    return Columns(
        state=state,
        action=action,
        next_state=landing,
        reward=entries[..., MEAN][kept],
        terminated=ended,
        states=range(len(runs) * space.n_states),
        actions=range(space.n_actions),
        counts=entries[..., COUNT][kept].astype(np.int64),
        scatter=entries[..., SCATTER][kept],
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
    together = 1
    if rule.gamma < 1 and space.n_states <= MAX_BAND:  # the solver is then as quick on many as on one
        together = max(1, OUTCOMES_AT_ONCE // max(int(counting.used.max()), 1))
    for first in range(0, len(weights), together):
        runs = range(first, min(first + together, len(weights)))
        usable = empirical.usable_rows(rows(counting, space, runs))
        if len(usable.state):
            q, level = _solved(usable, rule.gamma, len(runs))
            ends = np.bincount(usable.state[usable.terminated] // space.n_states, minlength=len(runs)) > 0
            lanes = slice(runs.start, runs.stop)
            _write(weights[lanes], slopes[lanes], q, level, ends, rule.gamma, space)
    return torch.from_numpy(weights).to(rule.values.weights.device)


def _solved(usable: Columns, gamma: float, runs: int) -> tuple[Floats, Floats]:
    model = empirical.model_of_outcomes(usable, minimize=False)
    try:
        return separate_optima(model, gamma, runs)
    except (NoSolutionError, ConvergenceError):
        if gamma < 1:
            raise
        return separate_optima(model, PATIENT, runs)  # few samples can make a loop that the true model lacks


def _write(weights: Floats, slopes: Floats, q: Floats, level: Floats, ends: Flags, gamma: float, space: Space) -> None:
    """Writes q plus the constant at which the baseline, whose gradient is `slopes`, balances the level."""
    pairs = space.admissible.size
    tried = q > -np.inf
    known = tried.any(2, keepdims=True) & space.admissible
    if (known != tried).any():
        worst = np.where(tried, q, np.inf).min(2, keepdims=True)
        size = np.where(tried, np.abs(q), 0).max((1, 2), keepdims=True) + np.abs(level)[:, None, None]
        q = np.where(tried, q, worst - JUST_BELOW * np.where(size > 0, size, 1))
    known = known.reshape(len(q), pairs)
    table = np.where(known, q.reshape(len(q), pairs), weights[:, :pairs])
    baseline = (slopes[:, :pairs] * np.where(space.admissible.ravel(), table, 0)).sum(1)
    restoring = 1 - gamma + (slopes[:, :pairs] * known).sum(1) + slopes[:, pairs]
    constant = (level - baseline) / np.where(restoring > 0, restoring, np.inf)
    weights[:, :pairs] = table + known * constant[:, None]
    weights[:, pairs] = np.where(ends, constant, 0)
