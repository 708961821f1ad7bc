"""Checks the paper's assumptions, and says what follows where one fails.

(Q1) Every pair is visited without end. (Q2) The optimal policy is unique. (Q3) It has one recurrent class.
"""

from typing import NamedTuple

import numpy as np

from torchq.hints import Flags
from torchq.mdp import graphs
from torchq.rules.exploration import EpsilonGreedy, Optimistic, Softmax
from torchq.solvers.optimum import optimum
from torchq.theory.differentiation import is_smooth
from torchq.theory.dynamics import Dynamics
from torchq.theory.limit import Limit

RAREST = 1e-12  # visits per step
TIE = 1e-9  # relative to the spread of the values
ROUNDING = 1e-14  # relative to the largest value


class Findings(NamedTuple):
    """What the checks found."""

    holds: dict[str, bool]
    notes: list[str]
    linear: bool  # whether one linear recursion describes the learner near its limit
    gap: float  # the least lead of a best action over the next


class Verdict(NamedTuple):
    """On one assumption."""

    note: str | None = None  # if it fails
    linear: bool = True  # whether the linearisation survives


def check(limit: Limit) -> Findings:
    """Checks them all at a recursion's limit."""
    dynamics = limit.dynamics
    landed = (dynamics.learned @ dynamics.moves > 0)[:-1]
    ties, gap = _ties(limit, landed)
    named = {"Q1": _visits(dynamics, landed), "Q2": ties, "Q3": _classes(dynamics)}
    verdicts = [*named.values(), _steady_exploration(dynamics), _known_rule(dynamics)]
    return Findings(
        holds={name: verdict.note is None for name, verdict in named.items()},
        notes=[verdict.note for verdict in verdicts if verdict.note],
        linear=all(verdict.linear for verdict in verdicts),
        gap=gap,
    )


def _visits(dynamics: Dynamics, landed: Flags) -> Verdict:
    mdp = dynamics.mdp
    unvisited = mdp.admissible & ~dynamics.learned_pairs
    untried = unvisited & landed[:, None]
    if dynamics.recursion.on_policy:
        untried &= dynamics.policy > 0
    if untried.any():
        return Verdict(
            f"(Q1) fails: exploration stops trying {mdp.pair_name(int(untried.argmax()))}, "
            "so the learner need not reach the target, and no covariance or rate applies.",
            linear=False,
        )
    if dynamics.rates[dynamics.learned].min() < RAREST:
        return Verdict(
            f"(Q1) fails in practice: some pairs are visited less than once in {1 / RAREST:.0e} steps, "
            "so no covariance or rate applies.",
            linear=False,
        )
    if unvisited.any():
        return Verdict(
            f"(Q1) fails: {unvisited.sum():,} of {mdp.n_pairs:,} pairs cannot be reached from the start. "
            f"Errors and covariances cover the other {dynamics.learned_pairs.sum():,}."
        )
    return Verdict()


def _ties(limit: Limit, landed: Flags) -> tuple[Verdict, float]:
    """Also returns the action gap. Only the states in which the learner takes a maximum count."""
    dynamics = limit.dynamics
    recursion = dynamics.recursion
    maximised = np.zeros_like(landed) if recursion.on_policy else landed
    if _explores(dynamics) and isinstance(recursion.exploration, EpsilonGreedy):
        maximised = maximised | dynamics.learned_pairs.any(1)
    ranked = np.sort(np.pad(limit.table[maximised], ((0, 0), (1, 0)), constant_values=-np.inf), 1)
    gaps = ranked[:, -1] - ranked[:, -2]
    gap = float(gaps.min(initial=np.inf))
    if recursion.update:
        return _smoothness(dynamics), gap
    if recursion.layout.tabular and not recursion.on_policy:  # the solver has judged each state on its own scale
        tied = optimum(dynamics.mdp, recursion.gamma).optimal[maximised].sum(1) > 1
    else:
        values = limit.table[dynamics.learned_pairs]
        tied = gaps <= TIE * np.ptp(values) + ROUNDING * np.abs(values).max()
    if not tied.any():
        return Verdict(), gap
    state = dynamics.mdp.states[np.flatnonzero(maximised)[tied.argmax()]]
    note = (
        f"(Q2) fails: actions tie for best in {tied.sum():,} of the states, such as state {state}. "
        "The error is not Gaussian there, so no covariance or rate applies."
    )
    return Verdict(note, linear=False), gap


def _smoothness(dynamics: Dynamics) -> Verdict:
    """What (Q2) is there for, in a rule's own update."""
    recursion = dynamics.recursion
    assert recursion.update
    assert dynamics.cells is not None
    moving = np.append(dynamics.learned_pairs, dynamics.learned[-1] and recursion.delta > 0)
    if not is_smooth(recursion.update, dynamics.cells, float(dynamics.baseline @ dynamics.cells), moving):
        return Verdict(
            f"(Q2) fails: the update of {recursion.name} has a kink at its limit, as where actions tie. "
            "The error is not Gaussian there, so no covariance or rate applies.",
            linear=False,
        )
    if recursion.delta and recursion.mu is None and not np.allclose(dynamics.own.by_level[moving], -1):
        return Verdict(f"With an empirical mu, {recursion.name} gets no covariance or rate; give mu=uniform.", False)
    return Verdict()


def _classes(dynamics: Dynamics) -> Verdict:
    classes = graphs.count_classes(graphs.closed_classes(dynamics.target_chain))
    if classes == 1:
        return Verdict()
    return Verdict(
        f"(Q3) fails: the policy being learned has {classes} recurrent classes, so rho* = 1, "
        "and a relative rule's variance is not bounded as gamma nears 1."
    )


def _steady_exploration(dynamics: Dynamics) -> Verdict:
    recursion = dynamics.recursion
    if isinstance(recursion.exploration, Optimistic) and _explores(dynamics):
        return Verdict("Optimistic exploration gives poor actions ever fewer visits, so no covariance is given.", False)
    sways_the_limit = recursion.on_policy or (_explores(dynamics) and not recursion.layout.tabular)
    is_differentiated = recursion.update and recursion.layout.tabular
    if is_differentiated or not (sways_the_limit and isinstance(recursion.exploration, Softmax)):
        return Verdict()
    return Verdict(
        "Softmax exploration moves with the estimate, which the linearisation leaves out, "
        "so no covariance or rate is given.",
        linear=False,
    )


def _known_rule(dynamics: Dynamics) -> Verdict:
    if dynamics.recursion.linearised:
        return Verdict()
    recursion = dynamics.recursion
    because = f", since {recursion.not_differentiated}" if recursion.not_differentiated else ""
    return Verdict(f"The theory gives the target of {recursion.name}, but no covariance or rate{because}.", False)


def _explores(dynamics: Dynamics) -> bool:
    """Whether the exploration plays any part. In the sweeps of an off-policy rule it does not."""
    return not dynamics.recursion.synchronous or dynamics.recursion.on_policy
