"""Predictions, against published numbers and closed forms."""

import math

import numpy as np
import pytest

import torchq as tq
from torchq.theory import predict

from support import close, dense
from support.worked_models import repeated_outcomes

SIX = tq.problems.six_state()
PAIRS = 18  # that are admissible in SIX
COIN = tq.MDP.from_outcomes([0, 0], [0, 0], [0, 0], [0.5, 0.5], rewards=[-2, 2])  # one pair, of variance 4

Q_TRACES = {0.8: 1.135310e6, 0.99: 1.036246e8, 0.9999: 6.541088e11}  # by gamma
RELATIVE_TRACES = {0.8: 5.022021e5, 0.99: 1.476843e6, 0.9999: 1.566415e6}
OPTIMAL_TRACES = {0.8: 3.545612e5, 0.99: 8.627332e5, 0.9999: 9.046397e5}


@pytest.fixture(scope="module", params=Q_TRACES)
def gamma(request):
    return request.param


@pytest.fixture(scope="module")
def relative(gamma):
    return predict(tq.RelativeQ(SIX, gamma, gain="paper"), SIX)


def test_the_trace_of_q_learning_on_six_states(gamma):
    close(predict(tq.QLearning(SIX, gamma, gain="paper"), SIX).trace, Q_TRACES[gamma], 5e-7)


def test_the_trace_of_relative_q_learning_on_six_states(gamma, relative):
    close(relative.trace, RELATIVE_TRACES[gamma], 5e-7)


def test_the_optimal_trace_on_six_states(gamma, relative):
    close(relative.optimal_covariance.trace(), OPTIMAL_TRACES[gamma], 5e-7)


def test_rho_on_six_states_is_the_same_for_every_discount(relative):
    close([relative.rho_star, relative.rho], 0.3463174, 1e-7)


def test_all_pairs_of_six_states_are_visited_equally_often(relative):
    close(relative.stationary_law[SIX.mask], 1 / PAIRS)


def test_six_states_meet_every_assumption(relative):
    assert all(relative.assumptions.values())
    assert not relative.notes


def test_the_covariance_is_over_admissible_pairs(relative):
    assert relative.covariance.shape == (PAIRS, PAIRS)


def test_the_relative_target_stays_small_as_gamma_nears_one():
    prediction = predict(tq.RelativeQ(SIX, 0.9999, gain="paper"), SIX)
    assert prediction.target[5, 2] == pytest.approx(262.855606, abs=1e-6)


@pytest.fixture(scope="module")
def q_drift():
    """gamma P S - I at gamma = 0.9, where P S moves from pair to pair under the optimal policy."""
    P, _ = dense(SIX)
    pairs = SIX.admissible.ravel()
    chosen = np.eye(SIX.n_actions)[tq.solve(SIX, 0.9).policy]
    PS = (P[..., None] * chosen).reshape(pairs.size, pairs.size)[pairs][:, pairs]
    return 0.9 * PS - np.eye(PAIRS)


def test_q_learning_has_the_linearisation_of_the_paper(q_drift):
    close(predict(tq.QLearning(SIX, 0.9), SIX).A, q_drift)


def test_a_global_clock_scales_the_linearisation_by_the_share_of_visits(q_drift):
    close(predict(tq.QLearning(SIX, 0.9, clock="global"), SIX).A, q_drift / PAIRS)


def test_the_relative_rule_takes_delta_mu_from_the_linearisation(q_drift):
    close(predict(tq.RelativeQ(SIX, 0.9, delta=2), SIX).A, q_drift - 2 / PAIRS)


def test_a_trajectory_has_the_noise_of_a_sweep_times_the_number_of_pairs():
    trajectory = predict(tq.RelativeQ(SIX, 0.9, delta=2), SIX)
    sweeps = predict(tq.RelativeQ(SIX, 0.9), SIX, "sync")
    close(trajectory.noise_covariance, PAIRS * sweeps.noise_covariance)


def test_the_papers_gain_has_one_covariance_on_either_clock():
    global_clock = predict(tq.RelativeQ(SIX, 0.9, gain="paper", clock="global"), SIX)
    own_clocks = predict(tq.RelativeQ(SIX, 0.9, gain="paper"), SIX)
    close(global_clock.covariance, own_clocks.covariance)


def test_both_rules_agree_on_the_zero_sum_subspace_though_q_learning_has_no_covariance():
    q = predict(tq.QLearning(SIX, 0.9999, gain=1.53), SIX)
    relative = predict(tq.RelativeQ(SIX, 0.9999, gain=1.53), SIX)
    assert q.covariance is None
    close(q.zero_sum_covariance, relative.zero_sum_covariance, 1e-6)


def test_doubling_the_step_gives_q_learnings_covariance():
    single = predict(tq.QLearning(SIX, 0.8, gain=5, clock="global"), SIX, "sync")
    double = predict(tq.DoubleQ(SIX, 0.8, gain=10, clock="global"), SIX, "sync")
    close(double.covariance, single.covariance)


def test_the_mean_path_solves_the_nonlinear_ode():
    P, R = dense(SIX)
    table = np.where(SIX.admissible, 0.0, -np.inf)
    for _ in range(20_000):  # Euler steps up to time 2
        drift = R + 0.9 * P @ table.max(1) - table[SIX.admissible].mean() - table
        table[SIX.admissible] += 1e-4 * drift[SIX.admissible]
    close(predict(tq.RelativeQ(SIX, 0.9), SIX).mean_path([2])[0], table, 1e-2)


def test_repeated_outcomes_keep_their_noise():
    mdp = repeated_outcomes()
    targets = np.array([4 / 3, 16 / 3, 2])  # of its three outcomes, whose mean is 8 / 3
    close(predict(tq.QLearning(mdp, 0.5), mdp).noise_covariance, [0.25, 0.25, 0.5] @ (targets - 8 / 3) ** 2)


@pytest.fixture(scope="module")
def coin():
    """The gain g is 6, the noise has variance 4, and 1 - gamma is 0.25."""
    return predict(tq.QLearning(COIN, 0.75, gain=6, init=3), COIN)


def test_the_variance_of_one_pair_has_its_closed_form(coin):
    close(coin.trace, 6**2 * 4 / (2 * 6 * 0.25 - 1))  # 72


def test_the_optimal_variance_of_one_pair_is_the_noise_times_the_squared_horizon(coin):
    close(coin.optimal_covariance.item(), 4 / 0.25**2)


def test_the_one_mode_of_one_pair_has_that_least_variance(coin):
    close(coin.modes.least_variance, 64)


def test_the_best_gain_for_one_pair_is_the_horizon(coin):
    close([coin.best_gain, coin.modes.best_gain.item()], 4, 1e-3)


def test_the_mean_path_of_one_pair_shrinks_by_e_in_a_horizon(coin):
    close(coin.mean_path([0, 4]).flatten(), [3, 3 / math.e], 1e-5)


def test_the_error_of_one_pair_is_the_mean_size_of_a_normal(coin):
    variance = 0.72  # 72 over 100 steps
    close(coin.error(100)["sup"], math.sqrt(variance * 2 / math.pi), 5e-3)


def test_the_transient_of_one_pair_is_the_product_of_its_contractions(coin):
    close(coin.transient([1000])["sup"], 3 * math.prod(1 - 6 * 0.25 / (n + 6) for n in range(1, 1001)), 1e-3)


def test_the_samples_needed_for_one_pair_follow_from_its_variance(coin):
    base = 7200  # 72 over epsilon squared
    large_deviations = 2 * base * math.log(2 / 0.05)
    chebyshev = base / 0.05
    central_limit = base * 1.959964**2
    close(coin.samples_needed(0.1, 0.05), [large_deviations, chebyshev, central_limit], 1e-6)


def test_a_constant_step_leaves_one_pair_a_variance_in_proportion():
    close(predict(tq.QLearning(COIN, 0.75, step=0.01), COIN).scaled_covariance, 0.01 * 4 / (2 * 0.25))
