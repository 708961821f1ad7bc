"""The control tasks, step by step against Gymnasium's, and what the defaults learn on them."""

import gymnasium
import numpy as np
import pytest

import torchq as tq

from support import close

TASKS = {
    "MountainCar-v0": (tq.problems.mountain_car, -115),
    "Acrobot-v1": (tq.problems.acrobot, -110),
    "CartPole-v1": (tq.problems.cart_pole, 475),
}
ROCKING = {"MountainCar-v0": lambda state: 2 * (state[1] > 0), "Acrobot-v1": lambda state: 2 * (state[3] > 0)}
every_task = pytest.mark.parametrize("name", TASKS)


@every_task
@pytest.mark.parametrize("rocks", [False, True])
def test_each_compiled_step_is_gymnasiums(name, rocks):
    log = tq.simulate(TASKS[name][0](), ROCKING.get(name) if rocks else None, 1500, seed=int(rocks))
    env = gymnasium.make(name).unwrapped
    found = []
    for state, action in zip(log.columns.state, log.columns.action, strict=True):
        env.reset(seed=0) if name == "CartPole-v1" else None  # it remembers a termination
        env.state = np.array(log.states[state])
        _, reward, terminated, *_ = env.step(action)
        found.append([*(log.states[state] if terminated else env.state), reward, terminated])
    assert log.columns.terminated.any() or not rocks
    rows = log.columns
    close(np.column_stack([np.array(log.states)[rows.next_state], rows.reward, rows.terminated]), found, 1e-11)


@every_task
def test_starts_and_time_limits_are_gymnasiums(name):
    simulator = TASKS[name][0]()
    env = gymnasium.make(name)
    theirs = np.array([(env.reset(seed=seed), env.unwrapped.state)[1] for seed in range(300)])
    rng = np.random.default_rng(0)
    ours = np.array([simulator.functions.first_state(rng) for _ in range(300)])
    assert simulator.time_limit == env.spec.max_episode_steps
    close([ours.min(0), ours.max(0)], [theirs.min(0), theirs.max(0)], 0.005)


@every_task
def test_the_default_learns_it(name):
    make, target = TASKS[name]
    simulator = make()
    agent = tq.RelativeSarsaLambda(simulator, 0.999, runs=8)
    history = tq.train(agent, simulator, 3e5)
    assert simulator.returns(agent, 20).mean() > target
    assert history["greedy_return"][-1] > target > history["greedy_return"][0]


def test_the_default_learns_the_live_car_in_20_000_steps():
    live = tq.Environment("MountainCar-v0")
    agent = tq.RelativeSarsaLambda(live, 0.999, runs=8)
    tq.train(agent, live, 20_000, record=False)
    assert live.returns(agent, 5).mean() > -143  # what plain tile coding gets


def test_a_built_in_step_takes_another_start():
    tq.problems.mountain_car()
    car = tq.Simulator(tq.problems.control.drive, bounds=[(-1.2, 0.6), (-0.07, 0.07)], actions=3, start=(0.25, 0.0))
    log = tq.simulate(car, None, 1)
    assert log.states[log.columns.state[0]] == (0.25, 0.0)
