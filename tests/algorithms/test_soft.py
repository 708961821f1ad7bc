"""Soft Q-learning, and its exact limit."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies

import torchq as tq

from support import close, soft_q
from support.properties import models, seeded


def test_a_step_by_hand_leaves_out_what_is_inadmissible_and_softens_a_minimum_of_costs():
    space = tq.Space(2, 3, mask=[[True] * 3, [True, True, False]], minimize=True)
    agent = tq.SoftQ(space, 0.5, step=1.0, temperature=2, init=[[0, 0, 0], [2, 6, 0]])
    agent.update(0, 0, 1.0, 1)
    close(agent.estimate()[0, 0, 0], 1 - math.log(math.exp(-1) + math.exp(-3)))


@seeded
@given(strategies.booleans().flatmap(lambda ends: models(episodic=ends)), strategies.sampled_from([0.01, 0.5, 20]))
def test_the_limit_is_that_of_soft_value_iteration(mdp, temperature):
    _, q, level = tq.SoftQ(mdp, 0.7, temperature=temperature).exact(mdp)
    close(mdp.sign * (q + level / 0.3), soft_q(mdp, 0.7, temperature, 100))


def test_at_gamma_1_the_average_includes_the_entropy():
    bandit = tq.MDP.from_arrays([[[1.0], [1.0]]], rewards=[[0.0, 1.0]])
    agent = tq.RelativeSoftQ(bandit, 1, temperature=0.5, step=0.1)
    history = tq.train(agent, bandit, 2000)
    close(agent.average_reward(), 0.5 * np.logaddexp(0, 2))
    assert history["sup"][-1] < 1e-8


def test_a_bonus_on_no_rewards_is_no_divergence():
    idle = tq.MDP.from_arrays([[[1.0], [1.0]]], rewards=[[0.0, 0.0]])
    agent = tq.SoftQ(idle, 0.5, step=0.5)
    tq.train(agent, idle, 1000)
    close(agent.estimate(), math.log(2))


def test_a_bonus_that_makes_a_total_unbounded_leaves_a_note():
    cliff = tq.problems.gridworld()
    history = tq.train(tq.SoftQ(cliff, 1, temperature=5, gain=1), cliff, 100)
    assert "No error was measured" in history.notes[0]


@pytest.mark.parametrize("temperature", [0, -1, "hot"])
def test_a_temperature_that_is_not_positive_is_refused(temperature):
    with pytest.raises(ValueError, match="temperature must be a finite number"):
        tq.SoftQ(tq.Space(1, 1), 0.5, temperature=temperature)
