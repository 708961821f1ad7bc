"""Models that are found from a function of the state and the action."""

import itertools

import numpy as np
import pytest
from hypothesis import given

import torchq as tq
from torchq.errors import InputError, TooLargeError

from support.properties import models, seeded

build = tq.MDP.from_function


def test_the_gamblers_ruin_has_its_closed_form():
    def outcomes(purse, _):
        yield 0.4, purse + 1, purse == 9
        yield 0.6, purse - 1, 0

    mdp = build(outcomes, lambda purse: ["bet"] if 0 < purse < 10 else [], start=7)
    assert mdp.states == list(range(11))
    assert mdp.start.argmax() == 7
    np.testing.assert_allclose(tq.solve(mdp, 1).v[1:10], (1.5 ** np.arange(1, 10) - 1) / (1.5**10 - 1))


@seeded
@given(models(episodic=True))
def test_a_model_is_rebuilt_from_its_outcomes_under_other_labels(original):
    listed = original.outcomes

    def outcomes(state, action):
        pair = -state // 5 * original.n_actions + action - 7
        for k in range(*listed.offsets[pair : pair + 2]):
            ends = listed.landing[k] == original.n_states
            yield listed.probability[k], -5 * listed.next_state[k], original.sign * listed.reward[k], ends

    def actions(state):
        return np.flatnonzero(original.admissible[-state // 5]) + 7

    start = {-5 * state: 1 / original.n_states for state in range(original.n_states)}
    rebuilt = build(outcomes, actions, start, minimize=original.minimize)
    np.testing.assert_allclose(tq.solve(rebuilt, 0.9).v.flip(0), tq.solve(original, 0.9).v, atol=1e-12)


def test_tuples_are_sorted_and_are_their_own_coordinates():
    mdp = build(lambda state, _: [(1, (state[1], np.int64(12 - state[1])), 0)], ["go"], (11, 2))
    assert repr(mdp.states) == "[(2, 10), (10, 2), (11, 2)]"
    assert mdp.coordinates.tolist() == [[2, 10], [10, 2], [11, 2]]


def test_what_cannot_be_reached_is_no_state():
    outcomes = [(0, "never", 0), (0.5, "here", 1), (0.5, "gone", 1, True)]
    mdp = build(lambda *_: outcomes, ["go"], {"here": 1, "elsewhere": 0})
    assert (mdp.states, mdp.coordinates) == (["here"], None)
    assert tq.solve(mdp, 1).v.item() == pytest.approx(2)


def test_given_states_and_actions_keep_their_order():
    mdp = build(lambda state, action: [(1, 1, action)], [9, 4], states=[2, 0, 1], minimize=True)
    assert (mdp.states, mdp.actions) == ([2, 0, 1], [9, 4])
    assert tq.solve(mdp, 0).recommendations == {2: 4, 0: 4, 1: 4}


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        (lambda: [(0.5, 1, 0)], "sum to 0.5"),
        (lambda: [], "actions as a function"),
        (lambda: None, "sum to 0"),
        (lambda: (1.0, 1, 0), "each outcome must be"),
        (lambda: [(1, 1)], "each outcome must be"),
        (lambda: [(1, 1, "much")], "each outcome must be"),
        (lambda: [(1, 1, 0, "no")], "each outcome must be"),
        (lambda: [(-1, 1, 0), (2, 1, 0)], "from 0 to 1"),
        (lambda: [(1, 1, np.nan)], "the reward at most"),
        (lambda: [(1, [1, 2], 0)], "must be hashable"),
        (lambda: [(1, None, 0)], "marked as terminated"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: itertools.repeat((0, 1, 0)), "over 1,000,000 outcomes"),
    ],
)
def test_a_mistake_names_its_state_and_action(outcomes, message):
    with pytest.raises(InputError, match=rf"outcomes\(1, 'b'\): .*{message}"):
        build(lambda *pair: outcomes() if pair == (1, "b") else [(1, 1, 0)], ["a", "b"], 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"actions": lambda state: None}, r"actions\(0\) must be a list"),
        ({"actions": lambda state: {}[state]}, r"actions\(0\) raised KeyError"),
        ({"actions": ["a", "a"]}, "2 different labels"),
        ({"actions": [["a"]]}, "hashable"),
        ({"actions": []}, "no state has an action"),
        ({"start": None}, "give start"),
        ({"start": [0, 1]}, "start: a state must be hashable"),
        ({"start": {0: 0.5}}, "start must sum to 1"),
        ({"states": [0]}, "the state 1 is not among"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        build(lambda *_: [(1, 1, 0)], **{"actions": ["a"], "start": 0} | arguments)


def test_an_unbounded_search_stops_at_its_limit():
    with pytest.raises(TooLargeError, match=r"limit of 200,000 states.*max_states"):
        build(lambda state, _: [(0.1, state + step, 0) for step in range(10)], ["go"], 0)


def test_the_limit_itself_is_allowed():
    assert build(lambda state, _: [(1, (state + 1) % 5, 0)], 1, 0, max_states=5).n_states == 5
