"""Gymnasium environments that tests define for themselves."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv


class Reshaped(FrozenLakeEnv):
    """The goal of the large lake pays more than its table says. Random play hardly ever gets there."""

    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 10 * reward, *rest


class Dense(FrozenLakeEnv):
    """Its `P` is an array, which is not the table that toy-text environments publish."""

    def __init__(self):
        super().__init__()
        self.table = self.P
        self.P = np.full((16, 4, 16), 1 / 16)

    def step(self, action):
        _, self.s, reward, ended = self.table[self.s][action][1]
        return self.s, reward, ended, False, {}


class Endless(gymnasium.Env):
    """It pays 2 a step for ever, and seeds NumPy's global generator as older code does."""

    observation_space = spaces.Dict(stock=spaces.Discrete(3), day=spaces.Discrete(2, start=1))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return {"day": 2, "stock": 1}, {}

    def step(self, action):
        return {"day": 2, "stock": 1}, 2.0, False, False, {}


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
