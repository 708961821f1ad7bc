"""`solve` on models whose states form a lattice, in the time of so many Bellman sweeps."""

import functools

import numba
import numpy as np

import torchq as tq
from benchmarks.timing import header, median_seconds, row, seconds

GAMMA = 0.9999


def _model(side: int, moves: np.ndarray, chances: np.ndarray, cost: np.ndarray, needs: bool = False) -> tq.MDP:
    """`chances` is [actions, moves], and `cost` is [states, actions]. What is left of a row's chance stays put.

    A move off the lattice stops at its edge, or with `needs` does not happen if it would go below 0.
    """
    shape = (side,) * moves.shape[1]
    points = np.indices(shape).reshape(len(shape), -1).T
    moved = points[:, None] + np.vstack([moves, 0 * moves[0]])
    if needs:
        moved = np.where((moved < 0).any(2, keepdims=True), points[:, None], moved)
    landing = np.ravel_multi_index(moved.transpose(2, 0, 1), shape, mode="clip")
    chances = np.column_stack([chances, np.maximum(1 - chances.sum(1), 0)])
    state, action, move = np.nonzero(np.broadcast_to(chances > 1e-12, (len(points), *chances.shape)))
    return tq.MDP.from_outcomes(state, action, landing[state, move], chances[action, move], costs=cost[state, action])


def _points(side: int, dimensions: int) -> np.ndarray:
    return np.indices((side,) * dimensions).reshape(dimensions, -1).T


def tandem(side: int, dimensions: int, load: float = 0.9) -> tq.MDP:
    """Queues in a row. A helper, at a price, speeds up one of them."""
    steps = np.eye(dimensions + 1, dimensions, dtype=int) - np.eye(dimensions + 1, dimensions, -1, dtype=int)
    rates = np.tile([load, *[1.0] * dimensions], (dimensions + 1, 1)) + 0.5 * np.diag([0, *[1] * dimensions])
    cost = (_points(side, dimensions) @ np.linspace(1, 2, dimensions))[:, None] + [0, *[side / 4] * dimensions]
    return _model(side, steps, rates / rates.sum(1).max(), cost, needs=True)


def routing(side: int, dimensions: int, load: float = 0.95) -> tq.MDP:
    """Each arrival is sent to one of some servers of unequal speeds."""
    unit = np.eye(dimensions, dtype=int)
    speeds = np.linspace(1, 2, dimensions)
    rates = np.column_stack([load * speeds.sum() * unit, np.tile(speeds, (dimensions, 1))])
    points = _points(side, dimensions)
    cost = points.sum(1, keepdims=True) + 10 * side * (points == side - 1)
    return _model(side, np.vstack([unit, -unit]), rates / rates.sum(1).max(), cost)


def wandering(side: int, dimensions: int, push: float = 0.05) -> tq.MDP:
    """A random walk over random costs, which can be pushed a little in any direction. It mixes most slowly."""
    unit = np.eye(dimensions, dtype=int)
    chances = (1 - push) / (2 * dimensions) + push * np.eye(2 * dimensions)
    cost = np.random.default_rng(0).random((side**dimensions, 1)).repeat(2 * dimensions, 1)
    return _model(side, np.vstack([unit, -unit]), chances, cost)


@numba.njit
def _sweep(offsets, probability, landing, reward, values, updated):
    actions = len(reward) // len(updated)
    for state in range(len(updated)):
        best = -np.inf
        for pair in range(state * actions, (state + 1) * actions):
            ahead = 0.0
            for outcome in range(offsets[pair], offsets[pair + 1]):
                ahead += probability[outcome] * values[landing[outcome]]
            best = max(best, reward[pair] + GAMMA * ahead)
        updated[state] = best


def sweep_seconds(mdp: tq.MDP) -> float:
    """Of a plain Numba loop, on one core."""
    outcomes = mdp.outcomes
    values = np.ones(mdp.n_states), np.ones(mdp.n_states)
    sweep = functools.partial(
        _sweep, outcomes.offsets, outcomes.probability, outcomes.landing, mdp.mean_reward, *values
    )
    return median_seconds(sweep, 101)


def solve() -> None:
    header("model", "states", "tq.solve (s)", "one sweep (ms)", "sweeps' time")
    for side, dimensions in (25, 2), (12, 3):
        tq.solve(wandering(side * 2, dimensions), GAMMA)  # which compiles
    for make in tandem, routing, wandering:
        for side, dimensions in (100, 2), (316, 2), (25, 3), (46, 3):
            mdp = make(side, dimensions)
            taken = seconds(functools.partial(tq.solve, mdp, GAMMA))
            sweep = sweep_seconds(mdp)
            row(make.__name__, " x ".join([str(side)] * dimensions), taken, 1e3 * sweep, taken / sweep)
