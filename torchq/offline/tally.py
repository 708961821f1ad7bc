"""A log's rows, added up by outcome: a pair and a landing."""

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np

from torchq.hints import Floats, Ints, Numbers
from torchq.mdp.columns import Columns

MAX_DENSE_KEYS = 2**24  # pairs times landings, up to which they are numbered through one array
HELD_OUT_WEIGHT = 0.01  # of a row that is held out, so that no outcome vanishes and no state becomes a dead end


class Sums(NamedTuple):
    """Of some rows, by outcome. A deviation is a row's reward less the outcome's mean in the whole log."""

    rows: Floats
    deviation: Floats
    squares: Floats  # of the deviations


@dataclasses.dataclass(frozen=True, eq=False)
class Tally:
    """The outcomes that occur, in the order of their pairs. Rewards are signed to be maximised."""

    shape: tuple[int, int]  # the numbers of states and actions
    pair: Ints
    landing: Ints
    count: Floats
    reward: Floats  # the mean
    scatter: Floats  # the sum of squared deviations from it

    @cached_property
    def state(self) -> Ints:
        """The state of each outcome."""
        return self.pair // self.shape[1]

    @cached_property
    def firsts(self) -> Ints:
        """The first outcome of each pair that has any."""
        return np.flatnonzero(np.diff(self.pair, prepend=-1))

    @cached_property
    def visits(self) -> Floats:
        """[S,A]: the rows of each pair."""
        return self.by_pair(self.count)

    def by_pair(self, amounts: Numbers) -> Floats:
        """[S,A]: the sums of an amount for each outcome."""
        return np.bincount(self.pair, amounts, self.shape[0] * self.shape[1]).reshape(self.shape).astype(float)

    def targets(self, values: Floats, gamma: float) -> Floats:
        """Each outcome's mean of r + gamma * V(landing), for [S] values."""
        return self.reward + gamma * np.append(values, 0.0)[self.landing]

    def squares(self, targets: Floats, means: Floats) -> Floats:
        """By outcome, the sum of squared differences between the rows' targets and the [S,A] means."""
        return self.count * (targets - means.ravel()[self.pair]) ** 2 + self.scatter

    def without(self, held_out: Sums) -> Tally:
        """The tally in which some rows count for next to nothing."""
        removed = 1 - HELD_OUT_WEIGHT
        count = self.count - removed * held_out.rows
        shift = -removed * held_out.deviation / count
        scatter = np.maximum(self.scatter - removed * held_out.squares - count * shift**2, 0)
        return dataclasses.replace(self, count=count, reward=self.reward + shift, scatter=scatter)


class TalliedRows:
    """A log's rows and their tally. Each row has an `outcome`, and a `deviation` from that outcome's mean reward."""

    def __init__(self, rows: Columns, minimize: bool) -> None:
        sign = -1.0 if minimize else 1.0
        self.rows = rows
        shape = len(rows.states), len(rows.actions)
        landings = shape[0] + 1
        key = rows.pair * landings + np.where(rows.terminated, shape[0], rows.next_state)
        keys, self.outcome = _numbered(key, shape[0] * shape[1] * landings)
        count = np.bincount(self.outcome, rows.counts).astype(float)
        mean = np.bincount(self.outcome, self.counted(rows.reward)) / count
        self.deviation = rows.reward - mean[self.outcome]
        self.deviation *= sign
        squares = self.counted(self.deviation**2)
        scatter = np.bincount(self.outcome, squares if rows.scatter is None else squares + rows.scatter)
        self.tally = Tally(shape, *np.divmod(keys, landings), count, sign * mean, scatter.astype(float))

    def counted(self, amounts: Floats) -> Floats:
        """An amount for each row, times how often the row occurred."""
        return amounts if self.rows.counts is None else self.rows.counts * amounts

    @cached_property
    def extreme_deviations(self) -> tuple[Floats, Floats]:
        """By outcome, the lowest and the highest."""
        lowest = np.zeros(len(self.tally.count))
        highest = np.zeros(len(self.tally.count))
        np.minimum.at(lowest, self.outcome, self.deviation)
        np.maximum.at(highest, self.outcome, self.deviation)
        return lowest, highest


def _numbered(key: Ints, size: int) -> tuple[Ints, Ints]:
    """The different keys in rising order, and each one's place among them."""
    if size > MAX_DENSE_KEYS:
        return np.unique(key, return_inverse=True)
    keys = np.flatnonzero(np.bincount(key))
    place = np.empty(size, np.int64)
    place[keys] = np.arange(len(keys))
    return keys, place[key]
