"""Variance-reduced Q-learning (Wainwright, arXiv 1906.04697)."""

import dataclasses
import itertools
import math
from typing import Any

import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.algorithms.rule import Rule
from torchq.engine.samplers import Moment, Transition
from torchq.kernel.primitives import Array, Num


class VarianceReducedRule(Rule):
    anchor: Array
    anchor_image: Array  # the mean of the sampled operator at the anchor
    recentring: bool

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        return self.gamma * self.values.best(now.run, next_state), self.gamma * self.values.best_of(
            self.anchor, now.run, next_state
        )

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        current, anchored = ahead
        image = self.values.read(self.anchor_image, now.run, step.pair)
        if self.recentring:
            change = (step.reward + anchored - image) / self.gain.count(self.values, now, step)
            self.values.add(self.anchor_image, now.run, step.pair, change)
        else:
            self.correct(now, step, current - anchored + image)


class VarianceReducedQ(Agent):
    """Works in epochs. Each fixes an anchor Z = Q, averages sampled operators at Z into T~, and then
    iterates Q += alpha * (T Q - T Z + T~), with the step's count started afresh.

    Epoch m recentres for `recentring * 4^m` sweeps and iterates for `iterations * 2^m`; on a trajectory a
    sweep is one step per pair. Both default to ten times the gain. For tables only.
    """

    rule_type = VarianceReducedRule
    own_options = "recentring", "iterations"
    unsupported = "features", "delta", "matrix_gain", "clock"

    def __init__(
        self, space: Any, gamma: float, *, recentring: int | None = None, iterations: int | None = None, **options: Any
    ) -> None:
        super().__init__(space, gamma, **options)
        usual = math.ceil(10 * max(self.schedule.head_start(), 1) - 1e-6)
        self.recentring = checks.whole("recentring", usual if recentring is None else recentring)
        self.iterations = checks.whole("iterations", usual if iterations is None else iterations)
        self.asked |= {"recentring": recentring, "iterations": iterations}

    def own_fields(self, weights: torch.Tensor) -> dict[str, Any]:
        return {"anchor": weights, "anchor_image": weights, "recentring": True}

    def adapt(self, rule: Any) -> Rule:
        return dataclasses.replace(super().adapt(rule), recentring=self._phase()[0])  # type: ignore[call-arg]

    def next_pause(self) -> int:
        return self._phase()[1]

    def pause(self) -> None:
        rule = self.rule()
        rule.gain.visits.zero_()
        if rule.recentring:
            rule.anchor.copy_(rule.values.weights)
            rule.anchor_image.copy_(rule.values.weights)  # so a pair that recentring misses stays put

    def _phase(self) -> tuple[bool, int]:
        """Whether the next step recentres, and the step at which that changes."""
        lengths = (
            sweeps * self.steps_per_sweep
            for m in itertools.count()
            for sweeps in (self.recentring * 4**m, self.iterations * 2**m)
        )
        return next((k % 2 == 0, end) for k, end in enumerate(itertools.accumulate(lengths)) if end > self.steps)
