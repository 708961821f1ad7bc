"""A model's outcomes, as arrays in the order of the pairs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchq.kernel.compiler import jit


class Outcomes(NamedTuple):
    """Pair `state * n_actions + action` owns the entries `offsets[pair]` to `offsets[pair + 1]`."""

    offsets: NDArray[np.int64]
    probability: NDArray[np.floating]
    reward: NDArray[np.floating]  # to be maximised
    next_state: NDArray[np.int32]
    landing: NDArray[np.int32]  # next_state, or n_states (the end state) where the outcome terminates

    @property
    def pair(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def mean(self, values: NDArray[Any]) -> NDArray[np.floating]:
        """Each pair's expectation of a value per outcome; 0 for an inadmissible pair."""
        means, listed = np.zeros(len(self.offsets) - 1), self.offsets[1:] > self.offsets[:-1]
        means[listed] = np.add.reduceat(self.probability * values, self.offsets[:-1][listed])
        return means

    def targets(self, values: NDArray[np.floating], gamma: float) -> NDArray[np.floating]:
        """Each outcome's r + gamma * V(landing). `values` covers the states and, last, the end state."""
        return self.reward + gamma * values[self.landing]

    def mean_rewards(self) -> NDArray[np.floating]:
        """By pair. It is exact where all outcomes pay the same, and 0 where they cancel to within rounding."""
        return _mean_rewards(self.offsets, self.probability, self.reward)


@jit
def _mean_rewards(offsets: Any, probability: Any, reward: Any) -> Any:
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
