"""Finite horizons, against steps by hand, a closed form, a plain recursion and QuantEcon."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchq as tq
from torchq.errors import InputError, TooLargeError

from support.properties import models, seeded

close = np.testing.assert_allclose


def machine(repair=6, rows=slice(None)):
    state, action, next_state, probability, costs = zip(
        *[
            ("new", "run", "new", 0.5, 0),
            ("new", "run", "worn", 0.5, 0),
            ("worn", "run", "worn", 1, 4),
            ("worn", "repair", "new", 1, repair),
        ][rows],
        strict=True,
    )
    return tq.MDP.from_outcomes(state, action, next_state, probability, costs=costs, start="new")


def plain_q(mdp, gamma, later):
    """In the user's sign."""
    expected = (mdp.transitions()[:, :-1] @ later).reshape(mdp.shape)
    return np.where(
        mdp.admissible, mdp.sign * mdp.mean_reward.reshape(mdp.shape) + gamma * expected, -mdp.sign * np.inf
    )


def assert_is_optimal(plan, mdp, gamma):
    for period in range(plan.horizon):
        scores = mdp.sign * plain_q(mdp, gamma, plan.v[period + 1].numpy())
        close(mdp.sign * plan.v[period], scores.max(1), 1e-12, 1e-12)
        close(scores[np.arange(mdp.n_states), plan.policy[period]], scores.max(1), 1e-12, 1e-12)


def test_two_periods_by_hand():
    plan = tq.solve(machine(), 0.5, horizon=2, final={"worn": 10})
    assert plan.v.tolist() == [[2.125, 7], [2.5, 6], [0, 10]]
    assert plan.recommendations == [{"new": "run", "worn": "run"}, {"new": "run", "worn": "repair"}]
    assert plan.q(0).tolist() == [[2.125, np.inf], [7, 7.25]]


@pytest.mark.parametrize(("final", "expected"), [(None, [0, 4]), (3, [3, 7]), ([2, 6], [4, 8])])
def test_final_values_are_a_number_or_an_array(final, expected):
    assert tq.solve(machine(), 1, horizon=1, final=final).v[0].tolist() == expected


def test_an_outcome_that_terminates_gets_no_final_value():
    mdp = tq.MDP.from_outcomes([0, 0], [0, 0], [0, 0], [0.25, 0.75], rewards=[1, 1], terminated=[False, True])
    assert tq.solve(mdp, 1, horizon=1, final=100).v[0].item() == 26


def test_the_secretary_problem_has_its_closed_form():
    count = 100

    def interview(period):
        def outcomes(state, action):
            if action == "hire":
                return [(1, None, (period + 1) / count * (state == "best so far"), True)]
            return [(1 / (period + 2), "best so far", 0), (1 - 1 / (period + 2), "worse", 0)]

        return tq.MDP.from_function(outcomes, ["pass", "hire"], "best so far")

    plan = tq.solve(interview, 1, horizon=count)
    assert plan.start_value == pytest.approx(37 / count * sum(1 / k for k in range(37, count)), rel=1e-12)
    assert [row["best so far"] for row in plan.recommendations] == ["pass"] * 37 + ["hire"] * 63


@seeded
@given(models() | models(episodic=True), st.sampled_from([0, 0.5, 0.99, 1]), st.integers(1, 60), st.integers(0, 99))
def test_a_plan_satisfies_the_recursion_and_earns_its_values(mdp, gamma, horizon, seed):
    final = np.random.default_rng(seed).integers(-30, 30, mdp.n_states)
    plan = tq.solve(mdp, gamma, horizon=horizon, final=final)
    assert_is_optimal(plan, mdp, gamma)
    close(plan.q(0), plain_q(mdp, gamma, plan.v[1].numpy()), 1e-12, 1e-12)
    close(tq.evaluate(mdp, plan.policy, gamma, horizon=horizon, final=final), plan.v, 1e-12, 1e-12)


def dense(size):
    random = np.random.default_rng(0)
    P = random.random((size, 6, size)) ** 8
    P[:, 0, : size // 3] = 0  # a run that starts late
    P[:, 1, size // 2] = 0  # no run
    return tq.MDP.from_arrays(P / P.sum(-1, keepdims=True), costs=random.random((size, 6)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: dense(37),
        lambda: dense(400),
        lambda: tq.problems.garnet(9000, 8, 3, seed=1),
        lambda: tq.problems.garnet(300, 20, 1, seed=2),
        lambda: tq.problems.garnet(300, 20, 2, seed=3, termination=0.05),
        tq.problems.queue,
    ],
)
@pytest.mark.parametrize("final", [0, 500])
def test_skipping_actions_changes_no_bit(make, final):
    mdp = make()
    plan = tq.solve(mdp, 0.99, horizon=40, final=final)
    assert_is_optimal(plan, mdp, 0.99)
    for period in range(0, 40, 3):
        step = tq.solve(mdp, 0.99, horizon=1, final=plan.v[period + 1])
        assert step.v[0].equal(plan.v[period])
        assert step.policy[0].equal(plan.policy[period])


def test_quantecon_agrees():
    markov = pytest.importorskip("quantecon.markov")
    random = np.random.default_rng(0)
    P = random.dirichlet(np.full(30, 0.1), (30, 4))
    rewards = random.normal(size=(30, 4))
    final = 10 * random.normal(size=30)
    values, policy = markov.backward_induction(markov.DiscreteDP(rewards, P, 0.95), 25, final)
    plan = tq.solve(tq.MDP.from_arrays(P, rewards), 0.95, horizon=25, final=final)
    close(plan.v, values, 1e-12)
    assert plan.policy.tolist() == policy.tolist()


def test_a_tie_that_rounding_breaks_goes_to_the_lowest_action():
    mdp = tq.MDP.from_outcomes([0, 0], [0, 1], [0, 0], [1, 1], rewards=[0.3, 0.1 + 0.2])
    assert not tq.solve(mdp, 1, horizon=20).policy.any()


def test_a_state_with_no_action_has_no_value():
    plan = tq.solve(tq.problems.gridworld(["S.G"]), 1, horizon=12)
    assert plan.v[0].tolist() == [-2, -1, 0]
    assert plan.policy[0].tolist() == [1, 1, -1]


def test_changing_models_are_matched_by_label():
    no_repair = machine(rows=slice(3))
    cheap_and_reversed = machine(1, slice(None, None, -1))
    plan = tq.solve([no_repair, cheap_and_reversed], 1)
    assert (plan.states, plan.actions) == (["new", "worn"], ["run", "repair"])
    assert plan.v.tolist() == [[0.5, 5], [0, 1], [0, 0]]
    assert plan.policy.tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({"new": "run", "worn": "repair"}, [3, 6]),
        (["run", "run"], [2, 8]),
        (np.array([[1, 0], [0.5, 0.5]]), [2.5, 7.5]),
        (np.array([[0, 1], [0, 0]]), [2, 6]),
        ([["run", "repair"], ["run", "run"]], [2, 6]),
        ([{"new": "run", "worn": "run"}, {"new": "run", "worn": "repair"}], [3, 10]),
        (np.array([[[1, 0], [0.5, 0.5]], [[1, 0], [1, 0]]]), [2, 7]),
    ],
)
def test_a_policy_is_stationary_or_has_a_row_for_each_period(policy, expected):
    assert tq.evaluate(machine(), policy, 1, horizon=2)[0].tolist() == expected


def only_new():
    return tq.MDP.from_outcomes(["new"], ["run"], ["new"], [1], costs=[0], states=["new", "worn"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tq.solve(machine(), 1, horizon=0), "horizon must be a whole number"),
        (lambda: tq.solve(machine(), 1, horizon=2.5), "horizon must be a whole number"),
        (lambda: tq.solve(machine(), 1, final=1), "need horizon="),
        (lambda: tq.solve(lambda period: machine(), 1), "need horizon="),
        (lambda: tq.solve([machine()], 1, horizon=2), "it has 1, and horizon is 2"),
        (lambda: tq.solve(lambda period: None, 1, horizon=2), "period 0 must be an MDP"),
        (lambda: tq.solve("shop.csv", 1, horizon=2), "needs an MDP"),
        (lambda: tq.solve(machine(), 1, horizon=2, final=[1, 2, 3]), r"shape \[2\]"),
        (lambda: tq.solve(machine(), 1, horizon=2, final=[1, np.nan]), r"final\[1\] must be a finite"),
        (lambda: tq.solve(machine(), 1, horizon=2, final={"old": 1}), "'old', which is not among"),
        (lambda: tq.solve([machine(), tq.problems.forest(2)], 1), "costs and the other has rewards"),
        (lambda: tq.solve([tq.problems.forest(2), tq.problems.forest(3)], 1), "period 1 has the state 2"),
        (lambda: tq.solve([machine(), only_new()], 1), "state worn, which has no action in period 1"),
        (lambda: tq.solve(machine(), 1, horizon=2).q(2), "period must be"),
        (lambda: tq.evaluate(machine(), np.zeros((3, 2), int), 1, horizon=4), "needs 4 rows"),
        (lambda: tq.evaluate(machine(), np.array([[0, 0], [1, 0]]), 1, horizon=2), r"period 1 takes .*\(new,repair\)"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_plan_that_cannot_fit_is_refused():
    with pytest.raises(TooLargeError, match="shorter horizon"):
        tq.solve(machine(), 1, horizon=1e13)
