"""Least-squares policy iteration on a log of continuous readings."""

import numpy as np
import pytest
import torch

import torchq as tq

from support import SIGMAS, close, company_logs, simulate
from support.commands import rows, run

BASIS = tq.bases.Radial(8)


def wearing(steps, seed, replaces=lambda wear, draw: draw < (0.5 if wear > 7 else 0.12)):
    """A part costs its wear at each step, or 10 to replace. Returns the wear (one entry longer), actions and costs."""
    random = np.random.default_rng(seed)
    wear = [0.0]
    actions = []
    for draw, growth in zip(random.random(steps).tolist(), random.exponential(0.5, steps).tolist(), strict=True):
        actions.append(int(replaces(wear[-1], draw)))
        wear.append(growth / 10 if actions[-1] else min(wear[-1] + growth, 10))
    return np.array(wear), np.array(actions), np.where(actions, 10, wear[:-1]) + random.uniform(-1, 1, steps)


def log_of(wear, actions, costs):
    return tq.Log(
        wear[:-1], np.array(["run", "replace"])[actions], None, wear[1:], cost=costs, actions=["run", "replace"]
    )


def cost_of(replaces):
    return wearing(50_000, 1, replaces)[2].mean()


@pytest.fixture(scope="module")
def part():
    return tq.fit(log_of(*wearing(5000, 0)), 1, features=BASIS)


@pytest.fixture(scope="module")
def its_cost(part):
    shares = part.policy_at(np.linspace(0, 10, 1001))[:, 1].tolist()
    return cost_of(lambda wear, draw: draw < shares[round(100 * wear)])


def test_the_policy_is_as_good_as_the_best_threshold(its_cost):
    assert its_cost < 1.02 * min(cost_of(lambda wear, _, limit=limit: wear > limit) for limit in (2, 2.5, 3))


def assert_is_near(estimate, truth):
    assert abs(estimate.value - truth) < SIGMAS * (estimate.high - estimate.low) / (2 * 1.96) < 0.1 * truth


def test_the_value_that_is_claimed_is_the_policys(part, its_cost):
    assert_is_near(part.evaluate(), its_cost)


def test_a_function_of_the_readings_is_valued(part):
    assert_is_near(part.evaluate(lambda wear: "replace" if wear > 2 else "run"), cost_of(lambda wear, _: wear > 2))


def test_new_readings_get_advice_within_the_logs_range(part):
    young, worn, unheard_of = part.recommend([0.5, 5, 50])
    assert (young, worn, set(unheard_of)) == ("run", "replace", {"run", "replace"})


def test_the_logs_own_readings_get_the_policy(part):
    close(part.policy_at(part.log.coordinates()), part.policy)


@pytest.mark.parametrize(("name", "gamma"), [("offers", 1), ("offers", 0.9), ("subscribers", 1), ("shop", 0.95)])
def test_one_hot_features_give_the_table(name, gamma):
    company = getattr(company_logs, name)()
    log = tq.Log(**company_logs.logged(company.mdp, company.behaviour(False), 25_000, 0))
    table = tq.fit(log, gamma)
    linear = tq.fit(log, gamma, features=np.eye(len(log.states)))
    assert torch.equal(linear.greedy, table.greedy)
    close(linear.policy, table.policy, 1e-5)
    close(*([fit.evaluate().low, fit.improvement().high] for fit in (linear, table)), 1e-3)


def test_values_that_the_features_span_are_exact():
    """The reading halves, and pays itself, so it is worth x / (1 - gamma / 2)."""
    points = np.random.default_rng(0).random(200)
    fit = tq.fit(tq.Log(points, [0] * 200, points, points / 2), 0.5, features=lambda x: torch.cat([x, 3 * x], 1))
    close(fit.evaluate().value, points.mean() / 0.75, 1e-5)


@pytest.fixture(scope="module")
def pole():
    """In this log the cart and the pole always move opposite ways."""
    return tq.fit(tq.simulate(tq.problems.cart_pole(), None, 5000), 0.95, features=tq.bases.Polynomial(2))


def test_a_simulators_log_says_to_move_under_the_falling_pole(pole):
    assert pole.recommend([[0.05, 0.6, -0.1, -1], [-0.05, -0.6, 0.1, 1]]) == [0, 1]


def test_a_reading_unlike_any_in_the_log_goes_on_as_today(pole):
    assert isinstance(pole.recommend([[0, 0, 0.1, 1]])[0], dict)


def test_readings_with_no_features_are_refused(part):
    with pytest.raises(ValueError, match="look like continuous readings; round them, or fit with features"):
        tq.fit(part.log, 0.9)


@pytest.mark.parametrize(
    ("features", "message"),
    [(tq.bases.Fourier(5000), "at most 1,365 features"), (np.ones((3, 2)), r"shape \[\d+, k\]"), ("tiles", "numbers")],
)
def test_features_that_do_not_fit_are_refused(part, features, message):
    with pytest.raises(ValueError, match=message):
        tq.fit(part.log, 0.9, features=features)


def test_labels_that_are_no_readings_are_named():
    with pytest.raises(ValueError, match="worn"):
        tq.fit(tq.Log(["worn"], [0], [1], ["worn"]), 0.9, features=BASIS)


def test_a_replay_on_features_sees_the_coordinates_of_tuples():
    state, action, next_state, reward, *_ = simulate(tq.problems.garnet(4, 2, 3, seed=0), 100, 0).columns
    places = [(1, 5), (0, 2), (1, 2), (0, 5)]
    log = tq.Log([places[k] for k in state], action, reward, [places[k] for k in next_state])
    assert log.space.coordinates.tolist() == list(map(list, log.states))


def test_the_command_line_fits_readings_by_id_and_time(tmp_path):
    wear, actions, costs = wearing(2000, 0)
    lines = [f"m1;{k};{wear[k]:.6f};{('run', 'replace')[actions[k]]};{costs[k]:.2f}" for k in range(2000)]
    (tmp_path / "log.csv").write_text("id;time;state;action;cost\n" + "\n".join(lines[::-1]).replace(".", ","))
    summary = run(tmp_path / "out", f"log={tmp_path / 'log.csv'} features=radial features.centers=8 gamma=1")
    assert summary["algorithm"] == "Least-squares policy iteration"
    assert summary["worth"]["per_step"]["improvement"]["low"] > 0
    advice = {float(row["state"].replace(",", ".")): row["action"] for row in rows(tmp_path / "out" / "policy.csv")}
    assert list(advice) == sorted(advice)
    assert {action for wear, action in advice.items() if 4 < wear < 6} == {"replace"}
