"""What is lost while learning on the river: steps times the best average reward, less what was earned."""

from typing import Any

import numba
import numpy as np

import torchq as tq
from benchmarks import plain
from benchmarks.timing import header, row
from torchq.runtime import readout

GAMMA = 0.999
RUNS = 50
STEPS = 10**4, 10**5
EPSILONS = 0.01, 0.1, 0.3, 0.5, 0.7, 0.9


def regret() -> None:
    header(f"mean of {RUNS} runs", *(f"river {size}, {steps:,} steps" for size in (6, 12) for steps in STEPS))
    rivers = [tq.problems.river(6), tq.problems.river(12)]

    def line(name: str, regrets: Any) -> None:
        cells = [np.asarray(each) for mdp in rivers for each in regrets(mdp)]
        row(name, *(f"{cell.mean():,.0f} ± {cell.std(ddof=1) / RUNS**0.5:,.0f}" for cell in cells))

    def best_epsilon(mdp: tq.MDP) -> list[Any]:
        tried = [
            _ours(kind, mdp, tq.exploration.EpsilonGreedy(epsilon))
            for kind in (tq.RelativeQ, tq.EmpiricalQ)
            for epsilon in EPSILONS
        ]
        return [min(column, key=np.mean) for column in zip(*tried, strict=True)]

    line("`Optimistic`", lambda mdp: _ours(tq.RelativeQ, mdp, tq.exploration.Optimistic()))
    line("epsilon-greedy, the best epsilon and learner", best_epsilon)
    line("UCBVI, horizon 100", lambda mdp: _ucbvi(mdp, 100, tuned=False))
    line("UCBVI, tuned to the river", lambda mdp: _ucbvi(mdp, 20, tuned=True))


def _ours(kind: type[tq.Agent], mdp: tq.MDP, exploration: Any) -> list[Any]:
    agent = kind(mdp, GAMMA, runs=RUNS, exploration=exploration)
    regrets = []
    for steps in STEPS:
        tq.train(agent, mdp, steps - agent.steps, record=False)
        earned = readout.visits(agent.rule_state).flatten(1).numpy() @ mdp.mean_reward
        regrets.append(steps * tq.solve(mdp, 1).average - earned)
    return regrets


def _ucbvi(mdp: tq.MDP, horizon: int, tuned: bool) -> list[Any]:
    best = tq.solve(mdp, 1).average
    model = plain.arrays(mdp)
    return [[steps * best - _earned(model, seed, steps, horizon, tuned) for seed in range(RUNS)] for steps in STEPS]


@numba.njit
def _earned(model: plain.Model, seed: int, steps: int, horizon: int, tuned: bool) -> float:
    """UCBVI (Azar, Osband and Munos, 2017) on one trajectory, with rlberry's bonus and its default horizon of 100.

    It is told that rewards lie from 0 to 1, and plans again every `horizon` steps. `tuned` caps each value at the
    stages left, and always acts as in the first stage.
    """
    np.random.seed(seed)
    states, actions = model.reward.shape
    visits = np.zeros((states, actions))
    moves = np.zeros((states, actions, states))
    values = np.zeros((horizon + 1, states))
    policy = np.zeros((horizon, states), np.int64)
    state = 0
    total = 0.0
    for step in range(steps):
        for stage in range(horizon - 1 if step % horizon == 0 else -1, -1, -1):
            left = float(horizon - stage)
            for x in range(states):
                top = -np.inf
                for u in range(actions):
                    n = visits[x, u]
                    q = left + (left if tuned else values[stage + 1].mean())
                    if n:
                        q = model.reward[x, u] + min(1 / np.sqrt(n) + left / n, left)
                        for y in range(states):
                            q += moves[x, u, y] / n * values[stage + 1, y]
                    if q > top:
                        top = q
                        policy[stage, x] = u
                values[stage, x] = min(top, left if tuned else horizon)
        action = policy[0 if tuned else step % horizon, state]
        landing = plain.draw(model.cumulative, model.landing, state, action)
        visits[state, action] += 1
        moves[state, action, landing] += 1
        total += model.reward[state, action]
        state = landing
    return total
