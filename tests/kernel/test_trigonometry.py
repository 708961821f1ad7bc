"""The compiled sine and cosine, against the C library's."""

import math

import numba
import numpy as np
import pytest

from torchq.kernel.trigonometry import cos, sin


@numba.njit
def both(angles):
    values = np.empty((len(angles), 2))
    for k, angle in enumerate(angles):
        values[k] = sin(angle), cos(angle)
    return values


@pytest.mark.parametrize("size", [1e-9, 1, 30, 1e6, 1e12])
def test_they_are_within_two_units_of_the_last_place(size):
    angles = np.random.default_rng(0).uniform(-size, size, 50_000)
    angles = np.append(angles, np.arange(-50, 51) * math.pi / 2)
    exact = np.array([(math.sin(angle), math.cos(angle)) for angle in angles])
    assert (np.abs(both(angles) - exact) <= 2 * np.spacing(np.abs(exact))).all()


def test_they_are_exact_at_zero():
    assert both(np.zeros(1)).tolist() == [[0, 1]]


def test_they_pass_nan_on():
    assert np.isnan(both(np.array([np.nan, np.inf]))).all()
