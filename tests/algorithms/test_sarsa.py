"""SARSA."""

import torchq as tq

from support import close


def test_sarsa_takes_the_action_it_bootstrapped_from():
    uniform = tq.exploration.Uniform()
    agent = tq.Sarsa(tq.Space(2, 2), 1, runs=50, step=1.0, init=[[0, 0], [10, 20]], exploration=uniform)
    agent.update(0, 0, 0, 1)
    close(agent.estimate()[:, 0, 0], 10 + 10 * agent.act(1))
    assert 0 < agent.act(1).sum() < 50, "every run took the same action"
