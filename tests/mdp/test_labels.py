"""Whole numbers as indices or labels, and arguments that come by label."""

import numpy as np
import pandas as pd
import pytest

import torchq as tq
from torchq.errors import InputError

from support import close
from support.worked_models import NUMBERED_MACHINES, labelled_table, machine


@pytest.fixture
def named():
    return tq.MDP.from_outcomes(
        ["new", "worn", "worn"],
        ["run", "run", "fix"],
        ["worn", "worn", "new"],
        [1, 1, 1],
        costs=[0, 3, 2],
        start="worn",
    )


def test_text_labels_keep_the_order_in_which_they_appear(named):
    assert (named.states, named.actions) == (["new", "worn"], ["run", "fix"])


def test_a_solution_is_in_the_order_of_the_labels(named):
    assert tq.solve(named, 0.9).policy.tolist() == [0, 1]


def test_a_start_may_be_a_text_label(named):
    assert named.start.tolist() == [0, 1]


@pytest.mark.parametrize("name", NUMBERED_MACHINES)
def test_any_numbering_has_the_same_average(name):
    close(tq.solve(NUMBERED_MACHINES[name](), 1).average, 2)


SHAPES = {
    "from 1": (3, 2),
    "from 1, named": (2, 2),
    "named backwards": (2, 2),
    "negative": (2, 2),
    "actions with gaps": (2, 300),
    "actions with gaps, named": (2, 2),
    "indices into text": (2, 2),
}


@pytest.mark.parametrize("name", NUMBERED_MACHINES)
def test_whole_numbers_leave_gaps_unless_named_or_negative(name):
    assert NUMBERED_MACHINES[name]().shape == SHAPES[name]


@pytest.mark.parametrize("gamma", [0.9, 1 - 1e-9, 1])
def test_a_state_that_is_never_mentioned_changes_no_value(gamma):
    with_gaps = tq.solve(machine(1, 3, 0, 1), gamma)
    plain = tq.solve(machine(0, 1, 0, 1), gamma)
    close(with_gaps.v[[1, 3]], plain.v, 1e-14)


def test_a_state_that_is_never_mentioned_is_no_start():
    assert machine(1, 3, 0, 1).start.tolist() == [0, 0.5, 0, 0.5]


def test_whole_numbers_are_matched_to_the_labels_given():
    assert tq.solve(machine(0, 1, 0, 1, states=[1, 0]), 1).policy.tolist() == [1, 0]


def test_whole_numbers_are_indices_when_indexed():
    assert tq.solve(machine(0, 1, 0, 1, states=[1, 0], indexed=True), 1).policy.tolist() == [0, 1]


def test_a_whole_number_outside_the_labels_is_named():
    with pytest.raises(ValueError, match=r"state\[2\] is 7, which is missing or not among the labels"):
        machine(1, 7, 0, 1, states=[1, 2])


def test_a_start_given_as_text_is_a_label():
    assert machine(1, 2, 0, 1, states=[1, 2], start="1").start.tolist() == [1, 0]


def test_a_start_that_could_be_a_label_or_an_index_is_refused():
    with pytest.raises(ValueError, match="start has 1, which could be"):
        machine(1, 2, 0, 1, states=[1, 2], start=1)


@pytest.mark.parametrize("start", [(0, 1), "(0, 1)", {(0, 1): 1}, pd.Series({(1, 0): 0.0, (0, 1): 1.0})], ids=str)
def test_a_start_is_matched_to_tuple_labels(start):
    assert machine((0, 1), (1, 0), "run", "replace", start=start).start.tolist() == [1, 0]


@pytest.fixture
def unnamed():
    """The model is given no labels, though its rewards have some."""
    return tq.MDP.from_arrays(np.full((2, 2, 2), 0.5), pd.DataFrame([[1, 2], [3, 4]], ["b", "a"], ["x", "y"]))


def test_labels_that_match_nothing_are_read_by_position_while_building(unnamed):
    close(tq.solve(unnamed, 0).q, [[1, 2], [3, 4]])


def test_labels_that_match_nothing_are_refused_after_building(unnamed):
    with pytest.raises(ValueError, match="the label 2, which is not among the states"):
        tq.evaluate(unnamed, pd.Series([1, 0], [2, 1]), 0)


def test_rewards_are_matched_by_label():
    mdp, _ = labelled_table()
    close(tq.solve(mdp, 0).q, [[1, 2], [3, 4]])


def test_a_wrong_label_in_the_rewards_is_named_when_the_states_are_an_array():
    with pytest.raises(InputError, match="rewards has the label 'old', which is not among the states"):
        tq.MDP.from_arrays(np.full((2, 1, 2), 0.5), rewards={"new": 1, "old": 2}, states=np.array(["new", "worn"]))
