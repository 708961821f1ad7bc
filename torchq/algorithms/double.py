"""Double Q-learning, plain and relative."""

from dataclasses import dataclass
from typing import Any

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.kernel import Array, Num, coin
from torchq.mdp.space import Space
from torchq.protocols import Source
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment, Transition
from torchq.runtime.options import Options
from torchq.runtime.traits import Traits

REPORTED_TABLES = {"mean": None, "a": 0, "b": 1}


class DoubleRule(Rule):
    """Run i owns lanes 2i (table A) and 2i + 1 (table B)."""

    def updated_lane(self, now: Moment) -> Num:
        return 2 * now.run + coin(now.bits)

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        own = self.updated_lane(now)
        other = own ^ 1
        return self.discounted(own, self.values.value(other, next_state, self.values.greedy(own, next_state)))

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        self.correct(Moment(self.updated_lane(now), now.time, now.bits), step, step.reward + ahead)

    def score_of(self, rows: Array, run: Num, state: Num, action: Num) -> Num:
        a = self.values.score_of(rows, 2 * run, state, action)
        b = self.values.score_of(rows, 2 * run + 1, state, action)
        return 0.5 * (a + b)


@dataclass(frozen=True, kw_only=True, eq=False)
class DoubleOptions(Options):
    """Adds `report`: whether the read-outs give table "a", table "b" or their "mean"."""

    report: str = "mean"

    adjustable = (*Options.adjustable, "report")

    def __post_init__(self) -> None:
        report = self.report.lower() if isinstance(self.report, str) else self.report
        vars(self)["report"] = checks.choice("report", report, REPORTED_TABLES)

    def reported_table(self) -> int | None:
        return REPORTED_TABLES[self.report]


class DoubleQ(Agent):
    """Double Q-learning, which has no upward bias from the maximum. A fair coin picks one of two tables, say A:

        A(x,u) += alpha * (r + gamma * B(y, argmax A(y,.)) - A(x,u))

    after action u in state x has paid r and led to y. alpha is the step size, and gamma the discount. There is one coin
    per step, so one per sweep. `report` is "a", "b" or "mean", and may be assigned later. Each table counts its own
    visits, which doubles the step and gives the mean Q-learning's asymptotic error. The global clock is
    shared, so there the automatic gains are doubled.

    >>> import torchq as tq
    >>> agent = tq.DoubleQ(tq.Space(1, 1), gamma=0.0, step=0.5)
    >>> agent.update(0, 0, 8.0, 0)
    >>> agent.estimate().item()  # one table is 4, and the other 0
    2.0

    Papers: van Hasselt, "Double Q-learning", 2010; Zhao, Xiong and Liang, "Faster Non-asymptotic Convergence for Double
    Q-learning", 2021.
    """

    rule_type = DoubleRule
    traits = Traits(name="double", options=DoubleOptions, tables=2, linearised=True)
    options: DoubleOptions

    def __init__(self, space: Space | Source, gamma: float, **options: Any) -> None:
        super().__init__(space, gamma, **options)
        self.report = self.options.report


class RelativeDoubleQ(DoubleQ):
    """Double Q-learning with the relative term. A fair coin picks one of two tables, say A:

        A(x,u) += alpha * (r + gamma * B(y, argmax A(y,.)) - delta * <mu, A> - A(x,u))

    after action u in state x has paid r and led to y. alpha is the step size, gamma the discount, and <mu, A> the mean
    of A under a distribution mu over the pairs; delta is 1 by default. `DoubleQ` explains `report`.

    >>> import torchq as tq
    >>> agent = tq.RelativeDoubleQ(tq.Space(1, 1), gamma=0.0, step=0.5, init=2)
    >>> agent.update(0, 0, 8.0, 0)
    >>> agent.estimate().item()  # one table is 2 + (8 - 2 - 2) / 2, and the other 2
    3.0

    Papers: those of `DoubleQ`, with the relative term of Devraj and Meyn, arXiv 2002.10301.
    """

    traits = Traits(name="reldouble", delta=1.0)
