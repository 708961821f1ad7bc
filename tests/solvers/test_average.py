"""Average reward: gamma = 1 in a model that never ends."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

import torchq as tq

from support import close, dense
from support.hard_models import LEFT, RIGHT, as_mdp, corridor
from support.properties import models, seeded
from support.worked_models import periodic


def best_averages(mdp):
    """The best long-run average from each state, by trying every policy."""
    P, R = dense(mdp)
    states = np.arange(mdp.n_states)
    averages = []
    for policy in itertools.product(*map(np.flatnonzero, mdp.admissible)):
        limit = (P[states, policy] + np.eye(mdp.n_states)) / 2  # a lazy chain has no period
        for _ in range(45):
            limit = limit @ limit
            limit /= limit.sum(1, keepdims=True)
        averages.append(limit @ R[states, policy])
    return np.max(averages, 0)


@seeded
@given(models())
def test_the_optimality_equation_holds_with_the_best_average_of_all_policies(mdp):
    best = best_averages(mdp)
    if np.ptp(best) > 1e-6:
        with pytest.raises(ValueError, match="no single long-run average"):
            tq.solve(mdp, 1)
        return
    exact = tq.solve(mdp, 1)
    close(mdp.sign * exact.average, best[0], 1e-7)
    P, R = dense(mdp)
    backed_up = np.where(mdp.admissible, R + P @ (mdp.sign * exact.v.numpy()), -np.inf)
    close((mdp.sign * exact.q).amax(1) + best[0], backed_up.max(1), 1e-6)


def test_a_periodic_chain_has_an_average():
    close(tq.solve(periodic(), 1).average, 3)


def test_the_relative_values_of_a_periodic_chain_are_centred():
    close(tq.solve(periodic(), 1).v, [-1.5, 1.5])


@pytest.mark.parametrize("depth", [12, 20, 150, 400])
def test_two_deep_wells_have_one_average(depth):
    """The left well is one cell deeper, so it holds nine times the mass."""
    cells = 2 * depth + 1
    outcomes = corridor(cells, 0.1, lambda state, action, ended: float(state <= depth), ends=False)
    policy = [LEFT] * (depth + 1) + [RIGHT] * depth
    up = [Fraction(1 if action == LEFT else 9, 10) for action in policy]
    law = [Fraction(1)]
    for state in range(cells - 1):
        law.append(law[-1] * up[state] / (1 - up[state + 1]))
    close(tq.evaluate(as_mdp(outcomes), policy, 1).average, float(sum(law[: depth + 1]) / sum(law)), 1e-12)
