"""Double Q-learning (van Hasselt, 2010), as analysed by Zhao, Xiong and Liang (2021)."""

from typing import Any

import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.algorithms.rule import Rule
from torchq.engine.samplers import Moment, Transition
from torchq.kernel.bits import coin
from torchq.kernel.primitives import Num


class DoubleRule(Rule):
    """Run i owns lanes 2i (table A) and 2i + 1 (table B)."""

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        own = 2 * now.run + coin(now.bits)
        return self.gamma * self.values.value(
            own ^ 1, next_state, self.values.greedy(own, next_state)
        ) - self.baseline.level(own)

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        self.correct(Moment(2 * now.run + coin(now.bits), now.time, now.bits), step, step.reward + ahead)

    def preference(self, run: Num, state: Num, action: Num) -> Num:
        return 0.5 * (self.values.score(2 * run, state, action) + self.values.score(2 * run + 1, state, action))


class DoubleQ(Agent):
    """A fair coin picks a table, say A; then A(x,u) += alpha * (r + gamma * B(y, argmax A(y,.)) - A(x,u)).

    There is one coin per step, so one per sweep. With `delta` above 0 the rule is relative, and the
    table being updated supplies <mu, H>. `report` is "a", "b" or "mean". Each table counts its own
    visits, which doubles the step and gives the mean Q-learning's asymptotic error. The global clock is
    shared, so there the automatic gains are doubled.

    >>> import torchq as tq
    >>> agent = tq.DoubleQ(tq.Space(1, 1), gamma=0.0, step=0.5)
    >>> agent.update(0, 0, 8.0, 0)
    >>> agent.estimate().item()
    2.0
    """

    rule_type = DoubleRule
    own_options = ("report",)
    adjustable = ("report",)
    tables = 2
    linearised = True

    def __init__(self, space: Any, gamma: float, *, report: str = "mean", **options: Any) -> None:
        self.report = report
        super().__init__(space, gamma, **options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "report":
            value = checks.choice("report", value.lower() if isinstance(value, str) else value, ("mean", "a", "b"))
        super().__setattr__(name, value)

    def reported(self, per_lane: torch.Tensor) -> torch.Tensor:
        a, b = per_lane[0::2], per_lane[1::2]
        return (a + b) / 2 if self.report == "mean" else a if self.report == "a" else b


class RelativeDoubleQ(DoubleQ):
    """Double Q-learning with delta = 1."""

    default_delta = 1.0
