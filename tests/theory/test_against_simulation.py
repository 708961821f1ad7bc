"""Predicted errors, against those that many runs measure."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.theory import predict

from support import SIGMAS, assert_mse_matches, close, dense, small_model

UNSEEN = {
    "garnet": tq.problems.garnet(6, 2, 3, seed=104),
    "random rewards": tq.problems.garnet(4, 3, 2, seed=101, reward_noise=0.5),
    "episodic": small_model(),
}


def settled(kind, mdp, gamma, sampling, steps, runs=480, **options):
    """Started at its limit, so that there is no transient to wait for."""
    target = predict(kind(mdp, gamma, **options), mdp, sampling).target
    agent = kind(mdp, gamma, runs=runs, init=target, **options)
    prediction = predict(agent, mdp, sampling)
    tq.train(agent, mdp, steps, sampling=sampling, record=False)
    return agent, prediction


@pytest.mark.parametrize("sampling", ["trajectory", "sync"])
@pytest.mark.parametrize("kind", [tq.RelativeQ, tq.QLearning, tq.DoubleQ, tq.RelativeDoubleQ])
@pytest.mark.parametrize("name", UNSEEN)
def test_measured_error_matches_the_prediction(name, kind, sampling):
    agent = kind(UNSEEN[name], 0.7, runs=320, gain=5)
    tq.train(agent, UNSEEN[name], 200_000 if sampling == "trajectory" else 20_000, sampling=sampling, record=False)
    assert_mse_matches(agent, predict(agent, UNSEEN[name]))


OTHERS = {
    "table a": (tq.DoubleQ, "trajectory", {"report": "a"}),
    "global clock": (tq.RelativeDoubleQ, "trajectory", {"clock": "global"}),
    "polynomial step": (tq.RelativeQ, "trajectory", {"step": tq.steps.Polynomial(0.7)}),
    "constant step": (tq.DoubleQ, "sync", {"step": 0.004, "report": "b"}),
    "averaged": (tq.RelativeQ, "trajectory", {"averaging": True, "step": tq.steps.Polynomial(0.6)}),
    "averaged 1/n": (tq.RelativeQ, "trajectory", {"averaging": tq.Averaging(0), "gain": 4}),
    "empirical mu": (tq.RelativeQ, "trajectory", {"mu": "empirical", "exploration": tq.exploration.Softmax()}),
    "sarsa": (tq.Sarsa, "trajectory", {"exploration": tq.exploration.EpsilonGreedy(0.8)}),
    "sarsa sweeps": (tq.Sarsa, "sync", {"exploration": tq.exploration.EpsilonGreedy(0.8)}),
    "td": (tq.RelativeTD, "trajectory", {}),
}


@pytest.mark.parametrize("name", OTHERS)
def test_measured_error_matches_the_prediction_in_other_settings(name):
    kind, sampling, options = OTHERS[name]
    steps = 200_000 if sampling == "trajectory" else 10_000
    assert_mse_matches(*settled(kind, small_model(), 0.7, sampling, steps, **options))


def test_a_trajectory_that_must_restart_is_predicted():
    mdp = tq.MDP.from_outcomes(
        [0, 0, 1, 1], [0] * 4, [0, 1, 1, 1], [0.8, 0.2, 0.5, 0.5], rewards=[1, 0, 1, -1], start=0
    )
    assert_mse_matches(*settled(tq.QLearning, mdp, 0.5, "trajectory", 50_000, runs=1000))


PSI = torch.randn(8, 2, 3, generator=torch.Generator().manual_seed(4)).double()
PSI[..., 0] = 1
STICKY = tq.MDP.from_arrays(
    0.85 * np.eye(8)[:, None] + 0.15 * dense(tq.problems.garnet(8, 2, 3))[0], rewards=np.arange(8.0)
)
LINEAR = {
    "scalar gain": (tq.QLearning, "trajectory", {"clock": "global", "gain": 6}),
    "default": (tq.RelativeQ, "trajectory", {}),
    "covariance gain": (tq.RelativeQ, "trajectory", {"gain": "paper"}),
    "sweeps": (tq.RelativeQ, "sync", {"gain": "paper"}),
    "given gain": (tq.QLearning, "trajectory", {"matrix_gain": [[3, 1, 0], [0, 2, 0], [0, 0, 1]], "gain": 3}),
    "zap": (tq.RelativeZapQ, "trajectory", {}),
    "averaged": (tq.QLearning, "trajectory", {"averaging": True}),
    "double": (tq.DoubleQ, "trajectory", {"report": "a"}),
    "sarsa": (tq.Sarsa, "trajectory", {"exploration": tq.exploration.Uniform(), "gain": "paper"}),
}


@pytest.fixture(scope="module", params=LINEAR)
def linear(request):
    """The chain is sticky, so noise that is taken for uncorrelated would give far too small a covariance."""
    kind, sampling, options = LINEAR[request.param]
    steps = 40_000 if sampling == "trajectory" else 4000
    return settled(kind, STICKY, 0.5, sampling, steps, features=PSI, **options)


def test_measured_error_with_features_matches_the_prediction(linear):
    assert_mse_matches(*linear)


def test_measured_covariance_with_features_matches_entry_by_entry(linear):
    agent, prediction = linear
    measured = agent.steps * agent.estimate().flatten(1).T.cov()
    deviation = prediction.covariance.diagonal().sqrt()
    errors = (measured - prediction.covariance) / deviation.outer(deviation)
    assert errors.abs().max() < SIGMAS * (2 / agent.runs) ** 0.5


def test_the_limit_with_too_few_features_is_far_from_the_optimum(linear):
    _, prediction = linear
    assert prediction.distance > 1


@pytest.fixture(scope="module")
def galerkin():
    return predict(tq.QLearning(STICKY, 0.5, features=PSI), STICKY)


def test_the_galerkin_root_zeroes_the_projected_error(galerkin):
    P, R = dense(STICKY)
    q = galerkin.target.numpy()
    bellman_error = R + 0.5 * P @ q.max(1) - q
    close(np.einsum("sa,sak->k", galerkin.stationary_law.numpy() * bellman_error, PSI), 0)


def test_the_distance_is_the_largest_gap_between_the_root_and_the_optimum(galerkin):
    close(galerkin.distance, (galerkin.target - tq.solve(STICKY, 0.5).q).abs().max())
