"""Variance-reduced Q-learning."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.kernel import Array, Num
from torchq.rules.gains import PairGain
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment, Progress, Transition
from torchq.runtime.options import Options
from torchq.runtime.plan import Plan
from torchq.runtime.traits import Traits
from torchq.runtime.tuning import Tuning
from torchq.values.layout import Layout

SWEEPS_PER_GAIN = 10  # in each phase of the first epoch, by default
ROUNDING = 1e-6


class VarianceReducedRule(Rule):
    """Each phase of an epoch is a block."""

    gain: PairGain
    anchor: Array
    anchor_image: Array  # the mean of the sampled operator at the anchor
    recentring: int  # sweeps in the first epoch
    iterations: int
    is_recentring: bool

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        current = self.values.best(now.run, next_state)
        anchored = self.values.best_of(self.anchor, now.run, next_state)
        return self.gamma * current, self.gamma * anchored

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        current, anchored = ahead
        image = self.values.read(self.anchor_image, now.run, step.pair)
        if self.is_recentring:
            change = (step.reward + anchored - image) / self.gain.count(self.values, now, step)
            self.values.add(self.anchor_image, now.run, step.pair, change)
        else:
            self.correct(now, step, current - anchored + image)

    def configured(self, progress: Progress) -> Self:
        is_recentring, _ = self._phase(progress)
        return replace(self, is_recentring=is_recentring)

    def next_block_end(self, progress: Progress) -> int:
        _, end = self._phase(progress)
        return end

    def finish_block(self, progress: Progress, layout: Layout) -> None:
        self.gain.visits.zero_()
        if self.is_recentring:
            self.anchor.copy_(self.values.weights)
            self.anchor_image.copy_(self.values.weights)  # so a pair that recentring misses stays put

    def _phase(self, progress: Progress) -> tuple[bool, int]:
        """Whether the next step recentres, and the step at which that changes."""
        epoch = 0
        end = 0
        while True:
            for is_recentring, sweeps in (True, self.recentring * 4**epoch), (False, self.iterations * 2**epoch):
                end += sweeps * progress.steps_per_sweep
                if end > progress.steps:
                    return is_recentring, end
            epoch += 1


@dataclass(frozen=True, kw_only=True, eq=False)
class VarianceReducedOptions(Options):
    """Adds the lengths of the first epoch's phases, in sweeps."""

    recentring: int | None = None
    iterations: int | None = None

    automatic = (*Options.automatic, "recentring", "iterations")

    def with_own_choices(self, layout: Layout, tuning: Tuning) -> Self:
        usual = math.ceil(SWEEPS_PER_GAIN * max(tuning.trajectory.head_start(), 1) - ROUNDING)
        return replace(
            self,
            recentring=checks.whole("recentring", usual if self.recentring is None else self.recentring),
            iterations=checks.whole("iterations", usual if self.iterations is None else self.iterations),
        )


class VarianceReducedQ(Agent):
    """Variance-reduced Q-learning, for tables only. It works in epochs.

    Each fixes an anchor Z = Q, recentres by averaging samples of T Z into T~, and then iterates

        Q += alpha * (T Q - T Z + T~ - Q)

    at the visited pair. T Q = r + gamma * max Q(y,.) for the reward r and next state y of one sample, and the step
    alpha starts afresh in each epoch. Epoch m recentres for `recentring * 4^m` sweeps and iterates for
    `iterations * 2^m`; on a trajectory a sweep is one step per pair. Both default to ten times the gain.

    >>> import torchq as tq
    >>> agent = tq.VarianceReducedQ(tq.Space(1, 1), gamma=0.5, step=0.5, recentring=2, iterations=1)
    >>> for reward in 2.0, 6.0, 100.0:  # T~ is 4, and the last reward cancels
    ...     agent.update(0, 0, reward, 0)
    >>> agent.estimate().item()
    2.0

    Paper: Wainwright, "Variance-reduced Q-learning is minimax optimal", arXiv 1906.04697.
    """

    rule_type = VarianceReducedRule
    traits = Traits(
        name="vrq",
        options=VarianceReducedOptions,
        unsupported=("features", "delta", "matrix_gain", "clock"),
        averages=False,
    )
    resolved: Plan[VarianceReducedOptions]

    def own_fields(self, weights: torch.Tensor) -> dict[str, object]:
        return {
            "anchor": weights,
            "anchor_image": weights,
            "recentring": self.resolved.options.recentring,
            "iterations": self.resolved.options.iterations,
            "is_recentring": True,
        }
