"""Building models from lists of outcomes."""

import numpy as np
import pytest

import torchq as tq

from support import close
from support.worked_models import repeated_outcomes


def test_a_model_does_not_follow_later_edits_of_its_arrays():
    probability = np.ones(1)
    rewards = np.ones(1)
    mdp = tq.MDP.from_outcomes([0], [0], [0], probability, rewards=rewards)
    probability[0] = 7
    rewards[0] = 7
    close(tq.solve(mdp, 0.5).v, 2)


def test_every_repeated_outcome_counts_in_the_value():
    close(tq.solve(repeated_outcomes(), 0.5).v, [8 / 3, 0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"state": [0, -1.5]}, r"state\[1\] is -1.5"),
        ({"next_state": [1, 0.5]}, r"next_state\[1\]"),
        ({"next_state": [1, 2]}, "leads to state 2, which has no admissible action"),
        ({"next_state": [1, 10**9], "action": [0, 10**6]}, "past the limit"),
        ({"action": [0]}, "action must be a 1-D array of 2"),
        ({"rewards": [1, np.nan]}, r"rewards\[1\] must be a finite"),
        ({"costs": [1, 1]}, "either rewards"),
        ({"terminated": [0, 2]}, r"terminated\[1\]"),
        ({"start": [0.5, 0.4]}, "start must sum to 1"),
        ({"start": 2}, "start"),
        ({"state": ["a", None], "next_state": ["a", "a"]}, r"state\[1\] is None"),
    ],
)
def test_bad_outcomes_are_named(changes, message):
    good = {"state": [0, 1], "action": [0, 0], "next_state": [1, 0], "probability": [1, 1], "rewards": [1, 1]}
    with pytest.raises(ValueError, match=message):
        tq.MDP.from_outcomes(**good | changes)
