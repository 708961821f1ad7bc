"""The base of every exploration, and the uniform one. `exploration` has the others that users name."""

import abc
import math
import sys
from typing import Protocol

import numpy as np
import torch

from torchq.hints import Floats
from torchq.kernel import Num, Part, length, real, uniform, where, zeros_like
from torchq.mdp.space import Space
from torchq.rules.transition import Moment, Progress, Transition
from torchq.values.functions import ActionScores, ValueFunction

LOWEST = -sys.float_info.max  # below every score but that of an inadmissible action


class Ranking(ActionScores, Protocol):
    """What exploration uses of the `Rule` that it belongs to."""

    @property
    def values(self) -> ValueFunction:
        """Its value function."""

    @property
    def gamma(self) -> float:
        """Its discount."""

    def updated_lane(self, now: Moment) -> Num:
        """One of the run's lanes."""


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
        return self.drawn(rule, run, state, self.threshold(self._top(rule, run, state), bits), bits)

    def drawn(self, rule: Ranking, run: Num, state: Num, threshold: Num, bits: Num) -> Num:
        """`choose`, given the step's threshold."""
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

    def chooses(self, run: Num) -> Num:
        """Whether the run has left `fixed_policy`, for an exploration whose runs may."""
        return zeros_like(run) > 0

    def after_visit(self, rule: Ranking, now: Moment, step: Transition) -> None:
        """Called after each step of a trajectory."""

    def _top(self, rule: Ranking, run: Num, state: Num) -> Num:
        """The best score. It comes first, since it has the scores kept."""
        rule.values.keep_scores(rule, run, state)
        top = rule.values.kept_score(rule, run, state, 0)
        for action in range(1, length(rule.values.actions)):
            score = rule.values.kept_score(rule, run, state, action)
            top = where(score > top, score, top)
        return top

    def _weight_of(self, rule: Ranking, run: Num, state: Num, action: Num, threshold: Num) -> Num:
        score = rule.values.kept_score(rule, run, state, action)
        return self.weight(score, threshold, rule.values.pair(state, action))

    def _mean(self, rule: Ranking, run: Num, state: Num, threshold: Num) -> Num:
        total = 0.0
        weighted = 0.0
        for action in range(length(rule.values.actions)):
            score = rule.values.kept_score(rule, run, state, action)
            weight = self.weight(score, threshold, rule.values.pair(state, action))
            total = total + weight
            weighted = weighted + weight * where(score > LOWEST, score, LOWEST)  # 0 * -inf would be NaN
        return weighted / total

    # On the host.

    def copy_for(self, space: Space) -> Exploration:
        """The setting as an agent keeps it, safe from later edits of its arrays."""
        return self

    def as_part(self, space: Space, runs: int) -> Exploration:
        """The setting in the form that a rule on this space runs, with any state that it keeps for each run."""
        return self

    def in_the_end(self) -> Exploration:
        """The setting with the number that its schedule comes to, if it has one."""
        return self

    def for_block(self, progress: Progress) -> Exploration:
        """That part, without the work that no run needs before the next review."""
        return self

    def follows_values(self) -> bool:
        """Whether the learner's values sway the choice."""
        return True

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

    def follows_values(self) -> bool:
        return False

    def fixed_policy(self, space: Space) -> Floats | None:
        return evenly(space)


def evenly(space: Space) -> Floats:
    """[S,A], the same probability for each of a state's admissible actions."""
    counts = np.einsum("sa->s", space.admissible, dtype=float)  # `sum` is slow on short rows
    return space.admissible / np.maximum(counts, 1)[:, None]
