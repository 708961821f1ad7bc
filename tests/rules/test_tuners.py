"""The gain that tunes itself, and the mean that goes with it."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.algorithms import catalog
from torchq.rules import reviews
from torchq.runtime import adapted
from torchq.runtime.planning import bare

from support import SIGMAS, assert_mse_matches, close, same_state, small_model

SIX = tq.problems.six_state()


def sticky(stay):
    """Two states that pay 0 and 1. The chain's second eigenvalue is 2 * stay - 1."""
    return tq.MDP.from_arrays([[[stay, 1 - stay]], [[1 - stay, stay]]], rewards=[0.0, 1.0])


def median_gain(agent):
    return np.median(adapted.gains(agent.rule_state))


@pytest.mark.parametrize("name", catalog())
def test_an_agent_made_from_a_model_equals_one_made_from_its_space(name):
    mdp = small_model()
    agents = [catalog()[name](origin, 0.9, runs=3) for origin in (mdp, bare(mdp))]
    for agent in agents:
        tq.train(agent, mdp, 2000, record=False)
    assert same_state(*agents)
    assert torch.equal(agents[0].q_values(), agents[1].q_values())


@pytest.mark.parametrize("name", catalog())
def test_making_an_agent_solves_nothing(name):
    mdp = tq.problems.garnet(7, 2, 3)
    catalog()[name](mdp, 0.9)
    assert not {"optimum", "exact", "reachability"} & set(mdp._memo)


@pytest.mark.parametrize("sampling", ["trajectory", "sync"])
@pytest.mark.parametrize("stay", [0.8, 0.95])
def test_the_gain_settles_near_twice_the_papers(stay, sampling):
    """The probe's estimate is noisy, and the gain moves in steps of a fifth or more."""
    agent = tq.RelativeQ(tq.Space(2, 1), 1, runs=200)
    tq.train(agent, sticky(stay), 20_000, sampling=sampling, record=False)
    assert median_gain(agent) == pytest.approx(2 / (2 - 2 * stay), rel=0.2)


def test_on_the_global_clock_it_includes_how_often_a_pair_is_visited():
    agent = tq.RelativeQ(tq.Space(2, 1), 1, runs=200, clock="global")
    tq.train(agent, sticky(0.8), 20_000, record=False)
    assert median_gain(agent) == pytest.approx(2 * 2 / 0.4, rel=0.2)


def test_q_learning_on_a_continuing_model_ends_at_twice_its_horizon():
    agent = tq.QLearning(tq.Space(2, 1), 0.99, runs=8)
    tq.train(agent, sticky(0.5), 20_000, record=False)
    close(adapted.gains(agent.rule_state), 200)


def test_a_gain_that_is_too_large_to_measure_follows_the_cap():
    agent = tq.RelativeQ(tq.Space(2, 1), 1, runs=8)
    sweeps = reviews.SWEEPS[45]
    tq.train(agent, sticky(0.9999), sweeps, sampling="sync", record=False)
    assert median_gain(agent) == pytest.approx(4 * sweeps**0.3)


def test_the_first_steps_and_their_mean_by_hand():
    """With gamma = 0 the target is the reward. The first gain is the cap at 4 visits."""
    gain = 4 * 4**0.3
    iterates = [0.0]
    for n, reward in enumerate([8.0, 2.0, 5.0], 1):
        iterates.append(iterates[-1] + gain / (n + gain) * (reward - iterates[-1]))
    for averaging, expected in (False, iterates[3]), (None, np.dot([1, 16 - 1, 81 - 16], iterates[1:]) / 81):
        agent = tq.QLearning(tq.Space(1, 1), 0, averaging=averaging)
        for reward in 8.0, 2.0, 5.0:
            agent.update(0, 0, reward, 0)
        close(agent.estimate(), expected)


def test_a_numeric_gain_neither_tunes_nor_averages():
    agent = tq.QLearning(tq.Space(1, 1), 0, gain=1)
    for reward in [6.0] * 9:
        agent.update(0, 0, reward, 0)
    close(agent.estimate(), 6 * 9 / 10)


@pytest.fixture(scope="module", params=[0.99, 0.99999])
def default_run(request):
    agent = tq.RelativeQ(SIX, request.param, runs=600)
    return agent, tq.theory.predict(agent, SIX), tq.train(agent, SIX, 200_000, record=[200_000])


def test_the_default_error_is_as_predicted_from_the_settled_gain(default_run):
    agent, _, _ = default_run
    assert_mse_matches(agent, tq.theory.predict(agent, SIX))


def test_the_default_error_is_as_predicted_before_training(default_run):
    _, before, history = default_run
    assert abs(history["sup"][-1] - before.error(200_000)["sup"]) < SIGMAS * history.standard_error("sup")[-1]


def test_the_default_error_does_not_grow_with_the_horizon(default_run):
    _, _, history = default_run
    assert history["sup"][-1] * 0.2**0.5 < 0.65  # as it would be after 1e6 steps


def test_a_prediction_says_which_gain_it_assumed(default_run):
    agent, before, _ = default_run
    assert "trial runs" in before.notes[0]
    after = tq.theory.predict(agent, SIX)
    assert after.gain == pytest.approx(median_gain(agent), rel=0.01)
    assert f"assumes the gain {after.gain:.3g}, the median for the runs" in after.notes[0]


def test_a_change_of_sampling_keeps_count_of_the_visits():
    agent = tq.RelativeQ(SIX, 0.9)
    tq.train(agent, SIX, 18 * 50, record=False)
    tq.train(agent, SIX, 30, sampling="sync", record=False)
    tq.train(agent, SIX, 18 * 5, sampling="trajectory", record=False)
    assert agent.rule_state.progress.sweeps == 85


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
def test_the_unit_of_the_rewards_changes_nothing(factor):
    moves = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.05, 0.95]]])
    estimates = []
    for unit in 1, factor:
        mdp = tq.MDP.from_arrays(moves, rewards=unit * np.array([[1.0, 0.0], [2.0, 1.5]]))
        agent = tq.RelativeQ(mdp, 0.999, runs=4)
        tq.train(agent, mdp, 20_000, record=False)
        estimates.append(agent.estimate() / unit)
    assert torch.equal(*estimates)
