"""Checks the paper's assumptions (Q1) to (Q3), and says what follows where one fails."""

from typing import NamedTuple

import numpy as np

from torchq.algorithms.exploration import EpsilonGreedy, Softmax
from torchq.mdp import graphs
from torchq.solvers.optimum import optimum
from torchq.theory.limit import Limit

RAREST = 1e-12  # visits per step
TIE = 1e-9  # relative to the spread of the values


class Findings(NamedTuple):
    holds: dict[str, bool]
    notes: list[str]
    linear: bool  # whether one linear recursion describes the learner near its limit
    gap: float  # the least lead of a best action over the next


def check(limit: Limit) -> Findings:
    setting, agent, mdp = limit.setting, limit.setting.agent, limit.setting.mdp
    learned, notes = setting.learned[:-1].reshape(mdp.shape), []
    unvisited, landed = mdp.admissible & ~learned, (setting.learned @ setting.moves > 0)[:-1]
    untried = unvisited & landed[:, None] & ((setting.policy > 0) if agent.on_policy else True)
    starved = False
    if untried.any():
        notes.append(
            f"(Q1) fails: exploration stops trying {mdp.pair_name(int(untried.argmax()))}, "
            "so the learner need not reach the target, and no covariance or rate applies."
        )
    elif starved := setting.rates[setting.learned].min() < RAREST:
        notes.append(
            f"(Q1) fails in practice: some pairs are visited less than once in {1 / RAREST:.0e} steps, "
            "so no covariance or rate applies."
        )
    elif unvisited.any():
        notes.append(
            f"(Q1) fails: {unvisited.sum():,} of {mdp.n_pairs:,} pairs cannot be reached from the start. "
            f"Errors and covariances cover the other {learned.sum():,}."
        )

    adaptive = setting.sampling == "trajectory" or agent.on_policy
    ranks = landed * (not agent.on_policy) | learned.any(1) * (
        adaptive and isinstance(agent.exploration, EpsilonGreedy)
    )
    top = np.sort(np.pad(limit.table[ranks], ((0, 0), (1, 0)), constant_values=-np.inf), 1)
    gaps, values = top[:, -1] - top[:, -2], limit.table[learned]
    if agent.layout.tabular and not agent.on_policy:  # the solver has judged each state on its own scale
        tied = optimum(mdp, agent.gamma).optimal[ranks].sum(1) > 1
    else:
        tied = gaps <= TIE * np.ptp(values) + 1e-14 * np.abs(values).max()
    if tied.any():
        state = mdp.states[np.flatnonzero(ranks)[tied.argmax()]]
        notes.append(
            f"(Q2) fails: actions tie for best in {tied.sum():,} of the states, such as state {state}. "
            "The error is not Gaussian there, so no covariance or rate applies."
        )

    if (classes := graphs.count_classes(graphs.closed_classes(setting.target_chain))) > 1:
        notes.append(
            f"(Q3) fails: the policy being learned has {classes} recurrent classes, so rho* = 1, "
            "and a relative rule's variance is not bounded as gamma nears 1."
        )

    moving = isinstance(agent.exploration, Softmax) and (agent.on_policy or (adaptive and not agent.layout.tabular))
    if moving:
        notes.append(
            "Softmax exploration moves with the estimate, which the linearisation leaves out, "
            "so no covariance or rate is given."
        )
    if not agent.linearised:
        notes.append(f"The theory gives the target of {type(agent).__name__}, but no covariance or rate.")
    holds = {"Q1": not (unvisited.any() or starved), "Q2": not tied.any(), "Q3": classes == 1}
    return Findings(
        holds,
        notes,
        agent.linearised and not (untried.any() or starved or tied.any() or moving),
        float(gaps.min(initial=np.inf)),
    )
