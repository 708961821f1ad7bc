"""The options that every algorithm takes."""

import numpy as np
import pytest

import torchq as tq
from torchq.errors import InputError

from support import close

SIX = tq.problems.six_state()


def test_a_number_fills_the_initial_table():
    close(tq.QLearning(tq.problems.queue(), 0.9, init=7).estimate(), 7)


def test_a_range_draws_the_initial_table_uniformly():
    drawn = tq.QLearning(tq.problems.queue(), 0.9, init=(2, 6), runs=500).estimate()
    assert drawn.min() >= 2
    assert drawn.max() <= 6
    assert abs(drawn.std() - 4 / 12**0.5) < 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs must be"),
        ({"gain": "papr"}, "did you mean paper"),
        ({"gain": 2, "step": 0.1}, "not both"),
        ({"mu": (0, 3)}, r"\(1,3\), which is inadmissible"),
        ({"mu": (6, 0)}, "mu's state"),
        ({"init": (2, 1)}, "init must be"),
        ({"exploration": "softmax"}, "tq.exploration"),
        ({"features": np.ones((5, 4, 2))}, r"shape \[6, 4, k\]"),
        ({"delta": -1}, "delta must be"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        tq.RelativeQ(tq.problems.six_state(), 0.9, **options)


@pytest.mark.parametrize("name", ["lam", "gamma", "gain", "step", "init", "mu", "seed", "decay", "policy"])
def test_an_option_that_would_be_ignored_cannot_be_assigned(name):
    with pytest.raises(InputError, match=f"{name} is fixed"):
        setattr(tq.TDLambda(SIX, 0.9), name, 0.25)


def test_gamma_stays_fixed_after_the_exploration_has_changed():
    agent = tq.QLearning(tq.Space(1, 2), 0.5, exploration=tq.exploration.EpsilonGreedy(1))
    agent.exploration = tq.exploration.EpsilonGreedy(0)
    with pytest.raises(ValueError, match="gamma is fixed"):
        agent.gamma = 0.9
