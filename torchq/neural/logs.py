"""A log as a network learns from it: in minibatches from all its rows, for as many steps as are asked for."""

import functools
import hashlib
from collections.abc import Callable

import numpy as np
import torch

from torchq import checks, memory
from torchq.errors import InputError
from torchq.hints import Flags, Floats
from torchq.mdp.space import Space
from torchq.neural import rows
from torchq.neural.session import NetworkSession
from torchq.protocols import MAX_STEPS, Collector, Learner, Recording, Session, Source
from torchq.sources.log import Log
from torchq.sources.settling import SettlingMeter

DEFAULT_STEPS = 40_000  # or one for each row, if that is more
COPIES = 3  # of the rows, while they are put together


class WholeLog(Source):
    """Its states are points of a continuous space if they look like readings, or if the learner's space is one."""

    kind = "the log"

    def __init__(self, log: Log, learners: Space | None = None) -> None:
        self.log = log
        self.ignored_columns = log.ignored_columns
        if log.has_readings() if learners is None else not learners.finite:
            self._points = log.coordinates()
            self._columns = log.columns
            bounds = self._points.min(0), self._points.max(0)
            self.space = Space(None, len(log.actions), minimize=log.minimize, actions=log.actions, bounds=bounds)
        else:
            self._points = np.arange(len(log.states), dtype=float)[:, None]
            self._columns = log.usable
            self.space = log.space

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the transitions."""
        return hashlib.sha256(self._rows(gamma=0).table.numpy()).hexdigest()

    def never_ends(self) -> bool:
        """Whether no row terminates, even at gamma = 1."""
        return not self._terminated(gamma=1).any()

    def steps_per_pass(self) -> int:
        return max(DEFAULT_STEPS, len(self._columns.state))

    def checked_steps(self, learner: Learner, steps: float | None) -> int:
        return checks.whole("steps", self.steps_per_pass() if steps is None else steps, 0, MAX_STEPS - learner.steps)

    def collector(self, learner: Learner, session: Session, recording: Recording) -> Collector:
        if not isinstance(session, NetworkSession):
            raise InputError("only a network draws minibatches from a log")
        return _Collector(session.loop_over(self._rows(learner.gamma)), learner, session, recording.measuring)

    def _terminated(self, gamma: float) -> Flags:
        return self.log.ends(self._columns, gamma) if self.space.finite else self._columns.terminated

    def _rows(self, gamma: float) -> rows.Rows:
        space = self.space
        columns = self._columns
        total = len(columns.state) if columns.counts is None else int(columns.counts.sum())
        size = 8 * COPIES * total * rows.width(self._points.shape[1], space.n_actions)
        memory.require(size, f"learning from {total:,} transitions", "leave the algorithm out, to fit the log")
        allowed = space.admissible if space.finite else np.ones((len(self._points), space.n_actions), bool)
        table = rows.Transitions(
            observation=self._points[columns.state],
            action=columns.action,
            reward=space.sign * columns.reward,
            next_observation=self._points[columns.next_state],
            terminated=self._terminated(gamma),
            allowed=allowed[columns.state],
            next_allowed=allowed[columns.next_state],
        ).rows()
        table = table if columns.counts is None else table.repeat(columns.counts, 0)
        return rows.Rows(torch.from_numpy(table)[:, None].contiguous(), torch.tensor([total]))


class _Collector(Collector):
    def __init__(self, loop: Callable[[int], None], learner: Learner, session: Session, measuring: bool) -> None:
        self.loop = loop
        self.settling = SettlingMeter(learner, session) if measuring else None

    def ready(self) -> Callable[[int], None]:
        return self.loop

    def measure(self) -> dict[str, Floats]:
        return self.settling.measure() if self.settling else {}
