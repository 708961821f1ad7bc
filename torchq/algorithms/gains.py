"""Gains: how a temporal difference becomes a change of the weights. Equation numbers are Devraj and Meyn's."""

from typing import Any

from torchq.algorithms.steps import Schedule
from torchq.engine.samplers import Moment, Transition
from torchq.kernel.parts import Part, derived
from torchq.kernel.primitives import Array, Num, index, real, where
from torchq.kernel.vectors import clear, combine, dot, rank_one


class GlobalGain(Part):
    """(44) and (52): weights += alpha(n) * psi * error, where n counts steps."""

    schedule: Schedule

    def count(self, values: Any, now: Moment, step: Transition) -> Num:
        """n, once this visit is counted."""
        return real(now.time)

    def apply(self, rule: Any, now: Moment, step: Transition, error: Num) -> None:
        rule.nudge(now, step, self.schedule.size(self.count(rule.values, now, step)) * error)


class PairGain(GlobalGain):
    """(54): n counts the pair's own visits."""

    visits: Array

    def count(self, values: Any, now: Moment, step: Transition) -> Num:
        values.add(self.visits, now.run, step.pair, 1)
        return real(values.read(self.visits, now.run, step.pair))


class MatrixGain(GlobalGain):
    """(45): weights += alpha(n) * G @ psi * error, for a given G."""

    transposed: Array  # G', one for all lanes or (in the subclasses) one each
    psi: Array = derived()
    direction: Array = derived()

    def aim(self, values: Any, lane: Num, step: Transition, matrix: Num) -> None:
        """Sets `psi`, and `direction` = G @ psi."""
        clear(self.psi, lane)
        values.add(self.psi, lane, step.pair, 1.0)
        combine(self.direction, lane, self.psi[index(lane)], self.transposed, matrix)

    def apply(self, rule: Any, now: Moment, step: Transition, error: Num) -> None:
        self.aim(rule.values, now.run, step, 0)
        rule.shift(now, self.schedule.size(real(now.time)) * error, self.direction[index(now.run)])


class CovarianceGain(MatrixGain):
    """(46): G is the inverse of the running mean of psi psi', updated by the Sherman-Morrison formula.

    That mean is singular at first, so it starts with the schedule's head start in every direction. On
    one-hot features, g / (n + offset) then gives exactly the per-pair step.
    """

    def apply(self, rule: Any, now: Moment, step: Transition, error: Num) -> None:
        self.aim(rule.values, now.run, step, now.run)
        psi, direction = self.psi[index(now.run)], self.direction[index(now.run)]
        leverage = dot(psi, direction)
        rank_one(self.transposed, now.run, -1 / (1 + leverage), psi, direction)
        size = self.schedule.size(real(now.time)) * (now.time + self.schedule.head_start()) / (1 + leverage)
        rule.shift(
            now, where(size * leverage > 1, 1 / leverage, size) * error, direction
        )  # never past the pair's own target
