"""Whether a learnt policy counts as optimal, and what it loses, on models where that is easily got wrong."""

import numpy as np
import pytest

import torchq as tq
from torchq.training.losses import losses

from support import close
from support.hard_models import LEFT, as_mdp, beside_a_trap, corridor

FROZEN = 1e-30  # a step that leaves the initial values as they are


@pytest.mark.parametrize(("wrong", "optimal"), [(0, 1), (1, 0)])
def test_a_huge_penalty_does_not_make_a_wrong_policy_optimal(wrong, optimal):
    mdp = beside_a_trap(20)
    table = np.tile([0.0, 1e3, -1e3], (21, 1))
    table[:wrong, 0] = 2e3  # so many states prefer the action that pays a little less
    agent = tq.QLearning(mdp, 0.9999, init=table, step=FROZEN)
    assert tq.train(agent, mdp, 1)["optimal"][-1] == optimal


def test_the_loss_of_a_policy_that_floats_cannot_evaluate_is_huge():
    mdp = as_mdp(corridor(100, 0.1))
    assert losses(mdp, 1, np.full((1, 100), LEFT)).lost[0] > 1e11


UP = 3  # going up all along the top row of the lake ties with the best action, and never ends
BEST_CHANCE = 14 / 17  # of reaching the goal of the lake


@pytest.fixture(scope="module")
def lake():
    return tq.MDP.from_gymnasium("FrozenLake-v1")


def optimal_agent(lake, first_action=None):
    """It holds an optimal policy, but for the action in the start, if one is given."""
    exact = tq.solve(lake, 1)
    table = exact.q.clone()
    table[range(16), exact.policy] += 1
    table[0, exact.policy[0] if first_action is None else first_action] += 2
    return tq.QLearning(lake, 1, init=table, step=FROZEN)


@pytest.mark.parametrize(("first_action", "optimal"), [(None, 1), (UP, 0)], ids=["ends", "never ends"])
def test_a_tied_policy_is_optimal_only_if_it_ends(lake, first_action, optimal):
    assert tq.train(optimal_agent(lake, first_action), lake, 1)["optimal"][-1] == optimal


@pytest.mark.parametrize(("first_action", "lost"), [(None, 0), (UP, BEST_CHANCE)], ids=["ends", "never ends"])
def test_a_tied_policy_loses_everything_unless_it_ends(lake, first_action, lost):
    agent = optimal_agent(lake, first_action)
    tq.train(agent, lake, 1)
    close(losses(lake, 1, agent.policy().numpy()).lost, lost)
