"""Q-learning, plain and relative, at the paper's gain, as the discount nears 1."""

import types

import pytest

import torchq as tq

from support import SIGMAS, assert_mse_matches

SIX = tq.problems.six_state()
TRACES = {0.99: 1.476843e6, 0.999: None, 0.9999: 1.566415e6}  # by gamma; None takes the predicted one


@pytest.fixture(scope="module", params=TRACES)
def relative(request):
    agent = tq.RelativeQ(SIX, request.param, runs=300, gain="paper")
    history = tq.train(agent, SIX, 1e6)
    return types.SimpleNamespace(agent=agent, history=history)


def test_the_relative_error_is_flat_in_gamma(relative):
    history = relative.history
    assert abs(history["sup"][-1] - 0.56) < 0.03 + SIGMAS * history.standard_error("sup")[-1]


def test_the_relative_mean_square_error_is_as_predicted(relative):
    agent = relative.agent
    assert_mse_matches(agent, tq.theory.predict(agent, SIX), TRACES[agent.gamma])


@pytest.mark.parametrize(("gamma", "error"), [(0.99, 17), (0.999, 1.6e3), (0.9999, 1.4e5)])
def test_the_plain_error_grows_with_gamma(gamma, error):
    agent = tq.QLearning(SIX, gamma, runs=20, gain="paper")
    assert tq.train(agent, SIX, 1e6)["sup"][-1] == pytest.approx(error, rel=0.3)
