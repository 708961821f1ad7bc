"""The baselines: each recursion as a capable user would write it with Numba, one run after another on all cores."""

import functools
from typing import Any, NamedTuple

import numba
import numpy as np

from benchmarks.timing import Job
from torchq import MDP

GAIN = 1.5
EPSILON = 0.1


class Model(NamedTuple):
    """A continuing model whose admissible actions come first in each state."""

    choices: Any  # [S]
    cumulative: Any  # [S,A,outcomes]
    landing: Any  # [S,A,outcomes]
    reward: Any  # [S,A]


def arrays(mdp: MDP) -> Model:
    def build() -> Model:
        outcomes = mdp.outcomes
        pair = mdp.outcomes.pair
        place = pair, np.arange(len(pair)) - outcomes.offsets[pair]
        probability = np.zeros((mdp.admissible.size, place[1].max() + 1))
        landing = np.zeros(probability.shape, np.int32)
        probability[place] = outcomes.probability
        landing[place] = outcomes.landing
        shape = *mdp.shape, -1
        return Model(
            mdp.admissible.sum(1),
            probability.cumsum(1).reshape(shape),
            landing.reshape(shape),
            mdp.mean_reward.reshape(mdp.shape),
        )

    return mdp.cached("plain", None, build)


@numba.njit(inline="always")
def draw(cumulative: Any, landing: Any, x: int, u: int) -> int:
    z = np.random.random()
    k = 0
    while k < cumulative.shape[2] - 1 and cumulative[x, u, k] < z:
        k += 1
    return landing[x, u, k]


@numba.njit(inline="always")
def best(q: Any, y: int, choices: int) -> float:
    value = -np.inf
    for v in range(choices):
        value = max(value, q[y, v])
    return value


@numba.njit(inline="always")
def greedy(q: Any, y: int, choices: int) -> int:
    action = 0
    for v in range(1, choices):
        if q[y, v] > q[y, action]:
            action = v
    return action


@functools.cache
def _table_loop(rule: str, explore: str, sync: bool) -> Any:
    """The names are constants to Numba, so each loop holds only its own rule."""
    relative = rule in ("relq", "reldouble", "reltd", "averaged")
    double = rule.endswith("double")
    averaged = rule == "averaged"
    speedy, reduced, sarsa, expected = (rule == name for name in ("speedy", "vrq", "sarsa", "expected_sarsa"))
    epsilon_greedy = explore == "epsilon_greedy"
    softmax = explore == "softmax"

    @numba.njit(inline="always")
    def act(q: Any, x: int, choices: int, weights: Any) -> int:
        if softmax:
            top = best(q, x, choices)
            total = 0.0
            for v in range(choices):
                total += np.exp(q[x, v] - top)
                weights[v] = total
            z = np.random.random() * total
            u = 0
            while u < choices - 1 and weights[u] < z:
                u += 1
            return u
        if epsilon_greedy and np.random.random() >= EPSILON:
            return greedy(q, x, choices)
        return int(np.random.random() * choices)

    @numba.njit(inline="always")
    def ahead(q: Any, other: Any, y: int, choices: int, v: int) -> float:
        if double:
            return other[y, greedy(q, y, choices)]
        if sarsa:
            return q[y, v]
        if expected:
            total = 0.0
            for w in range(choices):
                total += q[y, w]
            return EPSILON * total / choices + (1 - EPSILON) * best(q, y, choices)
        return best(q, y, choices)

    @numba.njit(inline="always")
    def change(
        q: Any, other: Any, image: Any, x: int, u: int, n: float, target: float, reward: float, old: float, time: int
    ) -> float:
        if speedy:
            other[x, u] = q[x, u]
            return (reward + old - q[x, u]) / n + (1 - 1 / n) * (target - reward - old)
        if reduced:
            return GAIN / (n + GAIN) * (target - reward - old + image[x, u] - q[x, u])
        if averaged:
            step = n**-0.7 * (target - q[x, u])
            other[x, u] += time * step
            return step
        return GAIN / (n + GAIN) * (target - q[x, u])

    @numba.njit(parallel=True)
    def loop(steps: int, gamma: float, choices: Any, cumulative: Any, landing: Any, reward: Any, state: Any) -> None:
        share = 1 / choices.sum()
        for run in numba.prange(len(state)):
            q = state[run, 0]
            visits = state[run, 1]
            other = state[run, -2]
            other_visits = state[run, -1]
            weights = np.empty(q.shape[1])
            values = np.empty(len(q) * sync)
            olds = np.zeros(len(q) * sync)
            level = 0.0
            other_level = 0.0
            x = 0
            u = 0
            for time in range(steps):
                if double and np.random.random() < 0.5:
                    q, other = other, q
                    visits, other_visits = other_visits, visits
                    level, other_level = other_level, level
                if sync:
                    for y in range(len(q)):
                        values[y] = (
                            gamma * ahead(q, other, y, choices[y], act(q, y, choices[y], weights) if sarsa else 0)
                            - level
                        )
                        if speedy or reduced:
                            olds[y] = gamma * best(other, y, choices[y])
                    for x in range(len(q)):
                        for u in range(choices[x]):
                            y = draw(cumulative, landing, x, u)
                            step = change(
                                q,
                                other,
                                other_visits,
                                x,
                                u,
                                time + 1.0,
                                reward[x, u] + values[y],
                                reward[x, u],
                                olds[y],
                                time,
                            )
                            q[x, u] += step
                            level += step * share if relative else 0.0
                else:
                    y = draw(cumulative, landing, x, u)
                    v = act(q, y, choices[y], weights)
                    visits[x, u] += 1
                    target = reward[x, u] + gamma * ahead(q, other, y, choices[y], v) - level
                    old = gamma * best(other, y, choices[y]) if speedy or reduced else 0.0
                    step = change(q, other, other_visits, x, u, visits[x, u], target, reward[x, u], old, time)
                    q[x, u] += step
                    level += step * share if relative else 0.0
                    x = y
                    u = v

    return loop, 4 if double or speedy or reduced or averaged else 2


def table(mdp: MDP, gamma: float, runs: int, rule: str = "relq", explore: str = "uniform", sync: bool = False) -> Job:
    model = arrays(mdp)
    loop, tables = _table_loop(rule, explore, sync)

    def prepare(steps: int) -> Any:
        state = np.full((runs, tables, *mdp.shape), 0.0)
        return lambda: (loop(steps, gamma, *model, state), state[:, 0])[1]

    return prepare


@numba.njit(parallel=True)
def _linear_loop(
    steps: int, gamma: float, zap: bool, cumulative: Any, landing: Any, reward: Any, psi: Any, runs: int
) -> Any:
    _, actions, size = psi.shape
    result = np.empty((runs, size))
    scale = 1 / size
    for run in numba.prange(runs):
        theta = np.zeros(size)
        inverse = np.eye(size * zap) * 1e3
        image = np.empty(size)
        row = np.empty(size)
        x = 0
        for n in range(1, steps + 1):
            u = int(np.random.random() * actions)
            y = draw(cumulative, landing, x, u)
            top = -np.inf
            v = 0
            for w in range(actions):
                value = 0.0
                for j in range(size):
                    value += theta[j] * psi[y, w, j]
                if value > top:
                    top = value
                    v = w
            td = reward[x, u] + gamma * top
            for j in range(size):
                td -= theta[j] * psi[x, u, j]
            if zap:  # Sherman-Morrison
                row[:] = 0.0
                denominator = 1.0
                for i in range(size):
                    slope = psi[x, u, i] - gamma * psi[y, v, i]
                    total = 0.0
                    for j in range(size):
                        total += inverse[i, j] * psi[x, u, j]
                    for j in range(size):
                        row[j] += slope * inverse[i, j]
                    image[i] = total
                    denominator += slope * total
                for i in range(size):
                    step = image[i] / denominator
                    theta[i] += step * td
                    for j in range(size):
                        inverse[i, j] -= step * row[j]
            else:
                step = scale * GAIN / (n + GAIN) * td
                for j in range(size):
                    theta[j] += step * psi[x, u, j]
            x = y
        result[run] = theta
    return result


def linear(mdp: MDP, gamma: float, runs: int, psi: Any, zap: bool) -> Job:
    return lambda steps: lambda: _linear_loop(steps, gamma, zap, *arrays(mdp)[1:], psi, runs)
