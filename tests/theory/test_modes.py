"""The covariance in the eigenvectors of the linearisation, against the formulas of the paper."""

import pytest

import torchq as tq
from torchq.theory import predict

from support import close

GAMMA = 0.99
DELTA = 2


@pytest.fixture(scope="module")
def prediction():
    mdp = tq.problems.six_state()
    return predict(tq.RelativeQ(mdp, GAMMA, gain="paper", delta=DELTA), mdp)


def test_the_covariance_of_the_modes_is_the_covariance_in_their_basis(prediction):
    modes = prediction.modes
    close((modes.vectors.H @ prediction.covariance.cdouble() @ modes.vectors - modes.covariance).abs(), 0, 1e-4)


def test_the_first_mode_has_the_variance_of_equation_90(prediction):
    modes = prediction.modes
    rho = GAMMA * prediction.rho_star
    close(modes.covariance[0, 0].real, modes.noise[0, 0].real / (1 - rho) ** 2)


def test_the_constant_mode_has_the_variance_of_equation_92(prediction):
    modes = prediction.modes
    rho = GAMMA * prediction.rho_star
    k = modes.constant
    close(modes.covariance[k, k].real, modes.noise[k, k].real / ((1 - rho) * (1 + rho - 2 * (GAMMA - DELTA))))
