"""Resuming the episodes of live environments, and their faults."""

import copy
import gc
import itertools

import gymnasium
import numpy as np
import pytest

import torchq as tq

from support import close, same_state
from support.own_environments import Corridor

PLAIN = {"runs": 2, "step": 0.1, "exploration": tq.exploration.Uniform()}


@pytest.mark.parametrize("through", ["memory", "checkpoint", "copy"])
@pytest.mark.parametrize("name", ["Blackjack-v1", "Taxi-v4", "CartPole-v1"])
def test_a_split_run_equals_the_unbroken_one_bit_for_bit(name, through, tmp_path):
    environment = tq.Environment(name)
    whole = tq.QLearning(environment, 0.9, **PLAIN)
    split = whole.remade()
    tq.train(whole, environment, 2500, record=False)
    for steps in 1, 132, 1367, 1000:
        assert not tq.train(split, environment, steps).notes
        tq.save(split, tmp_path / "agent")
        split = {"memory": split, "checkpoint": tq.load(tmp_path / "agent"), "copy": copy.deepcopy(split)}[through]
    assert same_state(whole, split)


class Counter(gymnasium.Env):
    """It shows a count that no seed brings back."""

    observation_space = gymnasium.spaces.Discrete(10_000)
    action_space = gymnasium.spaces.Discrete(1)
    counts = itertools.count()

    def __init__(self, closed=None):
        self.closed = [] if closed is None else closed

    def reset(self, *, seed=None, options=None):
        return next(self.counts), {}

    def step(self, action):
        return next(self.counts), 1.0, False, False, {}

    def close(self):
        self.closed.append(self)


def test_an_environment_that_cannot_be_led_back_goes_on_in_memory():
    environment = tq.Environment(Counter)
    agent = tq.QLearning(environment, 0.9, **PLAIN)
    for _ in range(3):
        tq.train(agent, environment, 5, record=False)
    assert agent.episode_age.tolist() == [15, 15]


def test_in_a_copy_it_starts_a_new_episode_and_says_so():
    environment = tq.Environment(Counter)
    agent = tq.QLearning(environment, 0.9, **PLAIN)
    tq.train(agent, environment, 5, record=False)
    agent = copy.deepcopy(agent)
    assert "began a new episode" in tq.train(agent, environment, 3, record=False).notes[0]
    assert agent.episode_age.tolist() == [3, 3]


def test_the_environments_are_closed_with_their_agent():
    closed = []
    environment = tq.Environment(Counter, closed=closed)
    agent = tq.QLearning(environment, 0.9, **PLAIN)
    closed.clear()
    tq.train(agent, environment, 5, record=False)
    assert not closed
    del agent
    gc.collect()
    assert len(closed) == 2


def test_a_single_shared_environment_is_not_disturbed_by_greedy_play():
    only = Corridor()
    environment = tq.Environment(lambda: only)
    agent = tq.QLearning(environment, 1, step=0.5)
    assert "same environment" in tq.train(agent, environment, 400).notes[0]
    close(agent.q_values()[:, :, 0], [-3, -2, -1], 1e-3)


def test_td_evaluates_a_policy_under_the_masks():
    environment = tq.Environment(Corridor)
    agent = tq.TD(environment, 1, policy=[0, 1, 1], step=0.5)  # the mask overrules the second
    tq.train(agent, environment, 400)
    close(agent.state_values(), [-4.5, -3.5, -2.5], 1e-6)


class Spoilt(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, outcome):
        self.outcome = outcome

    def reset(self, *, seed=None, options=None):
        return np.zeros(1), {}

    def step(self, action):
        return self.outcome()


@pytest.mark.parametrize(
    ("outcome", "error", "message"),
    [
        (lambda: ([0.5], np.inf, False, False, {}), ValueError, "the reward inf"),
        (lambda: ([np.nan], 0, False, False, {}), ValueError, r"the observation \[nan\]"),
        (lambda: ([0.5], 0, False, False, {"action_mask": [0]}), ValueError, "no admissible action"),
        (lambda: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_fault_stops_training_and_leaves_the_values_finite(outcome, error, message):
    environment = tq.Environment(Spoilt, outcome=outcome)
    agent = tq.QLearning(environment, 0.9, **PLAIN)
    with pytest.raises(error, match=message):
        tq.train(agent, environment, 5)
    assert agent.weights().isfinite().all()
