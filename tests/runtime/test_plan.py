"""Which problems fit an agent, and what one made from a bare space takes on."""

import math
import types

import numpy as np
import pytest

import torchq as tq

SIX = tq.problems.six_state()


@pytest.fixture(scope="module")
def trained_from_a_bare_space():
    agent = tq.RelativeQ(tq.Space(6, 4), 0.9999, runs=8)
    history = tq.train(agent, SIX, 1e5)
    return types.SimpleNamespace(agent=agent, history=history)


def test_an_agent_from_a_bare_space_finds_the_optimal_policy(trained_from_a_bare_space):
    assert trained_from_a_bare_space.history["optimal"][-1] == 1


def test_it_takes_on_the_models_mask(trained_from_a_bare_space):
    assert trained_from_a_bare_space.agent.estimate()[0, 0, 3] == -math.inf


def test_it_refuses_a_model_of_another_size(trained_from_a_bare_space):
    with pytest.raises(ValueError, match="6 states and 4 actions"):
        tq.train(trained_from_a_bare_space.agent, tq.problems.queue(5), 10)


def test_a_prediction_for_a_bare_agent_has_the_models_mask():
    assert tq.theory.predict(tq.RelativeQ(tq.Space(6, 4), 0.9), SIX).target[0, 3] == -np.inf


def test_predict_leaves_its_agent_as_it_was():
    agent = tq.RelativeQ(tq.Space(6, 4), 0.9)
    tq.theory.predict(agent, SIX)
    assert agent.space.n_pairs == 24
    assert agent.estimate().isfinite().all()


def test_labels_in_another_order_are_refused():
    first, second = (
        tq.MDP.from_outcomes(["s"] * 2, actions, ["s"] * 2, [1, 1], rewards=[1, 0])
        for actions in (["a", "b"], ["b", "a"])
    )
    with pytest.raises(ValueError, match="action 0 is 'a', but in the model it is 'b'"):
        tq.train(tq.QLearning(first, 0.5), second, 1)
