"""How large a job is by default, and how many cores it takes."""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import filelock
import threadpoolctl
import torch

from torchq.algorithms.agent import Agent
from torchq.app.jobs.build import Trainable
from torchq.app.jobs.choosing import BYTES_PER_OUTCOME, COUNTS_MEMORY
from torchq.app.settings.schema import Settings, unless_auto
from torchq.kernel.parts import tensors
from torchq.neural.deep_q import DeepQ
from torchq.protocols import Source
from torchq.sources.simulator.simulator import Simulator

RUNS = 1000
STEPS = 1_000_000
WORK = 1e10  # updates of a small table: about 20 s on two cores
MEMORY = 5e8  # bytes for all runs
COUNTED_RUNS = 100  # each is solved at every recorded point
FEW_RUNS = 10
FEW_SWEEPS = 1000
FEWEST_STEPS = 100
SLOWDOWNS = {2**20: 15, 2**16: 5}  # of a trajectory, once a run has more than so many bytes and outgrows a cache
LIVE_RUNS = 4
LIVE_STEPS = 100_000
SIMULATED_RUNS = 8
SIMULATED_SAMPLES = 10_000_000  # on finite states
NETWORK_STEPS = 150_000
ROUNDING = 1e-9
SLOT_WAIT = 0.1  # seconds


class Size(NamedTuple):
    """How much a job trains."""

    runs: int
    steps: int


def size(settings: Settings, agent: Trainable, source: Source) -> Size:
    """The defaults depend on the problem alone, not on the machine or on each other. Runs are per setting."""
    default = _default_size(agent, source, settings.sampling == "sync")
    each = default.runs if agent.runs == 1 else max(min(default.runs, FEW_RUNS), _rounded(default.runs / agent.runs))
    return Size(unless_auto(settings.runs, each), unless_auto(settings.steps, default.steps))


def _default_size(agent: Trainable, source: Source, synchronous: bool) -> Size:
    rows = source.steps_per_pass()
    if rows is not None:
        return Size(1, rows)
    if isinstance(agent, DeepQ):
        return Size(SIMULATED_RUNS, NETWORK_STEPS)
    if source.model is None:
        return _size_with_no_model(agent, source, synchronous)
    rule = agent.rule_state.parts
    run_bytes = sum(tensor.nbytes for _, tensor, saved in tensors(rule) if saved) / agent.runs
    if synchronous:
        step_cost = rule.cost() * agent.space.n_pairs
        steps = min(STEPS, max(FEW_SWEEPS, WORK / (RUNS * step_cost)))
    else:
        step_cost = rule.cost() * next((factor for least, factor in SLOWDOWNS.items() if run_bytes > least), 1)
        steps = STEPS
    runs = max(1, min(RUNS, MEMORY / run_bytes, max(FEW_RUNS, WORK / (steps * step_cost))))
    if agent.resolved.options.counts_outcomes():
        outcomes = min(agent.space.n_pairs * (agent.space.n_states + 1), math.inf if synchronous else steps)
        runs = max(1, min(runs, COUNTED_RUNS, COUNTS_MEMORY / BYTES_PER_OUTCOME / outcomes))
    return Size(_rounded(runs), _rounded(min(steps, max(FEWEST_STEPS, WORK / (runs * step_cost)))))


def _size_with_no_model(agent: Agent, source: Source, synchronous: bool) -> Size:
    space = agent.space
    if not (isinstance(source, Simulator) and source.compiled and agent.resolved.layout.compiled):
        return Size(LIVE_RUNS, _rounded(max(1, LIVE_STEPS / space.n_pairs)) if synchronous else LIVE_STEPS)
    samples = min(SIMULATED_SAMPLES if space.finite else STEPS, WORK / SIMULATED_RUNS / agent.rule_state.parts.cost())
    steps = max(FEWEST_STEPS, samples / space.n_pairs) if synchronous else samples
    runs = min(SIMULATED_RUNS, COUNTS_MEMORY / sum(buffer.nbytes for buffer in agent.buffers()) * agent.runs)
    if agent.resolved.options.counts_outcomes():
        outcomes = min(space.n_pairs * (space.n_states + 1), steps * space.n_pairs if synchronous else steps)
        runs = min(runs, COUNTS_MEMORY / BYTES_PER_OUTCOME / outcomes)
    return Size(max(1, int(runs)), _rounded(steps))


def _rounded(count: float) -> int:
    """Down to 1, 2 or 5 times a power of ten."""
    unit = 10 ** math.floor(math.log10(count) + ROUNDING)
    return max(digit * unit for digit in (1, 2, 5) if digit * unit <= count * (1 + ROUNDING))


@contextlib.contextmanager
def cores(settings: Settings, launcher: str, sweep: Path | None) -> Iterator[None]:
    """Keeps a job to its share of the cores.

    Ray and Slurm say what that is. Launchers that start every job at once on this machine do not, so
    there each job waits for a free slot.
    """
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    crowded = sweep is not None and launcher.endswith(("LocalLauncher", "JoblibLauncher"))
    if crowded:
        share = max(1, allowed // settings.shards) if settings.shards > 1 else 1
    else:
        share = int(os.environ.get("SLURM_CPUS_PER_TASK", torch.get_num_threads()))
    threads = min(allowed, unless_auto(settings.threads, share))
    torch.set_num_threads(threads)
    with contextlib.ExitStack() as stack:
        if sweep and crowded:
            stack.callback(_free_slot(sweep, allowed // threads).release)
        stack.enter_context(threadpoolctl.threadpool_limits(threads))
        yield


def _free_slot(folder: Path, count: int) -> filelock.BaseFileLock:
    while True:
        for slot in range(count):
            with contextlib.suppress(filelock.Timeout):
                lock = filelock.FileLock(folder / f".slot{slot}")
                lock.acquire(blocking=False)
                return lock
        time.sleep(SLOT_WAIT)
