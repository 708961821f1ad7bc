"""The built-in bases."""

import numpy as np
import pytest
import torch

import torchq as tq

from support import close

POINTS = torch.tensor([[0.0], [0.5], [1.0]]).double()
AT_THE_POINTS = [
    (tq.bases.Polynomial(2), [[1, -1, 1], [1, 0, 0], [1, 1, 1]]),
    (tq.bases.Fourier(2), [[1, 1, 1], [1, 0, -1], [1, -1, 1]]),
    (tq.bases.Aggregation(2), [[1, 0], [0, 1], [0, 1]]),
    (tq.bases.Tiles(1, 2), [[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 0, 1]]),
    (tq.bases.Radial(2, (2 * np.log(3)) ** -0.5), [[0.75, 0.25], [0.5, 0.5], [0.25, 0.75]]),
]


@pytest.mark.parametrize(("basis", "expected"), AT_THE_POINTS)
def test_a_basis_has_the_values_of_its_formula(basis, expected):
    close(basis(POINTS), expected)


@pytest.mark.parametrize("basis", [basis for basis, _ in AT_THE_POINTS], ids=repr)
def test_an_agent_has_a_weight_for_each_feature_and_action(basis):
    grid = tq.problems.gridworld()
    assert tq.QLearning(grid, 0.9, features=basis).weights().shape == (1, 4 * basis.size(grid))
