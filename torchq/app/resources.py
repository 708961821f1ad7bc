"""How large a job is by default, and how many cores it takes."""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

import filelock
import threadpoolctl
import torch

from torchq.algorithms.agent import Agent
from torchq.app.build import Problem
from torchq.app.settings import Options
from torchq.data.log import Log
from torchq.kernel.parts import tensors
from torchq.mdp.model import MDP

RUNS, STEPS = 1000, 1_000_000
WORK = 1e10  # updates of a small table: about 20 s on two cores
MEMORY = 5e8  # bytes for all runs
FEW_RUNS = 10
LIVE_RUNS, LIVE_STEPS, LIVE_FEATURE_STEPS = 4, 100_000, 20_000


def sizes(options: Options, agent: Agent, source: Problem) -> tuple[int, int]:
    """Runs and steps. The defaults depend on the problem alone, not on the machine or on each other."""
    runs, steps = _default_sizes(agent, source, options["sampling"])
    return runs if options["runs"] == "auto" else options["runs"], steps if options["steps"] == "auto" else options[
        "steps"
    ]


def _default_sizes(agent: Agent, source: Problem, sampling: str) -> tuple[int, int]:
    if isinstance(source, Log):
        return 1, len(source.replayed.state)
    if not isinstance(source, MDP):
        return LIVE_RUNS, LIVE_STEPS if agent.space.finite else LIVE_FEATURE_STEPS
    size = sum(tensor.nbytes for _, tensor, saved in tensors(agent.parts()) if saved) / agent.runs
    step = agent.parts().cost() * (
        agent.space.n_pairs if sampling == "sync" else 1 + 4 * (size > 2**16) + 10 * (size > 2**20)
    )
    steps = min(STEPS, max(1000, WORK / (RUNS * step))) if sampling == "sync" else STEPS
    runs = max(1, min(RUNS, MEMORY / size, max(FEW_RUNS, WORK / (steps * step))))
    return _rounded(runs), _rounded(min(steps, max(100, WORK / (runs * step))))


def _rounded(count: float) -> int:
    """Down to 1, 2 or 5 times a power of ten."""
    unit = 10 ** math.floor(math.log10(count) + 1e-9)
    return max(digit * unit for digit in (1, 2, 5) if digit * unit <= count * (1 + 1e-9))


@contextlib.contextmanager
def cores(options: Options, launcher: str, sweep: Path | None) -> Iterator[None]:
    """Keeps a job to its share of the cores.

    Ray and Slurm say what that is. Launchers that start every job at once on this machine do not, so
    there each job waits for a free slot.
    """
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(allowed, int(os.environ.get("SLURM_CPUS_PER_TASK", torch.get_num_threads())))
    crowded = sweep and launcher.endswith(("LocalLauncher", "JoblibLauncher"))
    if options["threads"] != "auto" or crowded:
        threads = (
            max(1, allowed // options["shards"] * (options["shards"] > 1))
            if options["threads"] == "auto"
            else options["threads"]
        )
    torch.set_num_threads(min(threads, allowed))
    with contextlib.ExitStack() as stack:
        if sweep and crowded:
            stack.callback(_free_slot(sweep, max(1, allowed // threads)).release)
        stack.enter_context(threadpoolctl.threadpool_limits(min(threads, allowed)))
        yield


def _free_slot(folder: Path, count: int) -> filelock.BaseFileLock:
    while True:
        for slot in range(count):
            with contextlib.suppress(filelock.Timeout):
                lock = filelock.FileLock(folder / f".slot{slot}")
                lock.acquire(blocking=False)
                return lock
        time.sleep(0.1)
