"""Speedy Q-learning (Azar, Munos, Ghavamzadeh and Kappen, 2011)."""

import dataclasses
from typing import Any

import torch

from torchq import checks
from torchq.algorithms import tuning
from torchq.algorithms.agent import Agent
from torchq.algorithms.rule import Rule
from torchq.algorithms.steps import Harmonic
from torchq.engine.samplers import Moment, Transition
from torchq.kernel.primitives import Array, Num, index
from torchq.mdp.model import MDP

BALANCE_ABOVE = 0.9  # the discount past which the plain recursion diverges on ordinary models


class SpeedyRule(Rule):
    previous: Array  # each entry's value before its last update
    balanced: bool

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        new, old = self.values.best(now.run, next_state), self.values.best_of(self.previous, now.run, next_state)
        return self.gamma * new, self.gamma * old

    def learn(self: Any, now: Moment, step: Transition, ahead: Num) -> None:
        new, old = ahead
        n, value = self.gain.count(self.values, now, step), self.values.of(now.run, step.pair)
        alpha, momentum = self.gain.schedule.size(n), new - old
        if self.balanced:
            next_pair = self.values.pair(step.next_state, self.values.greedy(now.run, step.next_state))
            momentum = momentum * self.values.read(self.gain.visits, now.run, next_pair) / n
        self.previous[index(now.run), index(step.pair)] = value
        self.nudge(now, step, alpha * (step.reward + old - value) + (1 - alpha) * momentum)


class SpeedyQ(Agent):
    """Q += alpha * (T Q_prev - Q) + (1 - alpha) * (T Q - T Q_prev), with one sample for both operators T.

    The default step is 1/n. On a trajectory, a pair that is visited more often than its successor
    takes the successor's last change several times over, which diverges as gamma nears 1. `balanced`
    scales the last term by the ratio of their visits; it is on by default for gamma above 0.9.
    For tables only.
    """

    rule_type = SpeedyRule
    own_options = ("balanced",)
    unsupported = "features", "delta", "matrix_gain", "clock"

    def __init__(self, space: Any, gamma: float, *, balanced: bool | None = None, **options: Any) -> None:
        super().__init__(space, gamma, **options)
        self.balanced = self.gamma > BALANCE_ABOVE if balanced is None else bool(checks.flags("balanced", balanced, ()))
        self.asked["balanced"] = balanced

    def own_fields(self, weights: torch.Tensor) -> dict[str, Any]:
        return {"previous": weights, "balanced": False}

    def adapt(self, rule: Any) -> Rule:
        rule = super().adapt(rule)
        return dataclasses.replace(rule, balanced=self.balanced and self.sampling == "trajectory")

    def choose_step(self, gain: str, mdp: MDP | None) -> tuning.Tuning:
        return tuning.Tuning.both(Harmonic(1, 0), tuning.MODEL_FREE)
