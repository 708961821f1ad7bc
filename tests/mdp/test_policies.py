"""The forms in which a policy may be given, and what is said about one that does not fit."""

import numpy as np
import pandas as pd
import pytest

import torchq as tq

from support import close
from support.worked_models import machine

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


def test_whole_numbers_in_a_series_are_matched_as_labels():
    mdp = machine(2, 1, 299, 199, states=[2, 1], actions=[299, 199])
    close(tq.evaluate(mdp, pd.Series({1: 199, 2: 299}), 0.9), VALUES)


NUMBERED = tq.MDP.from_arrays(np.ones((1, 3, 1)), [[10, 30, 20]], actions=[1, 2, 3])


@pytest.mark.parametrize(("policy", "value"), [(np.array([2]), 20), ({0: 2}, 30), (["2"], 30), ([3], 20), ([0], 10)])
def test_a_whole_number_with_one_reading_is_read_that_way(policy, value):
    close(tq.evaluate(NUMBERED, policy, 0), value)


@pytest.mark.parametrize("policy", [[2], pd.Series([2])], ids=["list", "Series"])
def test_a_whole_number_with_two_readings_is_refused(policy):
    with pytest.raises(ValueError, match="policy has 2, which could be that label or the index of 3"):
        tq.evaluate(NUMBERED, policy, 0)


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


@pytest.mark.parametrize(
    ("policy", "message"),
    [([3, 0, 0, 0, 0, 0], r"\(1,3\), which is inadmissible"), ([0], "shape"), (np.eye(6, 4) * 0, "state 1")],
)
def test_a_policy_of_indices_or_probabilities_that_does_not_fit_is_named(policy, message):
    with pytest.raises(ValueError, match=message):
        tq.evaluate(tq.problems.six_state(), policy, 0.9)
