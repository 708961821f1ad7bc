"""The compiled loop's own power and exponential."""

import math

import numba
import numpy as np
import pytest

from torchq.kernel import fast_math


@numba.njit
def power(n, knots):
    return fast_math.power(n, -0.7, knots)


@numba.njit
def decay(x):
    return fast_math.exp_of_negative(x)


def test_the_power_is_accurate_for_every_count():
    knots = fast_math.power_knots(-0.7).numpy()
    assert max(abs(power(n, knots) / n**-0.7 - 1) for n in np.geomspace(1, 2**47, 3000).round()) < 1e-14


def test_the_exponential_is_accurate_until_it_underflows():
    assert max(abs(decay(x) / math.exp(x) - 1) for x in -np.geomspace(1e-9, 699, 3000)) < 3e-10


@pytest.mark.parametrize(("x", "expected"), [(0.0, 1), (-math.inf, 0), (math.nan, 0)])
def test_the_exponential_is_exact_at_its_edges(x, expected):
    assert decay(x) == expected
