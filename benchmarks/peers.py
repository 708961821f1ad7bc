"""The same recursions in JAX, as jit(vmap(scan)) in float64, and pymdptoolbox's Q-learning."""

from typing import Any

import numpy as np

from benchmarks.plain import GAIN, arrays
from benchmarks.timing import Job
from torchq import MDP

SCAN = 250  # steps per call, whose random numbers are drawn at once


def _jax_job(mdp: MDP, runs: int, initial: Any, learn: Any, scan: int = SCAN) -> Job:
    """`learn(state, n, x, u, reward, y)` gives one run's next state."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    choices, cumulative, landing, reward = map(jnp.asarray, arrays(mdp))

    def step(carry: Any, draws: Any) -> Any:
        state, n, x = carry
        u = (draws[0] * choices[x]).astype(int)
        y = landing[x, u, (cumulative[x, u, :-1] < draws[1]).sum()].astype(int)
        return (learn(state, n, x, u, reward[x, u], y), n + 1, y), None

    advance = jax.jit(
        jax.vmap(lambda carry, key: jax.lax.scan(step, carry, jax.random.uniform(key, (scan, 2), jnp.float32))[0]),
        donate_argnums=0,
    )

    def prepare(calls: int) -> Any:
        start = jax.tree.map(lambda leaf: jnp.repeat(jnp.asarray(np.asarray(leaf))[None], runs, 0), (initial, 1.0, 0))
        keys = list(jax.random.split(jax.random.key(0), (calls, runs)))

        def run() -> Any:
            carry = start
            for key in keys:
                carry = advance(carry, key)
            return jax.block_until_ready(carry)[0]

        return run

    return lambda steps: _per_step(prepare, steps, scan)


def _per_step(prepare: Any, steps: int, scan: int) -> Any:
    return prepare(max(steps // scan, 1))  # rounding down can only flatter JAX


def jax_table(mdp: MDP, gamma: float, runs: int) -> Job:
    def learn(state: Any, _: Any, x: Any, u: Any, reward: Any, y: Any) -> Any:
        h, visits, level = state
        visits = visits.at[x, u].add(1)
        change = GAIN / (visits[x, u] + GAIN) * (reward + gamma * h[y].max() - level - h[x, u])
        return h.at[x, u].add(change), visits, level + change / mdp.n_pairs

    return _jax_job(mdp, runs, (np.where(mdp.admissible, 0.0, -np.inf), np.zeros(mdp.shape), 0.0), learn)


def jax_linear(mdp: MDP, gamma: float, runs: int, features: Any, zap: bool) -> Job:
    import jax

    jax.config.update("jax_enable_x64", True)
    psi = jax.numpy.asarray(features)
    size = features.shape[-1]

    def learn(state: Any, n: Any, x: Any, u: Any, reward: Any, y: Any) -> Any:
        theta, inverse = state
        ahead = psi[y] @ theta
        td = reward + gamma * ahead.max() - psi[x, u] @ theta
        if not zap:
            return theta + GAIN / (n + GAIN) / size * td * psi[x, u], inverse
        slope = psi[x, u] - gamma * psi[y, ahead.argmax()]
        image = inverse @ psi[x, u]
        image = image / (1 + slope @ image)
        return theta + td * image, inverse - image[:, None] * (slope @ inverse)

    return _jax_job(mdp, runs, (np.zeros(size), 1e3 * np.eye(size * zap)), learn, 10 if zap else SCAN)


def toolbox_rate(mdp: MDP, gamma: float) -> float:
    """Millions of updates per second of its one run. It takes no mask, so an inadmissible action repeats action 0."""
    from mdptoolbox.mdp import QLearning

    from benchmarks.timing import seconds

    pairs = np.arange(mdp.n_states)[:, None] * mdp.n_actions + np.arange(mdp.n_actions) * mdp.admissible
    P = mdp.transitions().toarray()[pairs, :-1].transpose(1, 0, 2)
    learner = QLearning(P, mdp.mean_reward[pairs], gamma, n_iter=50_000)
    return 0.05 / seconds(learner.run)
