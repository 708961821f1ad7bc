"""The term that a relative rule subtracts, and the recovery of Q from it."""

import pytest

import torchq as tq

from support import close


@pytest.mark.parametrize(("mu", "level"), [((1, 0), 4), ([[0.5, 0], [0.25, 0.25]], 3.5), ("uniform", 3.75)])
def test_q_exceeds_the_estimate_by_the_level_under_mu(mu, level):
    agent = tq.RelativeQ(tq.Space(2, 2), 0.9, delta=2, mu=mu, init=[[1, 2], [4, 8]])
    close(agent.q_values() - agent.estimate(), 2 * level / 0.1)


@pytest.mark.parametrize(("gamma", "ending"), [(0.9, 1e-3), (0.9, 1e-5)])
def test_q_is_recovered_when_episodes_rarely_end(gamma, ending):
    mdp = tq.MDP.from_outcomes([0, 0], [0, 0], [0, 0], [1 - ending, ending], rewards=[1, 1], terminated=[0, 1])
    agent = tq.RelativeQ(mdp, gamma, runs=8)
    tq.train(agent, mdp, 1e6)
    close(agent.q_values() * (1 - gamma * (1 - ending)), 1, 0.05)
