"""What one GPU thread does. Nothing here names CUDA, so tests run it on the CPU too."""

from typing import Any, NamedTuple

from torchq.engine.samplers import Moment
from torchq.kernel.bits import branch, mix, tick, word
from torchq.kernel.compiler import shared
from torchq.kernel.primitives import index

LOOK, VISIT = 1, 2


class Launch(NamedTuple):
    done: int
    until: int
    workers: int  # threads per run
    phases: int  # of a sweep: LOOK, VISIT or both


def barrier() -> None:
    """Waits for the block's other threads. The device supplies it."""
    raise NotImplementedError


@shared
def walk(thread: int, rule: Any, sampler: Any, keys: Any, shelf: Any, launch: Launch) -> None:
    """A thread per run. It touches only its run's rows, in which a state's actions lie side by side."""
    if thread < len(keys):
        key = word(keys[index(thread)])
        for time in range(launch.done + 1, launch.until + 1):
            now = Moment(thread, time, mix(key + tick(time)))
            sampler.advance(rule, now, sampler.aim(rule, now))


@shared
def sweep(thread: int, rule: Any, sampler: Any, keys: Any, shelf: Any, launch: Launch) -> None:
    """A run's workers share its states, then its pairs.

    They are one thread, one block, or (a phase per launch) several blocks.
    """
    run, worker, waits = (
        thread // launch.workers,
        thread % launch.workers,
        launch.workers > 1 and launch.phases == LOOK | VISIT,
    )
    if run < len(keys):
        for time in range(launch.done + 1, launch.until + 1):
            now = Moment(run, time, mix(word(keys[index(run)]) + tick(time)))
            like = sampler.example(rule, now)
            if launch.phases & LOOK:
                for k in range(worker, len(sampler.states), launch.workers):
                    sampler.look(rule, now, k, shelf, run)
            if waits:
                barrier()
            if launch.phases & VISIT:
                for k in range(worker, len(sampler.pairs), launch.workers):
                    sampler.visit(rule, now, k, branch(now.bits, k), shelf, run, like)
            if waits:
                barrier()
