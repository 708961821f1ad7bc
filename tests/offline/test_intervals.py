"""The confidence intervals of a fit."""

import functools

import numpy as np
import pytest
import torch

import torchq as tq

from support import SIGMAS, close, simulate, small_model

SIX = tq.problems.six_state()
LEVEL = 0.95
NORMAL_QUANTILE = 1.959964  # at 0.975
COSTS = np.random.default_rng(0).normal(3, 2, 500)


@pytest.fixture(scope="module")
def one_pair():
    zeros = [0] * len(COSTS)
    return tq.fit(tq.Log(zeros, zeros, cost=COSTS, next_state=zeros), 0.9)


def test_the_interval_for_the_average_of_one_pair_is_that_of_a_mean(one_pair):
    half = NORMAL_QUANTILE * COSTS.std(ddof=1) / len(COSTS) ** 0.5
    close(one_pair.average_interval(), [COSTS.mean() - half, COSTS.mean() + half], 1e-6)


def test_the_interval_for_the_value_of_one_pair_is_that_times_the_horizon(one_pair):
    horizon = 10  # 1 / (1 - gamma)
    close(torch.cat(one_pair.q_interval()).flatten(), horizon * np.array(one_pair.average_interval()), 1e-6)


CASES = {
    "six states": (SIX, 0.9999),
    "queue": (tq.problems.queue(6), 0.9999),
    "average reward": (SIX, 1),
    "total reward": (small_model(), 1),
}
NEVER_ENDING = [name for name, (mdp, _) in CASES.items() if not mdp.episodic]


@functools.cache
def fits_of(name):
    """The fits of 150 independent logs."""
    mdp, gamma = CASES[name]
    return [tq.fit(simulate(mdp, 6000, seed), gamma) for seed in range(150)]


def share_covered(interval, truth, where):
    low, high = interval
    return float(((low <= truth) & (truth <= high))[where].double().mean())


def assert_covers_at_the_level(shares):
    assert abs(np.mean(shares) - LEVEL) < SIGMAS * np.std(shares) / len(shares) ** 0.5


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_the_true_values(name):
    mdp, gamma = CASES[name]
    exact = tq.solve(mdp, gamma)
    assert_covers_at_the_level([share_covered(fit.q_interval(), exact.q, mdp.mask) for fit in fits_of(name)])


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_the_true_advantages_of_worse_actions(name):
    mdp, gamma = CASES[name]
    exact = tq.solve(mdp, gamma)
    advantage = exact.q - exact.v[:, None]
    worse = mdp.mask & (advantage != 0)
    assert_covers_at_the_level([share_covered(fit.advantage_interval(), advantage, worse) for fit in fits_of(name)])


@pytest.mark.parametrize("name", NEVER_ENDING)
def test_intervals_cover_the_true_average(name):
    mdp, gamma = CASES[name]
    average = tq.evaluate(mdp, tq.solve(mdp, gamma).policy, 1).average
    intervals = [fit.average_interval() for fit in fits_of(name)]
    assert_covers_at_the_level([low <= average <= high for low, high in intervals])


@pytest.fixture(scope="module")
def identical_rows():
    """Action 0 pays 1 three times, and action 1 pays 0 three times."""
    return tq.fit(tq.Log([0] * 6, [0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0], [0] * 6), 0.9)


def test_a_few_identical_rows_decide_nothing(identical_rows):
    assert identical_rows.undecided().all()


def test_too_few_rows_are_noted(identical_rows):
    assert "fewer than 10 rows" in identical_rows.notes[0]
