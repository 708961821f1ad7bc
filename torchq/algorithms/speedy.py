"""Speedy Q-learning."""

from dataclasses import dataclass, replace
from typing import Self

import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.kernel import Array, Num, index
from torchq.rules.gains import PairGain
from torchq.rules.rule import Rule
from torchq.rules.steps import Harmonic
from torchq.rules.transition import Moment, Progress, Transition
from torchq.runtime.options import Options
from torchq.runtime.plan import Plan
from torchq.runtime.traits import Traits
from torchq.runtime.tuning import Tuning
from torchq.values.layout import Layout

BALANCE_ABOVE = 0.9  # the discount past which the plain recursion diverges on ordinary models


class SpeedyRule(Rule):
    """Looks ahead under both the present values and the previous ones."""

    gain: PairGain
    previous: Array  # each entry's value before its last update
    balanced: bool

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        new = self.values.best(now.run, next_state)
        old = self.values.best_of(self.previous, now.run, next_state)
        return self.gamma * new, self.gamma * old

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        new, old = ahead
        n = self.gain.count(self.values, now, step)
        alpha = self.step_size(now, n)
        error = self.temporal_difference(now, step, step.reward + old)
        momentum = new - old
        if self.balanced:
            next_pair = self.values.pair(step.next_state, self.values.greedy(now.run, step.next_state))
            momentum = momentum * self.values.read(self.gain.visits, now.run, next_pair) / n
        self.previous[index(now.run), index(step.pair)] = self.values.of(now.run, step.pair)
        self.nudge(now, step, alpha * error + (1 - alpha) * momentum)

    def configured(self, progress: Progress) -> Self:
        return replace(self, balanced=self.balanced and not progress.synchronous)


@dataclass(frozen=True, kw_only=True, eq=False)
class SpeedyOptions(Options):
    """Adds `balanced`."""

    balanced: bool | None = None

    automatic = (*Options.automatic, "balanced")

    def own_step(self) -> Harmonic:
        return Harmonic(1, 0)

    def with_own_choices(self, layout: Layout, tuning: Tuning) -> Self:
        balanced = self.gamma > BALANCE_ABOVE if self.balanced is None else self.balanced
        return replace(self, balanced=bool(checks.flags("balanced", balanced, ())))


class SpeedyQ(Agent):
    """Speedy Q-learning, for tables only.

        Q += alpha * (T Q_prev - Q) + (1 - alpha) * (T Q - T Q_prev)

    at the visited pair. T Q = r + gamma * max Q(y,.) for the reward r and next state y of one sample, Q_prev holds each
    entry's previous value, and the step alpha is 1/n by default.

    On a trajectory, a pair that is visited more often than its successor takes the successor's last change several
    times over, which diverges as gamma nears 1. `balanced` scales the last term by the ratio of their visits; it is on
    by default for gamma above 0.9.

    >>> import torchq as tq
    >>> agent = tq.SpeedyQ(tq.Space(1, 1), gamma=0.5)
    >>> agent.update(0, 0, 4.0, 0)
    >>> agent.update(0, 0, 4.0, 0)
    >>> agent.estimate().item()  # 4 + (4 - 4) / 2 + (2 - 0) / 2
    5.0

    Paper: Azar, Munos, Ghavamzadeh and Kappen, "Speedy Q-learning", 2011.
    """

    rule_type = SpeedyRule
    traits = Traits(name="speedy", options=SpeedyOptions, unsupported=("features", "delta", "matrix_gain", "clock"))
    resolved: Plan[SpeedyOptions]

    def own_fields(self, weights: torch.Tensor) -> dict[str, object]:
        return {"previous": weights, "balanced": self.resolved.options.balanced}
