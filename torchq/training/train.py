"""The training driver. It knows learners and sources only by their protocols."""

import contextlib
import functools
import time
import warnings
from collections.abc import Callable, Iterator, Sequence

from torchq import checks, interruptions
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.protocols import Collector, Learner, ReadsItsOwnWay, Recording, Session, Source
from torchq.sources.model import as_source
from torchq.training.history import History
from torchq.training.points import chosen_steps, recording_steps

CHUNK_SECONDS = 0.2  # between two chances to show progress or answer Ctrl-C
FIRST_CHUNK = 1e7  # fused updates of a table
MAX_GROWTH = 10  # from one chunk to the next


@interruptions.never_lost()
def train(
    agent: Learner,
    source: MDP | Source,
    steps: float | None = None,
    *,
    seed: int | None = None,
    sampling: str | None = None,
    backend: str = "auto",
    record: bool | int | Sequence[float] = True,
    earnings: bool | None = None,
    history: History | None = None,
    progress: bool | Callable[[History], None] | None = None,
) -> History:
    """Trains every run for `steps` more steps, from where the agent stands.

    The result depends only on the seed and the total number of steps, not on how they are split.
    After Ctrl-C the agent is whole, and can be saved or trained further.

    Args:
        source: a model, a simulator, an environment or a log. A log's rows are replayed in order, from where the agent
            stopped in it, and by default to its end. A network draws minibatches from all of them.
        seed: by default the agent's last, at first 0.
        sampling: "trajectory", or "sync" to update every pair at each step. By default the agent's last.
        backend: "fused", "torch", or "auto" for the fused loop wherever there is one.
        record: whether to measure, by solving a model or playing the greedy policy. It may be the step counts at which
            to, or a number of evenly spaced points.
        earnings: whether a trajectory in a model records its rewards, episodes and regret. By default it does if the
            points are given, or if the agent chooses its own actions.
        history: an earlier one to continue.
        progress: True for a progress bar; or a function of the history, called a few times a second, when the agent
            is whole.
    """
    if isinstance(agent, type) or not isinstance(agent, Learner):
        raise InputError(f"train takes an agent first, such as tq.RelativeQ(mdp, gamma); got {checks.type_name(agent)}")
    if not (isinstance(progress, bool | None) or callable(progress)):
        raise InputError(f"progress must be True, or a function that takes the history; got {progress!r}")
    source = as_source(source)
    if isinstance(agent, ReadsItsOwnWay):
        source = agent.as_read(source)
    until = agent.steps + source.checked_steps(agent, steps)
    chosen = chosen_steps(record, agent.steps, until)
    measuring = chosen is not None or bool(record)
    earnings = bool(chosen) or None if earnings is None else bool(checks.flags("earnings", earnings, ()))
    history = History() if history is None else history
    history.follow(agent)

    session = agent.session(source, sampling, seed, backend)
    history.minimize = session.problem.minimize
    with contextlib.ExitStack() as stack:
        stack.callback(history.ledger.close)
        collector = source.collector(agent, session, Recording(measuring, earnings, history.ledger))
        stack.callback(collector.close)
        usual = functools.partial(recording_steps, agent.steps, until, session.steps_per_sweep)
        if chosen is None:
            chosen = usual(session.recording_spacing, collector.records_early) if measuring else [until]
        history.backend = session.backend
        history.add_notes(collector.notes())
        if progress is True:
            progress = stack.enter_context(_progress_bar(agent, until))
        _drive(agent, session, collector, sorted({*chosen, *usual()}), set(chosen), history, progress or None)
    return history


@contextlib.contextmanager
def _progress_bar(learner: Learner, until: int) -> Iterator[Callable[[History], None]]:
    with warnings.catch_warnings(action="ignore"):  # that a notebook lacks widgets, and so gets text
        from tqdm.auto import tqdm

    with tqdm(total=until, initial=learner.steps, unit=" steps", unit_scale=True) as bar:
        yield lambda _: bar.update(learner.steps - bar.n)


def _drive(
    learner: Learner,
    session: Session,
    collector: Collector,
    stops: list[int],
    recorded: set[int],
    history: History,
    progress: Callable[[History], None] | None,
) -> None:
    """Trains in chunks of about `CHUNK_SECONDS`. At each stop it checks for divergence, and at some it records."""
    updates_per_step = learner.runs * collector.updates_per_step
    diverged: dict[int, str] = {}
    chunk = 1
    if session.cost is not None and not collector.interpreted:
        chunk = max(1, int(FIRST_CHUNK / (updates_per_step * session.cost)))
    for stop in stops:
        while learner.steps < stop:
            advance = collector.ready()
            done = learner.steps
            until = min(done + chunk, stop, session.next_block_end() or stop)
            started = time.perf_counter()
            with interruptions.held():  # until the tables and the step count agree again
                advance(until)
                elapsed = time.perf_counter() - started
                history.seconds += elapsed
                history.updates += (until - done) * updates_per_step
                history.ledger.follow(until)
                if until == stop:
                    diverged = session.check_divergence()
                    history.note_divergence(diverged)
                if until in recorded:
                    history.add(until, collector.measure(), diverged)
                    history.add_notes(collector.notes())
            if until - done == chunk:
                chunk = max(1, int(chunk * CHUNK_SECONDS / max(elapsed, CHUNK_SECONDS / MAX_GROWTH)))
            if progress:
                progress(history)
