"""Clocks and matrix gains."""

import numpy as np
import pytest

import torchq as tq

from support import close

SIX = tq.problems.six_state()


def test_the_global_clock_counts_every_step():
    agent = tq.QLearning(tq.Space(2, 1), 0, gain=1, clock="global")
    agent.update(0, 0, 6, 0)
    agent.update(1, 0, 6, 0)
    close(agent.estimate().flatten(), [6 / 2, 6 / 3])


@pytest.mark.parametrize(("matrix_gain", "direction"), [("none", [1, 2]), ([[1, 1], [0, 3]], [3, 6])])
def test_linear_steps_by_hand(matrix_gain, direction):
    agent = tq.QLearning(tq.Space(2, 1), 0.5, features=[[[1, 2]], [[0, 1]]], step=0.01, matrix_gain=matrix_gain)
    agent.update(0, 0, 100, 1)
    close(agent.weights()[0], direction)
    agent.update(0, 0, 0, 1)
    close(agent.weights()[0], np.array(direction) * (1 + 0.01 * (0.5 * direction[1] - direction[0] - 2 * direction[1])))


def test_the_covariance_gain_with_g_over_n_is_the_per_pair_step():
    step = tq.steps.Harmonic(1, 0)
    table = tq.QLearning(SIX, 0.9, step=step)
    linear = tq.QLearning(SIX, 0.9, step=step, features=tq.bases.OneHot(), matrix_gain="covariance")
    for agent in table, linear:
        tq.train(agent, SIX, 2000)
    close(linear.estimate(), table.estimate(), 1e-6)
