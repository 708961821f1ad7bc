"""How actions are chosen on a trajectory. None of these takes an inadmissible action, and all break ties at random."""

import dataclasses
import math
import sys
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchq import checks
from torchq.kernel.bits import uniform
from torchq.kernel.parts import Part, derived, settle
from torchq.kernel.primitives import Array, Num, decay, index, integer, length, real, where
from torchq.mdp.space import Space

LOWEST = -sys.float_info.max


class Exploration(Part):
    """Each action is taken in proportion to its `weight`, which may depend on how its score compares with a `bar`."""

    def weight(self, score: Num, bar: Num, pair: Num) -> Num:
        raise NotImplementedError

    def bar(self, top: Num, bits: Num) -> Num:
        return top

    def copy_for(self, space: Space) -> "Exploration":
        """The setting as an agent keeps it, safe from later edits of its arrays."""
        return self

    def bound_to(self, space: Space) -> "Exploration":
        return self

    def fixed_policy(self, space: Space) -> NDArray[np.floating] | None:
        """The [S,A] probabilities, if they do not depend on the values."""
        return None

    def probabilities(self, scores: torch.Tensor) -> torch.Tensor:
        """[S,A] probabilities at [S,A] values (to be maximised, and -inf where inadmissible)."""
        return self._shares(scores, scores.amax(1, keepdim=True).clamp(min=LOWEST))

    def choose(self, rule: Any, run: Num, state: Num, bits: Num) -> Num:
        bar, total = self.bar(self._top(rule, run, state), bits), 0.0
        for action in range(length(rule.values.actions)):
            total = total + self.weight(rule.preference(run, state, action), bar, rule.values.pair(state, action))
        choice, passed, mark = 0 * state, 0.0, uniform(bits) * total
        for action in range(length(rule.values.actions) - 1):
            passed = passed + self.weight(rule.preference(run, state, action), bar, rule.values.pair(state, action))
            choice = choice + (passed <= mark)
        return choice

    def expected(self, rule: Any, run: Num, state: Num) -> Num:
        """The mean value of the action that `choose` takes."""
        return self._mean(rule, run, state, self._top(rule, run, state))

    def _top(self, rule: Any, run: Num, state: Num) -> Num:
        top = rule.preference(run, state, 0)
        for action in range(1, length(rule.values.actions)):
            score = rule.preference(run, state, action)
            top = where(score > top, score, top)
        return top

    def _mean(self, rule: Any, run: Num, state: Num, bar: Num) -> Num:
        total, weighted = 0.0, 0.0
        for action in range(length(rule.values.actions)):
            score = rule.preference(run, state, action)
            weight = self.weight(score, bar, rule.values.pair(state, action))
            total, weighted = total + weight, weighted + weight * where(score > LOWEST, score, LOWEST)
        return weighted / total

    def _shares(self, scores: torch.Tensor, bar: Any) -> torch.Tensor:
        weights = self.weight(scores, bar, torch.arange(scores.numel(), device=scores.device).view_as(scores))
        return (weights / weights.sum(1, keepdim=True)).nan_to_num()


class Uniform(Exploration):
    """Every admissible action is equally likely."""

    def weight(self, score: Num, bar: Num, pair: Num) -> Num:
        return real(score > -math.inf)

    def fixed_policy(self, space: Space) -> NDArray[np.floating]:
        return space.admissible / np.maximum(space.admissible.sum(1, keepdims=True), 1)


class Randomized(Exploration):
    """A fixed policy: [S,A] probabilities, [S] actions, or either by label."""

    policy: Array = derived()

    def weight(self, score: Num, bar: Num, pair: Num) -> Num:
        return (self.policy[index(pair)] + 1e-300) * real(
            score > -math.inf
        )  # never all zero, whatever a live mask forbids

    def copy_for(self, space: Space) -> "Randomized":
        return Randomized(self.fixed_policy(space))

    def bound_to(self, space: Space) -> "Randomized":
        """The policy flattened, with a row for the end state."""
        return Randomized(
            torch.from_numpy(
                np.append(space.policy_table(self.policy, "the exploration policy"), np.ones(space.n_actions))
            )
        )

    def fixed_policy(self, space: Space) -> NDArray[np.floating]:
        return space.policy_table(self.policy, "the exploration policy")


class EpsilonGreedy(Exploration):
    """With probability epsilon any admissible action, and otherwise one of the best."""

    epsilon: float = 0.1

    def __post_init__(self) -> None:
        settle(self, epsilon=checks.number("epsilon", self.epsilon, 0, 1))

    def weight(self, score: Num, bar: Num, pair: Num) -> Num:
        return real(score >= bar)

    def bar(self, top: Num, bits: Num) -> Num:
        return where(integer(bits) & 0xFFFFFFFF < math.ceil(self.epsilon * 2**32), LOWEST, top)

    def expected(self, rule: Any, run: Num, state: Num) -> Num:
        return self.epsilon * self._mean(rule, run, state, LOWEST) + (1 - self.epsilon) * self._top(rule, run, state)

    def probabilities(self, scores: torch.Tensor) -> torch.Tensor:
        return self.epsilon * self._shares(scores, LOWEST) + (1 - self.epsilon) * Exploration.probabilities(
            self, scores
        )


class Softmax(Exploration):
    """Probabilities in proportion to exp(value / temperature)."""

    temperature: float = 1.0
    sharpness: float = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        temperature = checks.number("temperature", self.temperature, 1e-300)
        settle(self, temperature=temperature, sharpness=1 / temperature)

    def weight(self, score: Num, bar: Num, pair: Num) -> Num:
        return decay((score - bar) * self.sharpness)
