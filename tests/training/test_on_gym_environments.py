"""Learners on Gymnasium's own environments, imported or live."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.training.losses import losses


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_defaults_solve_the_toy_text_models(name):
    mdp = tq.MDP.from_gymnasium(name)
    agent = tq.RelativeQ(mdp, 0.99, runs=96)
    tq.train(agent, mdp, 1e6, record=False)
    best, lost = losses(mdp, 0.99, agent.policy().numpy())
    assert np.mean(lost <= 0.01 * abs(best)) >= 0.95


def test_a_live_run_does_not_depend_on_the_runs_beside_it():
    environment = tq.Environment("Blackjack-v1")
    together = tq.RelativeQ(environment, 1, runs=2)
    alone = tq.RelativeQ(environment, 1)
    tq.train(together, environment, 300)
    tq.train(alone, environment, 300)
    assert torch.equal(together.estimate()[:1], alone.estimate())


@pytest.fixture(scope="module")
def blackjack():
    """The environment, and an agent that was trained on it in two calls."""
    environment = tq.Environment("Blackjack-v1")
    agent = tq.RelativeQ(environment, 1, runs=2)
    tq.train(agent, environment, 300)
    tq.train(agent, environment, 10_000)
    return environment, agent


def test_blackjack_is_played_far_better_than_at_random(blackjack):
    environment, agent = blackjack
    assert environment.returns(agent, 1000).mean() > -0.15  # random play loses about 0.39, and the best 0.045


def test_a_blackjack_player_learns_to_stick_on_twenty(blackjack):
    _, agent = blackjack
    stick = 0
    hard_twenty_against_five = agent.space.states.index((20, 5, 0))
    assert agent.policy()[0, hard_twenty_against_five] == stick


def test_cart_pole_is_balanced_with_features():
    environment = tq.Environment("CartPole-v1")
    agent = tq.RelativeQ(environment, 0.99, features=tq.bases.Fourier(2))
    tq.train(agent, environment, 6000)
    assert environment.returns(agent, 3).mean() > 100
