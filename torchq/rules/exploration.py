"""How actions are chosen on a trajectory. None of these takes an inadmissible action, and all break ties at random."""

import abc
import dataclasses
import math
import sys
from typing import Protocol

import numpy as np
import torch

from torchq import checks
from torchq.hints import Floats
from torchq.kernel import Array, Num, Part, derived, index, integer, length, real, uniform, where, zeros_like
from torchq.kernel.bits import LOW_HALF
from torchq.kernel.fast_math import exp_of_negative
from torchq.kernel.parts import set_fields
from torchq.mdp.space import Space
from torchq.values.functions import ActionScores, ValueFunction, best_action

LOWEST = -sys.float_info.max  # below every score but that of an inadmissible action
TINY = 1e-300


class Ranking(ActionScores, Protocol):
    """What exploration uses of the `Rule` that it belongs to."""

    @property
    def values(self) -> ValueFunction:
        """Its value function."""


class Exploration(Part):
    """Each action is taken in proportion to a weight, which may depend on how its score compares with a threshold."""

    # In the loop.

    @abc.abstractmethod
    def weight(self, score: Num, threshold: Num, pair: Num) -> Num:
        """The pair's chance, up to a factor that the state's pairs share."""

    def threshold(self, top: Num, bits: Num) -> Num:
        """The score with which this step's actions are compared, given the state's best one."""
        return top

    def choose(self, rule: Ranking, run: Num, state: Num, bits: Num) -> Num:
        """Draws an action."""
        threshold = self.threshold(self._top(rule, run, state), bits)
        total = 0.0
        for action in range(length(rule.values.actions)):
            total = total + self._weight_of(rule, run, state, action, threshold)
        drawn = uniform(bits) * total
        choice = zeros_like(state)
        cumulative = 0.0
        for action in range(length(rule.values.actions) - 1):
            cumulative = cumulative + self._weight_of(rule, run, state, action, threshold)
            choice = choice + (cumulative <= drawn)  # counts the actions passed, with no branch
        return choice

    def expected(self, rule: Ranking, run: Num, state: Num) -> Num:
        """The mean score of the action that `choose` draws."""
        return self._mean(rule, run, state, self._top(rule, run, state))

    def _top(self, rule: Ranking, run: Num, state: Num) -> Num:
        return best_action(rule, rule.values.weights, run, state, rule.values.actions)[1]

    def _weight_of(self, rule: Ranking, run: Num, state: Num, action: Num, threshold: Num) -> Num:
        score = rule.score_of(rule.values.weights, run, state, action)
        return self.weight(score, threshold, rule.values.pair(state, action))

    def _mean(self, rule: Ranking, run: Num, state: Num, threshold: Num) -> Num:
        total = 0.0
        weighted = 0.0
        for action in range(length(rule.values.actions)):
            score = rule.score_of(rule.values.weights, run, state, action)
            weight = self.weight(score, threshold, rule.values.pair(state, action))
            total = total + weight
            weighted = weighted + weight * where(score > LOWEST, score, LOWEST)  # 0 * -inf would be NaN
        return weighted / total

    # On the host.

    def copy_for(self, space: Space) -> "Exploration":
        """The setting as an agent keeps it, safe from later edits of its arrays."""
        return self

    def as_part(self, space: Space) -> "Exploration":
        """The setting in the form that a rule on this space runs."""
        return self

    def fixed_policy(self, space: Space) -> Floats | None:
        """The [S,A] probabilities, if they do not depend on the values."""
        return None

    def probabilities(self, scores: torch.Tensor) -> torch.Tensor:
        """[S,A] probabilities at [S,A] values (to be maximised, and -inf where inadmissible)."""
        return self._shares(scores, scores.amax(1, keepdim=True).clamp(min=LOWEST))

    def _shares(self, scores: torch.Tensor, threshold: torch.Tensor | float) -> torch.Tensor:
        pairs = torch.arange(scores.numel(), device=scores.device).view_as(scores)
        weights = self.weight(scores, threshold, pairs)
        return (weights / weights.sum(1, keepdim=True)).nan_to_num()


class Uniform(Exploration):
    """Every admissible action is equally likely."""

    def weight(self, score: Num, threshold: Num, pair: Num) -> Num:
        return real(score > -math.inf)

    def fixed_policy(self, space: Space) -> Floats:
        return space.admissible / np.maximum(space.admissible.sum(1, keepdims=True), 1)


class Randomized(Exploration):
    """A fixed policy: [S,A] probabilities, [S] actions, or either by label."""

    policy: Array = derived()

    def weight(self, score: Num, threshold: Num, pair: Num) -> Num:
        chance = self.policy[index(pair)] + TINY  # never all zero, whatever a live mask forbids
        return chance * real(score > -math.inf)

    def copy_for(self, space: Space) -> "Randomized":
        return Randomized(self.fixed_policy(space))

    def as_part(self, space: Space) -> "Randomized":
        """The policy flattened, with a row for the end state."""
        return Randomized(torch.from_numpy(np.append(self.fixed_policy(space), np.ones(space.n_actions))))

    def fixed_policy(self, space: Space) -> Floats:
        return space.policy_table(self.policy, "the exploration policy")


class EpsilonGreedy(Exploration):
    """With probability epsilon any admissible action, and otherwise one of the best."""

    epsilon: float = 0.1

    def __post_init__(self) -> None:
        set_fields(self, epsilon=checks.number("epsilon", self.epsilon, 0, 1))

    def weight(self, score: Num, threshold: Num, pair: Num) -> Num:
        return real(score >= threshold)

    def threshold(self, top: Num, bits: Num) -> Num:
        explores = (integer(bits) & LOW_HALF) < math.ceil(self.epsilon * 2**32)
        return where(explores, LOWEST, top)

    def expected(self, rule: Ranking, run: Num, state: Num) -> Num:
        return self.epsilon * self._mean(rule, run, state, LOWEST) + (1 - self.epsilon) * self._top(rule, run, state)

    def probabilities(self, scores: torch.Tensor) -> torch.Tensor:
        greedy = super().probabilities(scores)
        return self.epsilon * self._shares(scores, LOWEST) + (1 - self.epsilon) * greedy


class Softmax(Exploration):
    """Probabilities in proportion to exp(value / temperature)."""

    temperature: float = 1.0
    inverse_temperature: float = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        temperature = checks.number("temperature", self.temperature, TINY)
        set_fields(self, temperature=temperature, inverse_temperature=1 / temperature)

    def weight(self, score: Num, threshold: Num, pair: Num) -> Num:
        return exp_of_negative((score - threshold) * self.inverse_temperature)
