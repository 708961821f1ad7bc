"""Soft Q-learning, plain and relative."""

import math
from dataclasses import dataclass

import torch

from torchq.algorithms.agent import Agent
from torchq.kernel import Num, length, log
from torchq.kernel.fast_math import exp_of_negative
from torchq.mdp.model import MDP
from torchq.rules import steps
from torchq.rules.exploration import TINY
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment
from torchq.runtime.options import Options
from torchq.runtime.traits import Traits
from torchq.theory.recursion import Exact
from torchq.theory.soft import soft_optimum


class SoftRule(Rule):
    """Bootstraps from a soft maximum."""

    temperature: float

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        top = self.values.best(now.run, next_state)
        coldness = 1 / self.temperature
        total = 0.0
        for action in range(length(self.values.actions)):
            total = total + exp_of_negative((self.values.score(now.run, next_state, action) - top) * coldness)
        return self.discounted(now.run, top + self.temperature * log(total))

    def largest_bonus(self) -> float:
        return self.temperature * math.log(length(self.values.actions))


@dataclass(frozen=True, kw_only=True, eq=False)
class SoftOptions(Options):
    """Adds the `temperature`, in the rewards' units: a number, or one of `tq.steps` over the steps taken."""

    temperature: float | steps.Schedule = 1.0

    per_run = (*Options.per_run, "temperature")

    def __post_init__(self) -> None:
        vars(self)["temperature"] = steps.number_or_schedule("temperature", self.temperature, TINY)


class SoftQ(Agent):
    """Soft Q-learning, which learns the best values when each step also pays tau times the policy's entropy.

        Q(x,u) += alpha * (r + gamma * tau * log(sum over v of exp(Q(y,v) / tau)) - Q(x,u))

    after action u in state x has paid r and led to y. alpha is the step size, gamma the discount, and tau the
    `temperature`. The best such policy is `(agent.estimate() / tau).softmax(-1)` for rewards. As tau falls to 0 it is
    Q-learning.

    >>> import torchq as tq
    >>> agent = tq.SoftQ(tq.Space(1, 2), gamma=0.5, step=1.0, temperature=2)
    >>> agent.update(0, 0, 1.0, 0)
    >>> round(agent.estimate()[0, 0, 0].item(), 4)  # 1 + log 2
    1.6931

    Paper: Haarnoja, Tang, Abbeel and Levine, "Reinforcement Learning with Deep Energy-Based Policies", 2017.
    """

    rule_type = SoftRule
    traits = Traits(name="soft", options=SoftOptions, differentiated=True)
    options: SoftOptions

    def own_fields(self, weights: torch.Tensor) -> dict[str, object]:
        return {"temperature": steps.following(self.options.temperature, TINY)}

    def exact(self, mdp: MDP) -> Exact:
        """The soft-optimal values."""
        return soft_optimum(mdp, self.gamma, steps.in_the_end(self.options.temperature, TINY))


class RelativeSoftQ(SoftQ):
    """Soft Q-learning with the relative term. It learns H, which is the soft Q less a constant.

        H(x,u) += alpha * (r + gamma * tau * log(sum over v of exp(H(y,v) / tau)) - delta * <mu, H> - H(x,u))

    `SoftQ` explains the temperature tau, and `RelativeQ` the other symbols. At gamma = 1, `average_reward()` includes
    what the entropy pays.

    >>> import torchq as tq
    >>> agent = tq.RelativeSoftQ(tq.Space(1, 2), gamma=1, step=1.0, init=3)
    >>> agent.update(0, 0, 1.0, 0)
    >>> round(agent.estimate()[0, 0, 0].item(), 4)  # 1 + 3 + log 2 - 3
    1.6931

    Papers: that of `SoftQ`, with the relative term of Devraj and Meyn, arXiv 2002.10301.
    """

    traits = Traits(name="relsoft", delta=1.0)
