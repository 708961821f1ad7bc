"""Observation spaces and action masks of live environments."""

import functools

import pytest

import torchq as tq

from support import close
from support.own_environments import Corridor, Endless

KINDS = {"Discrete": 0, "MultiDiscrete": 1, "Tuple": 2, "Box": 3}  # indices into Corridor.SHOWN
TABULAR = ["Discrete", "MultiDiscrete", "Tuple"]

every_backend = pytest.mark.parametrize("backend", ["fused", "torch"])


@functools.cache
def trained(space, backend):
    """The corridor, which itself fails on a masked action, and an agent that has learnt it."""
    environment = tq.Environment(Corridor, kind=KINDS[space])
    on_points = {"features": tq.bases.Aggregation(3), "clock": "global", "exploration": tq.exploration.Uniform()}
    options = {} if space in TABULAR else on_points
    agent = tq.QLearning(environment, 1, runs=2, step=0.5, **options)
    tq.train(agent, environment, 400, backend=backend)
    return environment, agent


@every_backend
@pytest.mark.parametrize("space", KINDS)
def test_values_are_learnt_from_any_observation_space(space, backend):
    _, agent = trained(space, backend)
    cells = None if space in TABULAR else [[0], [1], [2]]
    close(agent.q_values(cells)[:, :, 0], [-3, -2, -1], 1e-3)  # of moving on


@every_backend
@pytest.mark.parametrize("space", KINDS)
def test_greedy_play_earns_the_best_return_in_any_observation_space(space, backend):
    environment, agent = trained(space, backend)
    close(environment.returns(agent, 2), -2.5)  # by quitting at once


@every_backend
@pytest.mark.parametrize("space", TABULAR)
def test_the_policy_is_optimal_and_keeps_to_the_mask(space, backend):
    _, agent = trained(space, backend)
    assert agent.policy()[0].tolist() == [1, 0, 0]


def test_a_dict_of_discretes_has_a_state_for_each_combination():
    assert tq.QLearning(tq.Environment(Endless), 0).space.n_states == 3 * 2


def test_a_dict_of_discretes_updates_the_state_that_is_labelled_like_it():
    environment = tq.Environment(Endless)
    agent = tq.QLearning(environment, 0, step=1.0)
    tq.train(agent, environment, 20)
    updated = agent.space.states[agent.estimate()[0, :, 0].argmax()]
    assert dict(zip(Endless.observation_space, updated, strict=True)) == {"stock": 1, "day": 2}
