"""Replays recorded transitions."""

from collections.abc import Callable

import numpy as np
import torch

from torchq.engine.samplers import Replay
from torchq.hints import ArrayLike, Floats
from torchq.mdp.columns import Columns
from torchq.protocols import Collector, Learner, Session
from torchq.sources.settling import SettlingMeter


def next_row(learner: Learner, fingerprint: int, rows: int) -> int:
    """Where the learner stopped in the log with this fingerprint; 0 if it was last in another."""
    last, row = learner.replay.tolist()
    return row % rows if last == fingerprint else 0


class ReplayCollector(Collector):
    """Every run reads the rows in order, from where the learner stopped in them, and starts again after the last."""

    def __init__(self, learner: Learner, session: Session, rows: Columns, fingerprint: int, measuring: bool) -> None:
        space = session.problem
        self.learner = learner
        self.session = session
        self.fingerprint = fingerprint
        self.settling = SettlingMeter(learner, session) if measuring else None
        self.length = len(rows.state)
        self.largest_reward = max(rows.reward.max(), -rows.reward.min())
        self.start = learner.steps - next_row(learner, fingerprint, self.length)  # the step count before row 0
        self.sampler = Replay(
            state=_tensor(rows.state),
            action=_tensor(rows.action if space.n_actions > 1 else np.zeros_like(rows.action)),
            reward=_tensor(space.sign * rows.reward),
            landing=_tensor(np.where(rows.terminated, space.n_states, rows.next_state)),
            cut=_tensor(np.append(rows.next_state[:-1] != rows.state[1:], True)),
            end=space.n_states,
            first_time=self.start + 1,
        )

    def ready(self) -> Callable[[int], None]:
        loop = self.session.loop(self.sampler, self.largest_reward)

        def advance(until: int) -> None:
            loop(until)
            row = (until - self.start) % self.length
            self.learner.replay.copy_(torch.tensor([self.fingerprint if row else 0, row]))

        return advance

    def measure(self) -> dict[str, Floats]:
        return self.settling.measure() if self.settling else {}


def _tensor(column: ArrayLike) -> torch.Tensor:
    return torch.from_numpy(np.require(column, requirements=["C", "W"]))
