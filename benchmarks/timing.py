"""Timing on a noisy machine: contenders take turns, and each one's median counts."""

import statistics
import time
from collections.abc import Callable
from typing import Any

Job = Callable[[int], Callable[[], Any]]  # given a number of steps, prepares a call that takes them


def seconds(call: Callable[[], Any]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def median_seconds(call: Callable[[], Any], rounds: int = 3) -> float:
    return statistics.median(seconds(call) for _ in range(rounds))


def rates(jobs: list[Job], updates_per_step: int, duration: float = 0.5, rounds: int = 3) -> list[float]:
    """Millions of updates per second. Each job is compiled first, then sized to last about `duration`."""
    sizes = [_sized(job, duration) for job in jobs]
    times = [[seconds(job(steps)) for job, steps in zip(jobs, sizes, strict=True)] for _ in range(rounds)]
    return [
        steps * updates_per_step / statistics.median(column) / 1e6
        for steps, column in zip(sizes, zip(*times, strict=True), strict=True)
    ]


def _sized(job: Job, duration: float) -> int:
    job(2)()
    steps = 2
    fixed = seconds(job(2))
    taken = seconds(job(steps))
    while taken < max(duration / 2, 4 * fixed):
        steps *= 8 if taken < max(duration / 20, 1.5 * fixed) else 2
        taken = seconds(job(steps))
        if taken >= duration / 2:  # again, since one stall would leave the job far too short
            taken = min(taken, seconds(job(steps)))
    return max(steps, int(steps * duration / taken))


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: Any) -> None:
    print(
        "| "
        + " | ".join(
            (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}") if isinstance(cell, float) else str(cell)
            for cell in cells
        )
        + " |",
        flush=True,
    )
