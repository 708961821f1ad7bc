"""How actions are chosen, and changing that on an agent."""

import math

import numpy as np
import pytest
import torch

import torchq as tq

from support import SIGMAS, same_state

SIX = tq.problems.six_state()
RUNS = 20_000
ONE_STATE = tq.MDP.from_arrays(np.ones((1, 4, 1)), costs=np.ones((1, 4)), mask=[[1, 0, 1, 1]])
every_exploration = pytest.mark.parametrize(
    ("exploration", "expected"),
    [
        (tq.exploration.Uniform(), [1 / 3, 0, 1 / 3, 1 / 3]),
        (tq.exploration.Randomized([[0.7, 0, 0.1, 0.2]]), [0.7, 0, 0.1, 0.2]),
        (tq.exploration.EpsilonGreedy(0.3), [0.1, 0, 0.45, 0.45]),
        (tq.exploration.Softmax(1 / math.log(2)), [0.2, 0, 0.4, 0.4]),
    ],
)


def exploring(exploration):
    return tq.QLearning(ONE_STATE, 0.5, runs=RUNS, exploration=exploration, init=[[1, 0, 0, 0]])


def assert_frequencies(counts, expected):
    assert counts[1] == 0, "an inadmissible action was taken"
    assert (counts / RUNS - torch.tensor(expected)).abs().max() < SIGMAS * 0.5 / RUNS**0.5


@every_exploration
def test_act_picks_each_action_at_its_frequency(exploration, expected):
    assert_frequencies(torch.bincount(exploring(exploration).act(0), minlength=4), expected)


@pytest.mark.parametrize("backend", ["fused", "torch"])
@every_exploration
def test_training_takes_each_action_at_its_frequency(exploration, expected, backend):
    agent = exploring(exploration)
    agent.act(0)  # asking first must not disturb the step
    tq.train(agent, ONE_STATE, 1, backend=backend)
    assert_frequencies(agent.gain_visits[:, :4].sum(0), expected)


def test_act_follows_a_changed_exploration():
    agent = tq.QLearning(tq.Space(1, 2), 0.5, runs=50, init=[[0, 1]], exploration=tq.exploration.EpsilonGreedy(1))
    assert not agent.act(0).all()
    agent.exploration = tq.exploration.EpsilonGreedy(0)
    assert agent.act(0).all()


def sarsa(source):
    return tq.Sarsa(source, 0.9, runs=2, step=0.5, init="random")


def train_with_a_change(agent, source, steps):
    """Changes the exploration at the first report of progress, and returns that step."""
    reported = []

    def change(history):
        agent.exploration = tq.exploration.EpsilonGreedy(0.9)
        reported.append(agent.steps)

    tq.train(agent, source, steps, progress=change)
    return reported[0]


def test_a_change_during_training_equals_one_between_two_calls():
    inside = sarsa(SIX)
    between = sarsa(SIX)
    changed_at = train_with_a_change(inside, SIX, 300)
    tq.train(between, SIX, changed_at)
    between.exploration = tq.exploration.EpsilonGreedy(0.9)
    tq.train(between, SIX, 300 - changed_at)
    assert same_state(inside, between)


def test_a_change_during_live_training_takes_effect():
    environment = tq.Environment("FrozenLake-v1")
    changed = sarsa(environment)
    unchanged = sarsa(environment)
    train_with_a_change(changed, environment, 300)
    tq.train(unchanged, environment, 300)
    assert not same_state(changed, unchanged)


def test_errors_follow_a_changed_exploration():
    agent = tq.ExpectedSarsa(SIX, 0.5, step=tq.steps.Polynomial(0.7))
    history = tq.train(
        agent, SIX, 1e6, progress=lambda _: setattr(agent, "exploration", tq.exploration.EpsilonGreedy(1))
    )
    assert history["q_sup"][-1] < 2
