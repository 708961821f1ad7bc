"""A gain that tunes itself from a run's own samples, in the loop. `tuner_review` has the work between blocks.

A probe table follows the learner's update with no reward, which is the recursion of its error. The gain is set from
the rate at which the probe decays. docs/algorithms.md has the method.
"""

from dataclasses import replace
from typing import Protocol

from torchq.kernel import Array, Num, Part, index, length, real
from torchq.kernel.primitives import Static, accumulate
from torchq.rules import reviews
from torchq.rules.baselines import Baseline
from torchq.rules.gains import Gain
from torchq.rules.steps import Schedule
from torchq.rules.transition import Moment, Progress, Transition
from torchq.values.functions import ValueFunction


class Followed(Protocol):
    """What a tuner uses of the `Rule` that it belongs to."""

    @property
    def values(self) -> ValueFunction: ...

    @property
    def baseline(self) -> Baseline: ...

    @property
    def gain(self) -> Gain: ...

    @property
    def gamma(self) -> float: ...

    def updated_lane(self, now: Moment) -> Num: ...

    def followed_action(self, now: Moment, next_state: Num) -> Num: ...


class Tuner(Part):
    """Gives each lane its step size. This one leaves the schedule as it is."""

    def size(self, schedule: Schedule, lane: Num, n: Num) -> Num:
        """The lane's step size alpha(n)."""
        return schedule.size(n)

    def lookahead(self, rule: Followed, now: Moment, next_state: Num) -> Num:
        """As a rule's, for `learn`."""
        return 0.0

    def store_lookahead(
        self, rule: Followed, now: Moment, state: Num, lookaheads: Array, row: Num, column: Num
    ) -> None:
        """Keeps a state's `lookahead` during a sweep."""

    def learn(self, rule: Followed, now: Moment, step: Transition, ahead: Num) -> None:
        """Called once the rule has learned from the transition."""

    def note_error(self, rule: Followed, lane: Num, step: Transition, error: Num) -> None:
        """Called with each temporal difference."""

    def for_block(self, progress: Progress) -> Tuner:
        """The tuner without the work that no lane needs before the next review."""
        return self


class Tuned(Tuner):
    """The step g / (n + caution * g), with each lane's own g."""

    inverse_gain: Array  # [lanes]
    caution: float  # 1 over the largest step that does not overshoot

    def size(self, schedule: Schedule, lane: Num, n: Num) -> Num:
        return 1 / (n * self.inverse_gain[index(lane)] + self.caution)


class Lifting(Tuned):
    """Also adds up what a Newton step on the constant that all values share needs, from the greedy pairs' samples."""

    greedy: Array  # [lanes, width]: true for those pairs, in the lanes that take that step
    errors: Array  # [lanes]: the sum of their temporal differences since the last review
    leaks: Array  # [lanes]: what that sum would lose if all values rose by 1
    samples: Array  # [lanes]
    end: int  # the end state
    may_lift: Static
    lifting: bool  # whether any lane does so in this block
    contended: Static

    def note_error(self, rule: Followed, lane: Num, step: Transition, error: Num) -> None:
        if length(self.may_lift) and self.lifting:
            counted = real(self.greedy[index(lane), index(step.pair)])
            leak = 1 - rule.gamma * real(step.next_state != self.end)
            accumulate(self.errors, lane, counted * error, self.contended)
            accumulate(self.leaks, lane, counted * leak, self.contended)
            accumulate(self.samples, lane, counted, self.contended)


class Probing(Lifting):
    """Also updates the probe. It holds all the state of `gain="auto"`."""

    probe: Array  # [lanes, width]
    total: Array  # [lanes]: the baseline's level at the probe, over its unit
    exposure: Array  # [lanes]: the sum of alpha * (the pair's probe)^2 since the last review
    # For the reviews alone.
    squares: Array  # [lanes]: the probe's sum of squares at the last one
    before: Array  # [lanes, width]: the weights at the last one
    wanted: Array  # [lanes]: the gain that the probe asks for; inf if it saw no decay to speak of
    flat: Array  # [lanes]: whether the slowest direction is nearly the constant
    past_leaks: Array  # [lanes]
    longest_lift: Array  # [lanes]: of the next Newton step; 0 if `greedy` marks no pair

    def lookahead(self, rule: Followed, now: Moment, next_state: Num) -> Num:
        lane = rule.updated_lane(now)
        next_pair = rule.values.pair(next_state, rule.followed_action(now, next_state))
        level = rule.baseline.unit(lane) * self.total[index(lane)]
        return rule.gamma * rule.values.read(self.probe, lane, next_pair) - level

    def store_lookahead(
        self, rule: Followed, now: Moment, state: Num, lookaheads: Array, row: Num, column: Num
    ) -> None:
        lookaheads[index(row), index(column)] = self.lookahead(rule, now, state)

    def learn(self, rule: Followed, now: Moment, step: Transition, ahead: Num) -> None:
        lane = rule.updated_lane(now)
        n = rule.gain.clock(rule.values, Moment(lane, now.time, now.bits), step)
        alpha = self.size(rule.gain.schedule, lane, n)
        value = rule.values.read(self.probe, lane, step.pair)
        change = alpha * (ahead - value)
        rule.values.add(self.probe, lane, step.pair, change)
        accumulate(self.total, lane, rule.baseline.added(rule.values, lane, step.pair, value, change), self.contended)
        accumulate(self.exposure, lane, alpha * value * value, self.contended)

    def for_block(self, progress: Progress) -> Tuner:
        tuner = replace(self, lifting=bool(self.longest_lift.any()))
        if progress.sweeps < reviews.WARM_UP:
            return tuner
        return tuner.narrowed(Lifting if tuner.lifting else Tuned)
