"""Making an agent again, with some of its arguments changed."""

import numpy as np
import pytest

import torchq as tq
from torchq.errors import InputError

from support import close, same_state

SIX = tq.problems.six_state()
REMADE = [
    (tq.SpeedyQ, {}, {"gamma": 0.99}),
    (tq.QLearning, {"gain": "paper"}, {"init": 1.0}),
    (tq.QLearning, {"gain": "paper"}, {"gamma": 0.99}),
    (tq.QLearning, {"gain": 3}, {"gamma": 0.99}),
    (tq.RelativeQ, {}, {"gamma": 0.99}),
    (tq.RelativeQ, {}, {"averaging": True}),
    (tq.VarianceReducedQ, {}, {"gamma": 0.9}),
    (tq.ZapQ, {}, {"features": np.random.default_rng(0).random((6, 4, 70))}),
    (tq.RelativeQ, {"features": tq.bases.Fourier(2)}, {"features": None}),
    (tq.TD, {}, {"policy": [0] * 6}),
    (tq.TDLambda, {"policy": [0] * 6}, {"lam": 0.9}),
]


def assert_same_learning(first, second):
    for agent in first, second:
        tq.train(agent, SIX, 2000, record=False)
    assert same_state(first, second)


@pytest.mark.parametrize(("kind", "options", "changes"), REMADE)
def test_remade_is_what_the_same_arguments_would_make(kind, options, changes):
    remade = kind(SIX, 0.5, **options).remade(runs=2).remade(**changes)
    assert_same_learning(remade, kind(SIX, **{"gamma": 0.5, "runs": 2} | options | changes))


@pytest.mark.parametrize(("kind", "options", "changes"), REMADE)
def test_so_it_is_after_loading_given_the_model(kind, options, changes, tmp_path):
    tq.save(kind(SIX, 0.5, **options), tmp_path / "agent")
    remade = tq.load(tmp_path / "agent").remade(space=SIX, **changes)
    assert_same_learning(remade, kind(SIX, **{"gamma": 0.5} | options | changes))


def test_a_gain_from_a_lost_model_is_not_replaced_in_silence(tmp_path):
    tq.save(tq.RelativeQ(SIX, 0.5, gain="paper"), tmp_path / "agent")
    with pytest.raises(InputError, match="space=mdp"):
        tq.load(tmp_path / "agent").remade(gamma=0.9)


def test_remade_keeps_a_mask_that_was_taken_on():
    agent = tq.QLearning(tq.Space(6, 4), 0.5)
    tq.train(agent, SIX, 1)
    assert agent.remade(gamma=0.6).space.n_pairs == 18


def test_later_edits_of_the_initial_table_do_not_reach_an_agent():
    table = np.ones((2, 2))
    agent = tq.QLearning(tq.Space(2, 2), 0.5, init=table)
    table[:] = 7
    close(agent.remade().estimate(), 1)


def test_later_edits_of_the_exploring_policy_do_not_reach_an_agent():
    policy = np.array([[0.0, 1.0]] * 2)
    agent = tq.QLearning(tq.Space(2, 2), 0.5, exploration=tq.exploration.Randomized(policy))
    policy[:] = [1, 0]
    assert agent.remade().act(0).tolist() == [1]
