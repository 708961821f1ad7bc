"""The term delta * <mu, H> that relative rules subtract, kept up to date as H changes."""

import abc
import math

import torch

from torchq.kernel import Array, Num, Part, blend, derived, dot, index, where, zeros_like
from torchq.kernel.primitives import Static, accumulate, happens, static
from torchq.rules.transition import Moment
from torchq.values.functions import ValueFunction

UNCONTENDED = static(False)  # no two GPU threads add to one lane at once


class Baseline(Part):
    """A linear function of the weights, which a rule subtracts from its targets."""

    @abc.abstractmethod
    def level(self, lane: Num) -> Num:
        """Its value at the lane's present weights."""

    def unit(self, lane: Num) -> Num:
        """The level of another table is this times a total, which `added` keeps up to date."""
        return 1.0

    def added(self, values: ValueFunction, lane: Num, pair: Num, old: Num, change: Num) -> Num:
        """What a visit adds to that total, if it moves that table by change * psi from the pair's value `old`."""
        return 0.0 * change

    def after_nudge(self, values: ValueFunction, lane: Num, pair: Num, change: Num) -> None:
        """Called after weights += change * psi."""

    def after_shift(self, lane: Num, amount: Num, vector: Num) -> None:
        """Called after weights += amount * vector."""

    def after_visit(self, values: ValueFunction, lane: Num, pair: Num) -> None:
        """Called once a visited pair has been updated."""

    def after_end(self, values: ValueFunction, now: Moment) -> None:
        """Called when a run's episode has terminated."""

    def add_gradient(self, rows: Array, lane: Num) -> None:
        """rows[lane] += the level's gradient in the weights."""


class NoBaseline(Baseline):
    """Subtracts nothing."""

    def level(self, lane: Num) -> Num:
        return 0.0


class FixedBaseline(Baseline):
    """mu is a given distribution over the pairs."""

    levels: Array  # [lanes]
    gradient: Array = derived()  # [1, width]: delta times the features' mean under mu
    contended: Static = UNCONTENDED

    def level(self, lane: Num) -> Num:
        return self.levels[index(lane)]

    def added(self, values: ValueFunction, lane: Num, pair: Num, old: Num, change: Num) -> Num:
        return change * values.read(self.gradient, 0, pair)

    def after_nudge(self, values: ValueFunction, lane: Num, pair: Num, change: Num) -> None:
        accumulate(self.levels, lane, self.added(values, lane, pair, 0.0, change), self.contended)

    def after_shift(self, lane: Num, amount: Num, vector: Num) -> None:
        accumulate(self.levels, lane, amount * dot(self.gradient[0], vector), self.contended)

    def add_gradient(self, rows: Array, lane: Num) -> None:
        blend(rows, lane, 1.0, 1.0, self.gradient[0])


class EmpiricalBaseline(Baseline):
    """mu is the distribution of the pairs visited so far, the end state included."""

    delta: float
    total: Array  # [lanes]: the sum of H over all visits, at today's weights
    visits: Array  # [lanes]
    mass: Array  # [lanes, width]: the sum of psi over all visits
    contended: Static = UNCONTENDED

    def weight_of_a_visit(self, lane: Num) -> Num:
        visits = self.visits[index(lane)]
        return self.delta / where(visits > 1.0, visits, 1.0)

    def level(self, lane: Num) -> Num:
        return self.weight_of_a_visit(lane) * self.total[index(lane)]

    def unit(self, lane: Num) -> Num:
        return self.weight_of_a_visit(lane)

    def added(self, values: ValueFunction, lane: Num, pair: Num, old: Num, change: Num) -> Num:
        return old + change * values.read(self.mass, lane, pair)

    def after_nudge(self, values: ValueFunction, lane: Num, pair: Num, change: Num) -> None:
        accumulate(self.total, lane, change * values.read(self.mass, lane, pair), self.contended)

    def after_shift(self, lane: Num, amount: Num, vector: Num) -> None:
        accumulate(self.total, lane, amount * dot(self.mass[index(lane)], vector), self.contended)

    def after_visit(self, values: ValueFunction, lane: Num, pair: Num) -> None:
        value = values.of(lane, pair)
        values.add(self.mass, lane, pair, 1.0)
        accumulate(self.total, lane, value, self.contended)
        accumulate(self.visits, lane, zeros_like(value) + 1.0, self.contended)

    def add_gradient(self, rows: Array, lane: Num) -> None:
        blend(rows, lane, 1.0, self.weight_of_a_visit(lane), self.mass[index(lane)])


class EndAsReference(Baseline):
    """The default: another baseline until the run first terminates, and from then on the end state, whose Q is 0.

    The update is then Q-learning's, on Q = H - H(end). Any other reference would move an eigenvalue that Q-learning
    never excites, and leave the slow one.
    """

    continuing: Baseline
    relative: Array  # [lanes]: 1 while that one is subtracted, else 0
    held: Array  # [lanes]: -(1 - gamma) * H(end), which stands in for it afterwards
    ended: Array  # [lanes]
    tables: int  # of each run
    end: int  # the end state
    gamma: float
    patience: float  # steps, after which a first episode counts as long; inf if H(end) must stay 0

    def level(self, lane: Num) -> Num:
        return self.relative[index(lane)] * self.continuing.level(lane) + self.held[index(lane)]

    def unit(self, lane: Num) -> Num:
        return self.relative[index(lane)] * self.continuing.unit(lane)

    def added(self, values: ValueFunction, lane: Num, pair: Num, old: Num, change: Num) -> Num:
        return self.continuing.added(values, lane, pair, old, change)

    def after_nudge(self, values: ValueFunction, lane: Num, pair: Num, change: Num) -> None:
        self.continuing.after_nudge(values, lane, pair, change)

    def after_shift(self, lane: Num, amount: Num, vector: Num) -> None:
        self.continuing.after_shift(lane, amount, vector)

    def after_visit(self, values: ValueFunction, lane: Num, pair: Num) -> None:
        self.continuing.after_visit(values, lane, pair)

    def after_end(self, values: ValueFunction, now: Moment) -> None:
        """Q - H starts at the reward per step times a horizon, which nears the episode's length if that was long."""
        if happens(self.ended[index(self.tables * now.run)] == 0):
            steps = now.time + 1
            leak = max(1 - self.gamma + 1 / steps, (self.patience / steps) ** 2)
            for table in range(self.tables):
                lane = self.tables * now.run + table
                rise = self.relative[index(lane)] * self.continuing.level(lane) / leak
                if self.patience < math.inf:
                    values.add(values.weights, lane, values.pair(self.end, 0), -rise)
                self.held[index(lane)] += (1 - self.gamma) * rise
                self.relative[index(lane)] = 0.0
                self.ended[index(lane)] = True

    def add_gradient(self, rows: Array, lane: Num) -> None:
        self.continuing.add_gradient(rows, lane)
        blend(rows, lane, self.relative[index(lane)], 0.0, rows[index(lane)])


def gradients(baseline: Baseline, like: torch.Tensor) -> torch.Tensor:
    """[lanes, width], the baseline's gradient in each lane's weights."""
    rows = torch.zeros_like(like)
    baseline.add_gradient(rows, slice(None))
    return rows
