"""Baselines for simulators and live environments: each recursion as a capable user would write it."""

import math
from typing import Any

import gymnasium
import numba
import numpy as np

from benchmarks.plain import GAIN
from benchmarks.timing import Job

TILES = 8
TILINGS = 8
STEP = 0.5 / TILINGS
EPSILON = 0.1
GAMMA = 0.99
SCAN = 250


@numba.njit(fastmath=True)
def _shop(runs: int, steps: int) -> Any:
    """Relative Q-learning with uniform exploration, on the shop of `simulators.shop`."""
    tables = np.zeros((runs, 21, 6, 6))
    for run in range(runs):
        h = tables[run]
        visits = np.zeros(h.shape)
        level = 0.0
        stock = 0
        coming = 0
        for _ in range(steps):
            action = int(np.random.random() * 6)
            sold = min(stock, np.random.poisson(3.0))
            reward = 5.0 * sold - 2.0 * action - 0.1 * stock
            after = min(stock - sold + coming, 20)
            top = h[after, action, 0]
            for other in range(1, 6):
                top = max(top, h[after, action, other])
            visits[stock, coming, action] += 1
            error = reward + GAMMA * top - level - h[stock, coming, action]
            change = GAIN / (visits[stock, coming, action] + GAIN) * error
            h[stock, coming, action] += change
            level += change / h.size
            stock = after
            coming = action
    return tables


@numba.njit(inline="always")
def _light(position: float, velocity: float, lit: Any) -> None:
    x = (position + 1.2) * (TILES / 1.8)
    y = (velocity + 0.07) * (TILES / 0.14)
    for tiling in range(TILINGS):
        column = int(x + tiling / TILINGS)
        row = int(y + 3 * tiling % TILINGS / TILINGS)
        lit[tiling] = (tiling * (TILES + 1) + row) * (TILES + 1) + column


@numba.njit(inline="always")
def _best(weights: Any, lit: Any) -> tuple[int, float]:
    choice = 0
    top = -np.inf
    for action in range(3):
        value = 0.0
        for tiling in range(TILINGS):
            value += weights[action, lit[tiling]]
        if value > top:
            choice = action
            top = value
    return choice, top


@numba.njit(fastmath=True)
def _car(runs: int, steps: int) -> Any:
    """Epsilon-greedy Q-learning with tiles, on Mountain Car."""
    tables = np.zeros((runs, 3, TILINGS * (TILES + 1) ** 2))
    lit = np.zeros(TILINGS, np.uint64)
    next_lit = np.zeros(TILINGS, np.uint64)
    for run in range(runs):
        weights = tables[run]
        age = 0
        position = 0.0
        velocity = 0.0
        for _ in range(steps):
            if age == 0:
                position = np.random.uniform(-0.6, -0.4)
                velocity = 0.0
                _light(position, velocity, lit)
            action = int(np.random.random() * 3) if np.random.random() < EPSILON else _best(weights, lit)[0]
            velocity = min(max(velocity + 0.001 * (action - 1) - 0.0025 * math.cos(3 * position), -0.07), 0.07)
            position = min(max(position + velocity, -1.2), 0.6)
            if position == -1.2:
                velocity = max(velocity, 0.0)
            ended = position >= 0.5 and velocity >= 0
            _light(position, velocity, next_lit)
            error = -1.0 if ended else GAMMA * _best(weights, next_lit)[1] - 1
            for tiling in range(TILINGS):
                error -= weights[action, lit[tiling]]
            for tiling in range(TILINGS):
                weights[action, lit[tiling]] += STEP * error
                lit[tiling] = next_lit[tiling]
            age = 0 if ended or age == 199 else age + 1
    return tables


def shop(runs: int) -> Job:
    return lambda steps: lambda: _shop(runs, steps)


def car(runs: int) -> Job:
    return lambda steps: lambda: _car(runs, steps)


def gymnax_car(runs: int) -> Job:
    """The same as `car`, as jit(vmap(scan)) in gymnax's own float32."""
    import gymnax
    import jax
    import jax.numpy as jnp

    env, settings = gymnax.make("MountainCar-v0")
    tilings = np.arange(TILINGS)
    shifts = np.outer(tilings, [1, 3]) % TILINGS / TILINGS

    def light(observation: Any) -> Any:
        cells = ((observation - jnp.array([-1.2, -0.07])) / jnp.array([1.8, 0.14]) * TILES + shifts).astype(int)
        return (tilings * (TILES + 1) + cells[:, 1]) * (TILES + 1) + cells[:, 0]

    def step(carry: Any, draws: Any) -> Any:
        weights, state, lit = carry
        key, chances = draws
        action = jnp.where(chances[0] < EPSILON, (3 * chances[1]).astype(int), weights[lit].sum(0).argmax())
        observation, state, reward, done, *_ = env.step(key, state, action, settings)
        next_lit = light(observation)
        error = reward + GAMMA * (1 - done) * weights[next_lit].sum(0).max() - weights[lit, action].sum()
        return (weights.at[lit, action].add(STEP * error), state, next_lit), None

    def begin(key: Any) -> Any:
        observation, state = env.reset(key, settings)
        return jnp.zeros((TILINGS * (TILES + 1) ** 2, 3)), state, light(observation)

    def scan(carry: Any, key: Any) -> Any:
        return jax.lax.scan(step, carry, (jax.random.split(key, SCAN), jax.random.uniform(key, (SCAN, 2))))[0]

    advance = jax.jit(jax.vmap(scan))

    def prepare(steps: int) -> Any:
        with jax.enable_x64(False):
            keys = list(jax.random.split(jax.random.key(0), (max(steps // SCAN, 1), runs)))
            start = jax.vmap(begin)(keys[0])

        def run() -> Any:
            with jax.enable_x64(False):
                carry = start
                for key in keys:
                    carry = advance(carry, key)
                return jax.block_until_ready(carry)

        return run

    return prepare


def blackjack(steps: int) -> Any:
    """Q-learning on a table, in a plain Python loop with uniform exploration."""
    env = gymnasium.make("Blackjack-v1")
    random = np.random.default_rng(0)
    q = np.zeros((32, 11, 2, 2))
    state, _ = env.reset(seed=0)
    for _ in range(steps):
        action = int(random.random() < 0.5)
        after, reward, terminated, truncated, _ = env.step(action)
        target = reward if terminated else reward + q[after].max()
        q[state][action] += 0.05 * (target - q[state][action])
        state = env.reset()[0] if terminated or truncated else after
    return q


class TileCoder:
    """Q-learning with tiles on a live environment, in a plain Python loop."""

    def __init__(self, name: str, seed: int, tiles: int = TILES) -> None:
        self.env = gymnasium.make(name)
        self.seed = seed
        self.low = self.env.observation_space.low
        self.scale = tiles / (self.env.observation_space.high - self.low)
        axes = len(self.low)
        self.shifts = np.outer(np.arange(TILINGS), 2 * np.arange(axes) + 1) % TILINGS / TILINGS
        self.strides = (tiles + 1) ** np.arange(axes)
        self.first = np.arange(TILINGS) * (tiles + 1) ** axes
        self.weights = np.zeros((TILINGS * (tiles + 1) ** axes, self.env.action_space.n))

    def light(self, observation: Any) -> Any:
        return self.first + ((observation - self.low) * self.scale + self.shifts).astype(int) @ self.strides

    def train(self, steps: int) -> TileCoder:
        weights = self.weights
        random = np.random.default_rng(self.seed)
        lit = self.light(self.env.reset(seed=self.seed)[0])
        for _ in range(steps):
            values = weights[lit].sum(0)
            action = int(random.integers(len(values)) if random.random() < EPSILON else values.argmax())
            observation, reward, terminated, truncated, _ = self.env.step(action)
            next_lit = self.light(observation)
            target = reward if terminated else reward + GAMMA * weights[next_lit].sum(0).max()
            weights[lit, action] += STEP * (target - values[action])
            lit = self.light(self.env.reset()[0]) if terminated or truncated else next_lit
        return self

    def policy(self, observation: Any) -> int:
        return int(self.weights[self.light(observation)].sum(0).argmax())
