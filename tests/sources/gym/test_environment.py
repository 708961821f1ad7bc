"""Stepping live environments: time limits, automatic resets, and episodes that never end."""

import gymnasium
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit

import torchq as tq

from support import close
from support.own_environments import Corridor, Endless


class Forever(gymnasium.Env):
    """It pays 1 a step for ever."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}


TIME_LIMIT = 5


@pytest.fixture(scope="module", params=[tq.QLearning, tq.RelativeQ])
def truncated(request):
    """An agent that was trained under the time limit, and its history."""
    environment = tq.Environment(lambda: TimeLimit(Forever(), TIME_LIMIT))
    agent = request.param(environment, 0.9, step=0.5)
    return agent, tq.train(agent, environment, 400)


def test_truncation_is_not_termination(truncated):
    agent, _ = truncated
    close(agent.q_values(), 10, 1e-6)  # 1 / (1 - gamma)


def test_truncation_ends_the_return_of_an_episode(truncated):
    _, history = truncated
    assert history["return"][-1] == TIME_LIMIT


@pytest.fixture(scope="module")
def endless_history():
    environment = tq.Environment(Endless)
    return tq.train(tq.RelativeQ(environment, 1, runs=2), environment, 100)


def test_an_environment_that_never_ends_has_no_return(endless_history):
    assert endless_history["return"].isnan().all()


def test_an_environment_that_never_ends_has_a_reward_per_step(endless_history):
    assert set(endless_history["reward"].tolist()) == {2}


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_no_autoreset_mode_spoils_the_values(mode, backend):
    """With a time limit of 3 a step that only resets, or a reset taken for the next state, would spoil the values."""
    envs = SyncVectorEnv([lambda: TimeLimit(Corridor(), 3), lambda: TimeLimit(Corridor(), 2)], autoreset_mode=mode)
    environment = tq.Environment(envs)
    agent = tq.QLearning(environment, 1, runs=2, step=0.5)
    tq.train(agent, environment, 400, backend=backend)
    close(agent.q_values()[:, :2, 0], [[-3, -2], [-2, -1]], 1e-3)


def test_continuous_actions_are_refused():
    with pytest.raises(ValueError, match="Discrete actions"):
        tq.Environment("Pendulum-v1")
