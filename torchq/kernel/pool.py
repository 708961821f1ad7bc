"""Runs compiled calls, which release the GIL, on several threads."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import torch

SMALL_JOB = 50_000  # updates for which waking threads costs more than it saves


def in_parallel[Result](calls: Sequence[Callable[[], Result]]) -> list[Result]:
    """Makes the first call on this thread, and the others on the pool."""
    jobs = [_pool(os.getpid()).submit(call) for call in calls[1:]]
    try:
        first = calls[0]()
    finally:
        wait(jobs)  # even after an error, no thread may go on writing
    return [first, *(job.result() for job in jobs)]


def shared_out[Result](
    routine: Callable[..., Result], arguments: tuple[Any, ...], count: int, work: int
) -> list[Result]:
    """Calls `routine(*arguments, first, last)` on a part of `range(count)` for each of torch's threads.

    Small `work`, counted in updates, stays on this thread.
    """
    threads = min(torch.get_num_threads(), count, 1 + work // SMALL_JOB)
    bounds = itertools.pairwise(count * k // threads for k in range(threads + 1))
    return in_parallel([functools.partial(routine, *arguments, *part) for part in bounds])


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), "torchq")
