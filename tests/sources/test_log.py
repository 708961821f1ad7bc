"""Building a log from columns."""

import numpy as np
import pytest

import torchq as tq

from support import close
from support.csv_tables import load


def test_a_log_takes_whole_numbers_as_a_model_does():
    log = tq.Log([-1, 5], [10, 20], [1, 3], [5, -1], actions=[20, 10])
    assert tq.fit(log, 0.5).recommendations == {-1: 10, 5: 20}


@pytest.mark.parametrize(
    ("state", "action", "next_state"),
    [(["a", "b"], ["x", "x"], ["b", None]), ([0, 1], [0, 0], [1, -1])],
    ids=["labels", "indices"],
)
def test_a_row_that_terminates_needs_no_next_state(state, action, next_state):
    log = tq.Log(state, action, [1, 2], next_state, [0, 1])
    close(tq.fit(log, 1).v, [3, 2])


def test_a_row_of_a_file_that_terminates_needs_no_next_state(tmp_path):
    log = load(tmp_path, "state,action,reward,next_state,terminated\nb,x,2,,1\na,x,1,b,0\n", tq.Log, states=["a", "b"])
    close(tq.fit(log, 1).v, [3, 2])


@pytest.fixture
def overwritten():
    """A log of the rewards 1 and 3, whose arrays were overwritten after it was built."""
    state = np.array([0, 1])
    reward = np.array([1.0, 3.0])
    next_state = np.array([1, 0])
    log = tq.Log(state, 0 * state, reward, next_state)
    state[:] = 10**9
    reward[:] = 0
    next_state[:] = 10**9
    return log


def test_a_fit_does_not_follow_later_edits_of_the_arrays(overwritten):
    close(tq.fit(overwritten, 0).v, [1, 3])


def test_a_replay_does_not_follow_later_edits_of_the_arrays(overwritten):
    agent = tq.QLearning(overwritten, 0, step=1.0)
    tq.train(agent, overwritten)
    close(agent.estimate().flatten(), [1, 3])


def test_the_columns_of_a_log_are_read_only(overwritten):
    with pytest.raises(ValueError, match="read-only"):
        overwritten.columns.state[0] = 10**9
