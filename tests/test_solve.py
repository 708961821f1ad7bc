"""The exact solvers, against QuantEcon, brute force and exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quantecon.markov import DiscreteDP

import torchq as tq

from support import close, dense
from support.properties import models, seeded


@seeded
@given(models(), st.sampled_from([0, 0.5, 0.95, 0.9999]))
def test_agrees_with_quantecon(mdp, gamma):
    P, R = dense(mdp)
    theirs = DiscreteDP(np.where(mdp.admissible, R, -np.inf), P, gamma).solve("policy_iteration")
    exact = tq.solve(mdp, gamma)
    close(mdp.sign * exact.v, theirs.v, 1e-8)
    close(tq.evaluate(mdp, exact.policy, gamma), exact.v, 1e-8)
    assert exact.residual < 1e-10


@seeded
@given(models(episodic=True), st.sampled_from([0.3, 0.999]), st.integers(0, 99))
def test_evaluate_solves_a_random_policys_equations(mdp, gamma, seed):
    (P, R), policy = dense(mdp), np.random.default_rng(seed).random(mdp.shape) * mdp.admissible
    policy /= policy.sum(1, keepdims=True)
    values = tq.evaluate(mdp, policy, gamma)
    close(
        mdp.sign * values,
        np.linalg.solve(np.eye(mdp.n_states) - gamma * np.einsum("sa,sat->st", policy, P), (policy * R).sum(1)),
    )
    assert values.residual < 1e-10 and (mdp.sign * (tq.solve(mdp, gamma).v - values) > -1e-8).all()


@seeded
@given(models())
def test_average_reward_is_the_best_of_all_policies(mdp):
    (P, R), states = dense(mdp), np.arange(mdp.n_states)
    averages = []
    for policy in itertools.product(*map(np.flatnonzero, mdp.admissible)):
        limit = (P[states, policy] + np.eye(mdp.n_states)) / 2
        for _ in range(45):
            limit = limit @ limit
            limit /= limit.sum(1, keepdims=True)
        averages.append(limit @ R[states, policy])
    best = np.max(averages, 0)
    if np.ptp(best) > 1e-6:
        with pytest.raises(ValueError, match="no single long-run average"):
            tq.solve(mdp, 1)
    else:
        exact = tq.solve(mdp, 1)
        close(mdp.sign * exact.average, best[0], 1e-7)
        close(
            (mdp.sign * exact.q).amax(1) + best[0],
            np.where(mdp.admissible, R + P @ (mdp.sign * exact.v.numpy()), -np.inf).max(1),
            1e-6,
        )


@seeded
@given(models(episodic=True, whole=False))  # a cycle whose rewards cancel has a limit, but no total
def test_total_reward_is_the_limit_of_discounting(mdp):
    if mdp.episodic:
        patient = tq.solve(mdp, 1 - 1e-12).v
        if patient.abs().max() > 1e8:
            with pytest.raises(ValueError, match="at gamma = 1"):
                tq.solve(mdp, 1)
        else:
            close(tq.solve(mdp, 1).v, patient, 1e-4)


def test_gaps_stay_exact_as_gamma_nears_one():
    gamma = 1 - 2.0**-40
    mdp = tq.MDP.from_arrays([[[0.5, 0.5], [0, 1]], [[0.25, 0.75], [1, 0]]], rewards=[[1, 0.625 + 1e-6], [3, 0]])
    g = Fraction(gamma)
    gap = 2 / (1 - g / 4)  # V(1) - V(0) under action 0
    assert (Fraction(0.625 + 1e-6) + g * gap > 1 + g * gap / 2) and tq.solve(mdp, gamma).policy.tolist() == [1, 0]
    close(tq.evaluate(mdp, [0, 0], gamma)[0] * (1 - gamma), float(1 + g * gap / 2), 1e-13)


def shuffled_queue():
    mdp, order = tq.problems.queue(5000), np.random.default_rng(0).permutation(5000)
    state, action = np.divmod(mdp.outcomes.pair, 2)
    return tq.MDP.from_outcomes(
        order[state], action, order[mdp.outcomes.next_state], mdp.outcomes.probability, rewards=mdp.outcomes.reward
    )


LARGE = {
    "fast mixing": lambda: tq.problems.garnet(20_000, 3, 5),
    "banded": lambda: tq.problems.queue(20_000),
    "banded in disguise": shuffled_queue,
    "deterministic": lambda: tq.problems.garnet(5000, 2, 1),
    "rarely ending": lambda: tq.problems.garnet(5000, 3, 4, termination=1e-4),
    "grid": lambda: tq.problems.gridworld(["S" + "." * 59, *["." * 60] * 58, "." * 59 + "G"], slip=0.2),
}


@pytest.mark.parametrize("gamma", [0.9999, 1])
@pytest.mark.parametrize("name", LARGE)
def test_large_models_satisfy_the_bellman_equation(name, gamma):
    mdp = LARGE[name]()
    exact = tq.solve(mdp, gamma)
    v = np.append(mdp.sign * exact.v, 0)
    q = mdp.outcomes.mean(mdp.outcomes.reward + gamma * v[mdp.outcomes.landing]) - mdp.sign * (exact.average or 0)
    best = np.where(mdp.admissible, q.reshape(mdp.shape), -np.inf).max(1)
    assert np.abs(best - v[:-1])[mdp.active].max() < 1e-13 * np.abs(v).max()


def loop_or_end(loop, end):
    return tq.MDP.from_outcomes([0, 0], [0, 1], [0, 0], [1, 1], rewards=[loop, end], terminated=[False, True])


def test_at_gamma_one_a_policy_that_ends_wins_ties():
    assert tq.solve(loop_or_end(0, 0), 1).policy.tolist() == tq.solve(loop_or_end(0, 2), 1).policy.tolist() == [1]
    staying = tq.solve(loop_or_end(0, -1), 1)
    assert (staying.policy.tolist(), staying.v.tolist()) == ([0], [0])
    assert [tq.evaluate(loop_or_end(loop, 2), [0], 1).item() for loop in (-1, 0, 1)] == [-math.inf, 0, math.inf]


def test_problems_without_an_answer_say_why():
    with pytest.raises(ValueError, match="unbounded: from state 0"):
        tq.solve(loop_or_end(1, 0), 1)
    with pytest.raises(ValueError, match="state 1 has no finite total"):
        tq.solve(tq.MDP.from_outcomes([0, 1], [0, 0], [0, 1], [1, 1], rewards=[0, -1], terminated=[True, False]), 1)
    with pytest.raises(ValueError, match="a relative rule"):
        tq.QLearning(tq.problems.six_state(), 1)


@pytest.mark.parametrize("gamma", [1.5, -0.1, math.nan, "0.9", None, True])
def test_bad_discounts(gamma):
    with pytest.raises(ValueError, match="gamma must be"):
        tq.solve(tq.problems.six_state(), gamma)


@pytest.mark.parametrize(
    ("policy", "message"),
    [([3, 0, 0, 0, 0, 0], r"\(1,3\), which is inadmissible"), ([0], "shape"), (np.eye(6, 4) * 0, "state 1")],
)
def test_bad_policies(policy, message):
    with pytest.raises(ValueError, match=message):
        tq.evaluate(tq.problems.six_state(), policy, 0.9)
