"""Q-learning and relative Q-learning."""

from typing import ClassVar

from torchq.algorithms.agent import Agent
from torchq.kernel import Num
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment
from torchq.runtime.traits import Traits


class QRule(Rule):
    """Bootstraps from the best next action."""

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        return self.discounted(now.run, self.values.best(now.run, next_state))


class QLearning(Agent):
    """Watkins' Q-learning.

        Q(x,u) += alpha * (r + gamma * max Q(y,.) - Q(x,u))

    after action u in state x has paid r and led to y. alpha is the step size, and gamma the discount. By default the
    step counts the pair's visits; `clock="global"` counts steps, and `train(..., sampling="sync")` updates every pair
    at once. With features it is Q(0). `Agent` lists the options.

    >>> import torchq as tq
    >>> agent = tq.QLearning(tq.Space(2, 2), gamma=0.5, step=0.25)
    >>> agent.update(0, 1, 8.0, 1)
    >>> agent.estimate()[0, 0].tolist()
    [0.0, 2.0]

    Paper: Watkins and Dayan, "Q-learning", 1992. These forms are (44), (45), (52), (54) and (58) of Devraj and Meyn.
    """

    rule_type: ClassVar[type[Rule]] = QRule
    traits = Traits(name="q", linearised=True)


class RelativeQ(QLearning):
    """Relative Q-learning, whose error stays bounded as gamma nears 1.

        H(x,u) += alpha * (r + gamma * max H(y,.) - delta * <mu, H> - H(x,u))

    after action u in state x has paid r and led to y. alpha is the step size, gamma the discount, and <mu, H> the mean
    of H under a distribution mu over the pairs; delta is 1 by default. The limit is Q* less a constant, so it has the
    same greedy policy. At gamma = 1 this is RVI Q-learning, and `average_reward()` estimates the best long-run average.

    >>> import torchq as tq
    >>> mdp = tq.problems.six_state()
    >>> agent = tq.RelativeQ(mdp, gamma=0.9999)
    >>> history = tq.train(agent, mdp, steps=100_000)
    >>> agent.policy()[0].tolist()
    [1, 2, 1, 0, 3, 2]

    Paper: Devraj and Meyn, "Q-learning with Uniformly Bounded Variance", arXiv 2002.10301, equation (71).
    """

    traits = Traits(name="relq", delta=1.0)
