"""The long-run share of steps that a policy spends on each pair."""

import numpy as np
import pytest
from hypothesis import given

import torchq as tq

from support import close, dense
from support.properties import models, seeded


def test_the_shares_of_two_states_balance_their_flows():
    mdp = tq.MDP.from_arrays([[[0.9, 0.1], [0.5, 0.5]], [[0.6, 0.4], [0, 1]]], [0, 0])
    # State 0 is left with 0.3, and state 1 with 0.6.
    close(tq.occupancy(mdp, [[0.5, 0.5], [1, 0]]), [[1 / 3, 1 / 3], [1 / 3, 0]])


def test_episodes_follow_each_other():
    mdp = tq.MDP.from_outcomes(
        list("abb"), ["go"] * 3, list("bbb"), [1, 0.75, 0.25], rewards=[0] * 3, terminated=[0, 0, 1], start="a"
    )
    close(tq.occupancy(mdp, {"a": "go", "b": "go"}).flatten(), [1 / 5, 4 / 5])


def test_each_closed_class_counts_by_the_chance_of_ending_up_in_it():
    P = [[0.5, 0.1, 0.4, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
    mdp = tq.MDP.from_arrays(np.array(P)[:, None], np.zeros(4), start=0)
    close(tq.occupancy(mdp, [0] * 4).flatten(), [0, 0.2, 0.4, 0.4])


def uniform(mdp):
    return mdp.admissible / mdp.admissible.sum(1, keepdims=True)


@seeded
@given(models(episodic=True))
def test_discounted_shares_are_those_of_the_geometric_series(mdp):
    policy = uniform(mdp)
    chain = np.einsum("sa,sat->st", policy, dense(mdp)[0])
    visits = mdp.initial @ np.linalg.inv(np.eye(mdp.n_states) - 0.9 * chain)
    close(tq.occupancy(mdp, policy, gamma=0.9), visits[:, None] * policy / visits.sum())


@seeded
@given(models())
def test_the_shares_are_the_limit_of_the_lazy_chain(mdp):
    policy = uniform(mdp)
    power = (np.eye(mdp.n_states) + np.einsum("sa,sat->st", policy, dense(mdp)[0])) / 2
    for _ in range(80):
        power = power @ power
        power /= power.sum(1, keepdims=True)
    close(tq.occupancy(mdp, policy).sum(1), mdp.initial @ power)


@pytest.mark.parametrize("up", [0.2, 0.499, 0.5, 0.7])
def test_a_long_line_has_its_geometric_law(up):
    size = 20_000
    state = np.arange(size).repeat(2)
    after = (state + np.tile([1, -1], size)).clip(0, size - 1)
    mdp = tq.MDP.from_outcomes(state, 0 * state, after, np.tile([up, 1 - up], size), rewards=0 * state)
    logarithms = np.arange(size) * np.log(up / (1 - up))
    law = np.exp(logarithms - logarithms.max())
    assert np.abs(tq.occupancy(mdp, np.zeros(size, int)).numpy()[:, 0] - law / law.sum()).sum() < 1e-7


def test_a_large_garnets_shares_give_its_average():
    mdp = tq.problems.garnet(20_000, 2, 5, seed=3)
    policy = uniform(mdp)
    close(tq.occupancy(mdp, policy).numpy().ravel() @ mdp.mean_reward, tq.evaluate(mdp, policy, 1).average)


def test_a_slow_chain_whose_factors_would_fill_in_is_solved():
    """Random moves within each of 20 towns on a ring, and seldom to the next. Each move is a permutation."""
    random = np.random.default_rng(0)
    towns = np.arange(20_000).reshape(20, -1)
    state = towns.ravel()
    moves = [random.permuted(towns, axis=1).ravel() for _ in range(4)]
    moves.append(random.permuted(np.roll(towns, 1, 0), axis=1).ravel())
    chances = np.repeat([0.24975] * 4 + [0.001], len(state))
    stays = 0.5 * random.random(len(state))  # which stretches a state's share by 1 / (1 - stays)
    chances = np.append(chances * np.tile(1 - stays, 5), stays)
    rows = np.tile(state, 6)
    mdp = tq.MDP.from_outcomes(rows, 0 * rows, np.concatenate([*moves, state]), chances, rewards=0 * rows)
    law = 1 / (1 - stays)
    assert np.abs(tq.occupancy(mdp, 0 * state).numpy()[:, 0] - law / law.sum()).sum() < 1e-7
