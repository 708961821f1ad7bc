"""The built-in models have the values that are known for them."""

import numpy as np
import pytest

import torchq as tq

from support import close, dense

SIX_STATE_VALUES = {  # of the first and the last state, by gamma
    0.8: [375.446478, 495.931745],
    0.99: [9742.982132, 9869.914040],
    0.9999: [986568.988948, 986696.297502],
}


@pytest.mark.parametrize("gamma", SIX_STATE_VALUES)
def test_the_six_state_model_has_its_known_values(gamma):
    close(tq.solve(tq.problems.six_state(), gamma).v[[0, 5]], SIX_STATE_VALUES[gamma], 2e-9)


@pytest.mark.parametrize("gamma", SIX_STATE_VALUES)
def test_the_six_state_model_has_its_known_policy(gamma):
    assert tq.solve(tq.problems.six_state(), gamma).policy.tolist() == [1, 2, 1, 0, 3, 2]


@pytest.mark.parametrize("gamma", [0.5, 0.99])
def test_wainwrights_model_has_its_closed_form_value(gamma):
    mdp = tq.problems.wainwright(gamma, reward_noise=0.5)
    close(tq.solve(mdp, gamma).q[1], 3 / (4 * (1 - gamma)))


def garnet_moves(seed):
    P, _ = dense(tq.problems.garnet(9, 2, 4, seed=seed))
    return P


def test_every_pair_of_a_garnet_has_as_many_next_states_as_asked():
    assert ((garnet_moves(seed=1) > 0).sum(-1) == 4).all()


def test_one_seed_gives_one_garnet():
    assert (garnet_moves(seed=1) == garnet_moves(seed=1)).all()


def test_another_seed_gives_another_garnet():
    assert (garnet_moves(seed=1) != garnet_moves(seed=2)).any()


def test_a_garnet_that_cannot_fit_is_refused_with_size_and_remedy():
    with pytest.raises(ValueError, match=r"GB .* lower n_states"):
        tq.problems.garnet(10**8, 10, 1000)


def test_the_queue_has_its_birth_and_death_average():
    lengths = np.arange(15)
    law = (0.3 / 0.5) ** lengths  # arrivals over fast service
    fee = 5  # for fast service
    close(tq.evaluate(tq.problems.queue(), [1] * 15, 1).average, law @ lengths / law.sum() + fee)


def test_the_gridworld_has_the_cliffs_shortest_path():
    mdp = tq.problems.gridworld()
    close(mdp.start @ tq.solve(mdp, 1).v, -13)  # up, eleven steps right, and down


def test_gambling_loses_a_little_in_the_maximization_bias_model():
    close(tq.solve(tq.problems.maximization_bias(), 1).q[0, :2], [0, -0.1])


@pytest.mark.parametrize("size", [2, 6, 12])
def test_swimming_the_river_earns_the_top_states_share_of_a_birth_and_death_chain(size):
    close(tq.solve(tq.problems.river(size), 1).average, 7.0 ** (size - 1) / (7.0 ** np.arange(size)).sum())


def test_the_deep_sea_pays_its_treasure_less_the_cost_of_diving():
    sea = tq.problems.deep_sea(7)
    close(sea.start @ tq.solve(sea, 1).v, 0.99)
    assert float(sea.start @ tq.evaluate(sea, np.full(sea.shape, 0.5), 1)) == pytest.approx(2**-7 - 0.005)


def test_the_small_forest_has_the_toolboxs_values():
    close(tq.solve(tq.problems.forest(3), 0.9).v, [26.244, 29.484, 33.484])


def test_one_server_that_accepts_everyone_earns_the_mean_fee_at_its_release_rate():
    mdp = tq.problems.access_control(1, priorities=[1, 3], release=0.25)
    accepts = mdp.admissible[:, 1].astype(int)
    close(tq.evaluate(mdp, accepts, 1).average, 2 * 0.25)


def test_access_control_turns_away_the_lowest_priority_and_takes_the_highest():
    mdp = tq.problems.access_control()
    policy = dict(zip(mdp.states, mdp.action_labels(tq.solve(mdp, 1).policy), strict=True))
    assert {policy[f"{free}:1"] for free in range(10)} == {"reject"}
    assert {policy[f"{free}:8"] for free in range(1, 11)} == {"accept"}
