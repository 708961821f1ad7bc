"""Speedy Q-learning."""

import pytest

import torchq as tq
from torchq.errors import DivergenceError

from support import close

UNEVEN = tq.problems.garnet(10, 2, 2, seed=2)


@pytest.mark.parametrize(("balanced", "expected"), [(False, 3.125), (True, 2.875)])
def test_speedy_momentum_by_hand(balanced, expected):
    agent = tq.SpeedyQ(tq.Space(2, 1), 0.5, balanced=balanced)
    for step in (0, 0, 2.25, 1), (1, 0, 2, 1), (0, 0, 3, 1):  # Q(0) = 2.25, Q(1) = 2, then the momentum is 1
        agent.update(*step)
    close(agent.estimate().flatten(), [expected, 2])


def test_balanced_momentum_survives_uneven_visits():
    assert tq.train(tq.SpeedyQ(UNEVEN, 0.99, runs=8), UNEVEN, 1e6)["sup"][-1] < 3


def test_unbalanced_momentum_diverges_on_uneven_visits():
    with pytest.raises(DivergenceError):
        tq.train(tq.SpeedyQ(UNEVEN, 0.99, runs=48, balanced=False), UNEVEN, 1e6)
