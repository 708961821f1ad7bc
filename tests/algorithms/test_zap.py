"""Zap Q-learning, plain and relative."""

import types

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.algorithms.zap import DEFAULT_GAIN

from support import SIGMAS, close, dense

SIX = tq.problems.six_state()


@pytest.mark.parametrize("block", [0, 1])
@pytest.mark.parametrize("delta", [0, 1])
def test_zap_solves_its_samples_equations(delta, block):
    agent = tq.ZapQ(tq.Space(2, 1), 0.5, gain=1, delta=delta, block=block)
    prior = 1e-3 * (0.5 + delta)
    for step in (0, 0, 4, 1), (1, 0, 2, 0), (0, 0, 6, 0), (1, 0, 1, 1):
        agent.update(*step)
    matrix = np.array([[1.5, -0.5], [-0.5, 1.5]]) + delta + prior * np.eye(2)
    close(agent.estimate().flatten(), np.linalg.solve(matrix, [10, 3]))


def test_by_default_a_table_gets_the_solution_of_its_counts():
    agents = [kind(SIX, 0.999, runs=3) for kind in (tq.RelativeZapQ, tq.EmpiricalQ)]
    for agent in agents:
        tq.train(agent, SIX, 500, record=False)
    assert torch.equal(agents[0].estimate(), agents[1].estimate())


def test_zap_converges_on_bairds_model():
    mdp = tq.problems.baird()
    exploration = tq.exploration.Randomized([[6 / 7, 1 / 7]] * 7)
    agent = tq.ZapQ(mdp, 0.99, runs=8, features=tq.problems.baird_features(), init=(0, 10), exploration=exploration)
    assert tq.train(agent, mdp, 1e4)["q_sup"][-1] < 1e-2


@pytest.mark.parametrize(("mdp", "block"), [(SIX, 0), (tq.problems.garnet(6, 2, 3, seed=104), 0), (SIX, 1)])
def test_relative_zap_is_near_the_statistical_limit(mdp, block):
    agent = tq.RelativeZapQ(tq.Space(*mdp.shape), 0.9999, runs=200, block=block)
    history = tq.train(agent, mdp, 50_000)
    least = tq.theory.predict(agent, mdp).optimal_covariance.trace()
    assert 50_000 * (history["mse"][-1] - SIGMAS / 2 * history.standard_error("mse")[-1]) < 1.25 * least


@pytest.fixture(scope="module")
def large():
    mdp = tq.problems.garnet(100, 3, 4)
    agent = tq.RelativeZapQ(mdp, 0.9999, gain=DEFAULT_GAIN)
    history = tq.train(agent, mdp, 1e6)
    return types.SimpleNamespace(mdp=mdp, agent=agent, history=history)


def test_zap_takes_blocks_for_a_large_table(large):
    assert large.agent.resolved.options.block == 1


def test_zap_converges_on_a_large_table(large):
    assert large.history["sup"][-1] < 0.03


def test_its_estimate_of_a_large_table_solves_the_relative_bellman_equation(large):
    P, R = dense(large.mdp)
    estimate = large.agent.estimate()[0].numpy()
    close(estimate, R + 0.9999 * P @ estimate.max(1) - large.agent.average_reward().item(), 0.03)


# Rare pairs and a long horizon. Action 0 is 50 times rarer than the others, so two pairs get under 40 samples each.
#
# Noise alone would leave a relative error of 0.08%. With a matrix the worst runs lie much further below, because a
# sample stays in Zap's equations with the next action that was greedy when it came. A run that holds a wrong policy for
# its first steps is too low by about the weight that those still have.
LONG_GAMMA = 0.99999
STEPS = 100_000
CHANCES = SIX.admissible * [0.02, 1, 1, 1]
RARELY_0 = tq.exploration.Randomized(CHANCES / CHANCES.sum(1, keepdims=True))


def weight_of_the_first(steps):
    """Their share of the equations at the end, under the step g/n."""
    return (steps / STEPS) ** DEFAULT_GAIN


@pytest.fixture(scope="module")
def prediction():
    return tq.theory.predict(tq.ZapQ(SIX, LONG_GAMMA, exploration=RARELY_0, block=0), SIX)


@pytest.fixture(scope="module", params=[tq.ZapQ, tq.RelativeZapQ])
def rare(request):
    """The history; and for each run, its relative error at the goal and the step from which it stayed optimal."""
    agent = request.param(SIX, LONG_GAMMA, runs=64, exploration=RARELY_0, block=0)
    exact = tq.solve(SIX, LONG_GAMMA)
    settled_at = torch.zeros(agent.runs)
    was_wrong = torch.ones(agent.runs, dtype=torch.bool)

    def watch(history):
        is_wrong = (agent.policy() != exact.policy).any(1)
        settled_at[was_wrong | is_wrong] = agent.steps
        was_wrong.copy_(is_wrong)

    history = tq.train(agent, SIX, STEPS, progress=watch)
    errors = (agent.q_values()[:, 5, 2] / exact.v[5] - 1).abs()
    return types.SimpleNamespace(history=history, errors=errors, settled_at=settled_at)


def test_zap_is_stable_with_rare_pairs_and_a_long_horizon(rare):
    assert rare.history["q_sup"].max() < 2 * 100 / 1e-5


def test_with_rare_pairs_the_median_run_is_within_one_percent(rare):
    assert rare.errors.median() < 0.01


def test_with_rare_pairs_the_worst_run_loses_at_most_the_steps_before_it_has_met_them(rare, prediction):
    """By the time the rarest pair expects 10 visits, all 64 runs have met every pair, 99 times in 100.

    If every step until then had paid nothing, a run would be 22% too low.
    """
    until_met = 10 / prediction.stationary_law[SIX.mask].min()
    assert rare.errors.max() < weight_of_the_first(until_met)


@pytest.mark.parametrize("kind", [tq.ZapQ, tq.RelativeZapQ])
@pytest.mark.parametrize("options", [{"runs": 256}, {"runs": 64, "gain": 2}], ids=["default", "a gain that forgets"])
def test_with_rare_pairs_the_worst_run_is_within_one_percent(kind, options):
    agent = kind(SIX, LONG_GAMMA, exploration=RARELY_0, **options)
    tq.train(agent, SIX, STEPS, record=False)
    assert (agent.q_values()[:, 5, 2] / tq.solve(SIX, LONG_GAMMA).v[5] - 1).abs().max() < 0.01


def test_with_rare_pairs_every_runs_error_is_explained_by_its_wrong_actions_and_noise(rare, prediction):
    """A wrong next action costs a sample at most the largest gap between two actions."""
    exact = tq.solve(SIX, LONG_GAMMA)
    largest_gap = (exact.v[:, None] - exact.q)[SIX.mask].max()
    reward_per_step = (1 - LONG_GAMMA) * exact.v[5]
    bias = weight_of_the_first(rare.settled_at) * largest_gap / reward_per_step
    noise = (prediction.covariance.diagonal().max() / STEPS).sqrt() / exact.v[5]
    assert (rare.errors / (bias + SIGMAS * noise)).max() < 1
