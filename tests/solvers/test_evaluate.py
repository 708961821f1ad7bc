"""The values of a given policy, and the refusal of values that cannot be trusted."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchq as tq
from torchq.errors import ConvergenceError, NoSolutionError
from torchq.solvers import elimination, refinement

from support import close, dense
from support.hard_models import LEFT, as_mdp, beside_a_trap, corridor
from support.properties import models, seeded

any_model_and_policy = given(models(episodic=True), st.sampled_from([0.3, 0.999]), st.integers(0, 99))


def random_policy(mdp, seed):
    weights = np.random.default_rng(seed).random(mdp.shape) * mdp.admissible
    return weights / weights.sum(1, keepdims=True)


@seeded
@any_model_and_policy
def test_the_values_of_a_random_policy_solve_its_equations(mdp, gamma, seed):
    P, R = dense(mdp)
    policy = random_policy(mdp, seed)
    chain = np.einsum("sa,sat->st", policy, P)
    values = tq.evaluate(mdp, policy, gamma)
    close(mdp.sign * values, np.linalg.solve(np.eye(mdp.n_states) - gamma * chain, (policy * R).sum(1)))
    assert values.residual < 1e-10


@seeded
@any_model_and_policy
def test_no_random_policy_beats_the_optimum(mdp, gamma, seed):
    values = tq.evaluate(mdp, random_policy(mdp, seed), gamma)
    assert (mdp.sign * (tq.solve(mdp, gamma).v - values) > -1e-8).all()


@pytest.mark.parametrize("cells", [20, 200])
def test_a_policy_that_ends_only_by_slipping_has_its_huge_cost(cells):
    steps = sum(Fraction(10 * (9 ** (k + 1) - 1), 8) for k in range(cells - 1))  # from each cell to the next
    close(tq.evaluate(as_mdp(corridor(cells, 0.1)), [LEFT] * cells, 1)[0] / -float(steps), 1, 1e-12)


def test_a_value_past_the_range_of_floats_is_refused():
    with pytest.raises(NoSolutionError, match="state 0 is past the range of float64"):
        tq.evaluate(as_mdp(corridor(400, 0.1)), [LEFT] * 400, 1)


def test_a_model_too_large_for_decimals_is_refused(monkeypatch):
    monkeypatch.setattr(elimination, "MAX_OUTCOMES", 10)
    with pytest.raises(ConvergenceError, match="past the limit of 10 outcomes"):
        tq.evaluate(as_mdp(corridor(40, 0.1)), [LEFT] * 40, 1)


def test_an_answer_that_fails_its_proof_is_not_returned(monkeypatch):
    def spoiled(evaluate):
        def call(self, policy, rough):
            exact = evaluate(self, policy, rough)
            self.values[0, 0] *= self.number(1 + 1e-9)
            return exact

        return call

    for kind in refinement.Refinement, elimination.Elimination:
        monkeypatch.setattr(kind, "evaluate", spoiled(kind.evaluate))
    with pytest.raises(ConvergenceError, match="does not hold in state 0"):
        tq.evaluate(beside_a_trap(1), [1, 0], 0.9999)
