"""Draws minibatches, and brings their inputs and rewards to a standard scale. This runs compiled, on the CPU."""

import abc
import math

import torch

from torchq.kernel import Array, Num, Part, fold_in, index, integer, uniform
from torchq.kernel.bits import mix, tick, word
from torchq.neural.rows import ACTION, OBSERVATION, REWARD, TERMINATED, Rows

MINIBATCH_STREAM = -(2**40)  # for `fold_in`
MOST_DEVIATIONS = 10  # across the range of an input, so that one that seldom changes is not blown up

# A scale's statistics, by their places.
MEAN = 0
SQUARES = 1  # of the distances from the mean, summed
LOWEST = 2
HIGHEST = 3
CENTRE = 4  # which is subtracted
UNIT = 5  # which then divides; 0 while nothing has varied
STATISTICS = 6


class Inputs(Part):
    """What a network is given for an observation."""

    @abc.abstractmethod
    def raw(self, observation: Array, k: Num) -> Num:
        """The k-th input, before it is scaled."""


class Coordinates(Inputs):
    """The observation itself."""

    def raw(self, observation: Array, k: Num) -> Num:
        return observation[index(k)]


class ByState(Inputs):
    """A row for each finite state."""

    features: Array

    def raw(self, observation: Array, k: Num) -> Num:
        return self.features[index(integer(observation[0])), index(k)]


class OneHot(Inputs):
    """An input for each finite state."""

    def raw(self, observation: Array, k: Num) -> Num:
        return 1.0 if observation[0] == k else 0.0


class Scales(Part):
    """Each run's statistics of all that it has learned from: a column for each input, and a last one for the reward."""

    statistics: Array  # [runs, STATISTICS, inputs + 1]
    samples: Array  # [runs]
    has_ended: Array  # [runs]: whether one of them terminated

    def note(self, run: Num, column: Num, value: Num, share: Num) -> None:
        """Welford's update, where `share` is 1 over the number of values."""
        own = self.statistics[index(run)]
        k = index(column)
        gap = value - own[MEAN, k]
        own[MEAN, k] += share * gap
        own[SQUARES, k] += gap * (value - own[MEAN, k])
        own[LOWEST, k] = min(own[LOWEST, k], value)
        own[HIGHEST, k] = max(own[HIGHEST, k], value)

    def settle(self, run: Num) -> None:
        """Sets the centres and the units. Where episodes end, a shift of the rewards would change the problem."""
        own = self.statistics[index(run)]
        reward = own.shape[1] - 1
        for k in range(reward + 1):
            deviation = math.sqrt(own[SQUARES, k] / self.samples[index(run)])
            own[CENTRE, k] = own[MEAN, k]
            own[UNIT, k] = max(deviation, (own[HIGHEST, k] - own[LOWEST, k]) / MOST_DEVIATIONS)
        if self.has_ended[index(run)]:
            own[CENTRE, reward] = 0.0
            own[UNIT, reward] = math.hypot(own[UNIT, reward], own[MEAN, reward])

    def scaled(self, run: Num, column: Num, value: Num) -> Num:
        """In units from the centre."""
        unit = self.statistics[index(run), UNIT, index(column)]
        return (value - self.statistics[index(run), CENTRE, index(column)]) / unit if unit > 0 else 0.0

    def reward_range(self, run: Num) -> tuple[Num, Num]:
        """Bounds on a value times 1 - gamma. The end pays 0, and a relative value is a difference of two."""
        reward = self.statistics.shape[2] - 1
        if not self.statistics[index(run), UNIT, reward] > 0:
            return -1.0, 0.0
        lowest = min(self.scaled(run, reward, self.statistics[index(run), LOWEST, reward]), 0.0)
        highest = max(self.scaled(run, reward, self.statistics[index(run), HIGHEST, reward]), 0.0)
        return (lowest, highest) if self.has_ended[index(run)] else (lowest - highest, highest - lowest)

    def write(self, run: Num, inputs: Inputs, observation: Array, scaled: Array) -> None:
        """Puts an observation's scaled inputs in `scaled`."""
        for k in range(len(scaled)):
            scaled[k] = self.scaled(run, k, inputs.raw(observation, k))


def new_statistics(runs: int, inputs: int) -> torch.Tensor:
    """For `Scales`, before any sample."""
    statistics = torch.zeros(runs, STATISTICS, inputs + 1, dtype=torch.float64)
    statistics[:, LOWEST] = math.inf
    statistics[:, HIGHEST] = -math.inf
    return statistics


class Minibatch(Part):
    """What one update reads. Each field starts with [runs, batch]."""

    inputs: Array  # [..., inputs]
    next_inputs: Array
    action: Array  # [..., actions], one-hot
    reward: Array  # [..., 1]
    goes_on: Array  # [..., 1]: 0 after a termination, and else 1
    penalties: Array  # [..., actions]
    next_penalties: Array
    mu: Array  # [runs, 1, 1]: each sample's weight in the relative term; 0 once the run has met a termination
    lowest: Array  # [runs, 1, 1]: the least value that the rewards so far allow
    highest: Array
    picks: Array  # the rows that it is made from

    @classmethod
    def new(cls, runs: int, size: int, inputs: int, actions: int, dtype: torch.dtype) -> Minibatch:
        """It picks the first rows in order, until others are drawn."""

        def zeros(*shape: int) -> torch.Tensor:
            return torch.zeros(runs, *shape, dtype=dtype)

        return cls(
            inputs=zeros(size, inputs),
            next_inputs=zeros(size, inputs),
            action=zeros(size, actions),
            reward=zeros(size, 1),
            goes_on=zeros(size, 1),
            penalties=zeros(size, actions),
            next_penalties=zeros(size, actions),
            mu=zeros(1, 1),
            lowest=zeros(1, 1),
            highest=zeros(1, 1),
            picks=torch.arange(size).repeat(runs, 1),
        )


def fill(batch: Minibatch, scales: Scales, inputs: Inputs, rows: Rows, keys: Array, horizon: float, time: int) -> None:
    """Draws each run's rows with the bits of a step, or at `time` 0 keeps those picked. The scales take them in.

    While a run's rewards say nothing, it learns as if each step cost 1 for ever. What it has tried least then looks
    best, so it finds a distant reward far sooner than random actions would.
    """
    runs, size, n_inputs = batch.inputs.shape
    actions = batch.penalties.shape[2]
    penalties = rows.table.shape[2] - 2 * actions
    following = (OBSERVATION + penalties) // 2
    for run in range(runs):
        owner = rows.owner(run)
        if time:
            bits = fold_in(mix(word(keys[run]) + tick(time)), MINIBATCH_STREAM)
            held = rows.held(run)
            for k in range(size):
                batch.picks[run, k] = integer(uniform(fold_in(bits, k)) * held)
        for k in range(size):  # a short pass, so that the misses in the cache overlap
            row = rows.table[index(batch.picks[run, k]), owner]
            for action in range(actions):
                batch.action[run, k, action] = row[ACTION] == action
                batch.penalties[run, k, action] = row[index(penalties + action)]
                batch.next_penalties[run, k, action] = row[index(penalties + actions + action)]
        for k in range(size):
            row = rows.table[index(batch.picks[run, k]), owner]
            scales.samples[run] += 1
            scales.has_ended[run] |= row[TERMINATED] > 0
            share = 1 / scales.samples[run]
            scales.note(run, n_inputs, row[REWARD], share)
            for column in range(n_inputs):
                scales.note(run, column, inputs.raw(row[OBSERVATION:], column), share)
        scales.settle(run)
        has_a_signal = scales.statistics[run, UNIT, n_inputs] > 0
        batch.mu[run, 0, 0] = 1 / size if has_a_signal and not scales.has_ended[run] else 0.0
        lowest, highest = scales.reward_range(run)
        batch.lowest[run, 0, 0] = horizon * lowest
        batch.highest[run, 0, 0] = horizon * highest
        for k in range(size):
            row = rows.table[index(batch.picks[run, k]), owner]
            batch.reward[run, k, 0] = scales.scaled(run, n_inputs, row[REWARD]) if has_a_signal else -1
            batch.goes_on[run, k, 0] = 1 - row[TERMINATED] if has_a_signal else 1
            scales.write(run, inputs, row[OBSERVATION:], batch.inputs[run, k])
            scales.write(run, inputs, row[following:], batch.next_inputs[run, k])


def scale_each(scales: Scales, inputs: Inputs, observations: Array, scaled: Array) -> None:
    """From [runs or 1, batch, coordinates] observations to [runs, batch, inputs]."""
    for run in range(len(scaled)):
        for k in range(scaled.shape[1]):
            scales.write(run, inputs, observations[run % len(observations), k], scaled[run, k])
