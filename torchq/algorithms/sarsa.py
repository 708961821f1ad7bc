"""SARSA (Rummery and Niranjan, 1994) and expected SARSA (van Seijen et al., 2009)."""

import dataclasses
import math
from typing import Any, ClassVar

import numpy as np
import torch

from torchq import checks
from torchq.algorithms.agent import Agent, Exact
from torchq.algorithms.exploration import EpsilonGreedy
from torchq.algorithms.rule import Rule
from torchq.engine.samplers import Moment, Transition
from torchq.errors import ConvergenceError
from torchq.kernel.bits import NEXT_ACTION, branch
from torchq.kernel.parts import derived
from torchq.kernel.primitives import Array, Num, happens, index, integer, real, where
from torchq.mdp.model import MDP
from torchq.solvers.optimum import optimum


class ExpectedSarsaRule(Rule):
    def lookahead(self, now: Moment, next_state: Num) -> Num:
        return self.gamma * self.exploration.expected(self, now.run, next_state) - self.baseline.level(now.run)


class SarsaRule(Rule):
    plan: Array  # the action that the last update bootstrapped from, or -1
    forced: Array = derived()  # a next action that the user gave, or -1
    on_trajectory: bool

    explore = Rule.act

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        drawn = self.exploration.choose(self, now.run, next_state, branch(now.bits, NEXT_ACTION * (next_state + 2)))
        action = where(self.forced[index(now.run)] >= 0, self.forced[index(now.run)], drawn)
        return self.gamma * self.values.value(now.run, next_state, action) - self.baseline.level(now.run), real(action)

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        self.correct(now, step, step.reward + ahead[0])
        if self.on_trajectory:
            self.plan[index(now.run)] = integer(ahead[1])

    def act(self, now: Moment, state: Num) -> Num:
        action = self.plan[index(now.run)]
        unplanned = (action < 0) | (self.values.score(now.run, state, where(action < 0, 0, action)) == -math.inf)
        return where(unplanned, self.explore(now, state), action) if happens(unplanned) else action

    def interrupt(self, now: Moment) -> None:
        self.plan[index(now.run)] = -1


class ExpectedSarsa(Agent):
    """Q(x,u) += alpha * (r + gamma * E Q(y,v) - Q(x,u)), with v distributed as the exploration's action in y.

    It learns the values of the exploring policy, which is 0.1-greedy by default. `delta` makes it relative.
    """

    rule_type: ClassVar[type[Rule]] = ExpectedSarsaRule
    default_exploration = EpsilonGreedy(0.1)
    on_policy = True
    linearised = True

    def exact(self, mdp: MDP) -> Exact:
        """The policy that explores as its own values say, by damped policy iteration."""
        return mdp.cached("on-policy", (self.gamma, self.exploration), lambda: self._fixed_point(mdp))

    def _fixed_point(self, mdp: MDP) -> Exact:
        policy, transitions, damping, last_change = (
            self.exploring_policy(optimum(mdp, self.gamma).q),
            mdp.transitions()[:, :-1],
            1.0,
            np.inf,
        )
        for _ in range(1000):
            values = optimum(mdp.under(policy), self.gamma)
            q = (mdp.mean_reward - values.level + self.gamma * (transitions @ values.relative)).reshape(mdp.shape)
            q[~mdp.admissible] = -np.inf
            change = self.exploring_policy(q) - policy
            advantage = np.where(mdp.admissible, q - values.relative[:, None], 0)
            moved = np.abs((change * advantage).sum(1))  # a move between tied actions adds nothing
            own_scale = (policy * np.abs(np.where(mdp.admissible, q, 0))).sum(1) + abs(values.level)
            if (moved <= 1e-11 * own_scale + 1e-15 * values.scale).all():
                return Exact(policy, q, values.level)
            size = moved.max()
            damping *= 0.7 if size >= last_change and not isinstance(self.exploration, EpsilonGreedy) else 1
            policy, last_change = np.maximum(policy + damping * change, 0), size
        raise ConvergenceError(
            f"{type(self).__name__} has no fixed point that iteration finds with {self.exploration}; "
            "give the gain as a number, or raise the temperature"
        )


class Sarsa(ExpectedSarsa):
    """Q(x,u) += alpha * (r + gamma * Q(y,v) - Q(x,u)), where v is the action that is taken next.

    `update` draws v and `act` then returns it, unless you pass `next_action=`. A sweep draws one v per state.
    """

    rule_type = SarsaRule
    plans_actions = True

    def own_fields(self, weights: torch.Tensor) -> dict[str, Any]:
        none = self.per_lane(torch.tensor(-1))
        return {"plan": none, "forced": none, "on_trajectory": True}

    def check_state(self, state: dict[str, torch.Tensor]) -> None:
        super().check_state(state)
        for action in state["plan"].unique() if "plan" in state else ():
            checks.whole("plan", action, -1, self.space.n_actions - 1)

    def adapt(self, rule: Any) -> Rule:
        return dataclasses.replace(super().adapt(rule), on_trajectory=self.sampling == "trajectory")  # type: ignore[call-arg]
