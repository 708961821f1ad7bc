"""Predictions, against published numbers, closed forms and simulation."""

import math

import numpy as np
import pytest
import scipy.linalg
import torch

import torchq as tq
from torchq.theory import predict
from torchq.theory.lyapunov import Lyapunov

from support import SIGMAS, assert_mse_matches, close, dense, small_model

SIX = tq.problems.six_state()
COIN = tq.MDP.from_outcomes([0, 0], [0, 0], [0, 0], [0.5, 0.5], rewards=[-2, 2])  # one pair, of variance 4


@pytest.mark.parametrize(
    ("gamma", "traces"),
    [
        (0.8, [1.135310e6, 5.022021e5, 3.545612e5]),
        (0.99, [1.036246e8, 1.476843e6, 8.627332e5]),
        (0.9999, [6.541088e11, 1.566415e6, 9.046397e5]),
    ],
)
def test_six_state_traces(gamma, traces):
    q, relative = (predict(kind(SIX, gamma, gain="paper"), SIX) for kind in (tq.QLearning, tq.RelativeQ))
    close([q.trace, relative.trace, relative.optimal_covariance.trace()], traces, 5e-7)
    close([relative.rho_star, relative.rho], 0.3463174, 1e-7)
    close(relative.stationary_law[SIX.mask], 1 / 18)
    assert all(relative.assumptions.values()) and not relative.notes and relative.covariance.shape == (18, 18)
    assert gamma < 0.9999 or relative.target[5, 2] == pytest.approx(262.855606, abs=1e-6)


def test_the_linearisations_of_the_paper():
    (P, _), pairs, policy = dense(SIX), SIX.admissible.ravel(), tq.solve(SIX, 0.9).policy
    PS = (P[..., None] * np.eye(4)[policy]).reshape(24, 24)[pairs][:, pairs]
    close(predict(tq.QLearning(SIX, 0.9), SIX).A, 0.9 * PS - np.eye(18))
    close(predict(tq.QLearning(SIX, 0.9, clock="global"), SIX).A, (0.9 * PS - np.eye(18)) / 18)
    relative = predict(tq.RelativeQ(SIX, 0.9, delta=2), SIX)
    close(relative.A, 0.9 * PS - np.eye(18) - 2 / 18)
    close(relative.noise_covariance, 18 * predict(tq.RelativeQ(SIX, 0.9), SIX, "sync").noise_covariance)
    close(
        predict(tq.RelativeQ(SIX, 0.9, gain="paper", clock="global"), SIX).covariance,
        predict(tq.RelativeQ(SIX, 0.9, gain="paper"), SIX).covariance,
    )


def test_closed_forms_for_one_pair():
    prediction = predict(tq.QLearning(COIN, 0.75, gain=6, init=3), COIN)
    close([prediction.trace, prediction.optimal_covariance.item()], [36 * 4 / (2 * 6 * 0.25 - 1), 4 / 0.25**2])
    close([prediction.best_gain, prediction.modes.best_gain.item()], 4, 1e-3)
    close(prediction.modes.least_variance, 64)
    close(prediction.mean_path([0, 4]).flatten(), [3, 3 / math.e], 1e-5)
    close(prediction.error(100)["sup"], math.sqrt(0.72 * 2 / math.pi), 5e-3)
    close(prediction.transient([1000])["sup"], 3 * math.prod(1 - 1.5 / (n + 6) for n in range(1, 1001)), 1e-3)
    close(prediction.samples_needed(0.1, 0.05), [2 * 7200 * math.log(40), 7200 / 0.05, 7200 * 1.959964**2], 1e-6)
    close(predict(tq.QLearning(COIN, 0.75, step=0.01), COIN).scaled_covariance, 0.01 * 4 / 0.5)


def test_when_the_eigenvalue_test_fails():
    agent = tq.QLearning(SIX, 0.8, step=tq.steps.Harmonic(1, 0), runs=20)
    prediction, history = predict(agent, SIX), tq.train(agent, SIX, 1e6)
    assert prediction.rate == pytest.approx(0.4) and prediction.covariance is None and prediction.trace == math.inf
    assert "eigenvalue test fails" in prediction.notes[0]
    assert math.log10(history["mse"][-21] / history["mse"][-1]) / 2 == pytest.approx(0.4, abs=0.01)


def test_both_rules_agree_on_the_zero_sum_subspace():
    q, relative = (predict(kind(SIX, 0.9999, gain=1.53), SIX) for kind in (tq.QLearning, tq.RelativeQ))
    assert q.covariance is None
    close(q.zero_sum_covariance, relative.zero_sum_covariance, 1e-6)


def test_eigenspace_formulas():
    prediction = predict(tq.RelativeQ(SIX, 0.99, gain="paper", delta=2), SIX)
    modes, rho = prediction.modes, 0.99 * prediction.rho_star
    close((modes.vectors.H @ prediction.covariance.cdouble() @ modes.vectors - modes.covariance).abs(), 0, 1e-4)
    close(modes.covariance[0, 0].real, modes.noise[0, 0].real / (1 - rho) ** 2)  # (90)
    k = modes.constant
    close(modes.covariance[k, k].real, modes.noise[k, k].real / ((1 - rho) * (1 + rho - 2 * (0.99 - 2))))  # (92)


def test_the_mean_path_solves_the_nonlinear_ode():
    (P, R), table = dense(SIX), np.where(SIX.admissible, 0.0, -np.inf)
    for _ in range(20_000):
        table[SIX.admissible] += (
            1e-4 * (R + 0.9 * P @ table.max(1) - table[SIX.admissible].mean() - table)[SIX.admissible]
        )
    close(predict(tq.RelativeQ(SIX, 0.9), SIX).mean_path([2])[0], table, 1e-2)


def test_the_blocked_lyapunov_solver():
    random = np.random.default_rng(0)
    drift, noise = random.normal(size=(150, 150)) / 20 - np.eye(150), np.cov(random.normal(size=(150, 200)))
    solver = Lyapunov(drift, noise)
    close(solver.solve(2, 0.5), scipy.linalg.solve_continuous_lyapunov(2 * drift + np.eye(150) / 2, -4 * noise))
    close(np.sort(np.abs(solver.eigenvalues)), np.sort(np.abs(np.linalg.eigvals(drift))))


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
def test_other_settings_match_too(name):
    kind, sampling, options = OTHERS[name]
    assert_mse_matches(
        *settled(kind, small_model(), 0.7, sampling, 200_000 if sampling == "trajectory" else 10_000, **options)
    )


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
    "covariance gain": (tq.RelativeQ, "trajectory", {}),
    "sweeps": (tq.RelativeQ, "sync", {}),
    "given gain": (tq.QLearning, "trajectory", {"matrix_gain": [[3, 1, 0], [0, 2, 0], [0, 0, 1]], "gain": 3}),
    "zap": (tq.RelativeZapQ, "trajectory", {}),
    "averaged": (tq.QLearning, "trajectory", {"averaging": True}),
    "double": (tq.DoubleQ, "trajectory", {"report": "a"}),
    "sarsa": (tq.Sarsa, "trajectory", {"exploration": tq.exploration.Uniform()}),
}


@pytest.mark.parametrize("name", LINEAR)
def test_covariance_with_features(name):
    """The chain is sticky, so noise that is taken for uncorrelated would give far too small a covariance."""
    kind, sampling, options = LINEAR[name]
    agent, prediction = settled(
        kind, STICKY, 0.5, sampling, 40_000 if sampling == "trajectory" else 4000, features=PSI, **options
    )
    assert_mse_matches(agent, prediction)
    measured, deviation = agent.steps * agent.estimate().flatten(1).T.cov(), prediction.covariance.diagonal().sqrt()
    assert ((measured - prediction.covariance) / deviation.outer(deviation)).abs().max() < SIGMAS * (
        2 / agent.runs
    ) ** 0.5
    assert prediction.distance > 1


def test_the_galerkin_root_zeroes_the_projected_error():
    prediction, (P, R) = predict(tq.QLearning(STICKY, 0.5, features=PSI), STICKY), dense(STICKY)
    q = prediction.target.numpy()
    close(np.einsum("sa,sak->k", prediction.stationary_law.numpy() * (R + 0.5 * P @ q.max(1) - q), PSI), 0)
    close(prediction.distance, (prediction.target - tq.solve(STICKY, 0.5).q).abs().max())


def test_doubling_the_step_gives_q_learnings_covariance():
    single, double = (
        predict(kind(SIX, 0.8, gain=gain, clock="global"), SIX, "sync")
        for kind, gain in [(tq.QLearning, 5), (tq.DoubleQ, 10)]
    )
    close(double.covariance, single.covariance)


def test_ties_give_no_number():
    mdp = tq.problems.wainwright(0.9, reward_noise=0.5)
    prediction = predict(tq.RelativeQ(mdp, 0.9), mdp, "sync")
    assert prediction.assumptions == {"Q1": True, "Q2": False, "Q3": False} and prediction.rho_star == 1
    assert (
        prediction.covariance
        is prediction.optimal_covariance
        is prediction.rate
        is prediction.error(10)
        is prediction.best_gain
        is None
    )
    assert [note[:10] for note in prediction.notes] == ["(Q2) fails", "(Q3) fails"]


def test_unvisited_pairs():
    never = predict(tq.QLearning(SIX, 0.9, exploration=tq.exploration.Randomized([0] * 6)), SIX)
    assert not never.assumptions["Q1"] and never.covariance is None and "stops trying" in never.notes[0]
    mdp = tq.MDP.from_outcomes([0, 0, 1], [0] * 3, [0] * 3, [0.5, 0.5, 1], rewards=[-2, 2, 0], start=0)
    unreachable = predict(tq.QLearning(mdp, 0.75, gain=6), mdp)
    assert unreachable.pairs.flatten().tolist() == [True, False] and unreachable.trace == pytest.approx(72)


def test_large_models_are_refused_and_still_train():
    mdp = tq.problems.garnet(2000, 2, 3)
    agent = tq.RelativeQ(mdp, 0.9)
    with pytest.raises(ValueError, match="at most 3,000 pairs"):
        predict(agent, mdp)
    assert tq.train(agent, mdp, 2000, sampling="sync")["sup"][-1] < 0.1


def test_the_orders_of_zhao_et_al():
    assert tq.theory.double_q_step(0.1, 0.5) == pytest.approx(0.01 / 64)
    assert tq.theory.double_q_samples(0.1, 0.1, 0.5, 10) == pytest.approx(12_800 * math.log(100))
    assert tq.theory.double_q_samples(0.1, 0.1, 0.5, 10, covering_time=30) == pytest.approx(30 * 12_800 * math.log(40))
