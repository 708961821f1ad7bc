"""A model's outcomes, as arrays in the order of the pairs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchq.hints import Floats, Ints, Numbers
from torchq.kernel.compiler import jit


class Outcomes(NamedTuple):
    """What can follow each state and action, with one entry per outcome.

    Pair `state * n_actions + action` owns the entries `offsets[pair]` to `offsets[pair + 1]`.
    """

    offsets: Ints
    probability: Floats
    reward: Floats  # to be maximised
    next_state: NDArray[np.int32]
    landing: NDArray[np.int32]  # next_state, or n_states (the end state) where the outcome terminates

    @property
    def pair(self) -> Ints:
        """The pair that each outcome belongs to."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def mean(self, values: Numbers) -> Floats:
        """Each pair's expectation of a value per outcome; 0 for an inadmissible pair."""
        means = np.zeros(len(self.offsets) - 1)
        listed = self.offsets[1:] > self.offsets[:-1]
        means[listed] = np.add.reduceat(self.probability * values, self.offsets[:-1][listed])
        return means

    def targets(self, values: Floats, gamma: float) -> Floats:
        """Each outcome's r + gamma * V(landing). `values` covers the states and, last, the end state."""
        return self.reward + gamma * values[self.landing]

    def mean_rewards(self) -> Floats:
        """Each pair's expected reward: exact where all outcomes pay the same, and 0 where they cancel to rounding."""
        return _mean_rewards(self.offsets, self.probability, self.reward)


@jit
def _mean_rewards(offsets: Ints, probability: Floats, reward: Floats) -> Floats:
    means = np.zeros(len(offsets) - 1)
    for pair in range(len(means)):
        first = np.uint64(offsets[pair])
        last = np.uint64(offsets[pair + 1])
        total = 0.0
        size = 0.0
        varies = False
        for outcome in range(first, last):
            total += probability[outcome] * reward[outcome]
            size += probability[outcome] * abs(reward[outcome])
            varies |= reward[outcome] != reward[first]
        if abs(total) > (last - first) * np.finfo(np.float64).eps * size:
            means[pair] = total if varies else reward[first]
    return means
