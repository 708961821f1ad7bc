"""Gives the theory a rule that it does not know: the root of its mean update, and whether it is smooth there."""

import dataclasses
import warnings
from collections.abc import Callable

import numpy as np

from torchq.errors import ConvergenceError
from torchq.hints import Flags, Floats
from torchq.mdp.model import MDP
from torchq.rules.gains import Preconditioner
from torchq.rules.rule import Rule
from torchq.theory.dynamics import MAX_WEIGHTS
from torchq.theory.own_update import NotDifferentiableError, OwnUpdate
from torchq.theory.recursion import Exact, Recursion, optimal

MAX_OUTCOMES = 2_000_000
MAX_NEWTON_STEPS = 100
UNDAMPED_STEPS = 20
DAMPING = 0.7  # shrinks the step whenever the residual fails to
ROUNDING = 1e-13  # of the largest value
NUDGE = 1e-7  # of the values' spread, by which they are moved to look for a kink
KINK = 1e-3  # the change in a derivative that shows one


def differentiated(recursion: Recursion, rule_for: Callable[[int], Rule]) -> Recursion:
    """The recursion with the rule's own update in place of Q-learning's; or else with the reason why not."""
    mdp = recursion.mdp
    try:
        if mdp.n_pairs > MAX_WEIGHTS or len(mdp.outcomes.reward) > MAX_OUTCOMES:
            raise NotDifferentiableError(f"the model has over {MAX_WEIGHTS:,} pairs or {MAX_OUTCOMES:,} outcomes")
        if recursion.tables > 1 or recursion.lam or recursion.preconditioner is Preconditioner.NEWTON:
            raise NotDifferentiableError("it has several tables, a trace or a Newton step")
        update = OwnUpdate(rule_for, mdp, recursion.preconditioner)
        with warnings.catch_warnings(action="ignore"):  # torch's, on writing to a view
            update.require_plain(np.random.default_rng(0).random(mdp.admissible.size + 1))
        if recursion.has_target:
            return dataclasses.replace(recursion, update=update, linearised=True)
        exact = _exact(update, mdp, recursion.gamma)
    except ConvergenceError as reason:
        return dataclasses.replace(recursion, not_differentiated=str(reason))
    return dataclasses.replace(recursion, update=update, linearised=True, has_target=True, solve=lambda _: exact)


def root(update: OwnUpdate, start: Floats, moving: Flags, baseline: Floats) -> Floats:
    """The cells' values at which the mean update of the `moving` ones is 0, by Newton's method.

    `baseline` is its gradient in the cells.
    """
    cells = start.copy()
    step = 1.0
    last_size = np.inf
    for iteration in range(MAX_NEWTON_STEPS):
        here = update.at(cells, float(baseline @ cells))
        size = np.abs(here.mean[moving]).max()
        if size <= ROUNDING * max(np.abs(cells).max(), np.abs(update.rewards).max()):
            return cells
        if iteration >= UNDAMPED_STEPS and size >= last_size:
            step *= DAMPING
        last_size = size
        slopes = here.slopes[moving][:, moving].toarray() + np.outer(here.by_level[moving], baseline[moving])
        try:
            cells[moving] -= step * np.linalg.solve(slopes, here.mean[moving])
        except np.linalg.LinAlgError:
            cells[moving] += here.mean[moving]
    raise ConvergenceError("no root of its mean update was found")


def is_smooth(update: OwnUpdate, cells: Floats, level: float, moving: Flags) -> bool:
    """Whether the derivative is the same a little way off, on both sides."""
    size = NUDGE * np.ptp(cells[moving]) + 100 * ROUNDING * max(np.abs(cells).max(), 1)
    nudge = size * np.random.default_rng(0).standard_normal(len(cells)) * moving
    above, below = (update.at(cells + sign * nudge, level).slopes[moving] for sign in (1, -1))
    return bool(abs(above - below).max() <= KINK * abs(above).max())


def _exact(update: OwnUpdate, mdp: MDP, gamma: float) -> Exact:
    """From Q*. Where that has no finite values, the rule is solved with the baseline of a uniform mu."""
    _, q, level = optimal(mdp, gamma)
    is_relative = gamma == 1 and not mdp.episodic
    moving = np.append(mdp.admissible, mdp.episodic and gamma < 1)
    baseline = moving / moving.sum() * is_relative
    cells = np.append(np.where(mdp.admissible, q, 0), 0.0)
    cells += moving * (level - baseline @ cells if is_relative else level / (1 - gamma) if level else 0.0)
    cells = root(update, cells, moving, baseline)
    table = np.where(mdp.admissible, cells[:-1].reshape(mdp.shape), -np.inf)
    return Exact(update.policy(cells), table, float(baseline @ cells))
