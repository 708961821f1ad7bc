"""Optimal values and policies, against QuantEcon, closed forms and the Bellman equation."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quantecon.markov import DiscreteDP

import torchq as tq

from support import close, dense
from support.hard_models import beside_a_trap
from support.properties import models, seeded
from support.worked_models import NOW_OR_LATER_Q, now_or_later

DISCOUNTS = st.sampled_from([0, 0.5, 0.95, 0.9999])


@seeded
@given(models(), DISCOUNTS)
def test_the_values_agree_with_quantecon(mdp, gamma):
    P, R = dense(mdp)
    theirs = DiscreteDP(np.where(mdp.admissible, R, -np.inf), P, gamma).solve("policy_iteration")
    exact = tq.solve(mdp, gamma)
    close(mdp.sign * exact.v, theirs.v, 1e-8)
    assert exact.residual < 1e-10


@seeded
@given(models(), DISCOUNTS)
def test_the_policy_earns_the_values(mdp, gamma):
    exact = tq.solve(mdp, gamma)
    close(tq.evaluate(mdp, exact.policy, gamma), exact.v, 1e-8)


def test_values_are_not_short_of_a_constant():
    mdp = tq.MDP.from_arrays([[[0.5, 0.5]], [[0.25, 0.75]]], rewards=[[1], [3]])
    close(tq.solve(mdp, 0.99).v, [231.561461794, 234.219269103], 1e-11)  # they solve (I - 0.99 P) v = r


def test_a_later_end_is_discounted():
    close(tq.solve(now_or_later(), 0.9).q[0], NOW_OR_LATER_Q)


@pytest.mark.parametrize("gamma", [0, 0.999, 1 - 1e-9, 1 - 1e-15])
def test_no_iteration_cap_cuts_a_long_horizon_short(gamma):
    close(tq.solve(tq.MDP.from_arrays([[[1]]], rewards=[[1]]), gamma).v, [1 / (1 - gamma)], 1e-12)


@pytest.fixture(scope="module", params=[(4, 40), (400, 2)], ids=["4 states", "400 states"])
def tied(request):
    """Solutions at gamma = 0.9 of random models in which every action pays 1."""
    states, seeds = request.param
    solutions = []
    for seed in range(seeds):
        P = np.random.default_rng(seed).dirichlet(np.ones(states), (states, 3))
        solutions.append(tq.solve(tq.MDP.from_arrays(P, rewards=np.ones((states, 3))), 0.9))
    return solutions


def test_ties_end_policy_iteration_with_the_right_values(tied):
    for exact in tied:
        close(exact.v, 10, 1e-12)


def test_ties_go_to_the_first_action(tied):
    for exact in tied:
        assert not exact.policy.any()


NEARLY_ONE = 1 - 2.0**-40
BARELY_ENOUGH = 0.625 + 1e-6  # a reward that makes action 1 just the better one in state 0
CLOSE_CALL = tq.MDP.from_arrays([[[0.5, 0.5], [0, 1]], [[0.25, 0.75], [1, 0]]], rewards=[[1, BARELY_ENOUGH], [3, 0]])
LEAD = Fraction(NEARLY_ONE) * 2 / (1 - Fraction(NEARLY_ONE) / 4)  # gamma (V(1) - V(0)) under action 0


def test_a_small_gap_decides_the_policy_as_gamma_nears_one():
    assert Fraction(BARELY_ENOUGH) + LEAD > 1 + LEAD / 2
    assert tq.solve(CLOSE_CALL, NEARLY_ONE).policy.tolist() == [1, 0]


def test_a_value_stays_exact_as_gamma_nears_one():
    close(tq.evaluate(CLOSE_CALL, [0, 0], NEARLY_ONE)[0] * (1 - NEARLY_ONE), float(1 + LEAD / 2), 1e-13)


def test_a_huge_penalty_does_not_blur_the_values_of_other_states():
    close(tq.solve(beside_a_trap(1), 0.9999).v[0] * (1 - 0.9999), 1.03, 1e-14)


def test_a_huge_penalty_does_not_blur_the_choice_in_other_states():
    exact = tq.solve(beside_a_trap(1), 0.9999)
    assert exact.policy[0] == exact.q[0].argmax() == 1


def shuffled_queue():
    mdp = tq.problems.queue(5000)
    order = np.random.default_rng(0).permutation(5000)
    state, action = np.divmod(mdp.outcomes.pair, 2)
    return tq.MDP.from_outcomes(
        order[state], action, order[mdp.outcomes.next_state], mdp.outcomes.probability, rewards=mdp.outcomes.reward
    )


LARGE = {
    "fast mixing": lambda: tq.problems.garnet(20_000, 3, 5),
    "banded": lambda: tq.problems.queue(20_000),
    "banded in disguise": shuffled_queue,
    "deterministic": lambda: tq.problems.garnet(5000, 2, 1),
    "rarely ending": lambda: tq.problems.garnet(5000, 3, 4, termination=1e-4),
    "grid": lambda: tq.problems.gridworld(["S" + "." * 59, *["." * 60] * 58, "." * 59 + "G"], slip=0.2),
}


@pytest.mark.parametrize("gamma", [0.9999, 1])
@pytest.mark.parametrize("name", LARGE)
def test_large_models_satisfy_the_bellman_equation(name, gamma):
    mdp = LARGE[name]()
    exact = tq.solve(mdp, gamma)
    v = np.append(mdp.sign * exact.v, 0)
    q = mdp.outcomes.mean(mdp.outcomes.reward + gamma * v[mdp.outcomes.landing]) - mdp.sign * (exact.average or 0)
    best = np.where(mdp.admissible, q.reshape(mdp.shape), -np.inf).max(1)
    assert np.abs(best - v[:-1])[mdp.active].max() < 1e-13 * np.abs(v).max()


@pytest.mark.parametrize("gamma", [1.5, -0.1, math.nan, "0.9", None, True])
def test_a_bad_discount_is_refused(gamma):
    with pytest.raises(ValueError, match="gamma must be"):
        tq.solve(tq.problems.six_state(), gamma)
