"""The orders that Zhao et al. give for double Q-learning, at epsilon = 0.1 and gamma = 0.5."""

import math

import pytest

import torchq as tq

BASE = 12_800  # 1 / ((1 - gamma)^7 epsilon^2)


def test_the_step_has_the_published_order():
    assert tq.theory.double_q_step(0.1, 0.5) == pytest.approx(0.01 / 64)  # epsilon^2 (1 - gamma)^6


def test_the_number_of_sweeps_has_the_published_order():
    logarithm = math.log(100)  # of pairs / delta
    assert tq.theory.double_q_samples(0.1, 0.1, 0.5, 10) == pytest.approx(BASE * logarithm)


def test_the_length_of_a_trajectory_has_the_published_order():
    logarithm = math.log(40)  # of 1 / (epsilon (1 - gamma)^2)
    assert tq.theory.double_q_samples(0.1, 0.1, 0.5, 10, covering_time=30) == pytest.approx(30 * BASE * logarithm)
