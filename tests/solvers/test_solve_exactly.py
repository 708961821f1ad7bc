"""The solvers against exact fractions, state by state, on random models of the kinds that break solvers.

TORCHQ_TEST_MODELS=2000 tries that many.
"""

import math
import os
from fractions import Fraction

import numpy as np
import pytest

import torchq as tq
from torchq.errors import NoSolutionError
from torchq.solvers import corrections

from support.hard_models import FAMILIES, GAMMAS, as_mdp
from support.oracle import Oracle

MODELS = int(os.environ.get("TORCHQ_TEST_MODELS", "168"))
SEEDS = range(math.ceil(MODELS / len(FAMILIES) / len(GAMMAS)))
TOLERANCE = Fraction(1, 10**11)  # of a state's own scale
TINY = Fraction(1, 10**45)  # what the oracle's discount, not quite 1, can leave of a 0

every_model = pytest.mark.parametrize(
    ("family", "gamma", "seed"), [(name, gamma, seed) for name in FAMILIES for gamma in GAMMAS for seed in SEEDS]
)


def drawn(family, gamma, seed):
    random = np.random.default_rng([seed, list(FAMILIES).index(family), GAMMAS.index(gamma)])
    outcomes = FAMILIES[family](random)
    return as_mdp(outcomes), Oracle(outcomes, gamma), random


def assert_near(found, exact, scale, what):
    for state, value in exact.items():
        assert abs(Fraction(found[state]) - value) <= TOLERANCE * scale[state] + TINY, (what, state, float(value))


def averages(oracle, values):
    return {state: (1 - oracle.gamma) * value for state, value in values.items()}


def has_an_answer(mdp, oracle, policy, values):
    per_step = averages(oracle, values)
    sizes = averages(oracle, oracle.sizes(policy))
    if mdp.episodic:
        return max(map(abs, per_step.values())) * oracle.longest < TINY
    return max(per_step.values()) - min(per_step.values()) <= max(sizes.values()) / 10**14 + TINY


def assert_values(mdp, gamma, oracle, policy, exact, found, average):
    """`exact` is the value of `policy`, and `found` and `average` are torchq's."""
    sizes = oracle.sizes(policy)
    if gamma < 1 or mdp.episodic:
        assert_near(found.tolist(), exact, sizes, "value")
        return
    assert_near([average] * mdp.n_states, averages(oracle, exact), averages(oracle, sizes), "average")
    means = oracle.means(policy, exact)
    relative = {state: value - means[state] for state, value in exact.items()}
    spread = oracle.means(policy, {state: abs(value) for state, value in relative.items()})
    scale = {state: abs(relative[state]) + spread[state] + abs(Fraction(average)) / 10**12 for state in exact}
    assert_near(found.tolist(), relative, scale, "relative value")


def assert_solve_matches_the_oracle(family, gamma, seed):
    """It finds the optimum, or refuses a model that has none."""
    mdp, oracle, _ = drawn(family, gamma, seed)
    try:
        solution = tq.solve(mdp, gamma)
    except NoSolutionError:
        assert gamma == 1
        assert not has_an_answer(mdp, oracle, *oracle.solve())
        return
    policy, values = oracle.solve(solution.policy.tolist())
    assert gamma < 1 or has_an_answer(mdp, oracle, policy, values)
    assert_values(mdp, gamma, oracle, policy, values, solution.v, solution.average)
    assert_near(oracle.values(solution.policy.tolist()), values, oracle.sizes(policy), "the policy's value")


@every_model
def test_solve_matches_exact_fractions(family, gamma, seed):
    assert_solve_matches_the_oracle(family, gamma, seed)


@pytest.mark.parametrize("is_cheap", [True, False], ids=["sparse LU", "Krylov"])
@every_model
def test_the_methods_for_large_models_match_exact_fractions(family, gamma, seed, is_cheap, monkeypatch):
    monkeypatch.setattr(corrections, "MAX_DENSE", 0)
    monkeypatch.setattr(corrections, "MAX_BAND", -1)
    monkeypatch.setattr(corrections, "factorises_cheaply", lambda chain: is_cheap)
    monkeypatch.setattr(corrections, "fills_little", lambda moves: is_cheap)
    assert_solve_matches_the_oracle(family, gamma, seed)


@every_model
def test_evaluate_matches_exact_fractions(family, gamma, seed):
    mdp, oracle, random = drawn(family, gamma, seed)
    same = random.integers(2) if random.random() < 0.5 else None  # such as "always left"
    policy = [
        same if same in oracle.actions[state] else random.choice(oracle.actions[state] or [-1])
        for state in range(mdp.n_states)
    ]
    exact = oracle.values(policy)
    try:
        found = tq.evaluate(mdp, policy, gamma)
    except NoSolutionError:
        assert gamma == 1
        assert not has_an_answer(mdp, oracle, policy, exact)
        return
    if found.isfinite().all():
        assert_values(mdp, gamma, oracle, policy, exact, found, found.average)
        return
    sizes = oracle.sizes(policy)
    for state, value in exact.items():
        if abs(averages(oracle, exact)[state]) * oracle.longest < TINY:
            assert_near(found.tolist(), {state: value}, sizes, "value")
        else:
            assert found[state] == (math.inf if value > 0 else -math.inf)
