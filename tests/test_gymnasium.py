"""Imported toy-text models, and live environments."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import torchq as tq
from torchq.training.losses import losses

from support import SIGMAS, close
from support.commands import run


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


class Reshaped(FrozenLakeEnv):
    """The goal of the large lake pays more than its table says. Random play hardly ever gets there."""

    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 10 * reward, *rest


class Windy(FrozenLakeEnv):
    """Every outcome is in the table, but the intended one is too likely."""

    def step(self, action):
        _, self.s, reward, ended = self.P[self.s][action][self.np_random.choice(3, p=[0.2, 0.6, 0.2])]
        return self.s, reward, ended, False, {}


class Dense(FrozenLakeEnv):
    def __init__(self):
        super().__init__()
        self.table, self.P = self.P, np.full((16, 4, 16), 1 / 16)

    def step(self, action):
        _, self.s, reward, ended = self.table[self.s][action][1]
        return self.s, reward, ended, False, {}


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Reshaped(map_name="8x8"), "led to state 63 with the reward 10"),
        (Windy, "do not have the probabilities"),
        (Dense, "no transition table"),
    ],
)
def test_a_table_is_checked_against_real_steps(make, reason):
    with pytest.raises(ValueError, match=reason):
        tq.MDP.from_gymnasium(make())


def test_a_subclass_that_keeps_to_its_table_is_imported_with_its_own_start():
    class Moved(FrozenLakeEnv):
        def step(self, action):
            return super().step(action)

        def reset(self, **options):
            super().reset(**options)
            self.s = 2
            return self.s, {}

    assert tq.MDP.from_gymnasium(Moved()).start[2] == 1


@pytest.mark.parametrize("kind", [Reshaped, Dense])
def test_the_command_line_trains_such_an_environment_live(kind, tmp_path, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Own-v0", EnvSpec("Own-v0", kind, max_episode_steps=20))
    result = run(tmp_path, "mdp=gym mdp.id=Own-v0 steps=50 runs=2")
    assert result["prediction"] is None
    assert "sync" not in " ".join(result["notes"]) and "try more steps" in result["notes"][0]


def test_the_returns_interval_is_over_runs(tmp_path):
    line = "algo=sarsa gamma=1 step=constant step.alpha=0.5 steps=12000 runs=100 seed=1"
    reported = run(tmp_path, f"mdp=gym mdp.id=CliffWalking-v1 {line}")["return"]
    returns = tq.Environment("CliffWalking-v1").returns(tq.load(tmp_path), 1)
    half = 1.984217 * returns.std() / 10
    close([reported[key] for key in ("low", "mean", "high")], returns.mean() + half * torch.tensor([-1, 0, 1]), 1e-6)


class Endless(gymnasium.Env):
    """It pays 2 a step for ever, and seeds NumPy's global generator as older code does."""

    observation_space = spaces.Dict(stock=spaces.Discrete(3), day=spaces.Discrete(2, start=1))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return {"day": 2, "stock": 1}, {}

    def step(self, action):
        return {"day": 2, "stock": 1}, 2.0, False, False, {}


def test_an_environment_that_never_ends_has_a_reward_per_step():
    environment = tq.Environment(Endless)
    history = tq.train(tq.RelativeQ(environment, 1, runs=2), environment, 100)
    assert history["return"].isnan().all() and set(history["reward"].tolist()) == {2}


def test_so_it_has_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Own-v0", EnvSpec("Own-v0", Endless))
    monkeypatch.setattr("torchq.app.jobs.training_summary.PLAYED_STEPS", 1)
    result = run(tmp_path, "mdp=gym mdp.id=Own-v0 steps=50 runs=2")
    assert result["reward"]["mean"] == 2 and "return" not in result


def test_a_dict_of_discretes_indexes_a_table():
    environment = tq.Environment(Endless)
    agent = tq.QLearning(environment, 0, step=1.0)
    tq.train(agent, environment, 20)
    seen = dict(zip(Endless.observation_space, agent.space.states[agent.estimate()[0, :, 0].argmax()], strict=True))
    assert (agent.space.n_states, seen) == (6, {"stock": 1, "day": 2})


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
