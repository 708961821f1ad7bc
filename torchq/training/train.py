"""The training driver."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.data.log import Log
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.training.backends import loop_for
from torchq.training.live import Environment, Live
from torchq.training.record import Gauge, History, recording_steps
from torchq.training.sources import Replaying, Simulation, Source

CHUNK_SECONDS = 0.2  # between two chances to show progress or answer Ctrl-C


def train(
    agent: Agent,
    source: MDP | Log | Environment,
    steps: int | None = None,
    *,
    seed: int | None = None,
    sampling: str | None = None,
    backend: str = "auto",
    record: bool = True,
    history: History | None = None,
    progress: Callable[[History], None] | None = None,
) -> History:
    """Trains every run for `steps` more steps, from where the agent stands.

    The result depends only on the seed and the total number of steps, not on how they are split.
    After Ctrl-C the agent is whole, and can be saved or trained further.

    Args:
        source: a model, a log (whose rows are replayed in order; all of them by default), or a live environment.
        seed: by default the agent's last, at first 0.
        sampling: "trajectory", or "sync" to update every pair at each step. By default the agent's last.
        backend: "fused", "torch", or "auto" for the fused loop wherever there is one.
        record: whether to measure the errors, which takes the model's exact solution.
        history: an earlier one to continue.
        progress: called a few times a second, when the agent is whole.
    """
    if not isinstance(agent, Agent):
        raise InputError(f"train takes an agent first, such as tq.RelativeQ(mdp, gamma); got {type(agent).__name__}")
    rows = len(source.usable.state) if isinstance(source, Log) else None
    until = agent.steps + checks.whole(
        "steps" if rows is None else "steps, each of which replays a row of the log,",
        rows if steps is None else steps,
        0,
        rows or 2**47 - agent.steps,
    )
    history = History(agent.runs) if history is None else history
    with contextlib.closing(
        _open(agent, source, sampling or agent.sampling, agent.seed if seed is None else seed, loop_for(agent, backend))
    ) as opened:
        if record and isinstance(source, MDP):
            opened.gauge = Gauge.where_possible(agent, agent.problem(source), history)
        history.backend = opened.loop_type.name
        _drive(agent, opened, until, record, history, progress)
    return history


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
    agent: Agent, source: Source, until: int, record: bool, history: History, progress: Callable[[History], None] | None
) -> None:
    chunk = (
        1
        if source.loop_type.name == "torch" or isinstance(source, Live)
        else max(1, int(1e7 / (agent.runs * source.updates_per_step * agent.parts().cost())))
    )
    for point in recording_steps(agent.steps, until, agent.steps_per_sweep):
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
                if done + count == (point if record else until):
                    history.add(point, source.measure())
            if count == chunk:
                chunk = max(1, min(10 * chunk, int(chunk * CHUNK_SECONDS / max(elapsed, 1e-6))))
            if progress:
                progress(history)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """Delays Ctrl-C and SIGTERM until the tables and the step count agree again."""
    arrived: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    held = [number for number in (signal.SIGINT, signal.SIGTERM) if main and callable(signal.getsignal(number))]
    handlers = {number: signal.signal(number, lambda number, _: arrived.append(number)) for number in held}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if arrived:
        signal.raise_signal(arrived[0])
