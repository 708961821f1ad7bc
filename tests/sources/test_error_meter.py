"""The recorded errors of a table that is measured in several stretches."""

import numpy as np

import torchq as tq
from torchq.sources.error_meter import STRETCH

MDP = tq.problems.garnet(STRETCH // 2 + 11, 5, 3, seed=4)
GAMMA = 0.5


def test_the_errors_are_those_of_the_whole_table():
    agent = tq.QLearning(MDP, GAMMA, runs=3, gain=1)
    history = tq.train(agent, MDP, 3, sampling="sync")
    errors = (agent.estimate() - tq.solve(MDP, GAMMA).q).flatten(1).numpy()
    expected = [np.abs(errors).max(1), np.ptp(errors, axis=1), (errors**2).sum(1), np.abs(errors).max(1)]
    np.testing.assert_allclose([history.last(name) for name in ("sup", "span", "mse", "q_sup")], expected, rtol=1e-10)


def test_one_wrong_action_in_the_last_state_is_not_optimal():
    q = tq.solve(MDP, GAMMA).q
    spoiled = q.clone()
    spoiled[-1, q[-1].argmin()] += 100
    agents = [tq.QLearning(MDP, GAMMA, step=1e-12, init=table) for table in (q, spoiled)]
    assert [tq.train(agent, MDP, 1, sampling="sync")["optimal"][-1] for agent in agents] == [1, 0]
