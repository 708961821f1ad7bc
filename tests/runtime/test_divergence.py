"""A run that blows up."""

import pytest

import torchq as tq
from torchq.errors import DivergenceError

SIX = tq.problems.six_state()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"step": 2.5}, "step size, which starts at 2.5"), ({"step": 0.9, "delta": 80}, "delta = 80")],
)
def test_a_diverging_run_stops_and_names_the_cause(options, cause):
    agent = tq.RelativeQ(SIX, 0.99, **options)
    with pytest.raises(DivergenceError, match=cause):
        tq.train(agent, SIX, 1e9)
    assert agent.steps < 1e5


def test_q_learning_diverges_on_bairds_model_and_says_why():
    mdp = tq.problems.baird()
    features = tq.problems.baird_features()
    exploration = tq.exploration.Randomized([[6 / 7, 1 / 7]] * 7)
    agent = tq.QLearning(
        mdp, 0.99, runs=8, features=features, init=(0, 10), exploration=exploration, matrix_gain="none"
    )
    with pytest.raises(DivergenceError, match=r"off-policy .* positive real part"):
        tq.train(agent, mdp, 1e6)
