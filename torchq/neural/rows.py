"""Transitions as rows of numbers, which is how a network's replay memory, a log and a user's minibatch all hold them.

A row has the action, the reward to be maximised, whether it terminated, the observation, the next observation, and then
a penalty for each action and for each next action: -inf if it is not allowed, and else 0.
A finite state's observation is its number.
"""

from typing import NamedTuple

import numpy as np

from torchq.hints import Flags, Floats, Ints
from torchq.kernel import Array, Num, Part, index

ACTION = 0
REWARD = 1
TERMINATED = 2
OBSERVATION = 3


class Transitions(NamedTuple):
    """Checked ones, along any leading axes."""

    observation: Floats  # [..., coordinates]
    action: Ints
    reward: Floats
    next_observation: Floats
    terminated: Flags
    allowed: Flags  # [..., actions]
    next_allowed: Flags

    def rows(self) -> Floats:
        """[..., width]. What follows a termination is ignored."""
        ended = self.terminated[..., None]
        return np.concatenate(
            [
                np.stack([self.action, self.reward, self.terminated], -1),
                self.observation,
                np.where(ended, self.observation, self.next_observation),
                np.where(self.allowed, 0, -np.inf),
                np.where(self.next_allowed | ended, 0, -np.inf),
            ],
            -1,
            dtype=np.float64,
        )


def width(coordinates: int, actions: int) -> int:
    """That of a row."""
    return OBSERVATION + 2 * (coordinates + actions)


class Rows(Part):
    """A ring of rows for each run, or one table that all runs share."""

    table: Array  # [room, runs or 1, width]
    counts: Array  # [runs or 1]: how many were ever written

    def owner(self, run: Num) -> Num:
        """The run's place along the second axis."""
        return index(run % len(self.counts))

    def held(self, run: Num) -> Num:
        """How many rows the run has."""
        return min(self.counts[self.owner(run)], len(self.table))
