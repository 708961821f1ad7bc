"""What a prediction says when the theory does not apply."""

import math

import pytest

import torchq as tq
from torchq.theory import predict

from support.hard_models import beside_a_trap

SIX = tq.problems.six_state()
SLOW_RATE = 0.4  # 2 g (1 - gamma), for the gain g = 1


def slow_agent():
    """Its gain is too small to pass the eigenvalue test."""
    return tq.QLearning(SIX, 0.8, step=tq.steps.Harmonic(1, 0), runs=20)


@pytest.fixture(scope="module")
def slow():
    return predict(slow_agent(), SIX)


def test_too_small_a_gain_has_a_slower_rate(slow):
    assert slow.rate == pytest.approx(SLOW_RATE)


def test_too_small_a_gain_has_no_finite_covariance(slow):
    assert slow.covariance is None
    assert slow.trace == math.inf


def test_too_small_a_gain_is_noted(slow):
    assert "eigenvalue test fails" in slow.notes[0]


def test_training_with_too_small_a_gain_shows_the_slower_rate():
    mse = tq.train(slow_agent(), SIX, 1e6)["mse"]
    decades = 2  # that the last 21 records span
    assert math.log10(mse[-21] / mse[-1]) / decades == pytest.approx(SLOW_RATE, abs=0.01)


@pytest.fixture(scope="module")
def tied():
    mdp = tq.problems.wainwright(0.9, reward_noise=0.5)
    return predict(tq.RelativeQ(mdp, 0.9), mdp, "sync")


def test_wainwrights_model_fails_two_assumptions(tied):
    assert tied.assumptions == {"Q1": True, "Q2": False, "Q3": False}


def test_each_assumption_that_fails_is_noted(tied):
    assert [note[:10] for note in tied.notes] == ["(Q2) fails", "(Q3) fails"]


def test_two_absorbing_states_make_rho_star_one(tied):
    assert tied.rho_star == 1


def test_ties_give_no_number(tied):
    assert tied.covariance is None
    assert tied.optimal_covariance is None
    assert tied.rate is None
    assert tied.error(10) is None
    assert tied.best_gain is None


def test_a_huge_penalty_is_no_reason_to_see_ties():
    assert predict(tq.QLearning(beside_a_trap(1), 0.9999), beside_a_trap(1)).assumptions["Q2"]


@pytest.fixture(scope="module")
def unexplored():
    return predict(tq.QLearning(SIX, 0.9, exploration=tq.exploration.Randomized([0] * 6)), SIX)


def test_pairs_that_are_never_tried_fail_the_first_assumption(unexplored):
    assert not unexplored.assumptions["Q1"]


def test_pairs_that_are_never_tried_leave_no_covariance(unexplored):
    assert unexplored.covariance is None


def test_pairs_that_are_never_tried_are_noted(unexplored):
    assert "stops trying" in unexplored.notes[0]


@pytest.fixture(scope="module")
def unreachable():
    """State 0 tosses a coin for 2 or -2, and nothing leads to state 1."""
    mdp = tq.MDP.from_outcomes([0, 0, 1], [0] * 3, [0] * 3, [0.5, 0.5, 1], rewards=[-2, 2, 0], start=0)
    return predict(tq.QLearning(mdp, 0.75, gain=6), mdp)


def test_an_unreachable_pair_is_left_out(unreachable):
    assert unreachable.pairs.flatten().tolist() == [True, False]


def test_an_unreachable_pair_adds_no_variance(unreachable):
    assert unreachable.trace == pytest.approx(72)  # that of the coin alone: 6^2 * 4 / (2 * 6 * 0.25 - 1)


def test_a_large_model_is_refused():
    mdp = tq.problems.garnet(2000, 2, 3)
    agent = tq.RelativeQ(mdp, 0.9)
    with pytest.raises(ValueError, match="at most 3,000 pairs"):
        predict(agent, mdp)
