"""What one GPU thread does. Nothing here names CUDA, so tests run it on the CPU too."""

from typing import NamedTuple

from torchq.engine.samplers import Sweep, Walk
from torchq.kernel import Array, fold_in, index
from torchq.kernel.bits import mix, tick, word
from torchq.kernel.compiler import shared
from torchq.kernel.varying import fixed
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment

LOOK = 1  # the phases of a sweep, as bit flags
VISIT = 2


class Launch(NamedTuple):
    """The steps that one launch of a kernel takes."""

    done: int
    until: int
    workers: int  # threads per run
    phases: int  # of a sweep: LOOK, VISIT or both


def barrier() -> None:
    """Waits for the block's other threads. The device supplies it."""
    raise NotImplementedError


@shared
def walk(thread: int, rule: Rule, sampler: Walk, keys: Array, lookaheads: Array, launch: Launch) -> None:
    """A thread per run. It touches only its run's rows, in which a state's actions lie side by side."""
    if thread < len(keys):
        key = word(keys[index(thread)])
        for time in range(launch.done + 1, launch.until + 1):
            sampler.step(fixed(rule, thread, time), Moment(thread, time, mix(key + tick(time))))


@shared
def sweep(thread: int, rule: Rule, sampler: Sweep, keys: Array, lookaheads: Array, launch: Launch) -> None:
    """A run's workers share its states, then its pairs.

    They are one thread, one block, or (a phase per launch) several blocks.
    """
    run = thread // launch.workers
    worker = thread % launch.workers
    waits = launch.workers > 1 and launch.phases == LOOK | VISIT
    if run < len(keys):
        for time in range(launch.done + 1, launch.until + 1):
            now = Moment(run, time, mix(word(keys[index(run)]) + tick(time)))
            own = fixed(rule, run, time)
            like = sampler.example(own, now)
            if launch.phases & LOOK:
                for k in range(worker, len(sampler.states), launch.workers):
                    sampler.look(own, now, k, lookaheads, run)
            if waits:
                barrier()
            if launch.phases & VISIT:
                for k in range(worker, len(sampler.pairs), launch.workers):
                    sampler.visit(own, now, k, fold_in(now.bits, k), lookaheads, run, like)
            if waits:
                barrier()
