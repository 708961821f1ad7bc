"""Simulators that go wrong, or that cannot be compiled."""

import functools
import math
import re

import numba
import numpy as np
import pytest

import torchq as tq
from torchq.errors import InputError

from support import close, same_state
from support.simulators import ladder_model, ladder_step

PRICES = np.array([1.0, 2.0, 3.0])
FAULTS = {
    1: r"returned the state \(4, 2\), which is out of range: entry 1 must be a whole number from 0 to 1",
    2: r"returned the state \(-1, 0\), which is out of range",
    3: r"returned the state \(1.5, 0\), which is out of range",
    4: "returned the reward nan",
    5: r"failed at .*test_mistakes.py, line \d+: IndexError",
    6: r"failed at .*test_mistakes.py, line \d+: ZeroDivisionError",
    7: r"failed at .*test_mistakes.py, line \d+: ValueError",
    8: r"returned the state \(4, 1\), which allows no action",
}


def faulty(state, action, rng):
    """Counts up to 3, where each action but the first has its own fault."""
    count = state[0]
    if count < 3 or action == 0:
        return ((count + 1) % 4, 0), 0.0, False
    if action == 3:
        return (1.5, 0), 0.0, False
    if action <= 2 or action == 8:
        return (4, 2) if action == 1 else (-1, 0) if action == 2 else (4, 1), 0.0, False
    if action <= 5:
        return state, math.nan if action == 4 else PRICES[count], False
    return state, 1 / (count - 3) if action == 6 else rng.poisson(-1.0), False


class InPython:
    """No plain function, so it is not compiled."""

    def __init__(self, function):
        self.function = function

    def __call__(self, *arguments):
        return self.function(*arguments)


@functools.cache
def faulty_simulator(compiled):
    options = {"states": (5, 2), "actions": 9, "start": (0, 0), "allowed": lambda state, action: state != (4, 1)}
    if compiled:
        return tq.Simulator(faulty, **options)
    with pytest.warns(UserWarning, match="not a plain function"):
        return tq.Simulator(InPython(faulty), **options)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("action", FAULTS)
def test_a_fault_stops_with_the_state_and_action_named(action, compiled):
    simulator = faulty_simulator(compiled)
    assert simulator.compiled == compiled
    only = tq.exploration.Randomized([action] * 9 + [-1])
    agent = tq.QLearning(simulator, 0.5, step=0.5, exploration=only)
    with pytest.raises(InputError, match=re.escape(f"step(state=(3, 0), action={action}) ") + FAULTS[action]):
        tq.train(agent, simulator, 100, record=False)
    assert agent.position.tolist() == [6]  # still (3, 0)


def test_a_fault_in_a_sweep_is_named():
    simulator = faulty_simulator(True)
    with pytest.raises(InputError, match=re.escape("step(state=(3, 0), action=1)")):
        tq.train(tq.QLearning(simulator, 0.5, step=0.5), simulator, 1, sampling="sync", record=False)


def test_a_fault_in_play_is_named():
    with pytest.raises(InputError, match="returned the reward nan"):
        faulty_simulator(True).returns(lambda state: 4)


def test_a_point_past_its_bounds_is_named():
    rising = tq.Simulator(lambda x, action, rng: ((x[0] + 0.4,), 0, False), bounds=[(0, 1)], actions=1, start=(0,))
    with pytest.raises(InputError, match=r"state=\(0.8,\), action=0\) returned the state 1.2"):
        rising.returns(None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": 3}, "step must be a function"),
        ({"states": None}, "give either states"),
        ({"bounds": [(0, 1)]}, "give either states"),
        ({"states": None, "bounds": (0, 1)}, r"bounds must be \[\(low, high\)"),
        ({"states": None, "bounds": [(1, 0)]}, "low < high"),
        ({"states": (3, 0)}, "states must be a whole number"),
        ({"states": (10**6, 10**6)}, "past the limit"),
        ({"actions": 0}, "actions must be a whole number"),
        ({"start": 3}, "start gives the state 3, which is out of range"),
        ({"start": (0, 0)}, "is not a number"),
        ({"time_limit": 0}, "time_limit"),
        ({"step": lambda state, action, rng: (0, 1.0)}, r"must return \(next state, reward, terminated\)"),
        ({"step": lambda state, action: 0}, "takes 2 positional arguments"),
        ({"step": lambda state, action, rng: ("a", 0, False)}, "is not a number"),
    ],
)
def test_a_wrong_argument_is_refused_at_once(options, message):
    with pytest.raises(InputError, match=message):
        tq.Simulator(**{"step": ladder_step, "states": 3, "actions": 2, "start": 0} | options)


def with_a_choice(state, action, rng):
    noise = rng.choice([-1.0, 1.0])
    after, reward, terminated = ladder_step(state, action, rng)
    return after, reward + 0.1 * noise, terminated


@pytest.fixture(scope="module")
def interpreted():
    with pytest.warns(UserWarning, match="runs as Python"):
        return tq.Simulator(with_a_choice, states=3, actions=2, start=0)


def test_a_function_that_cannot_be_compiled_has_its_line_named(interpreted):
    history = tq.train(tq.QLearning(interpreted, 0.5, step=0.5), interpreted, 1, record=False)
    line = with_a_choice.__code__.co_firstlineno + 1
    assert f"test_mistakes.py, line {line} (noise = rng.choice([-1.0, 1.0]))" in history.notes[0]


@pytest.mark.parametrize("sampling", ["trajectory", "sync"])
def test_it_is_still_learned(interpreted, sampling):
    agent = tq.QLearning(interpreted, 0.5, gain=2, exploration=tq.exploration.Uniform())
    tq.train(agent, interpreted, 6e4 if sampling == "trajectory" else 1e4, sampling=sampling, record=False)
    close(agent.q_values(), tq.solve(ladder_model(), 0.5).q, 0.05)


def test_it_still_resumes_bit_for_bit(interpreted):
    whole, split = (tq.QLearning(interpreted, 0.5, runs=2, gain=2, exploration=tq.exploration.Uniform()) for _ in "ab")
    tq.train(whole, interpreted, 300, record=False)
    for steps in 7, 293:
        tq.train(split, interpreted, steps, record=False)
    assert same_state(whole, split)


@numba.njit
def doubled(value):
    return 2 * value


def priced(state, action, rng, price, bonus=0.5):
    sums = np.zeros(2)  # an array of its own
    sums[action] = doubled(price) + bonus + np.sqrt(PRICES[0])
    return None if action else state, sums.sum(), action


def test_ordinary_python_compiles_and_keeps_its_values():
    simulator = tq.Simulator(functools.partial(priced, price=3), states=1, actions=2, start=0)
    assert simulator.compiled
    close(simulator.returns([1]), 7.5)


def test_a_new_simulator_sees_a_changed_variable():
    def step(state, action, rng):
        return state, price, True

    returns = []
    for price in 1, 2:  # noqa: B007
        returns.append(tq.Simulator(step, states=1, actions=1, start=0).returns(None, 1).item())
    assert returns == [1, 2]


@pytest.mark.parametrize(("action", "message"), [(9, "not among the actions"), (0.5, "not among the actions")])
def test_a_policy_that_gives_no_action_is_refused(action, message):
    with pytest.raises(InputError, match=message):
        faulty_simulator(True).returns(lambda state: action)


def test_a_policys_own_error_comes_through():
    with pytest.raises(KeyError, match="0, 0"):
        faulty_simulator(True).returns(lambda state: {}[state])


def with_interest(stock, *, rate=0.5):
    return stock + stock * rate


AT_ONE_PERCENT = functools.partial(with_interest, rate=0.01)
LARGE = np.ones((500, 500))


def test_keywords_clips_and_large_arrays_compile_as_they_were():
    def step(state, action, rng):
        paid = with_interest(10.0, rate=0.1) + with_interest(100) + AT_ONE_PERCENT(1000) + LARGE[state, action]
        return np.clip(state - 1, 0, 3), paid, False

    simulator = tq.Simulator(step, states=4, actions=1, start=0)
    LARGE.fill(9)
    assert simulator.compiled
    close(simulator.returns(None, 1, max_steps=1), 11 + 150 + 1010 + 1)


def test_a_function_that_gives_other_numbers_when_compiled_runs_as_python():
    with pytest.warns(UserWarning, match=r"state=1, action=0\) would give .* but in Python \(0.5, 0\)"):
        halving = tq.Simulator(lambda state, action, rng: (1 - state, 2**-state, False), states=2, actions=1, start=0)
    close(halving.returns(None, 1, max_steps=2), 1.5)


def test_a_callable_that_cannot_be_hashed_runs_as_python():
    class Unhashable(InPython):
        __hash__ = None

    with pytest.warns(UserWarning, match="not a plain function"):
        assert not tq.Simulator(Unhashable(ladder_step), states=3, actions=2, start=0).compiled


def test_an_index_is_not_mixed_up_with_a_label():
    with pytest.warns(UserWarning, match="runs as Python"):
        paid_the_index = tq.Simulator(InPython(lambda s, a, rng: (0, a, True)), states=1, actions=[-1, 0, 1], start=0)
    assert paid_the_index.returns(lambda state: -1, 1).item() == 0
    with pytest.raises(InputError, match=r"takes 2 .* not among the actions \[-1, 0, 1\]"):
        paid_the_index.returns(lambda state: 2)
