"""Measures what the greedy policies earn, as training goes."""

from collections.abc import Callable

import numpy as np
import torch

from torchq.engine.playing import Played
from torchq.hints import Floats
from torchq.kernel import fold_in
from torchq.protocols import Learner, Session

EPISODE_STEPS = 1000  # where an episode is cut, if the source has no time limit
PATIENCE = 3  # times the mean length of the episodes in training, if that is more
SHORTEST_PLAY = 200  # steps, where no episode has ever ended
MOST_EPISODES = 1000  # of each run, at one point
SHARE = 0.05  # of the samples since the last point, which are played
MEASURING_STREAM = -(2**48)  # for `fold_in`
SOME_WERE_CUT = (
    "At some recorded points a greedy episode did not end. It was cut after 1,000 steps, or three times the length of "
    "those in training, and counts with its return so far."
)

Play = Callable[[Learner, torch.Tensor, int, int, float], Played]


class GreedyMeter:
    """Each run plays at least one episode at each point, in a copy of its own, so training is not disturbed."""

    def __init__(self, play: Play, learner: Learner, session: Session, time_limit: int | None) -> None:
        self.play = play
        self.learner = learner
        self.keys = session.keys.cpu()
        self.samples_per_step = session.problem.n_pairs if session.synchronous else 1
        self.time_limit = time_limit
        self.has_episodes = time_limit is not None
        self.last = learner.steps
        self.patience = EPISODE_STEPS
        self.notes: list[str] = []

    def measure(self, episode_length: float) -> dict[str, Floats]:
        """[runs] values of `History`'s two greedy measures. The length is 0 if no episode has ended in training."""
        steps = self.learner.steps
        budget = max(1, int(SHARE * (steps - self.last) * self.samples_per_step))
        self.last = steps
        self.has_episodes |= episode_length > 0
        self.patience = max(self.patience, int(PATIENCE * episode_length))
        cut_at = (self.time_limit or self.patience) if self.has_episodes else max(budget, SHORTEST_PLAY)
        keys = fold_in(self.keys, MEASURING_STREAM - steps)
        played = self.play(self.learner, keys, min(budget, MOST_EPISODES), cut_at, budget)
        self.has_episodes |= bool(played.ended.any())
        if self.has_episodes and not played.ended.all():
            self.notes = [SOME_WERE_CUT]
        return {
            "greedy_return": played.totals.mean(1) if self.has_episodes else np.full(len(keys), np.nan),
            "greedy_reward": played.totals.sum(1) / played.lengths.sum(1),
        }
