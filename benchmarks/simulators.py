"""The speed of simulators, live environments and users' own loops."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import psutil
import torch

import torchq as tq
from benchmarks import by_hand
from benchmarks.loops import PLAIN, ours
from benchmarks.timing import Job, header, median_seconds, rates, row, seconds

TILE_CODING = {
    "features": tq.bases.Tiles(by_hand.TILES, by_hand.TILINGS),
    "step": by_hand.STEP,
    "clock": "global",
    "exploration": tq.exploration.EpsilonGreedy(by_hand.EPSILON),
}
UNRECORDED = {"record": False}  # as the baselines are


def shop_step(state: Any, action: int, rng: Any) -> Any:
    stock, coming = state
    sold = min(stock, rng.poisson(3.0))
    return (min(stock - sold + coming, 20), action), 5.0 * sold - 2.0 * action - 0.1 * stock, False


def shop() -> tq.Simulator:
    return tq.Simulator(shop_step, states=(21, 6), actions=6, start=(0, 0))


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """JAX cannot be told to use one thread, so all the process's threads share a core."""
    threads = torch.get_num_threads()
    cores = os.sched_getaffinity(0)

    def keep_to(allowed: set[int]) -> None:
        for thread in psutil.Process().threads():
            os.sched_setaffinity(thread.id, allowed)

    torch.set_num_threads(1)
    keep_to({min(cores)})
    try:
        yield
    finally:
        keep_to(cores)
        torch.set_num_threads(threads)


def _default_rate(source: tq.Simulator, runs: int, algo: str) -> float:
    """Of a whole job of 1e6 steps, with its recording and its solves."""
    job = ours(source, min(runs, 8), algo, 0.999)
    job(10**6)()
    return min(runs, 8) / seconds(job(10**6))


def speed() -> None:
    header("one core", "runs", "torchq", "Numba by hand", "gymnax", "x Numba", "x gymnax", "recorded", "default")
    store = shop()
    car = tq.problems.mountain_car()
    with one_core():
        for runs in 1, 64:
            jobs = [
                ours(store, runs, gamma=by_hand.GAMMA, train=UNRECORDED, **PLAIN),
                by_hand.shop(runs),
                ours(store, runs, gamma=by_hand.GAMMA, **PLAIN),
            ]
            fused, numba, *others = rates(jobs, runs, duration=1)
            row(
                "shop, 126 x 6",
                runs,
                fused,
                numba,
                "-",
                fused / numba,
                "-",
                *others,
                _default_rate(store, runs, "empirical"),
            )
        for runs in 1, 64:
            jobs = [
                ours(car, runs, "q", by_hand.GAMMA, train=UNRECORDED, **TILE_CODING),
                by_hand.car(runs),
                by_hand.gymnax_car(runs),
                ours(car, runs, "q", by_hand.GAMMA, **TILE_CODING),
            ]
            fused, numba, jax, *others = rates(jobs, runs, duration=1)
            default = _default_rate(car, runs, "relsarsa_lambda")
            row("Mountain Car, 8 tilings", runs, fused, numba, jax, fused / numba, fused / jax, *others, default)


def compiling() -> None:
    """Each in a new process with an empty cache. The job is so short that its time is all compiling."""
    header("first use, with nothing cached", "seconds")
    jobs = {
        "shop, fixed gain": "s = shop(); tq.train(tq.RelativeQ(s, 0.99, **PLAIN), s, 10)",
        "shop, default": "s = shop(); tq.train(tq.EmpiricalQ(s, 0.99), s, 10)",
        "Mountain Car, tiles": "s = tq.problems.mountain_car(); tq.train(tq.QLearning(s, 0.99, **TILE_CODING), s, 10)",
        "Acrobot, default": "s = tq.problems.acrobot(); tq.train(tq.RelativeSarsaLambda(s, 0.99), s, 10)",
        "act and update": "a = tq.RelativeQ(tq.Space(5, 2), 0.99); a.update(0, a.act(0), 1.0, 1)",
    }
    for name, job in jobs.items():
        timed = f"import time; from benchmarks.simulators import *; t = time.time(); {job}; print(time.time() - t)"
        with tempfile.TemporaryDirectory() as cache:
            variables = os.environ | {"NUMBA_CACHE_DIR": cache}
            printed = subprocess.check_output([sys.executable, "-c", timed], env=variables)
        row(name, float(printed))


def live() -> None:
    header("one run", "torchq (µs a step)", "plain Python", "speed-up", "recorded", "default")
    blackjack = tq.Environment("Blackjack-v1")
    car = tq.Environment("MountainCar-v0")
    cells: dict[str, list[Job]] = {
        "live Blackjack": [
            ours(blackjack, 1, "q", 1, train=UNRECORDED, step=0.05, exploration=tq.exploration.Uniform()),
            lambda steps: lambda: by_hand.blackjack(steps),
            ours(blackjack, 1, "q", 1, step=0.05, exploration=tq.exploration.Uniform()),
            ours(blackjack, 1, "empirical", 1),
        ],
        "live Mountain Car": [
            ours(car, 1, "q", by_hand.GAMMA, train=UNRECORDED, **TILE_CODING),
            lambda steps: lambda: by_hand.TileCoder("MountainCar-v0", 0).train(steps),
            ours(car, 1, "q", by_hand.GAMMA, **TILE_CODING),
            ours(car, 1, "relsarsa_lambda", 0.999),
        ],
    }
    for name, jobs in cells.items():
        fused, python, recorded = (1 / rate for rate in rates(jobs[:3], 1, duration=0.4, rounds=21))
        default = median_seconds(lambda job=jobs[3]: job(100_000)()) * 10  # a whole job, with its solves
        row(name, fused, python, python / fused, recorded, default)
    print()
    header("act and update, one run", "µs")
    table = tq.Space(500, 6)
    agents = {
        "`QLearning`, fixed gain": (tq.QLearning(table, 0.99, **PLAIN), 7),
        "`RelativeQ`": (tq.RelativeQ(table, 0.99), 7),
        "`EmpiricalQ`": (tq.EmpiricalQ(table, 0.99), 7),
        "`RelativeSarsaLambda`, on tiles": (tq.RelativeSarsaLambda(car, 0.99), car.space.bounds.mean(0)),
    }
    for name, (agent, state) in agents.items():

        def loop(agent: Any = agent, state: Any = state) -> None:
            for _ in range(100_000):
                agent.update(state, agent.act(state), 1.0, state)

        row(name, 10 * median_seconds(loop, 5))
