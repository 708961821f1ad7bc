"""Variance-reduced Q-learning."""

import torchq as tq

from support import close


def test_variance_reduction_by_hand():
    agent = tq.VarianceReducedQ(tq.Space(1, 1), 0.5, step=0.5, init=2, recentring=2, iterations=2)
    for reward, expected in (1, 2), (5, 2), (100, 3), (-100, 3.75):  # the anchor's image is 4, and later rewards cancel
        agent.update(0, 0, reward, 0)
        close(agent.estimate(), expected)
