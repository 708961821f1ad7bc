"""Watkins' Q-learning, and the relative Q-learning of Devraj and Meyn (arXiv 2002.10301)."""

from torchq.algorithms.agent import Agent
from torchq.algorithms.rule import Rule
from torchq.engine.samplers import Moment
from torchq.kernel.primitives import Num


class QRule(Rule):
    def lookahead(self, now: Moment, next_state: Num) -> Num:
        return self.gamma * self.values.best(now.run, next_state) - self.baseline.level(now.run)


class QLearning(Agent):
    """Q(x,u) += alpha * (r + gamma * max Q(y,.) - Q(x,u)), after a move from x to y by u that pays r.

    The paper's three flavours are the default per-pair step (54), `clock="global"` (52), and
    `train(..., sampling="sync")` (58). With features it is Q(0), (44) or (45). `Agent` lists the options.

    >>> import torchq as tq
    >>> agent = tq.QLearning(tq.Space(2, 2), gamma=0.5, step=0.25)
    >>> agent.update(0, 1, 8.0, 1)
    >>> agent.estimate()[0, 0].tolist()
    [0.0, 2.0]
    """

    rule_type = QRule
    linearised = True


class RelativeQ(QLearning):
    """H(x,u) += alpha * (r + gamma * max H(y,.) - delta * <mu, H> - H(x,u)), the paper's (71).

    H* is Q* less a constant, so it has the same greedy policy, and it stays bounded as gamma nears 1.
    At gamma = 1 this is RVI Q-learning, and `average_reward()` estimates the best long-run average.

    >>> import torchq as tq
    >>> mdp = tq.problems.six_state()
    >>> agent = tq.RelativeQ(mdp, gamma=0.9999)
    >>> history = tq.train(agent, mdp, steps=100_000)
    >>> agent.policy()[0].tolist()
    [1, 2, 1, 0, 3, 2]
    """

    default_delta = 1.0
