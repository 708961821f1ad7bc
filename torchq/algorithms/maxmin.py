"""Maxmin Q-learning, plain and relative."""

from dataclasses import dataclass

import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.kernel import Array, Num, fold_in, integer, length, minimum, uniform
from torchq.kernel.bits import TABLE
from torchq.kernel.primitives import Count, unrolled
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment, Transition
from torchq.runtime.options import Options
from torchq.runtime.traits import Traits
from torchq.values.functions import best_action

MAX_TABLES = 64


class MaxminRule(Rule):
    """Run i owns the lanes from `i * tables` on."""

    tables: Count

    def updated_lane(self, now: Moment) -> Num:
        return length(self.tables) * now.run + integer(uniform(fold_in(now.bits, TABLE)) * length(self.tables))

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        _, best = best_action(self, self.values.weights, now.run, next_state, self.values.actions)
        return self.discounted(self.updated_lane(now), best)

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        self.correct(Moment(self.updated_lane(now), now.time, now.bits), step, step.reward + ahead)

    def score_of(self, rows: Array, run: Num, state: Num, action: Num) -> Num:
        first = length(self.tables) * run
        least = self.values.score_of(rows, first, state, action)
        for table in range(1, length(self.tables)):
            least = minimum(least, self.values.score_of(rows, first + table, state, action))
        return least


@dataclass(frozen=True, kw_only=True, eq=False)
class MaxminOptions(Options):
    """Adds the number of `tables`."""

    tables: int = 2

    def __post_init__(self) -> None:
        vars(self)["tables"] = checks.whole("tables", self.tables, high=MAX_TABLES)

    def table_count(self) -> int:
        return self.tables


class MaxminQ(Agent):
    """Maxmin Q-learning, whose bias falls as it gets more tables. A random one of the `tables`, Q_i, learns:

        Q_i(x,u) += alpha * (r + gamma * max over v of min over j of Q_j(y,v) - Q_i(x,u))

    after action u in state x has paid r and led to y. alpha is the step size, and gamma the discount. Exploration ranks
    the actions by that minimum, and the read-outs give the tables' mean. With one table it is Q-learning.

    >>> import torchq as tq
    >>> agent = tq.MaxminQ(tq.Space(1, 1), gamma=0.5, step=0.5, tables=4)
    >>> agent.update(0, 0, 8.0, 0)
    >>> agent.estimate().item()  # one table is 4, and three are 0
    1.0

    Paper: Lan, Pan, Fyshe and White, "Maxmin Q-learning: Controlling the Estimation Bias of Q-learning", 2020.
    """

    rule_type = MaxminRule
    traits = Traits(name="maxmin", options=MaxminOptions)
    options: MaxminOptions

    def own_fields(self, weights: torch.Tensor) -> dict[str, object]:
        return {"tables": unrolled(self.options.tables)}


class RelativeMaxminQ(MaxminQ):
    """Maxmin Q-learning with the relative term. A random one of the `tables`, H_i, learns:

        H_i(x,u) += alpha * (r + gamma * max over v of min over j of H_j(y,v) - delta * <mu, H_i> - H_i(x,u))

    `MaxminQ` explains the tables, and `RelativeQ` the other symbols.

    >>> import torchq as tq
    >>> agent = tq.RelativeMaxminQ(tq.Space(1, 1), gamma=0.5, step=0.5, init=2)
    >>> agent.update(0, 0, 8.0, 0)
    >>> agent.estimate().item()  # one table is 2 + (8 + 1 - 2 - 2) / 2, and the other 2
    3.25

    Papers: that of `MaxminQ`, with the relative term of Devraj and Meyn, arXiv 2002.10301.
    """

    traits = Traits(name="relmaxmin", delta=1.0)
