"""The blocked Lyapunov solver, against SciPy and NumPy."""

import numpy as np
import pytest
import scipy.linalg

from torchq.theory.lyapunov import Lyapunov

from support import close

SIZE = 150
RANDOM = np.random.default_rng(0)
DRIFT = RANDOM.normal(size=(SIZE, SIZE)) / 20 - np.eye(SIZE)
NOISE = np.cov(RANDOM.normal(size=(SIZE, 200)))


@pytest.fixture(scope="module")
def solver():
    return Lyapunov(DRIFT, NOISE)


def test_the_solution_agrees_with_scipy(solver):
    close(solver.solve(2, 0.5), scipy.linalg.solve_continuous_lyapunov(2 * DRIFT + np.eye(SIZE) / 2, -4 * NOISE))


def test_the_eigenvalues_agree_with_numpy(solver):
    close(np.sort(np.abs(solver.eigenvalues)), np.sort(np.abs(np.linalg.eigvals(DRIFT))))
