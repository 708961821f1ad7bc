"""The transitions that a user's own loop hands to `update`."""

import math

import pytest

import torchq as tq


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ((2, 0, 0, 0), "state must be an index"),
        ((0, [0, -1], 0, 0), r"action\[1\]"),
        ((0, 0, math.nan, 0), "reward"),
        ((0, 0, 0, [0] * 3), "one per run"),
    ],
)
def test_a_bad_update_changes_nothing(step, message):
    agent = tq.RelativeQ(tq.Space(2, 2), 0.9, runs=2)
    with pytest.raises(ValueError, match=message):
        agent.update(*step)
    assert agent.steps == 0
    assert not agent.estimate().any()
