"""Backward induction: v[t](s) = max over a of r(s,a) + gamma * E v[t + 1](s'), signed to be maximised.

While the model stays the same, most actions need not be evaluated again. If a step back raises no value by more than
d, the next one raises no action's value by more than gamma * d. The sum of those bounds is the *rise*. An action's last
known value, plus the rise since then, is a ceiling on its value now. So the action that was best a period later, the
*incumbent*, is evaluated first, and then only those whose ceilings reach its value. Where that saves little, plain
sweeps take over for a while.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from torchq import memory
from torchq.hints import Floats, Ints
from torchq.kernel.compiler import jit, shared
from torchq.kernel.pool import SMALL_JOB, shared_out
from torchq.mdp.model import MDP
from torchq.mdp.policies import NO_ACTION
from torchq.solvers.bellman import EPSILON, index
from torchq.solvers.expectations import Spans, action_values, copy_row, length, lookahead, prepared

TIE = 16 * EPSILON  # actions whose values differ by less, relative to their terms, tie
MARGIN = 1e-10  # of the values' size, added to each period's rise. It is more than rounding can add.
WORTHWHILE = 0.7  # the most work, relative to a sweep's, at which pruning goes on
LEAST_USES = 8  # periods that are left, for a copy of a row to pay
BYTES_PER_OUTCOME = 12  # of the incumbents


class Tables(NamedTuple):
    """What the induction fills in."""

    v: Floats  # [T+1,S], in the user's sign
    policy: Ints  # [T,S]
    sign: float
    recent: Floats  # [2,S+1]: row t % 2 has period t's values, and 0 for the end


class Stage(NamedTuple):
    """A model, and what is carried from period to period while it holds. Ceilings are kept less the rise."""

    pairs: Spans
    n_actions: int
    gamma: float
    episodic: bool
    earliest: int  # period
    ceiling: Floats  # by pair
    rival: Floats  # [S]: the highest ceiling of any action but the incumbent
    incumbents: Spans  # by state. A copy is read in one stream, where the model's own rows lie far apart.
    copied: Ints  # [S]: the action whose row that is


class Progress(NamedTuple):
    """What the periods so far, under one model, say about the next."""

    rise: float
    size: float  # at least that of any value
    sweeps: int  # still to be made before pruning is tried
    patience: int  # the sweeps that follow if pruning fails again
    is_stale: bool  # the ceilings, so that the next period says nothing about how well pruning works


def induct(models: list[MDP], gamma: float, final: Floats) -> tuple[Floats, Ints]:
    """The optimal values [T+1,S], in the user's sign, and actions [T,S]. `final` is signed to be maximised."""
    horizon = len(models)
    size = len(final)
    v = np.empty((horizon + 1, size))
    v[horizon] = models[0].signed(final)
    tables = Tables(v, np.empty((horizon, size), np.int64), models[0].sign, np.zeros((2, size + 1)))
    tables.recent[horizon % 2, :size] = final
    end = horizon
    for mdp, periods in itertools.groupby(reversed(models)):
        begin = end - len(list(periods))
        _induct_on(mdp, gamma, tables, begin, end)
        end = begin
    return tables.v, tables.policy


def follow(models: list[MDP], gamma: float, final: Floats, policies: Iterable[Floats]) -> Floats:
    """The values [T+1,S] of [S,A] probabilities for each period, the last first. Signs are as in `induct`."""
    v = np.zeros((len(models) + 1, len(final)))
    v[-1] = final
    for period, table in zip(reversed(range(len(models))), policies, strict=True):
        q = action_values(models[period], gamma, v[period + 1], table > 0, 0.0)
        np.einsum("sa,sa->s", table, q, out=v[period])
    v *= models[0].sign
    v += 0.0  # turns -0.0 into 0.0
    return v


def _induct_on(mdp: MDP, gamma: float, tables: Tables, begin: int, end: int) -> None:
    """Goes back from period `end` to `begin`. A small model does that in one call, and a large one on all threads."""
    stage = _stage(mdp, gamma, begin)
    progress = Progress(0.0, float(np.abs(tables.v[end]).max()), sweeps=1, patience=2, is_stale=True)
    updates_per_outcome = prepared(mdp).updates_per_outcome
    outcomes = len(stage.pairs.landing)
    if outcomes * updates_per_outcome < SMALL_JOB:
        _all_periods(stage, tables, progress, end)
        return
    work = outcomes
    for period in reversed(range(begin, end)):
        updates = int((outcomes if progress.is_stale else work) * updates_per_outcome)
        parts = shared_out(_some_states, (stage, tables, progress, period), mdp.n_states, updates)
        lows, highs, works = zip(*parts, strict=True)
        work = sum(works)
        progress = _advanced(stage, progress, min(lows), max(highs), work)


def _stage(mdp: MDP, gamma: float, earliest: int) -> Stage:
    pairs, slots, _ = prepared(mdp)
    size = mdp.n_states
    room = int(slots[-1])
    memory.require(BYTES_PER_OUTCOME * room, "backward induction", "use fewer states or outcomes")
    incumbents = Spans(
        slots[:-1],
        np.empty(size, np.int64),
        np.empty(room),
        np.empty(room, np.int32),
        np.empty(size),
        np.empty(size, bool),
    )
    return Stage(
        pairs=pairs,
        n_actions=mdp.n_actions,
        gamma=gamma,
        episodic=mdp.episodic,
        earliest=earliest,
        ceiling=np.where(mdp.admissible.ravel(), np.inf, -np.inf),
        rival=np.full(size, np.inf),
        incumbents=incumbents,
        copied=np.full(size, NO_ACTION),
    )


@jit
def _all_periods(stage: Stage, tables: Tables, progress: Progress, end: int) -> None:
    for period in range(end - 1, stage.earliest - 1, -1):
        low, high, work = _step_back(stage, tables, progress, period, 0, len(stage.rival))
        progress = _advanced(stage, progress, low, high, work)


@jit
def _some_states(
    stage: Stage, tables: Tables, progress: Progress, period: int, first: int, last: int
) -> tuple[float, float, int]:
    return _step_back(stage, tables, progress, period, first, last)


@shared
def _advanced(stage: Stage, progress: Progress, low: float, high: float, work: int) -> Progress:
    """After a period whose values changed by `low` to `high`. The end's value, which never changes, counts too."""
    size = progress.size + max(-low, high)
    rise = progress.rise + stage.gamma * (max(high, 0.0) if stage.episodic else high) + MARGIN * size
    if progress.sweeps:
        return Progress(rise, size, progress.sweeps - 1, progress.patience, True)
    if work > WORTHWHILE * len(stage.pairs.landing) and not progress.is_stale:
        return Progress(rise, size, progress.patience, 2 * progress.patience, True)
    return Progress(rise, size, 0, progress.patience, False)


@shared
def _step_back(
    stage: Stage, tables: Tables, progress: Progress, period: int, first: int, last: int
) -> tuple[float, float, int]:
    """Fills in a period for a range of states.

    Returns the lowest and the highest change of a value, and the work of pruning, in outcomes.
    """
    later = tables.recent[(period + 1) % 2]
    now = tables.recent[period % 2]
    work = 0
    if progress.sweeps:
        _sweep(stage, later, now, tables.policy[period], first, last)
    else:
        work = _prune(stage, progress.rise, later, now, tables.policy, period, first, last)
    v = tables.v[period]
    low = np.inf
    high = -np.inf
    for state in range(index(first), index(last)):
        v[state] = tables.sign * now[state] + 0.0
        change = now[state] - later[state]
        low = change if change < low else low
        high = change if change > high else high
    return low, high, work


@shared
def _sweep(stage: Stage, later: Floats, now: Floats, policy: Ints, first: int, last: int) -> None:
    """Evaluates every action."""
    for state in range(first, last):
        best = NO_ACTION
        top = -np.inf
        for action in range(stage.n_actions):
            pair = state * stage.n_actions + action
            if length(stage.pairs, pair):
                value = lookahead(stage.pairs, pair, stage.gamma, later)
                is_better = _beats(stage, pair, value, top)
                best = action if is_better else best
                top = value if is_better else top
        policy[index(state)] = best
        now[index(state)] = 0.0 if best == NO_ACTION else top


@shared
def _prune(
    stage: Stage, rise: float, later: Floats, now: Floats, policy: Ints, period: int, first: int, last: int
) -> int:
    """Evaluates the incumbents, and the actions that may have caught up with them."""
    work = 0
    for state in range(first, last):
        action = policy[index(period + 1), index(state)]
        value = 0.0
        if action != NO_ACTION:
            pair = state * stage.n_actions + action
            if stage.copied[index(state)] != action and period - stage.earliest >= LEAST_USES:
                copy_row(stage.pairs, pair, stage.incumbents, state)
                stage.copied[index(state)] = action
            if stage.copied[index(state)] == action:
                value = lookahead(stage.incumbents, state, stage.gamma, later)
                work += length(stage.incumbents, state)
            else:
                value = lookahead(stage.pairs, pair, stage.gamma, later)
                work += length(stage.pairs, pair)
            if stage.rival[index(state)] >= value - rise:
                action, value, read = _contest(stage, rise, later, state, action, value)
                work += read + stage.n_actions
        policy[index(period), index(state)] = action
        now[index(state)] = value
    return work


@shared
def _contest(
    stage: Stage, rise: float, later: Floats, state: int, incumbent: int, bar: float
) -> tuple[int, float, int]:
    """The lowest of a state's best actions, its value, and the outcomes read. `bar` is the incumbent's value."""
    best = NO_ACTION
    top = -np.inf
    rival = -np.inf
    outcomes = 0
    for action in range(stage.n_actions):
        pair = state * stage.n_actions + action
        if action == incumbent:
            value = bar
        elif stage.ceiling[index(pair)] < bar - rise:
            rival = max(rival, stage.ceiling[index(pair)])
            continue
        else:
            value = lookahead(stage.pairs, pair, stage.gamma, later)
            outcomes += length(stage.pairs, pair)
        stage.ceiling[index(pair)] = value - rise
        is_better = _beats(stage, pair, value, top)
        rival = max(rival, (top if is_better else value) - rise)
        best = action if is_better else best
        top = value if is_better else top
    stage.rival[index(state)] = rival
    return best, top, outcomes


@shared
def _beats(stage: Stage, pair: int, value: float, top: float) -> bool:
    return value - TIE * (abs(value) + abs(stage.pairs.reward[index(pair)])) > top
