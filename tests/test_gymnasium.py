"""Imported toy-text models, and live environments."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import torchq as tq
from torchq.training.losses import losses

from support import SIGMAS, close


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_defaults_solve_the_toy_text_models(name):
    mdp = tq.MDP.from_gymnasium(name)
    agent = tq.RelativeQ(mdp, 0.99, runs=96)
    tq.train(agent, mdp, 1e6, record=False)
    best, lost = losses(mdp, 0.99, agent.policy().numpy())
    assert np.mean(lost <= 0.01 * abs(best)) >= 0.95


def test_an_imported_model_predicts_the_real_return():
    mdp = tq.MDP.from_gymnasium(gymnasium.make("Taxi-v4", is_rainy=True))
    exact = tq.solve(mdp, 1)
    returns = tq.Environment("Taxi-v4", is_rainy=True).returns(tq.QLearning(mdp, 1, init=exact.q, runs=8), 40)
    assert abs(returns.mean() - mdp.start @ exact.v) < SIGMAS * returns.std() / 320**0.5


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (lambda: "Blackjack-v1", "no transition table"),
        (lambda: "Taxi-v99", "cannot make Taxi-v99"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: gymnasium.wrappers.ClipReward(gymnasium.make("Taxi-v4"), 0, 1), "ClipReward"),
    ],
)
def test_a_table_that_does_not_describe_the_environment_is_refused(env, reason):
    with pytest.raises(ValueError, match=reason):
        tq.MDP.from_gymnasium(env())


class Corridor(gymnasium.Env):
    """Three cells. Action 5 moves on at a cost of 1, and action 6 quits at a cost of 2.5, but is masked in cell 1."""

    action_space = spaces.Discrete(2, start=5)
    SHOWN = (
        (spaces.Discrete(3, start=-1), lambda cell: cell - 1),
        (spaces.MultiDiscrete([1, 3]), lambda cell: np.array([0, cell])),
        (spaces.Tuple([spaces.Discrete(3), spaces.Discrete(1, start=4)]), lambda cell: (cell, 4)),
        (spaces.Box(0, 2, (1,)), lambda cell: np.float32([cell])),
    )

    def __init__(self, kind=0):
        self.observation_space, self.show = self.SHOWN[kind]

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return self.show(0), {"action_mask": np.int8([1, 1])}

    def step(self, action):
        assert action == 5 or self.cell != 1, "a masked action was taken"
        ended = action == 6 or self.cell == 2
        self.cell = 0 if ended else self.cell + 1
        return (
            self.show(self.cell),
            -1.0 if action == 5 else -2.5,
            bool(ended),
            False,
            {"action_mask": np.int8([1, self.cell != 1])},
        )


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize("kind", range(4))
def test_observation_spaces_and_masks(kind, backend):
    environment, box = tq.Environment(Corridor, kind=kind), kind == 3
    agent = tq.QLearning(
        environment, 1, runs=2, step=0.5, **{"features": tq.bases.Aggregation(3), "clock": "global"} if box else {}
    )
    tq.train(agent, environment, 400, backend=backend)
    q = agent.q_values([[0], [1], [2]] if box else None)
    close(q[:, :, 0], [-3, -2, -1], 1e-3)
    close(environment.returns(agent, 2), -2.5)
    assert box or agent.policy()[0].tolist() == [1, 0, 0]


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode(mode, backend):
    """With a time limit of 3 a step that only resets, or a reset taken for the next state, would spoil the values."""
    envs = SyncVectorEnv(
        [lambda: gymnasium.wrappers.TimeLimit(Corridor(), 3), lambda: gymnasium.wrappers.TimeLimit(Corridor(), 2)],
        autoreset_mode=mode,
    )
    environment = tq.Environment(envs)
    agent = tq.QLearning(environment, 1, runs=2, step=0.5)
    tq.train(agent, environment, 400, backend=backend)
    close(agent.q_values()[:, :2, 0], [[-3, -2], [-2, -1]], 1e-3)


def test_blackjack_trains_live():
    environment = tq.Environment("Blackjack-v1")
    agent, alone = tq.RelativeQ(environment, 1, runs=2), tq.RelativeQ(environment, 1)
    tq.train(agent, environment, 300)
    tq.train(alone, environment, 300)
    assert torch.equal(agent.estimate()[:1], alone.estimate())
    tq.train(agent, environment, 10_000)
    assert environment.returns(agent, 1000).mean() > -0.15  # random play loses about 0.39, and the best 0.045
    assert agent.policy()[0, agent.space.states.index((20, 5, 0))] == 0


def test_cart_pole_trains_with_features():
    environment = tq.Environment("CartPole-v1")
    agent = tq.RelativeQ(environment, 0.99, features=tq.bases.Fourier(2))
    tq.train(agent, environment, 6000)
    assert environment.returns(agent, 3).mean() > 100
    with pytest.raises(ValueError, match="Discrete actions"):
        tq.Environment("Pendulum-v1")
