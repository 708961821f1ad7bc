"""What every learning rule has in common."""

from typing import Any

from torchq.algorithms.averaging import LastIterate
from torchq.algorithms.baselines import NoBaseline
from torchq.algorithms.exploration import Exploration
from torchq.algorithms.gains import GlobalGain, MatrixGain
from torchq.engine.samplers import Moment, Transition
from torchq.kernel.bits import ACTION, branch
from torchq.kernel.parts import Part
from torchq.kernel.primitives import Num
from torchq.kernel.vectors import LANES, blend
from torchq.values.parts import Table, Values


class Rule(Part):
    """One update, written once for torch and for the compiled loops.

    A rule defines `lookahead`, which only reads, and may redefine `learn`, which writes. A synchronous
    sweep looks ahead from every state before any pair learns.
    """

    values: Values
    baseline: NoBaseline
    gain: GlobalGain
    average: LastIterate
    exploration: Exploration
    gamma: float

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        """What the next state adds to the reward. A rule with its own `learn` may return a tuple of two numbers."""
        raise NotImplementedError

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        self.correct(now, step, step.reward + ahead)

    def correct(self, now: Moment, step: Transition, target: Num) -> None:
        """Moves the pair's value toward the target, as the gain decides."""
        self.gain.apply(self, now, step, target - self.values.of(now.run, step.pair))
        self.baseline.visited(self.values, now.run, step.pair)

    def nudge(self, now: Moment, step: Transition, change: Num) -> None:
        """weights += change * psi"""
        self.values.add(self.values.weights, now.run, step.pair, change)
        self.baseline.nudged(self.values, now.run, step.pair, change)
        self.average.nudged(self.values, now.run, now.time, step.pair, change)

    def shift(self, now: Moment, amount: Num, vector: Num) -> None:
        """weights += amount * vector"""
        blend(self.values.weights, now.run, 1.0, amount, vector)
        self.baseline.shifted(now.run, amount, vector)
        self.average.shifted(now.run, now.time, amount, vector)

    def preference(self, run: Num, state: Num, action: Num) -> Num:
        """The score by which exploration ranks actions."""
        return self.values.score(run, state, action)

    def act(self, now: Moment, state: Num) -> Num:
        return self.exploration.choose(self, now.run, state, branch(now.bits, ACTION))

    def interrupt(self, now: Moment) -> None:
        """Called when the next transition will not continue the last."""

    def pairs_are_independent(self) -> bool:
        """Whether the pairs of a sweep can learn at once. Otherwise they learn in turn."""
        return isinstance(self.values, Table) and not isinstance(self.gain, MatrixGain)

    def cost(self: Any) -> float:
        """The rough time of an update, where a table's is 1."""
        width = self.values.weights.shape[1]
        reading = 1 if isinstance(self.values, Table) else 3 + width / LANES
        return reading + isinstance(self.gain, MatrixGain) * width * (2 + width / LANES) / 4
