"""The recommended policy, the values of policies, and what is said of the gaps, on logs small enough to do by hand."""

import math

import numpy as np
import pytest
from hypothesis import given

import torchq as tq
from torchq.offline import folds
from torchq.offline.tally import TalliedRows

from support import close, company_logs, simulate
from support.properties import models, seeded

Z_95 = 1.959964


def bandit(paid="reward", gamma=1, **rewards):
    """The fit of one state, with each action's rewards."""
    actions = [action for action, each in rewards.items() for _ in each]
    amounts = np.concatenate(list(rewards.values()))
    return tq.fit(tq.Log(["s"] * len(actions), actions, next_state=["s"] * len(actions), **{paid: amounts}), gamma)


def around(mean, rows):
    """Rewards with exactly that mean, each 1 away from it."""
    return mean + np.resize([1.0, -1.0], rows)


def test_a_clear_winner_replaces_the_usual_action():
    fit = bandit(usual=around(0, 180), new=around(2, 20))
    assert (fit.recommendations, fit.changed.tolist(), fit.policy.tolist()) == ({"s": "new"}, [True], [[0, 1]])


def test_a_lead_within_the_noise_changes_nothing():
    fit = bandit(usual=around(0, 180), new=around(0.2, 20))  # the standard error is 0.24
    assert (fit.greedy.tolist(), fit.recommendations) == ([1], {"s": {"usual": 0.9, "new": 0.1}})
    assert (fit.improvement().low, fit.improvement().high) == (0, 0)


def test_nine_rows_are_too_few_for_any_lead():
    assert not bandit(usual=around(0, 90), new=[100] * 9).changed.any()


def test_the_usual_action_needs_only_to_look_best():
    fit = bandit(usual=around(0, 180), new=around(-0.1, 20))
    assert (fit.recommendations, fit.changed.tolist()) == ({"s": "usual"}, [False])


def test_with_no_usual_action_the_mix_stays_and_not_its_mode():
    assert bandit(a=around(0, 60), b=around(0.05, 40)).policy.tolist() == [[0.6, 0.4]]


def test_costs_are_minimised_and_a_saving_is_an_improvement():
    fit = bandit("cost", usual=around(5, 180), new=around(3, 20))
    close([fit.evaluate().value, fit.improvement().value], [3, 1.8])
    assert fit.evaluate().low < 3 < fit.evaluate().high


@pytest.mark.parametrize(("gamma", "horizon"), [(1, 1), (0.9, 10)])
def test_a_given_action_has_the_interval_of_its_mean(gamma, horizon):
    estimate = bandit(gamma=gamma, a=around(0, 100), b=around(3, 100)).evaluate({"s": "a"})
    error = math.sqrt(100 + 200 / 198) / 100  # its own squares, and one more of the pooled variance
    close([estimate.low, estimate.value, estimate.high], horizon * Z_95 * error * np.array([-1, 0, 1]), 1e-6)


def test_a_discounted_fit_also_gives_values_per_step():
    fit = bandit(gamma=0.9, a=around(0, 100), b=around(3, 100))
    close([fit.evaluate().value, fit.evaluate(per_step=True).value, fit.average], [30, 3, 3])


@pytest.fixture(scope="module")
def voyages():
    """Three of four start at the dock."""
    rows = [("dock", "sail", -1, "bay", 0)] * 30 + [("bay", "sail", 9, "port", 1)] * 20
    rows += [("bay", "fish", 3, "port", 1)] * 20
    return tq.fit(tq.Log(*zip(*rows, strict=True)), 1)


def test_episodes_are_valued_from_where_they_start(voyages):
    close(voyages.start, [0.75, 0.25, 0])
    close([voyages.evaluate().value, voyages.improvement().value], [0.75 * 8 + 0.25 * 9, 3])


def test_the_luck_of_the_starts_is_in_the_interval(voyages):
    close(voyages.evaluate().high - voyages.evaluate().value, Z_95 * math.sqrt(0.75 * 0.25 / 40), 1e-6)


def test_a_start_may_be_given(voyages):
    estimate = voyages.evaluate(start="dock")
    close([estimate.low, estimate.high], 8)


@pytest.mark.parametrize(
    "policy",
    [{"bay": "fish"}, ["sail", "fish", None], np.array([0, 1, -1]), lambda state: "fish" if state == "bay" else "sail"],
)
def test_a_policy_may_have_any_form_and_goes_on_as_today_where_it_is_silent(voyages, policy):
    close(voyages.evaluate(policy, start="dock").value, 2)


def test_an_action_that_was_never_tried_has_no_value(voyages):
    estimate = voyages.evaluate({"dock": "fish"})
    assert math.isnan(estimate.value)
    assert (estimate.low, estimate.high) == (-math.inf, math.inf)
    assert "43% of the policy's steps" in repr(estimate)  # 0.75 of 1.75


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policy": {"bey": "sail"}}, "'bey', which is not among the states"),
        ({"policy": {"bay": "swim"}}, "not among the actions"),
        ({"level": 95}, "level must be"),
        ({"per_step": True}, "this one has episodes"),
        ({"start": "port"}, "no admissible action"),
    ],
)
def test_mistakes_are_named(voyages, arguments, message):
    with pytest.raises(ValueError, match=message):
        voyages.evaluate(**arguments)


def test_a_policy_that_pays_for_ever_costs_without_bound():
    log = tq.Log(["a"] * 40, ["wait", "go"] * 20, None, ["a"] * 40, [0, 1] * 20, cost=[1, 5] * 20)
    assert tq.fit(log, 1).evaluate(["wait"]).value == math.inf


def test_the_frame_has_the_labels_and_the_rows_behind_each_action(voyages):
    frame = voyages.to_frame()
    assert frame.loc["bay", ["action", "today_share", "changed", "action_rows", "rows"]].tolist() == [
        *("sail", 0.5, True, 20, 40)
    ]
    assert frame.loc["port", "action"] is None


def test_the_frame_is_in_natural_order():
    tiers = ["tier 10", "tier 9", "tier 1"]
    assert tq.fit(tq.Log(tiers, [0] * 3, [1] * 3, tiers[::-1]), 0.5).to_frame().index.tolist() == tiers[::-1]


def test_the_repr_is_short(voyages):
    assert repr(voyages) == "Fit(70 rows, 3 states, 2 actions, gamma=1; the policy changes 1 of the states)"


def test_the_plot_names_the_actions():
    from matplotlib.figure import Figure

    company = company_logs.fleet()
    columns = company_logs.logged(company.mdp, company.behaviour(True), 10_000, 0) | {"actions": ["run", "fix", "swap"]}
    axis = tq.fit(tq.Log(**columns), 1).plot(Figure().add_subplot())
    assert {"run", "fix"} <= {label.get_text() for label in axis.get_yticklabels()}


@pytest.fixture(scope="module")
def no_loss_seen():
    """The second action loses 200 once in 100 times, but did not in these 100."""
    return bandit(safe=[1] * 100, risky=[2] * 100)


def test_the_rate_of_an_unseen_loss_that_would_overturn_a_choice(no_loss_seen):
    close(no_loss_seen.overturning_rate(202), [1 / 202])


def test_the_loss_that_the_rows_cannot_rule_out(no_loss_seen):
    close(no_loss_seen.overturning_loss(0.95), [1 / (1 - 0.05 ** (1 / 100))])


def test_a_note_says_what_unseen_loss_would_overturn_a_change(no_loss_seen):
    assert "once in 34 times, and at that rate a loss of 33.9 would overturn" in no_loss_seen.notes[0]


def test_a_loss_that_was_seen_prevents_the_change():
    assert bandit(safe=[1] * 100, risky=[2] * 99 + [-200]).recommendations["s"] != "risky"


def test_one_row_decides_nothing():
    fit = tq.fit(tq.Log(["a"] * 30 + ["b"], ["go"] * 31, [1] * 31, ["a"] * 29 + ["b", "a"]), 0.9)
    assert fit.undecided().tolist() == [False, True]


@pytest.mark.parametrize("gamma", [0.999, 1])
@pytest.mark.parametrize("ends", [False, True])
def test_two_last_rows_that_stay_in_a_new_state_change_nothing(gamma, ends):
    mdp = tq.problems.garnet(5, 2, 3, seed=1, termination=0.1 * ends)
    state, action, next_state, reward, ended, *_ = simulate(mdp, 3000, 0).columns
    tail = [*state, 0, 5], [*action, 0, 0], [*reward, 1, 0], [*next_state, 5, 5], [*ended, 0, 0]
    with pytest.warns(UserWarning, match=r"never shows what follows 1 of its states \(5\)"):
        whole = tq.fit(tq.Log(*tail), gamma)
    close(whole.v[:5], tq.fit(tq.Log(state, action, reward, next_state, ended), gamma).v)


def test_a_state_that_many_rows_stay_in_does_absorb():
    close(tq.fit(tq.Log([0] * 300 + [1] * 10, [0] * 310, [1] * 300 + [0] * 10, [0] * 299 + [1] * 11), 1).v, [300, 0])


def test_more_data_helps_most_where_a_close_call_rests_on_few_rows():
    fit = bandit(usual=around(0, 2000), close=around(0, 20), hopeless=around(-3, 20))
    need = fit.most_useful_pairs(1)[0]
    error = math.sqrt(20 + 2040 / 2037) / 20
    assert (need.state, need.action, need.rows) == ("s", "close", 20)
    close(need.worth, error / math.sqrt(2 * math.pi), 1e-6)  # the mean of the positive part of a normal


@pytest.mark.parametrize("ids", [2, 7, 40])
def test_the_rows_of_an_id_stay_in_one_fold(ids):
    owner = np.arange(50 * ids) % ids  # each id has an action of its own
    log = tq.Log(0 * owner, owner, owner, 0 * owner, id=owner)
    for split in folds.splits(TalliedRows(log.columns, False)):
        held = np.array([fold.rows for fold in split])
        assert set(held.ravel()) == {0, 50}
        assert (held.sum(0) == 50).all()


def test_ids_that_differ_for_good_widen_the_interval():
    owner = np.arange(2000) // 100
    zeros = 0 * owner
    estimate = tq.fit(tq.Log(zeros, zeros, around(0, 20)[owner], zeros, id=owner), 1).evaluate()
    close(estimate.high, Z_95 / math.sqrt(20), 1e-3)  # 20 customers, not 2000 rows


@pytest.mark.filterwarnings("ignore:The log never shows")
@seeded
@given(models(episodic=True, whole=False))
def test_in_the_logs_own_model_the_policy_is_never_worse_than_today(mdp):
    fit = tq.fit(simulate(mdp, 300, 0), 0.9)
    today, recommended = (tq.evaluate(fit.model, policy, 0.9) for policy in (fit.behaviour, fit.policy))
    assert (mdp.sign * (recommended - today) > -1e-9).all()
    assert not fit.policy[fit.visits == 0].any()
    assert fit.evaluate().low <= fit.evaluate().value <= fit.evaluate().high
    close(fit.evaluate(fit.behaviour).value, float(fit.start @ today))


def test_the_units_and_the_zero_of_the_rewards_do_not_matter():
    company = company_logs.offers()
    columns = company_logs.logged(company.mdp, company.behaviour(False), 3000, 0)
    plain = tq.fit(tq.Log(**columns), 1)
    moved = tq.fit(tq.Log(**columns | {"reward": 1e3 * columns["reward"] + 1e6}), 1)
    close(moved.policy, plain.policy)
    close(moved.improvement().low / 1e3, plain.improvement().low, 1e-6)


def test_one_row_that_pays_and_stays_put_does_not_make_the_total_unbounded():
    """The usual action pays 10, and ends the episode half of the time."""
    log = tq.Log([0] * 101, ["usual"] * 100 + ["call"], [10] * 101, [0] * 101, [True, False] * 50 + [False])
    fit = tq.fit(log, 1)
    close(fit.policy, fit.behaviour)
    close(fit.evaluate().value, 101 * 10 / 50)
    assert "stays in a loop" in " ".join(fit.notes)
    assert not fit.to_frame()["decided"].any()


def test_one_row_that_stays_put_in_a_continuing_log_does_not_split_the_average():
    """State 0 is left for good, unless one believes a single row that waits there and pays more."""
    state = [0] * 21 + [1] * 80
    log = tq.Log(state, ["wait"] + ["go"] * 100, [5] + [1] * 100, [0] + [1] * 100)
    fit = tq.fit(log, 1)
    close(fit.policy, fit.behaviour)
    close(fit.evaluate().value, 1, 1e-6)
    assert not fit.to_frame()["decided"][0]


def test_a_few_rows_in_which_nobody_leaves_do_not_keep_a_customer_for_ever():
    """Each row pays 10, and 5% of them end. The 12 calls show no end, and so get the chance 0.05 / (1 + 2 * 0.6)."""
    log = tq.Log([0] * 1000, ["usual"] * 988 + ["call"] * 12, [10] * 1000, [0] * 1000, [True] * 50 + [False] * 950)
    fit = tq.fit(log, 1)
    estimate = fit.evaluate(["call"])
    close(estimate.value, 10 * 2.2 / 0.05)
    assert estimate.low < 200
    assert not fit.changed.any()
