"""The calls around training: update, predict, solve and fit."""

import functools
import tempfile
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import torch

import torchq as tq
from benchmarks.timing import header, median_seconds, row, seconds

GAMMA = 0.9999


def calls() -> None:
    header("call", "milliseconds")
    mdp = tq.problems.garnet(30, 4, 5, seed=21)
    for runs in 1000, 100_000:
        agent = tq.RelativeQ(mdp, GAMMA, runs=runs)
        state = torch.arange(runs) % 30
        row(f"update, {runs:,} runs", 1e3 * median_seconds(functools.partial(agent.update, state, 1, 0.5, state), 50))
    for states in 6, 250, 750:
        mdp = tq.problems.garnet(states, 4, 5, seed=22)
        agent = tq.RelativeQ(mdp, GAMMA)
        row(
            f"predict, {4 * states:,} pairs",
            1e3 * seconds(lambda agent=agent, mdp=mdp: tq.theory.predict(agent, mdp).covariance),
        )


def solvers() -> None:
    """QuantEcon's policy iteration is tried only on the queue: on the garnet its sparse LU fills in and does
    not finish.
    """
    from quantecon.markov import DiscreteDP

    header("100,000 states", "tq.solve (s)", "residual", "QuantEcon's best (s)", "its method", "its error", "speed-up")
    for name, make, method in [
        ("garnet 5 actions, 8 outcomes", lambda size: tq.problems.garnet(size, 5, 8, seed=51), "mpi"),
        ("queue", tq.problems.queue, "pi"),
    ]:
        for size in 1000, 100_000:  # the first compiles both
            mdp = make(size)
            transitions = mdp.transitions()[:, :-1]
            transitions.sum_duplicates()
            peer = DiscreteDP(mdp.mean_reward, transitions, GAMMA, *np.divmod(np.arange(mdp.n_pairs), mdp.n_actions))
            mine = float(np.median([seconds(functools.partial(tq.solve, make(size), GAMMA)) for _ in range(3)]))
            theirs = median_seconds(functools.partial(peer.solve, method))
        exact = tq.solve(mdp, GAMMA)
        row(
            name,
            mine,
            exact.residual,
            theirs,
            method,
            float(np.abs(peer.solve(method).v - mdp.sign * exact.v.numpy()).max()),
            theirs / mine,
        )


def logs() -> None:
    header(
        "1e7 rows of CSV",
        "DuckDB alone reads (s)",
        "Log.load (s)",
        "fit (s)",
        "intervals (s)",
        "fit / load",
        "all / DuckDB",
    )
    random = np.random.default_rng(0)
    rows = 10**7
    for states in 20, 2000:
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "log.csv")
            state = random.integers(states, size=rows)
            columns = {
                "state": state,
                "action": random.integers(4, size=rows),
                "reward": random.normal(size=rows).round(3),
            }
            database = duckdb.connect()
            database.execute("SET enable_progress_bar = false")
            database.register("log", columns | {"next_state": (state + random.integers(-5, 6, size=rows)) % states})
            database.table("log").write_csv(path)
            reading = seconds(lambda path=path, database=database: database.read_csv(path).fetchnumpy())
            loading, fitting, bounding = _fit_times(path)
            row(
                f"{states:,} states",
                reading,
                loading,
                fitting,
                bounding,
                (fitting + bounding) / loading,
                (loading + fitting) / reading,
            )


def _fit_times(path: str) -> list[float]:
    made: list[Any] = []
    stages = lambda: tq.Log.load(path), lambda: tq.fit(made[0], GAMMA), lambda: made[1].advantage_interval()
    return [seconds(lambda stage=stage: made.append(stage())) for stage in stages]
