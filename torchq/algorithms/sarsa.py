"""SARSA and expected SARSA, which learn the values of the policy that they explore with."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Self

import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.kernel import Array, Num, derived, fold_in, index, integer, length, real, where
from torchq.kernel.bits import NEXT_ACTION
from torchq.kernel.primitives import happens
from torchq.mdp.model import MDP
from torchq.mdp.policies import NO_ACTION
from torchq.rules.exploration import EpsilonGreedy
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment, Progress, Transition
from torchq.runtime.traits import Traits
from torchq.theory.on_policy import fixed_point
from torchq.theory.recursion import Exact


class OnPolicyRule(Rule):
    """What the two rules share."""

    def followed_action(self, now: Moment, next_state: Num) -> Num:
        bits = fold_in(now.bits, NEXT_ACTION * (self.values.stream_of(next_state) + 2))
        return self.exploration.choose(self, now.run, next_state, bits)


class ExpectedSarsaRule(OnPolicyRule):
    """Bootstraps from the exploring action's mean value."""

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        return self.discounted(now.run, self.exploration.expected(self, now.run, next_state))


class SarsaRule(OnPolicyRule):
    """Draws the next action, bootstraps from it, and then takes it."""

    plan: Array  # the action that the last update bootstrapped from, or NO_ACTION
    forced: Array = derived()  # a next action that the user gave, or NO_ACTION
    on_trajectory: bool

    explore = Rule.act

    def anticipate(self, now: Moment, next_state: Num) -> None:
        self.forced[index(now.run)] = self.followed_action(now, next_state)

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        forced = self.forced[index(now.run)]
        action = where(forced < 0, self.followed_action(now, next_state), forced) if happens(forced < 0) else forced
        return self.discounted(now.run, self.values.value(now.run, next_state, action)), real(action)

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        lookahead, next_action = ahead
        self.correct(now, step, step.reward + lookahead)
        if self.on_trajectory:
            self.plan[index(now.run)] = integer(next_action)
            self.forced[index(now.run)] = NO_ACTION

    def act(self, now: Moment, state: Num) -> Num:
        planned = self.plan[index(now.run)]
        forbidden = self.values.score(now.run, state, where(planned < 0, 0, planned)) == -math.inf
        unplanned = (planned < 0) | forbidden
        return where(unplanned, self.explore(now, state), planned) if happens(unplanned) else planned

    def interrupt(self, now: Moment) -> None:
        self.plan[index(now.run)] = NO_ACTION

    def configured(self, progress: Progress) -> Self:
        return replace(self, on_trajectory=not progress.synchronous)

    def check_state(self, state: Mapping[str, torch.Tensor]) -> None:
        for action in state["plan"].unique() if "plan" in state else ():
            checks.whole("plan", action, NO_ACTION, length(self.values.actions) - 1)


class ExpectedSarsa(Agent):
    """Expected SARSA, which learns the values of its exploring policy pi, 0.1-greedy by default.

        Q(x,u) += alpha * (r + gamma * sum over v of pi(v|y) Q(y,v) - Q(x,u))

    after action u in state x has paid r and led to y. alpha is the step size, and gamma the discount. `delta` makes it
    relative, as in `RelativeQ`.

    >>> import torchq as tq
    >>> uniform = tq.exploration.Uniform()
    >>> agent = tq.ExpectedSarsa(tq.Space(2, 2), gamma=1, step=1.0, init=[[0, 0], [2, 6]], exploration=uniform)
    >>> agent.update(0, 0, 1.0, 1)
    >>> agent.estimate()[0, 0, 0].item()
    5.0

    Paper: van Seijen et al., "A Theoretical and Empirical Analysis of Expected Sarsa", 2009.
    """

    rule_type: ClassVar[type[Rule]] = ExpectedSarsaRule
    traits = Traits(name="expected_sarsa", exploration=EpsilonGreedy(0.1), on_policy=True, linearised=True)

    def exact(self, mdp: MDP) -> Exact:
        """The values of the policy that explores as those values say."""
        return fixed_point(mdp, self.gamma, self.exploration.in_the_end(), type(self).__name__)


class Sarsa(ExpectedSarsa):
    """SARSA, which learns the values of its exploring policy, 0.1-greedy by default.

        Q(x,u) += alpha * (r + gamma * Q(y,v) - Q(x,u))

    after action u in state x has paid r and led to y, where action v is taken next. alpha is the step size, and gamma
    the discount. `update` draws v and `act` then returns it, unless you pass `next_action=`. A sweep draws one v per
    state. `delta` makes it relative, as in `RelativeQ`.

    >>> import torchq as tq
    >>> agent = tq.Sarsa(tq.Space(2, 2), gamma=1, step=1.0, init=[[0, 0], [2, 6]])
    >>> agent.update(0, 0, 1.0, 1, next_action=0)
    >>> agent.estimate()[0, 0, 0].item()
    3.0

    Paper: Rummery and Niranjan, "On-line Q-learning Using Connectionist Systems", 1994.
    """

    rule_type: ClassVar[type[Rule]] = SarsaRule
    traits = Traits(name="sarsa", samples_next_action=True)

    def own_fields(self, weights: torch.Tensor) -> dict[str, object]:
        none = self.per_lane(torch.tensor(NO_ACTION))
        return {"plan": none, "forced": none, "on_trajectory": True}
