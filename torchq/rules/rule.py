"""What every learning rule has in common."""

import abc
from collections.abc import Mapping
from typing import Self

import torch

from torchq.kernel import Array, Num, Part, blend, fold_in
from torchq.kernel.bits import ACTION
from torchq.kernel.simd import SIMD_WIDTH
from torchq.rules.averaging import Average
from torchq.rules.baselines import Baseline
from torchq.rules.exploration import Exploration
from torchq.rules.gains import Gain, MatrixGain
from torchq.rules.transition import Moment, Progress, Transition
from torchq.rules.tuners import Tuner
from torchq.values.functions import Linear, Tabular, ValueFunction
from torchq.values.layout import Layout

VECTOR_OVERHEAD = 3  # the cost of starting a pass over a row of weights, in updates of a table
MATRIX_ROW_OVERHEAD = 2  # likewise for a row of a matrix gain, in SIMD registers
REGISTERS_PER_UPDATE = 4  # of a matrix, that pass in the time of one update of a table


class Rule(Part):
    """One update, written once for torch and for the compiled loops. docs/new-rule.md shows how to write one.

    A rule defines `lookahead`, which only reads, and may redefine `learn`, which writes. A synchronous
    sweep looks ahead from every state before any pair learns. A lane is a row of the weights; with one table per run,
    it is `now.run`.
    """

    values: ValueFunction
    baseline: Baseline
    gain: Gain
    tuner: Tuner
    average: Average
    exploration: Exploration
    gamma: float

    # In the loop.

    @abc.abstractmethod
    def lookahead(self, now: Moment, next_state: Num) -> Num:
        """What the next state adds to the reward. A rule with its own `learn` may return a tuple of two numbers."""

    def anticipate(self, now: Moment, next_state: Num) -> None:
        """A sampler may call it before `lookahead`, for slow work that is quicker in a pass of its own."""

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        """Learns from a transition, given the lookahead from its next state."""
        self.correct(now, step, step.reward + ahead)

    def discounted(self, lane: Num, next_value: Num) -> Num:
        """The usual lookahead: gamma * next_value, less a relative rule's delta * <mu, H>."""
        return self.gamma * next_value - self.baseline.level(lane)

    def temporal_difference(self, now: Moment, step: Transition, target: Num) -> Num:
        """How far the target lies above the pair's value."""
        return target - self.values.of(now.run, step.pair)

    def correct(self, now: Moment, step: Transition, target: Num) -> None:
        """Moves the pair's value toward the target, as the gain decides."""
        error = self.temporal_difference(now, step, target)
        self.gain.apply(self, now, step, error)
        self.tuner.note_error(self, now.run, step, error)
        self.baseline.after_visit(self.values, now.run, step.pair)

    def step_size(self, now: Moment, n: Num) -> Num:
        """The lane's alpha(n)."""
        return self.tuner.size(self.gain.schedule, now.run, n) * self.gain.share(self.values)

    def nudge(self, now: Moment, step: Transition, change: Num) -> None:
        """weights += change * psi, where psi is the pair's feature vector."""
        self.nudge_along(self.values, now, self.gain.clock(self.values, now, step), step.pair, change)

    def nudge_along(self, features: Num, now: Moment, n: Num, pair: Num, change: Num) -> None:
        """`nudge` at n on the gain's clock, with psi from anything that has a value function's `read` and `add`."""
        features.add(self.values.weights, now.run, pair, change)
        self.baseline.after_nudge(features, now.run, pair, change)
        self.average.after_nudge(features, now, n, pair, change)

    def shift(self, now: Moment, amount: Num, vector: Num) -> None:
        """weights += amount * vector"""
        blend(self.values.weights, now.run, 1.0, amount, vector)
        self.baseline.after_shift(now.run, amount, vector)
        self.average.after_shift(now.run, now.time, amount, vector)

    def score_of(self, rows: Array, run: Num, state: Num, action: Num) -> Num:
        """The score by which exploration ranks a run's actions, under the weights `rows`."""
        return self.values.score_of(rows, run, state, action)

    def updated_lane(self, now: Moment) -> Num:
        """The lane of the run's table that learns at this step."""
        return now.run

    def followed_action(self, now: Moment, next_state: Num) -> Num:
        """The next action whose error passes into the update, for a gain that tunes itself."""
        return self.values.greedy(self.updated_lane(now), next_state)

    def act(self, now: Moment, state: Num) -> Num:
        """The exploring action."""
        return self.exploration.choose(self, now.run, state, fold_in(now.bits, ACTION))

    def interrupt(self, now: Moment) -> None:
        """Called when the next transition will not continue the last."""

    # On the host, between two calls of a loop.

    def configured(self, progress: Progress) -> Self:
        """The rule for the steps to come, if some of its fields depend on the sampling or on the block."""
        return self

    def next_block_end(self, progress: Progress) -> int | None:
        """The step count at which `finish_block` must run, for a rule or gain that works in blocks."""
        return self.gain.next_block_end(progress)

    def finish_block(self, progress: Progress, layout: Layout) -> None:
        """The work between two blocks."""
        self.gain.finish_block(self, progress, layout)

    def check_state(self, state: Mapping[str, torch.Tensor]) -> None:
        """Refuses buffers that are about to be loaded, if a compiled loop could not index with them."""

    def largest_bonus(self) -> float:
        """The most that the rule adds to a reward, for telling divergence."""
        return 0.0

    def pairs_are_independent(self) -> bool:
        """Whether the pairs of a sweep can learn at once. Otherwise they learn in turn."""
        return isinstance(self.values, Tabular) and not self.gain.couples_pairs()

    def cost(self) -> float:
        """The rough time of an update, where a table's is 1."""
        width = self.values.weights.shape[1]
        registers = width / SIMD_WIDTH
        cost = VECTOR_OVERHEAD + registers if isinstance(self.values, Linear) else self.values.active_count()
        if isinstance(self.gain, MatrixGain):
            cost += width * (MATRIX_ROW_OVERHEAD + registers) / REGISTERS_PER_UPDATE
        return cost
