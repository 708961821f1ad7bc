"""Fitting a log, and its intervals."""

import math

import numpy as np
import pytest
import torch

import torchq as tq

from support import SIGMAS, close, same_state, simulate, small_model

SIX = tq.problems.six_state()


def test_the_empirical_model_by_hand():
    fit = tq.fit(tq.Log([0, 0, 0, 1, 1], [0, 0, 1, 0, 0], [0, 2, 1, 3, 5], [0, 1, 0, 1, 1], [0, 0, 0, 1, 1]), 0.5)
    close(fit.q, [[8 / 3, 7 / 3], [4, -math.inf]])
    close(fit.advantage, [[0, -1 / 3], [0, -math.inf]])
    assert fit.policy.tolist() == [0, 0] and fit.unseen.tolist() == [[False, False], [False, True]]
    assert fit.undecided().tolist() == [True, False] and "never appear" in fit.notes[0] and fit.average is None


def test_intervals_of_one_pair_are_those_of_a_mean():
    rewards = np.random.default_rng(0).normal(3, 2, 500)
    fit, half = (
        tq.fit(tq.Log([0] * 500, [0] * 500, cost=rewards, next_state=[0] * 500), 0.9),
        1.959964 * rewards.std(ddof=1) / 500**0.5,
    )
    close(fit.average_interval(), [rewards.mean() - half, rewards.mean() + half], 1e-6)
    close(torch.cat(fit.q_interval()).flatten(), 10 * np.array(fit.average_interval()), 1e-6)


@pytest.mark.parametrize(
    ("mdp", "gamma"), [(SIX, 0.9999), (tq.problems.queue(6), 0.9999), (SIX, 1), (small_model(), 1)]
)
def test_intervals_cover_the_truth(mdp, gamma):
    exact, logs = tq.solve(mdp, gamma), 150
    worse, average = mdp.mask & (exact.q != exact.v[:, None]), tq.evaluate(mdp, exact.policy, 1).average
    covered = []
    for seed in range(logs):
        fit = tq.fit(simulate(mdp, 6000, seed), gamma)
        checks = [(fit.advantage_interval(), exact.q - exact.v[:, None], worse), (fit.q_interval(), exact.q, mdp.mask)]
        covered.append(
            [float(((low <= truth) & (truth <= high))[where].double().mean()) for (low, high), truth, where in checks]
        )
        covered[-1] += [] if mdp.episodic else [fit.average_interval()[0] <= average <= fit.average_interval()[1]]
    assert (np.abs(np.mean(covered, 0) - 0.95) < SIGMAS * np.std(covered, 0) / logs**0.5).all(), np.mean(covered, 0)


def test_more_data_decides_more_states():
    mdp = tq.problems.queue(6)
    few, many = (tq.fit(simulate(mdp, rows, 0), 0.99) for rows in (200, 200_000))
    assert few.undecided().sum() > many.undecided().sum() and torch.equal(many.policy, tq.solve(mdp, 0.99).policy)


@pytest.mark.parametrize("algo", [None, "q"])
def test_a_state_seen_only_as_a_next_state_is_not_worth_zero(algo):
    log = tq.Log(["a", "a", "a", "a", "b"], ["stay", "stay", "go", "stay", "go"], [-1] * 5, ["a", "a", "b", "c", "c"])
    with pytest.warns(UserWarning, match=r"2 of its states \(b, c\)"):
        fit = tq.fit(log, 0.5, algo)
    assert fit.policy.tolist() == [0, -1, -1] and fit.v[1:].isnan().all() and fit.undecided().all()
    assert fit.incomplete[0].all() and fit.q_interval()[1][0, 0] == math.inf and fit.visits.sum() == 2
    with pytest.raises(ValueError, match="no row of the log can be used"):
        tq.fit(tq.Log([0], [0], [1], [1]), 0.5)


def test_an_unseen_pair_is_never_recommended():
    log = tq.Log([0, 1, 1], [1, 0, 1], [-5, -5, -9], [1, 0, 0])
    for algo in None, "q", tq.RelativeZapQ:
        assert tq.fit(log, 0.9, algo).policy[0] == 1


def test_replay_nears_the_empirical_model():
    log = simulate(SIX, 50_000, 0)
    direct, replayed = tq.fit(log, 0.9999), tq.fit(log, 0.9999, algo="relzap")
    assert replayed.agent.steps == 50_000 and (replayed.advantage - direct.advantage)[SIX.mask].abs().max() < 2
    with pytest.raises(ValueError, match="row of the log"):
        tq.train(replayed.agent, log, 50_001)


def test_many_states_stay_sparse():
    state = np.arange(50_000)
    fit = tq.fit(tq.Log(state, 0 * state, state % 2, (state + 1) % 50_000), 1)
    assert fit.average == pytest.approx(0.5)
    with pytest.raises(ValueError, match="at most 6,000 states"):
        fit.q_interval()


def test_a_few_identical_rows_decide_nothing():
    fit = tq.fit(tq.Log([0] * 6, [0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0], [0] * 6), 0.9)
    assert fit.undecided().all() and "fewer than 10 rows" in fit.notes[0]


def test_a_row_that_terminates_needs_no_next_state(tmp_path):
    (tmp_path / "log.csv").write_text("state,action,reward,next_state,terminated\nb,x,2,,1\na,x,1,b,0\n")
    logs = tq.Log(["a", "b"], ["x", "x"], [1, 2], ["b", None], [0, 1]), tq.Log([0, 1], [0, 0], [1, 2], [1, -1], [0, 1])
    for log in *logs, tq.Log.load(tmp_path / "log.csv", states=["a", "b"]):
        close(tq.fit(log, 1).v, [3, 2])


def test_a_log_owns_its_columns():
    state, reward, next_state = np.array([0, 1]), np.array([1.0, 3.0]), np.array([1, 0])
    log = tq.Log(state, 0 * state, reward, next_state)
    state[:], reward[:], next_state[:] = 10**9, 0, 10**9
    agent = tq.QLearning(log, 0, step=1.0)
    tq.train(agent, log)
    close([tq.fit(log, 0).v, agent.estimate().flatten()], [1, 3])
    with pytest.raises(ValueError, match="read-only"):
        log.columns.state[0] = 10**9


@pytest.mark.parametrize("backend", ["fused", "torch"])
def test_a_replay_goes_on_where_it_stopped(backend, tmp_path):
    log = simulate(SIX, 30, 0)
    whole, split = tq.QLearning(log, 0.5), tq.QLearning(log, 0.5)
    for steps in None, 15:
        tq.train(whole, log, steps, backend=backend)
    for steps in 1, 1, 20, 23:
        tq.train(split, log, steps, backend=backend)
        tq.save(split, tmp_path / "agent")
        split = tq.load(tmp_path / "agent")
    assert same_state(whole, split)
    tq.train(split, log)
    assert split.steps == 60


def test_another_log_is_replayed_from_its_first_row():
    agent = tq.QLearning(tq.Space(1, 1), 0, step=1.0)
    for rewards in [1, 2], [3, 4]:
        tq.train(agent, tq.Log([0, 0], [0, 0], rewards, [0, 0]), 1)
    close(agent.estimate(), 3)


def test_counts_weigh_rows_as_repeating_them_would():
    rows = simulate(SIX, 2000, 0).columns
    distinct, counts = np.unique(
        np.column_stack([rows.state, rows.action, rows.reward, rows.next_state]), axis=0, return_counts=True
    )
    counted = tq.fit(tq.Log(*np.vstack([distinct, [5, 0, 1e6, 0]]).T, count=[*counts, 0]), 0.9)
    repeated = tq.fit(tq.Log(rows.state, rows.action, rows.reward, rows.next_state), 0.9)
    close(
        [counted.q, *counted.q_interval(), counted.visits],
        np.array([repeated.q, *repeated.q_interval(), repeated.visits]),
    )


def test_a_huge_count_takes_no_memory():
    close(tq.fit(tq.Log([0, 0], [0, 0], [0, 4], [0, 0], count=[3e11, 1e11]), 0).v, 1)


def test_a_replay_spreads_the_copies_of_a_counted_row():
    log = tq.Log([0, 0], [0, 0], [0, 4], [0, 0], count=[3000, 1000])
    close(tq.fit(log, 0, "q", step=0.01).v, 1, 0.02)


@pytest.mark.filterwarnings("ignore:The log never shows")
def test_a_state_with_no_action_is_recommended_none():
    fit = tq.fit(tq.Log(["a", "a"], ["stay", "go"], [1, 0], ["a", "b"]), 0.5)
    assert fit.recommendations == {"a": "stay", "b": None}


def test_td_cannot_evaluate_another_policy_from_a_log():
    log = tq.Log([0, 0], [0, 1], [0, 1], [0, 0])
    with pytest.raises(ValueError, match="behaviour that was logged"):
        tq.train(tq.TD(log, 0.5, policy=[1]), log)
