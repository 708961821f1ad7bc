"""Over many simulated logs, the claims of a fit hold. The benchmark `decisions` does this at full size."""

import functools

import numpy as np
import pytest

import torchq as tq

from support import SIGMAS, company_logs

pytestmark = pytest.mark.filterwarnings("ignore:The log never shows")

LOGS = 40
CASES = [("offers", False, 3000), ("fleet", True, 1000), ("subscribers", False, 1000), ("shop", True, 1000)]
RARE_LOSS = "well_kept_fleet", True, 1000, 150  # its errors are so skewed that a standard error needs more logs
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])


@functools.cache
def trials(name, habitual, rows, logs=LOGS):
    company = getattr(company_logs, name)()
    return [company_logs.trial(company, company.behaviour(habitual), rows, seed) for seed in range(logs)]


def assert_is_unbiased(judged):
    truth, value, _, _ = np.array(judged).T
    errors = (value - truth)[~np.isnan(value)]
    assert abs(errors.mean()) < SIGMAS * errors.std() / len(errors) ** 0.5


def assert_is_covered(judged):
    truth, _, low, high = np.array(judged).T
    assert np.mean((low <= truth) & (truth <= high)) > 0.95 - SIGMAS * (0.95 * 0.05 / len(truth)) ** 0.5


def assert_is_unbiased_and_covered(judged):
    assert_is_unbiased(judged)
    assert_is_covered(judged)


@every_case
@pytest.mark.parametrize("estimate", ["recommended", "gain", "proposed"])
def test_an_estimate_is_unbiased_and_its_interval_covers(case, estimate):
    assert_is_unbiased_and_covered([getattr(trial, estimate) for trial in trials(*case)])


@pytest.mark.parametrize("estimate", ["recommended", "gain", "proposed"])
def test_beside_a_rare_loss_an_estimate_is_unbiased_and_is_covered_once_the_log_has_shown_one(estimate):
    """One of these logs in eight has no breakdown, and then nothing in it can tell what a breakdown costs."""
    judged = np.array([getattr(trial, estimate) for trial in trials(*RARE_LOSS)])
    fleet = company_logs.well_kept_fleet()
    logs = [company_logs.logged(fleet.mdp, fleet.behaviour(True), 1000, seed) for seed in range(len(judged))]
    assert_is_unbiased(judged)
    assert_is_covered(judged[[log["cost"].max() > 900 for log in logs]])


@pytest.mark.parametrize("case", [*CASES, RARE_LOSS], ids=lambda case: case[0])
def test_the_policy_is_seldom_worse_than_today(case):
    assert np.mean([trial.is_worse(trial.policy) for trial in trials(*case)]) <= 0.1


def test_the_greedy_policy_often_is():
    assert np.mean([trial.is_worse(trial.greedy) for trial in trials(*RARE_LOSS)]) > 0.2


@pytest.mark.parametrize("counted", [False, True])
def test_the_value_of_the_greedy_policy_is_free_of_the_winners_curse(counted):
    """All 40 actions are worth 0, and the luckiest looks 2.2 standard errors better."""
    random = np.random.default_rng(0)
    action = np.arange(4000) % 40
    judged = []
    for _ in range(LOGS):
        rows = np.column_stack([action, random.choice([-1, 1], len(action))])
        rows, count = np.unique(rows, axis=0, return_counts=True) if counted else (rows, None)
        fit = tq.fit(tq.Log(0 * rows[:, 0], *rows.T, 0 * rows[:, 0], count=count), 0)
        estimate = fit.evaluate(fit.greedy)
        judged.append((0, estimate.value, estimate.low, estimate.high))
    assert_is_unbiased_and_covered(judged)


@pytest.mark.parametrize("name", ["offers", "fleet", "subscribers", "shop"])
@pytest.mark.parametrize("habitual", [False, True])
def test_with_plenty_of_data_the_policy_is_the_optimum(name, habitual):
    company = getattr(company_logs, name)()
    mdp = company.mdp
    outcomes = mdp.outcomes
    expected = 1e10 * company.behaviour(habitual).ravel()[outcomes.pair] * outcomes.probability
    log = tq.Log(
        *np.divmod(outcomes.pair, mdp.n_actions),
        next_state=outcomes.next_state,
        terminated=outcomes.landing == mdp.n_states,
        count=np.random.default_rng(0).poisson(expected),
        **{"cost" if mdp.minimize else "reward": mdp.sign * outcomes.reward},
    )
    assert tq.fit(log, company.gamma).recommendations == tq.solve(mdp, company.gamma).recommendations


@pytest.mark.parametrize("missing", [0, 0.3])
def test_customers_who_are_cut_off_or_missed_do_not_make_churn_look_likelier(missing):
    """Each pays 40 a month and leaves with 0.15, so is worth 267. The export ends after month 3."""
    random = np.random.default_rng(0)
    count = 30_000
    joined = random.integers(4, size=count)
    months = random.geometric(0.15, count)
    customer, month = np.divmod(np.arange(4 * count), 4)
    age = month - joined[customer]
    shown = (age >= 0) & (age < months[customer]) & (random.random(len(age)) >= missing)
    left = (age == months[customer] - 1)[shown]
    zeros = np.zeros(len(left), int)
    fit = tq.fit(tq.Log(zeros, zeros, zeros + 40, None, left, id=customer[shown], time=month[shown]), 1)
    ends = fit.log.columns.terminated.sum()
    assert abs(fit.evaluate().value / (40 / 0.15) - 1) < SIGMAS / ends**0.5
    assert "same share of the terminated rows" in " ".join(fit.notes)
