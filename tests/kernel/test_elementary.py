"""The functions that a rule's author gets, under torch and compiled."""

import math

import numba
import pytest
import torch

from torchq import kernel

from support import close

POINTS = [0.25, 1.0, 7.5]


@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "tanh"])
def test_a_function_is_that_of_math(name):
    function = getattr(kernel, name)
    expected = [getattr(math, name)(x) for x in POINTS]
    close(function(torch.tensor(POINTS, dtype=torch.float64)), expected, 1e-14)
    close([function(x) for x in POINTS], expected, 1e-14)
    close(list(map(numba.njit(lambda x: function(x)), POINTS)), expected, 1e-14)


def test_an_inadmissible_action_weighs_nothing():
    scores = torch.tensor([-math.inf, 0.0], dtype=torch.float64)
    assert (kernel.exp(scores).tolist(), kernel.admissible(scores).tolist()) == ([0, 1], [False, True])


def test_maximum_and_minimum_mix_tensors_and_numbers():
    values = torch.tensor([-1.0, 2.0], dtype=torch.float64)
    assert (kernel.maximum(values, 0.0).tolist(), kernel.minimum(0.0, values).tolist()) == ([0, 2], [-1, 0])
