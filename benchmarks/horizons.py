"""Backward induction, against QuantEcon's."""

import statistics
import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np

import torchq as tq
from benchmarks.models import inventory, tandem_queue
from benchmarks.timing import header, row, seconds

LEAST_SECONDS = 0.05  # of one timing
REST_SECONDS = 0.2  # BLAS threads spin after their last call, and would take a core from the next contender


def dense(n_states: int, n_actions: int) -> tq.MDP:
    random = np.random.default_rng(0)
    P = random.random((n_states, n_actions, n_states))
    return tq.MDP.from_arrays(P / P.sum(-1, keepdims=True), random.random((n_states, n_actions)))


def tied(n_states: int, n_actions: int) -> tq.MDP:
    """The worst case: every action is as good as the best, so none can be skipped."""
    P = np.random.default_rng(0).random((n_states, n_actions, n_states))
    return tq.MDP.from_arrays(P / P.sum(-1, keepdims=True), np.ones(n_states))


def models() -> Iterator[tuple[str, tq.MDP, int]]:
    yield "six_state", tq.problems.six_state(), 52
    yield "inventory, 21 levels", inventory(), 52
    yield "inventory, 501 levels", inventory(500, 40), 365
    yield "tandem queue, 10,000 states", tandem_queue(100), 200
    yield "garnet, 1,000 x 5", tq.problems.garnet(1000, 5, 5, seed=0), 100
    yield "garnet, 100,000 x 5", tq.problems.garnet(100_000, 5, 5, seed=0), 100
    yield "garnet, 100,000 x 5", tq.problems.garnet(100_000, 5, 5, seed=0), 5
    yield "dense, 100 x 10", dense(100, 10), 100
    yield "dense, 500 x 10", dense(500, 10), 100
    yield "dense, 500 x 10", dense(500, 10), 5
    yield "dense, 1,500 x 5", dense(1500, 5), 52
    yield "dense, 500 x 10, all actions tied", tied(500, 10), 100


def rivals(mdp: tq.MDP, horizon: int) -> list[Callable[[], tuple]]:
    """QuantEcon on each form of the model that may be its fastest."""
    from quantecon.markov import DiscreteDP, backward_induction

    state, action = np.nonzero(mdp.admissible)
    pairs = state * mdp.n_actions + action
    sparse = mdp.transitions(pairs)[:, :-1]
    forms = [sparse, sparse.toarray()] if sparse.nnz > 0.05 * np.prod(sparse.shape) else [sparse]
    with warnings.catch_warnings(action="ignore"):  # that beta = 1 leaves only finite horizons
        problems = [DiscreteDP(mdp.mean_reward[pairs], form, 1.0, state, action) for form in forms]
    return [lambda problem=problem: backward_induction(problem, horizon) for problem in problems]


def milliseconds(calls: list[Callable[[], object]], rounds: int = 5) -> list[float]:
    """The median of each call, as they take turns."""
    counts = [1 + int(LEAST_SECONDS / seconds(call)) for call in calls]
    times = [[_mean_seconds(call, count) for call, count in zip(calls, counts, strict=True)] for _ in range(rounds)]
    return [1000 * statistics.median(column) for column in zip(*times, strict=True)]


def _mean_seconds(call: Callable[[], object], count: int) -> float:
    time.sleep(REST_SECONDS)
    call()
    return sum(seconds(call) for _ in range(count)) / count


def backward_induction() -> None:
    """Models are built beforehand, and both answers are compared."""
    header("model", "periods", "torchq (ms)", "QuantEcon (ms)", "times as fast")
    for name, mdp, horizon in models():

        def ours(mdp: tq.MDP = mdp, horizon: int = horizon) -> tq.HorizonSolution:
            return tq.solve(mdp, 1, horizon=horizon)

        theirs = rivals(mdp, horizon)
        for rival in theirs:
            np.testing.assert_allclose(mdp.sign * ours().v.numpy(), rival()[0], rtol=1e-10, atol=1e-10)
        own, *others = milliseconds([ours, *theirs])
        row(name, horizon, own, min(others), min(others) / own)
