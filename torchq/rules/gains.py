"""Gains: how a temporal difference becomes a change of the weights.

psi is the visited pair's feature vector, and alpha(n) the step size. Equation numbers are Devraj and Meyn's.
"""

import abc
import enum
from typing import Protocol

import torch

from torchq.kernel import Array, Num, Part, clear, derived, dot, index, real, where
from torchq.kernel.vectors import add_outer, both_products, combine
from torchq.rules.baselines import Baseline
from torchq.rules.steps import Schedule
from torchq.rules.transition import Moment, Progress, Transition
from torchq.values.functions import ValueFunction
from torchq.values.layout import Layout


class Preconditioner(enum.Enum):
    """What multiplies the mean update besides the step size. It picks the gain, and is all the theory needs of it."""

    NONE = enum.auto()  # the global clock
    PAIR = enum.auto()  # the per-pair clock, which divides by the pair's share of the visits
    TILE = enum.auto()  # the same for tiles on a continuous space, of which the theory knows nothing
    COVARIANCE = enum.auto()
    GIVEN = enum.auto()  # the user's matrix
    NEWTON = enum.auto()  # Zap's


class Updatable(Protocol):
    """What a gain uses of the `Rule` that it belongs to."""

    @property
    def values(self) -> ValueFunction: ...

    @property
    def baseline(self) -> Baseline: ...

    @property
    def gamma(self) -> float: ...

    def step_size(self, now: Moment, n: Num) -> Num: ...

    def nudge(self, now: Moment, step: Transition, change: Num) -> None: ...

    def shift(self, now: Moment, amount: Num, vector: Num) -> None: ...


class Gain(Part):
    """A schedule of step sizes, and the clock that gives it its n."""

    schedule: Schedule

    @abc.abstractmethod
    def count(self, values: ValueFunction, now: Moment, step: Transition) -> Num:
        """Counts this visit, and returns n."""

    def clock(self, values: ValueFunction, now: Moment, step: Transition) -> Num:
        """n, for a visit that has been counted."""
        return real(now.time)

    def share(self, values: ValueFunction) -> float:
        """The part of the schedule's step that each feature takes."""
        return 1.0

    def clocks(self, steps: int) -> torch.Tensor | int:
        """On the host: n for every weight."""
        return steps

    def apply(self, rule: Updatable, now: Moment, step: Transition, error: Num) -> None:
        """weights += alpha(n) * psi * error"""
        rule.nudge(now, step, rule.step_size(now, self.count(rule.values, now, step)) * error)

    def couples_pairs(self) -> bool:
        """Whether one pair's update reads or writes what another's does."""
        return False

    def next_block_end(self, progress: Progress) -> int | None:
        """The step count at which `finish_block` must run, for a gain that works in blocks."""
        return None

    def finish_block(self, rule: Updatable, progress: Progress, layout: Layout) -> None:
        """The work between two blocks, on the host."""


class GlobalGain(Gain):
    """n counts the steps, as in (44) and (52)."""

    def count(self, values: ValueFunction, now: Moment, step: Transition) -> Num:
        return real(now.time)


class PairGain(Gain):
    """n counts the pair's own visits, as in (54)."""

    visits: Array

    def count(self, values: ValueFunction, now: Moment, step: Transition) -> Num:
        values.add(self.visits, now.run, step.pair, 1)
        return self.clock(values, now, step)

    def clock(self, values: ValueFunction, now: Moment, step: Transition) -> Num:
        return real(values.read(self.visits, now.run, step.pair))

    def clocks(self, steps: int) -> torch.Tensor:
        return self.visits


class TileGain(Gain):
    """n is the mean number of visits to the pair's tiles, so steps stay large where the run has seldom been.

    The tiles share the step. So as in a table, a step of 1 takes the pair to its target.
    """

    visits: Array

    def share(self, values: ValueFunction) -> float:
        return 1 / values.active_count()

    def count(self, values: ValueFunction, now: Moment, step: Transition) -> Num:
        values.add(self.visits, now.run, step.pair, 1.0)
        mean = values.read(self.visits, now.run, step.pair) / values.active_count()
        return where(mean > 1.0, mean, 1.0)


class MatrixGain(GlobalGain):
    """weights += alpha(n) * G @ psi * error, for a matrix G, as in (45)."""

    transposed: Array  # G', one for all lanes or (in the subclasses) one each
    psi: Array = derived()
    direction: Array = derived()

    def couples_pairs(self) -> bool:
        return True

    def load_features(self, values: ValueFunction, lane: Num, step: Transition) -> None:
        """Sets the lane's `psi` to the visited pair's."""
        clear(self.psi, lane)
        values.add(self.psi, lane, step.pair, 1.0)

    def apply(self, rule: Updatable, now: Moment, step: Transition, error: Num) -> None:
        self.load_features(rule.values, now.run, step)
        combine(self.direction, now.run, self.psi[index(now.run)], self.transposed, 0)
        rule.shift(now, self.schedule.size(real(now.time)) * error, self.direction[index(now.run)])


class InverseGain(MatrixGain):
    """Each lane's G is the inverse of a sum of outer products, and is updated by the Sherman-Morrison formula."""

    image: Array = derived()

    def include(self, lane: Num, weight: Num, slope: Num) -> Num:
        """Adds weight * outer(psi, slope) to the sum. Sets `direction` to the old G @ psi, and returns slope . that."""
        both_products(self.direction, self.image, lane, self.psi[index(lane)], self.transposed, slope)
        direction = self.direction[index(lane)]
        leverage = dot(slope, direction)
        add_outer(self.transposed, lane, -weight / (1 + weight * leverage), self.image[index(lane)], direction)
        return leverage


class CovarianceGain(InverseGain):
    """G is the inverse of the running mean of psi psi', as in (46).

    That mean is singular at first, so it starts with the schedule's head start in every direction. On
    one-hot features, g / (n + offset) then gives exactly the per-pair step.
    """

    def apply(self, rule: Updatable, now: Moment, step: Transition, error: Num) -> None:
        self.load_features(rule.values, now.run, step)
        leverage = self.include(now.run, 1.0, self.psi[index(now.run)])
        size = self.schedule.size(real(now.time)) * (now.time + self.schedule.head_start()) / (1 + leverage)
        size = where(size * leverage > 1, 1 / leverage, size)  # never past the pair's own target
        rule.shift(now, size * error, self.direction[index(now.run)])
