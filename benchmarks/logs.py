"""Loading and fitting a long log, against a bare read of the same file."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

import torchq as tq
from benchmarks.timing import header, row, seconds

GAMMA = 0.9999
ROWS = 10**7
Database = duckdb.DuckDBPyConnection


def logs() -> None:
    header(
        "1e7 rows of CSV",
        "DuckDB alone reads (s)",
        "Log.load (s)",
        "fit (s)",
        "policy and its gain (s)",
        "intervals for the pairs (s)",
        "up to the gain / DuckDB",
    )
    tq.fit(tq.simulate(tq.problems.garnet(600, 4, 5), None, 10**5), GAMMA).improvement()  # compiles
    for states in 20, 2000:
        _measure(f"{states:,} states", functools.partial(_write_transitions, states))
    _measure("100,000 ids by date, shuffled", functools.partial(_write_histories, 10**5, ""))
    _measure("1,000,000 text ids by date, shuffled", functools.partial(_write_histories, 10**6, "C"))


def _measure(name: str, write: Callable[[Database, str], None]) -> None:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        path = str(Path(folder) / "log.csv")
        database.execute("SET enable_progress_bar = false")
        write(database, path)
        reading = seconds(lambda: database.read_csv(path).fetchnumpy())
        loading, fitting, advising, bounding = _fit_times(path)
    row(name, reading, loading, fitting, advising, bounding, (loading + fitting + advising) / reading)


def _random_rows(random: np.random.Generator, states: int) -> dict[str, np.ndarray]:
    return {
        "state": random.integers(states, size=ROWS),
        "action": random.integers(4, size=ROWS),
        "reward": random.normal(size=ROWS).round(3),
    }


def _write_transitions(states: int, database: Database, path: str) -> None:
    random = np.random.default_rng(0)
    columns = _random_rows(random, states)
    next_state = (columns["state"] + random.integers(-5, 6, size=ROWS)) % states
    database.register("log", columns | {"next_state": next_state})
    database.table("log").write_csv(path)


def _write_histories(ids: int, prefix: str, database: Database, path: str) -> None:
    random = np.random.default_rng(0)
    number, day = np.divmod(random.permutation(ROWS), ROWS // ids)
    database.register("log", _random_rows(random, 20) | {"number": number, "day": day})
    columns = f"'{prefix}' || number AS id, DATE '2020-01-01' + day::INTEGER AS date, state, action, reward"
    database.table("log").project(columns).write_csv(path)


def _fit_times(path: str) -> list[float]:
    made: list[Any] = []
    stages = [
        lambda: tq.Log.load(path),
        lambda: tq.fit(made[0], GAMMA),
        lambda: made[1].improvement(),
        lambda: made[1].advantage_interval(),
    ]
    return [seconds(lambda stage=stage: made.append(stage())) for stage in stages]
