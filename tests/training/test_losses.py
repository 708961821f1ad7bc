"""The value that a greedy policy loses."""

import numpy as np
import pytest

import torchq as tq
from torchq.training.losses import losses

from support import close

SIX = tq.problems.six_state()


def test_a_loss_is_the_mean_shortfall_from_the_optimal_values():
    agent = tq.RelativeQ(SIX, 0.9, runs=50)
    tq.train(agent, SIX, 150)
    best = tq.solve(SIX, 0.9).v
    expected = [(best - tq.evaluate(SIX, policy, 0.9)).mean() for policy in agent.policy()]
    close(losses(SIX, 0.9, agent.policy().numpy()).lost, expected)


@pytest.mark.parametrize(("slippery", "gamma"), [(False, 0.99), (True, 0.999)])
def test_a_policy_that_never_ends_loses_everything(slippery, gamma):
    mdp = tq.MDP.from_gymnasium("FrozenLake-v1", is_slippery=slippery)
    never_ends = losses(mdp, gamma, np.array([[3, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 0, 0]]))
    close(never_ends.lost, never_ends.best)


def test_a_policy_that_was_valued_at_one_discount_is_valued_again_at_another():
    policy = np.zeros(6, np.int64)
    for gamma in 0.5, 0.9, 0.9:
        expected = (tq.solve(SIX, gamma).v - tq.evaluate(SIX, policy, gamma)).mean()
        close(losses(SIX, gamma, policy[None]).lost, [expected])
