"""Deep Q-learning on CartPole in Stable-Baselines3 and in JAX, with torchq's network, minibatch and steps per update.

A job's steps are updates of each network.
"""

import itertools
from typing import Any

import torch

from benchmarks.timing import Job
from torchq.neural.ensemble import TARGET_STEP
from torchq.neural.mlp import MLP
from torchq.neural.options import NetworkOptions
from torchq.problems import control

GAMMA = 0.99
EPSILON = 0.1
LEARNING_RATE = 1e-3
BATCH = NetworkOptions.batch_size
EVERY = NetworkOptions.steps_per_update
ROOM = NetworkOptions.replay_size
HIDDEN = [NetworkOptions.width] * NetworkOptions.depth
SCAN = 100  # updates


def stable_baselines(acting: bool) -> Job:
    """It has one network at a time."""
    from stable_baselines3 import DQN
    from stable_baselines3.dqn.policies import DQNPolicy

    class SamePolicy(DQNPolicy):
        def make_q_net(self) -> Any:
            network = super().make_q_net()
            network.q_net = MLP(4, 2)
            return network

    model = DQN(
        SamePolicy,
        "CartPole-v1",
        learning_rate=LEARNING_RATE,
        buffer_size=ROOM,
        learning_starts=0,
        batch_size=BATCH,
        train_freq=EVERY,
        policy_kwargs={"optimizer_kwargs": {"fused": True}},
        device="cpu",
        seed=0,
    ).learn(1000)

    def prepare(updates: int) -> Any:
        def run() -> None:
            threads = torch.get_num_threads()
            torch.set_num_threads(1)  # which is its faster setting
            if acting:
                model.learn(updates * EVERY, reset_num_timesteps=False)
            else:
                model.train(updates, BATCH)
            torch.set_num_threads(threads)

        return run

    return prepare


def jax_scan(runs: int, acting: bool) -> Job:
    """jit(vmap(scan)) in float32, with the environment inside it. It has no scales and no average to keep."""
    import jax
    import jax.numpy as jnp
    import optax

    optimiser = optax.adam(LEARNING_RATE)

    def values(layers: Any, inputs: Any) -> Any:
        (first, first_bias), (second, second_bias), (last, last_bias) = layers
        hidden = jax.nn.relu(inputs @ first + first_bias)
        return jax.nn.relu(jax.nn.standardize(hidden @ second + second_bias)) @ last + last_bias

    def balance(state: Any, action: Any) -> Any:
        _, velocity, angle, spin = state
        share = control.POLE_MASS / control.TOTAL_MASS
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        shove = (2 * action - 1) * control.PUSH / control.TOTAL_MASS + share * control.HALF_POLE * spin**2 * sin
        turning = (control.GRAVITY * sin - cos * shove) / (control.HALF_POLE * (4 / 3 - share * cos**2))
        rates = jnp.stack([velocity, shove - share * control.HALF_POLE * turning * cos, spin, turning])
        after = state + control.TICK * rates
        return after, (abs(after[0]) > control.TRACK) | (abs(after[2]) > control.FALLEN)

    def loss(layers: Any, target: Any, rows: Any) -> Any:
        wanted = 1 + GAMMA * (1 - rows[:, 9]) * values(target, rows[:, 4:8]).max(1)
        taken = jnp.take_along_axis(values(layers, rows[:, :4]), rows[:, 8:9].astype(int), 1)[:, 0]
        return jnp.square(taken - wanted).mean()

    def update(carry: Any, draws: Any) -> Any:
        layers, target, moments, memory, state = carry
        count, chances, picks = draws
        new = []
        for chance in chances if acting else ():
            action = jnp.where(chance[0] < EPSILON, chance[1] < 0.5, values(layers, state).argmax())
            after, ended = balance(state, action)
            new.append(jnp.concatenate([state, after, jnp.stack([action, ended])]))
            state = jnp.where(ended, 0.1 * chance[2:] - 0.05, after)
        if acting:
            memory = jax.lax.dynamic_update_slice(memory, jnp.stack(new), (count * EVERY % ROOM, 0))
        rows = memory[(picks * jnp.minimum((count + 1) * EVERY, ROOM)).astype(int)]
        change, moments = optimiser.update(jax.grad(loss)(layers, target, rows), moments)
        layers = optax.apply_updates(layers, change)
        return (layers, optax.incremental_update(layers, target, TARGET_STEP), moments, memory, state), None

    def scan(carry: Any, key: Any, done: Any) -> Any:
        first, second = jax.random.split(jax.random.fold_in(key, done))
        draws = jax.random.uniform(first, (SCAN, EVERY, 6)), jax.random.uniform(second, (SCAN, BATCH))
        return jax.lax.scan(update, carry, (done + jnp.arange(SCAN), *draws))[0]

    def begin(key: Any) -> Any:
        shapes = itertools.pairwise([4, *HIDDEN, 2])
        layers = [(jax.random.normal(key, shape) / shape[0] ** 0.5, jnp.zeros(shape[1])) for shape in shapes]
        return layers, layers, optimiser.init(layers), 0.01 * jax.random.uniform(key, (ROOM, 10)), jnp.zeros(4)

    advance = jax.jit(jax.vmap(scan, (0, 0, None)), donate_argnums=0)

    def prepare(updates: int) -> Any:
        with jax.enable_x64(False):
            keys = jax.random.split(jax.random.key(0), runs)
            start = jax.block_until_ready(jax.tree.map(jnp.copy, jax.vmap(begin)(keys)))

        def run() -> Any:
            with jax.enable_x64(False):
                carry = start
                for done in range(0, updates, SCAN):
                    carry = advance(carry, keys, done)
                return jax.block_until_ready(carry)

        return run

    return prepare
