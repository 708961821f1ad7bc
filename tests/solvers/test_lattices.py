"""Slowly mixing lattices, which the Krylov method solves, against a direct solve of the policy's equations."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

import torchq as tq
from benchmarks import lattices
from torchq.solvers import corrections

from support import close


def assert_optimal(mdp, gamma):
    solution = tq.solve(mdp, gamma)
    moves = mdp.transitions()[:, :-1]
    chosen = np.arange(mdp.n_states) * mdp.n_actions + solution.policy.numpy()
    matrix = scipy.sparse.eye_array(mdp.n_states) - gamma * moves[chosen]
    values = scipy.sparse.linalg.spsolve(matrix.tocsc(), mdp.mean_reward[chosen])
    close(solution.v, mdp.sign * values)
    close((mdp.mean_reward + gamma * moves @ values).reshape(mdp.shape).max(1), values, 1e-10)


@pytest.mark.parametrize("shape", [(50, 2), (14, 3)], ids=["2-D", "3-D"])
@pytest.mark.parametrize("make", [lattices.tandem, lattices.routing, lattices.wandering])
def test_a_lattice_is_solved_with_no_factorisation(make, shape, monkeypatch):
    monkeypatch.delattr(corrections, "by_factors")
    assert_optimal(make(*shape), 0.9999)


@pytest.mark.parametrize("fills_little", [True, False], ids=["LU", "GCROT"])
def test_where_bicgstab_fails_another_method_takes_over(fills_little, monkeypatch):
    monkeypatch.setattr(corrections, "BICGSTAB_STEPS", 1)
    monkeypatch.setattr(corrections, "fills_little", lambda moves: fills_little)
    if not fills_little:
        monkeypatch.delattr(corrections, "by_factors")
    assert_optimal(lattices.routing(50, 2), 0.9999)
