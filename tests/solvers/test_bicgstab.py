import numpy as np
import pytest

from torchq.solvers.bicgstab import bicgstab


@pytest.mark.parametrize("size", [1, 7, 43])
def test_it_solves_a_system_that_is_not_symmetric(size):
    random = np.random.default_rng(size)
    matrix = np.eye(size) - 0.99 * random.dirichlet(np.ones(size), size)
    b = random.normal(size=size)
    np.testing.assert_allclose(bicgstab(matrix.dot, b, 1e-12, 100), np.linalg.solve(matrix, b), atol=1e-8)


def test_it_gives_up_when_its_steps_run_out():
    assert bicgstab(np.diag(np.arange(1.0, 21)).dot, np.ones(20), 1e-12, 2) is None


def test_it_gives_up_when_it_breaks_down():
    quarter_turn = np.array([[0.0, -1], [1, 0]])
    assert bicgstab(quarter_turn.dot, np.array([1.0, 0]), 1e-12, 10) is None
