"""States of several columns, and continuous readings."""

import numpy as np
import pytest
import torch

import torchq as tq

from support import close
from support.csv_tables import load

PAIRS = {"state": ["wear", "age"], "next_state": ["wear2", "age2"]}
MACHINE = "wear,age,action,reward,wear2,age2,probability\nlow,1,run,2,high,2.0,1\nhigh,2,run,3,scrap,,1\n"


@pytest.mark.parametrize("end_states", ["scrap", ["scrap"], ("scrap", ""), [["scrap", ""]]])
def test_several_columns_give_tuples(end_states, tmp_path):
    log = load(tmp_path, MACHINE, tq.Log, columns=PAIRS, end_states=end_states)
    assert (log.states, log.state_names) == ([("low", 1), ("high", 2), ("scrap", "")], ["wear", "age"])
    close(tq.fit(log, 1).v, [5, 3, 0])


def test_a_model_takes_several_columns_and_end_states(tmp_path):
    mdp = load(tmp_path, MACHINE, columns=PAIRS, end_states="scrap", start=("low", 1))
    close(mdp.start @ tq.solve(mdp, 1).v.nan_to_num(), 5)


def test_a_model_pays_nothing_in_an_end_state(tmp_path):
    with pytest.raises(ValueError, match="row 3, column reward: '3' is paid in an end state"):
        load(tmp_path, MACHINE, columns=PAIRS, end_states=["scrap", "high"])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (PAIRS, "row 3, column age2: the cell is empty"),
        (PAIRS | {"next_state": "wear2"}, "state has 2 columns and next_state has 1"),
        (PAIRS | {"state": ["wear", "years"]}, "no column years"),
        (PAIRS | {"action": ["action", "age"]}, "columns maps action to 2 columns"),
    ],
)
def test_faults_of_several_columns_are_named(columns, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, MACHINE, tq.Log, columns=columns)


def test_tuples_may_be_put_in_an_order_given(tmp_path):
    states = [(2, 0.5), (1, 0.5)]
    text = "id,a,b,action,reward\n1,1,0.5,x,1\n1,2,0.5,x,1\n"
    log = load(tmp_path, text, tq.Log, columns={"state": ["a", "b"]}, states=states)
    assert (log.states, log.columns.state.tolist(), log.starts.tolist()) == (states, [1], [0, 1])


def test_readings_follow_the_decimal_mark_of_the_file(tmp_path):
    text = "id;heat;age;action;reward\n1;20,5;3;x;1\n1;1.200,25;4;x;1\n"
    log = load(tmp_path, text, tq.Log, columns={"state": ["heat", "age"]})
    assert log.coordinates().tolist() == [[20.5, 3], [1200.25, 4]]


def test_a_reading_that_is_no_number_is_named(tmp_path):
    log = load(tmp_path, "id,heat,action,reward\n1,0.5,x,1\n1,hot,x,1\n", tq.Log, columns={"state": "heat"})
    with pytest.raises(ValueError, match="column heat: 'hot' is not a finite number"):
        log.coordinates()


@pytest.mark.parametrize("kind", [np.array, torch.tensor, list])
def test_each_point_of_an_array_is_a_label(kind):
    log = tq.Log(kind([[0.5, 2], [0.25, 1]]), [0, 0], [1, 2], kind([[0.25, 1], [np.nan, np.nan]]), [0, 1])
    assert (log.states, log.coordinates().tolist()) == ([(0.25, 1), (0.5, 2)], [[0.25, 1], [0.5, 2]])
    close(tq.fit(log, 1).v, [2, 3])


def test_fractions_are_labels():
    log = tq.Log([1.5, -2, 1.5], [0, 0, 0], [1, 2, 3], id=[1, 1, 1])
    assert (log.states, log.columns.next_state.tolist(), log.coordinates().shape) == ([-2, 1.5], [0, 1], (2, 1))


def test_a_point_must_be_finite():
    with pytest.raises(ValueError, match=r"state\[1, 0\] must be a finite number"):
        tq.Log(np.array([[0.5], [np.nan]]), [0, 0], [1, 1], id=[1, 1])
