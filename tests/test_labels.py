"""Whole numbers as indices or labels, and arguments that come by label."""

import numpy as np
import pandas as pd
import pytest

import torchq as tq

from support import SIGMAS, close


def machine(new, worn, run, replace, **options):
    """The model of docs/your-problem.md. Its best average cost is 2."""
    moves = [new, new, worn, worn], [run, run, run, replace], [new, worn, worn, new]
    return tq.MDP.from_outcomes(*moves, [0.9, 0.1, 1.0, 1.0], costs=[0, 0, 4, 22], **options)


NUMBERINGS = {
    "from 1": (lambda: machine(1, 2, 0, 1), (3, 2)),
    "from 1, named": (lambda: machine(1, 2, 0, 1, states=[1, 2]), (2, 2)),
    "named backwards": (lambda: machine(0, 1, 0, 1, states=[1, 0]), (2, 2)),
    "negative": (lambda: machine(-1, 0, 0, 1), (2, 2)),
    "actions with gaps": (lambda: machine(0, 1, 199, 299), (2, 300)),
    "actions with gaps, named": (lambda: machine(0, 1, 199, 299, actions=[199, 299]), (2, 2)),
    "indices into text": (lambda: machine(0, 1, 0, 1, states=["new", "worn"]), (2, 2)),
}


@pytest.mark.parametrize("name", NUMBERINGS)
def test_any_numbering_has_the_same_average(name):
    make, shape = NUMBERINGS[name]
    mdp = make()
    agent = tq.RelativeQ(mdp, 1, runs=8, gain=10)
    history = tq.train(agent, mdp, 200_000)
    close(tq.solve(mdp, 1).average, 2)
    assert abs(agent.average_reward().mean() - 2) < SIGMAS * agent.average_reward().std() / 8**0.5
    assert (mdp.shape, history["optimal"][-1]) == (shape, 1)


@pytest.mark.parametrize("gamma", [0.9, 1 - 1e-9, 1])
def test_a_state_that_is_never_mentioned_has_no_part(gamma):
    gaps, plain = machine(1, 3, 0, 1), machine(0, 1, 0, 1)
    close(tq.solve(gaps, gamma).v[[1, 3]], tq.solve(plain, gamma).v, 1e-14)
    assert gaps.start.tolist() == [0, 0.5, 0, 0.5]


def test_given_whole_numbers_are_labels_unless_indexed():
    assert tq.solve(machine(0, 1, 0, 1, states=[1, 0]), 1).policy.tolist() == [1, 0]
    assert tq.solve(machine(0, 1, 0, 1, states=[1, 0], indexed=True), 1).policy.tolist() == [0, 1]
    with pytest.raises(ValueError, match=r"state\[2\] is 7, which is missing or not among the labels"):
        machine(1, 7, 0, 1, states=[1, 2])


def test_a_log_takes_whole_numbers_as_a_model_does():
    log = tq.Log([-1, 5], [10, 20], [1, 3], [5, -1], actions=[20, 10])
    assert tq.fit(log, 0.5).recommendations == {-1: 10, 5: 20}


@pytest.mark.parametrize("suffix", [".npz", ".csv"])
def test_a_stored_model_keeps_whole_number_labels(suffix, tmp_path):
    machine(0, 1, 0, 1, states=[1, 0]).save(tmp_path / f"model{suffix}")
    mdp = tq.MDP.load(tmp_path / f"model{suffix}")
    assert dict(zip(mdp.states, tq.solve(mdp, 1).policy.tolist(), strict=True)) == {0: 0, 1: 1}


MACHINE = machine("new", "worn", "run", "replace")
VALUES = [19.8 / 1.09, 22 + 0.9 * 19.8 / 1.09]  # at gamma = 0.9, of replacing when worn
POLICIES = {
    "labels": ["run", "replace"],
    "an array of labels": np.array(["run", "replace"]),
    "dict": {"worn": "replace", "new": "run"},
    "dict of indices": {"worn": 1, "new": 0},
    "dict of dicts": {"worn": {"replace": 1.0}, "new": "run"},
    "dict of tuples": {"worn": (0, 1), "new": (1, 0)},
    "Series": pd.Series({"worn": "replace", "new": "run"}),
    "Series of indices": pd.Series({"worn": 1, "new": 0}),
    "Series with no labels": pd.Series([0, 1]),
    "crosstab": pd.crosstab(pd.Series(["worn", "new"]), pd.Series(["replace", "run"]), normalize="index"),
    "DataFrame with gaps": pd.DataFrame({"replace": {"worn": 1.0}, "run": {"new": 1.0}}),
}


@pytest.mark.parametrize("form", POLICIES)
def test_a_policy_is_matched_by_label(form):
    close(tq.evaluate(MACHINE, POLICIES[form], 0.9), VALUES)


def test_whole_number_labels_in_a_series():
    mdp = machine(2, 1, 299, 199, states=[2, 1], actions=[299, 199])
    close(tq.evaluate(mdp, pd.Series({1: 199, 2: 299}), 0.9), VALUES)


NUMBERED = tq.MDP.from_arrays(np.ones((1, 3, 1)), [[10, 30, 20]], actions=[1, 2, 3])


@pytest.mark.parametrize(("policy", "value"), [(np.array([2]), 20), ({0: 2}, 30), (["2"], 30), ([3], 20), ([0], 10)])
def test_a_whole_number_with_one_reading(policy, value):
    close(tq.evaluate(NUMBERED, policy, 0), value)


@pytest.mark.parametrize("policy", [[2], pd.Series([2])], ids=["list", "Series"])
def test_a_whole_number_with_two_readings_is_refused(policy):
    with pytest.raises(ValueError, match="policy has 2, which could be that label or the index of 3"):
        tq.evaluate(NUMBERED, policy, 0)


def test_so_is_such_a_start():
    assert machine(1, 2, 0, 1, states=[1, 2], start="1").start.tolist() == [1, 0]
    with pytest.raises(ValueError, match="start has 1, which could be"):
        machine(1, 2, 0, 1, states=[1, 2], start=1)


def test_labels_that_match_nothing_are_read_by_position_only_while_building():
    mdp = tq.MDP.from_arrays(np.full((2, 2, 2), 0.5), pd.DataFrame([[1, 2], [3, 4]], ["b", "a"], ["x", "y"]))
    close(tq.solve(mdp, 0).q, [[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="the label 2, which is not among the states"):
        tq.evaluate(mdp, pd.Series([1, 0], [2, 1]), 0)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"new": "run", "old": "run"}, "the label 'old', which is not among the states"),
        ({"new": "run"}, "takes no action in state worn"),
        (["run", "sell"], "takes 'sell' in state worn"),
        ([0, 2], "takes 2 in state worn"),
        (pd.Series(["run"] * 3, ["new", "worn", "new"]), "the state 'new' more than once"),
        (pd.DataFrame({"sell": {"new": 1, "worn": 1}}), "not among the actions"),
    ],
)
def test_a_policy_that_does_not_fit_is_named(policy, message):
    with pytest.raises(ValueError, match=message):
        tq.evaluate(MACHINE, policy, 0.9)


@pytest.mark.parametrize("start", [(0, 1), "(0, 1)", {(0, 1): 1}, pd.Series({(1, 0): 0.0, (0, 1): 1.0})], ids=str)
def test_a_start_by_label(start):
    assert machine((0, 1), (1, 0), "run", "replace", start=start).start.tolist() == [1, 0]


def test_other_tables_are_matched_by_label_too():
    table = pd.DataFrame({"replace": {"worn": 4.0, "new": 2.0}, "run": {"worn": 3.0, "new": 1.0}})
    names = {"states": ["new", "worn"], "actions": ["run", "replace"]}
    mdp = tq.MDP.from_arrays(np.full((2, 2, 2), 0.5), table, **names)
    close(tq.solve(mdp, 0).q, [[1, 2], [3, 4]])
    close(tq.QLearning(mdp, 0.5, init=table).estimate()[0], [[1, 2], [3, 4]])


def test_an_exploring_policy_by_label_is_saved(tmp_path):
    exploration = tq.exploration.Randomized(POLICIES["dict"])
    tq.save(tq.QLearning(MACHINE, 0.5, exploration=exploration), tmp_path / "agent")
    assert tq.load(tmp_path / "agent").act(1).tolist() == [1]
