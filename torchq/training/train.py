"""The training driver."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.data.log import Log
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.training.backends import loop_for
from torchq.training.live import Environment, Live
from torchq.training.record import History, recording_steps
from torchq.training.sources import Replaying, Simulation, Source

CHUNK_SECONDS = 0.2  # between two chances to show progress or answer Ctrl-C
# Submitit ends a job that Slurm preempts with SIGUSR2, or with SIGUSR1 if it is told to.
STOPPING_SIGNALS = [sent for sent in signal.Signals if sent.name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")]


def train(
    agent: Agent,
    source: MDP | Log | Environment,
    steps: int | None = None,
    *,
    seed: int | None = None,
    sampling: str | None = None,
    backend: str = "auto",
    record: bool | Sequence[int] = True,
    history: History | None = None,
    progress: Callable[[History], None] | None = None,
) -> History:
    """Trains every run for `steps` more steps, from where the agent stands.

    The result depends only on the seed and the total number of steps, not on how they are split.
    After Ctrl-C the agent is whole, and can be saved or trained further.

    Args:
        source: a model, a live environment, or a log. A log's rows are replayed in order, from where the agent
            stopped in it, and by default to its end.
        seed: by default the agent's last, at first 0.
        sampling: "trajectory", or "sync" to update every pair at each step. By default the agent's last.
        backend: "fused", "torch", or "auto" for the fused loop wherever there is one.
        record: whether to measure the errors, which takes the model's exact solution; or the step counts at which to.
        history: an earlier one to continue.
        progress: called a few times a second, when the agent is whole.
    """
    if not isinstance(agent, Agent):
        raise InputError(f"train takes an agent first, such as tq.RelativeQ(mdp, gamma); got {type(agent).__name__}")
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function that takes the history; got {progress!r}")
    if np.ndim(record) == 0 and record in (None, 0, 1):
        record = bool(record)
    until = agent.steps + _checked_steps(agent, source, steps)
    recorded = _recorded_steps(agent, until, record)
    history = History(agent.runs) if history is None else history
    with contextlib.closing(
        _open(agent, source, sampling or agent.sampling, agent.seed if seed is None else seed, loop_for(agent, backend))
    ) as opened:
        if record is not False and isinstance(opened, Simulation):
            opened.record_in(history)
        history.backend = opened.loop_type.name
        _drive(agent, opened, until, recorded, history, progress)
    return history


def _checked_steps(agent: Agent, source: Any, steps: Any) -> int:
    if not isinstance(source, Log):
        return checks.whole("steps", steps, 0, 2**47 - agent.steps)
    rows = len(source.replayed.state)
    if steps is None:
        return rows - Replaying.next_row(agent, source)
    return checks.whole("steps, each of which replays a row of the log,", steps, 0, rows)


def _recorded_steps(agent: Agent, until: int, record: Any) -> set[int]:
    if isinstance(record, bool):
        return set(recording_steps(agent.steps, until, agent.steps_per_sweep)) if record else {until}
    points = checks.array("record", record)
    if points.ndim != 1:
        raise InputError(f"record must be True, False or a list of step counts; got {record!r}")
    return {checks.whole("each step in record", point, agent.steps + 1, until) for point in points.tolist()}


def _open(agent: Agent, source: Any, sampling: str, seed: int, loop_type: Any) -> Source:
    if not isinstance(source, MDP | Log | Environment):
        raise InputError(f"train takes an MDP, a Log or a tq.Environment; got {type(source).__name__}")
    if not isinstance(source, MDP) and sampling == "sync":
        raise InputError(
            "synchronous sampling needs a model; a log or a live environment gives one transition at a time"
        )
    if isinstance(source, MDP):
        source = agent.problem(source)
        agent.adopt(source)
    else:
        agent.adopt(agent.view(source.space), "the log" if isinstance(source, Log) else "the environment")
    agent.use(sampling, seed)
    kind: Any = Simulation if isinstance(source, MDP) else Replaying if isinstance(source, Log) else Live
    return kind(agent, loop_type, source)


def _drive(
    agent: Agent,
    source: Source,
    until: int,
    recorded: set[int],
    history: History,
    progress: Callable[[History], None] | None,
) -> None:
    chunk = (
        1
        if source.loop_type.name == "torch" or isinstance(source, Live)
        else max(1, int(1e7 / (agent.runs * source.updates_per_step * agent.parts().cost())))
    )
    for point in sorted(recorded.union(recording_steps(agent.steps, until, agent.steps_per_sweep))):
        while (done := agent.steps) < point:
            source.ready()
            count, started = min(chunk, point - done, (agent.next_pause() or point) - done), time.perf_counter()
            with _signals_held():
                source.advance(done + count)
                elapsed = time.perf_counter() - started
                history.seconds += elapsed
                history.updates += count * agent.runs * source.updates_per_step
                if done + count == point:
                    source.watch.check()
                if done + count in recorded:
                    history.add(point, source.measure())
            if count == chunk:
                chunk = max(1, min(10 * chunk, int(chunk * CHUNK_SECONDS / max(elapsed, 1e-6))))
            if progress:
                progress(history)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """Delays the signals that stop a job until the tables and the step count agree again."""
    arrived: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    held = [number for number in STOPPING_SIGNALS if main and callable(signal.getsignal(number))]
    handlers = {number: signal.signal(number, lambda number, _: arrived.append(number)) for number in held}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if arrived:
        signal.raise_signal(arrived[0])
