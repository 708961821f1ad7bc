"""Lets a learner play in a batch of environments."""

from collections.abc import Callable

import numpy as np

from torchq.hints import Floats
from torchq.kernel import fold_in
from torchq.protocols import Collector, Learner, Observed, Session
from torchq.sources.gym.batch import EnvironmentBatch, Step
from torchq.sources.settling import SettlingMeter


class LiveCollector(Collector):
    """Each call of `train` starts new episodes, since an environment's own state cannot be saved."""

    interpreted = True

    def __init__(self, learner: Learner, session: Session, batch: EnvironmentBatch) -> None:
        self.learner = learner
        self.session = session
        self.batch = batch
        batch.reset(fold_in(session.keys.cpu(), learner.steps))
        self.masked = batch.mask is not None
        self.running_return = np.zeros(learner.runs)  # of each run's episode so far
        self.mean_return = np.full(learner.runs, np.nan)  # at the last measurement
        self.settling = SettlingMeter(learner, session)
        self._clear_sums()

    def ready(self) -> Callable[[int], None]:
        self.player = self.session.player(self.masked)
        return self._advance

    def measure(self) -> dict[str, Floats]:
        self.mean_return = np.where(self.episodes > 0, self.returns / np.maximum(self.episodes, 1), self.mean_return)
        per_step = np.where(self.steps > 0, self.rewards / np.maximum(self.steps, 1), np.nan)
        self._clear_sums()
        return {"return": self.mean_return, "reward": per_step} | self.settling.measure()

    def close(self) -> None:
        self.batch.close()

    def _advance(self, until: int) -> None:
        for _ in range(until - self.learner.steps):
            state = self.batch.state
            action = self.player.act(state, self.batch.mask).cpu().numpy().copy()
            step = self.batch.step(action)
            if step.next_mask is not None and not self.masked:
                self.masked = True
                self.ready()
            outcome = step.reward, step.next_state, step.terminated, step.truncated, step.next_mask
            self.player.update(Observed(state, action, *outcome, real=step.real))
            self._count(step)

    def _count(self, step: Step) -> None:
        earned = np.where(step.real, step.reward, 0.0)
        self.running_return += earned
        self.rewards += earned
        self.steps += step.real
        done = step.terminated | step.truncated
        if done.any():
            self.returns[done] += self.running_return[done]
            self.episodes += done
            self.running_return[done] = 0

    def _clear_sums(self) -> None:
        """Each run's sums since the last measurement."""
        self.returns, self.episodes, self.rewards, self.steps = np.zeros((4, self.learner.runs))
