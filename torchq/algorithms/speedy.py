"""Speedy Q-learning (Azar, Munos, Ghavamzadeh and Kappen, 2011)."""

from typing import Any

import torch

from torchq.algorithms import tuning
from torchq.algorithms.agent import Agent
from torchq.algorithms.rule import Rule
from torchq.algorithms.steps import Harmonic
from torchq.engine.samplers import Moment, Transition
from torchq.kernel.primitives import Array, Num, index
from torchq.mdp.model import MDP


class SpeedyRule(Rule):
    previous: Array  # each entry's value before its last update

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        return self.gamma * self.values.best(now.run, next_state), self.gamma * self.values.best_of(
            self.previous, now.run, next_state
        )

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        new, old = ahead
        alpha = self.gain.schedule.size(self.gain.count(self.values, now, step))
        value = self.values.value(now.run, step.state, step.action)
        self.previous[index(now.run), self.values.pair(step.state, step.action)] = value
        self.nudge(now, step, alpha * (step.reward + old - value) + (1 - alpha) * (new - old))


class SpeedyQ(Agent):
    """Q += alpha * (T Q_prev - Q) + (1 - alpha) * (T Q - T Q_prev), with one sample for both operators T.

    The default step is 1/n. Its guarantees are for synchronous sampling. For tables only.
    """

    rule_type = SpeedyRule
    unsupported = "features", "delta", "matrix_gain"

    def own_fields(self, weights: torch.Tensor) -> dict[str, Any]:
        return {"previous": weights}

    def choose_step(self, gain: str, mdp: MDP | None) -> tuning.Tuning:
        return tuning.Tuning.both(Harmonic(1, 0), tuning.MODEL_FREE)
