"""The built-in bases on continuous states: in the fused loop, and against their formulas."""

import itertools

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.errors import TooLargeError

from support import close
from support.simulators import drift

POINTS = np.random.default_rng(0).random((50, 3))
LATTICE = np.array(list(itertools.product(range(3), repeat=3)))


def tiles_by_formula():
    shifts = np.outer(np.arange(11), [1, 3, 5]) % 11 / 11
    cells = (2 * POINTS[:, None] + shifts).astype(int) @ [1, 3, 9]
    return np.eye(27)[cells].reshape(len(POINTS), -1)


def monomials_by_formula():
    factors = np.column_stack([np.ones(len(POINTS)), 2 * POINTS - 1])
    return factors[:, list(itertools.combinations_with_replacement(range(4), 3))].prod(-1)


def bumps_by_formula():
    bumps = np.exp(-np.square(2 * POINTS[:, None] - LATTICE).sum(-1) / (2 * 0.7**2))
    return bumps / bumps.sum(1, keepdims=True)


FORMULAS = {
    tq.bases.Tiles(2, 11): tiles_by_formula(),
    tq.bases.Aggregation(3): np.eye(27)[(3 * POINTS).astype(int) @ [1, 3, 9]],
    tq.bases.Fourier(2): np.cos(np.pi * POINTS @ LATTICE.T),
    tq.bases.Polynomial(3): monomials_by_formula(),
    tq.bases.Radial(3, 0.7): bumps_by_formula(),
}


@pytest.mark.parametrize("basis", FORMULAS, ids=repr)
def test_a_basis_of_three_coordinates_has_the_values_of_its_formula(basis):
    close(basis(torch.tensor(POINTS)), FORMULAS[basis], 1e-13)


def test_narrow_bumps_still_sum_to_one():
    close(tq.bases.Radial(2, 1e-3)(torch.tensor(POINTS)).sum(1), 1)


@pytest.mark.parametrize("axes", [1, 3, 40])
def test_mixed_tiles_light_one_tile_in_each_tiling_even_at_the_corners(axes):
    points = torch.tensor(np.random.default_rng(0).choice([0, 0.3, 1], (20, axes)))
    basis = tq.bases.MixedTiles(bits=8)
    lit = basis(points).split(basis.sizes(axes), 1)
    close([tiling.sum(1) for tiling in lit], 1)


def test_mixed_tiles_number_each_tilings_cells_in_turn():
    lit = tq.bases.MixedTiles(tilings=2, coarsest=4, finest=4, bits=30)(torch.tensor([[0.0], [1.0]]).double())
    assert lit.nonzero()[:, 1].tolist() == [0, 5, 4, 9]


SMALL = [
    (tq.RelativeQ, tq.bases.Tiles(2, 3), {}),
    (tq.DoubleQ, tq.bases.MixedTiles(4, 2, 5, bits=4), {"matrix_gain": "none"}),
    (tq.RelativeZapQ, tq.bases.Aggregation(2), {"block": 1}),
    (tq.ExpectedSarsa, tq.bases.Radial(2), {"clock": "global"}),
    (tq.RelativeZapQ, tq.bases.Fourier(1), {}),
]


@pytest.mark.parametrize(("kind", "basis", "options"), SMALL, ids=repr)
def test_the_fused_loop_equals_the_same_features_as_a_function(kind, basis, options):
    exploration = tq.exploration.Softmax()  # ties would be broken by rounding
    shared = {"runs": 2, "step": tq.steps.Harmonic(1, 5), "delta": kind.traits.delta, "exploration": exploration}
    fused = kind(drift(), 0.9, features=basis, **shared, **options)
    hosted = kind(drift(), 0.9, features=lambda points: basis(points), **shared, **options)
    for agent in fused, hosted:
        tq.train(agent, drift(), 300, record=False)
    assert fused.weights().abs().max() > 0.1
    close(fused.weights(), hosted.weights(), 1e-7)
    close(fused.q_values(POINTS[:, :2]), hosted.q_values(POINTS[:, :2]), 1e-7)
    close(drift().returns(fused, 3), drift().returns(hosted, 3))


def test_with_its_own_clock_a_step_of_one_takes_a_pair_to_its_target():
    agent = tq.QLearning(tq.Space(None, 2, bounds=([0, 0, 0], [1, 1, 1])), 0, step=1.0)
    agent.update(POINTS[0], 1, 3.0, POINTS[1])
    close(agent.q_values(POINTS[:1]), [0, 3])


def test_the_defaults_are_kept_in_the_options():
    agent = tq.RelativeQ(drift(), 0.9)
    options = agent.resolved.options
    assert (options.features, options.clock, options.delta) == (tq.bases.MixedTiles(), "tile", 0.03)
    assert options.exploration.epsilon == 0.05


def test_a_matrix_gain_gets_a_small_basis():
    assert tq.ZapQ(drift(), 0.9).options.features == tq.bases.Fourier(7)


def test_too_many_tiles_are_refused_at_once():
    with pytest.raises(TooLargeError, match="MixedTiles"):
        tq.QLearning(tq.Space(None, 2, bounds=([0] * 30, [1] * 30)), 0.9, features=tq.bases.Tiles())
