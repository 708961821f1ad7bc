"""Epsilon and the temperatures follow schedules over the steps."""

import math

import pytest

import torchq as tq

from support import SIGMAS, close, same_state, small_model

# Action 1 pays 1 and action 0 nothing, and the values start at the truth.
BANDIT = tq.MDP.from_arrays([[[1.0], [1.0]]], rewards=[[0.0, 1.0]])
RUNS = 20_000
every_backend = pytest.mark.parametrize("backend", ["fused", "torch"])


def assert_earns(exploration, chances, backend):
    agent = tq.QLearning(BANDIT, 0, runs=RUNS, step=0.5, init=[[0, 1]], exploration=exploration)
    earned = tq.train(agent, BANDIT, len(chances), record=len(chances), backend=backend)["reward"]
    for share, chance in zip(earned, chances, strict=True):
        assert abs(share - chance) <= SIGMAS * math.sqrt(chance * (1 - chance) / RUNS)


@every_backend
def test_epsilon_is_the_schedules_size_at_each_step(backend):
    assert_earns(tq.exploration.EpsilonGreedy(tq.steps.Linear(1, 0, 4)), [5 / 8, 6 / 8, 7 / 8, 1, 1], backend)


def test_epsilon_stops_at_1():
    agent = tq.ExpectedSarsa(
        BANDIT,
        1,
        step=1.0,
        delta=1,
        mu=(0, 0),
        init=[[0, 4]],
        exploration=tq.exploration.EpsilonGreedy(tq.steps.Constant(3)),
    )
    agent.update(0, 0, 0.0, 0)
    assert agent.estimate()[0, 0, 0] == 2


@every_backend
def test_the_temperature_is_the_schedules_size_at_each_step(backend):
    chances = [1 / (1 + math.exp(-n / 2)) for n in (1, 2, 3)]
    assert_earns(tq.exploration.Softmax(tq.steps.Harmonic(2, 0)), chances, backend)


def test_soft_q_learning_anneals():
    agent = tq.SoftQ(tq.Space(2, 2), 1, step=1.0, temperature=tq.steps.Harmonic(6, 0))
    for action in 0, 1:
        agent.update(0, action, 0.0, 1)
    close(agent.estimate()[0, 0], [6 * math.log(2), 3 * math.log(2)])


def test_sarsa_with_a_vanishing_epsilon_is_measured_against_the_optimum():
    mdp = small_model()
    agent = tq.Sarsa(mdp, 0.8, exploration=tq.exploration.EpsilonGreedy(tq.steps.Polynomial(0.3)))
    close(agent.exact(mdp).q + agent.exact(mdp).level / 0.2, tq.solve(mdp, 0.8).q)


def test_a_schedule_goes_on_after_a_checkpoint(tmp_path):
    mdp = small_model()
    whole = tq.Sarsa(mdp, 0.8, runs=3, step=0.5, exploration=tq.exploration.Softmax(tq.steps.Polynomial(0.5, 9)))
    first_half = whole.remade()
    tq.train(whole, mdp, 200)
    tq.train(first_half, mdp, 100)
    tq.save(first_half, tmp_path / "agent")
    agent = tq.load(tmp_path / "agent")
    tq.train(agent, mdp, 100)
    assert same_state(whole, agent)
