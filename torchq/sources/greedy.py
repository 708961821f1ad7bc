"""Measures what the greedy policies earn, as training goes."""

from collections.abc import Callable

import numpy as np
import torch

from torchq.engine.playing import Played
from torchq.hints import Floats
from torchq.kernel import fold_in
from torchq.protocols import Learner, Session

EPISODE_STEPS = 1000  # where an episode is cut, if the source has no time limit
SHORTEST_PLAY = 200  # steps, where no episode has ever ended
MOST_EPISODES = 1000  # of each run, at one point
SHARE = 0.05  # of the samples since the last point, which are played
MEASURING_STREAM = -(2**48)  # for `fold_in`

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

    def measure(self, episodes_have_ended: bool) -> dict[str, Floats]:
        """[runs] values of `History`'s "greedy_return" and "greedy_reward"."""
        steps = self.learner.steps
        budget = max(1, int(SHARE * (steps - self.last) * self.samples_per_step))
        self.last = steps
        self.has_episodes |= episodes_have_ended
        cut_at = (self.time_limit or EPISODE_STEPS) if self.has_episodes else max(budget, SHORTEST_PLAY)
        keys = fold_in(self.keys, MEASURING_STREAM - steps)
        played = self.play(self.learner, keys, min(budget, MOST_EPISODES), cut_at, budget)
        self.has_episodes |= bool(played.ended.any())
        return {
            "greedy_return": played.totals.mean(1) if self.has_episodes else np.full(len(keys), np.nan),
            "greedy_reward": played.totals.sum(1) / played.lengths.sum(1),
        }
