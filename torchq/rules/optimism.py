"""The state and the update of `Optimistic` exploration."""

import math
from typing import Self

import torch

from torchq.kernel import Array, Num, index, real, where
from torchq.mdp.space import Space
from torchq.rules.choice import Ranking
from torchq.rules.explorers import Explorer, blank_tables
from torchq.rules.transition import Moment, Transition

MEMORY = 50  # the n-th sample gets the step MEMORY / (MEMORY + n - 1)
REACH = 0.9  # the discount of novelty
FIRST_NOVELTY = 30.0
DOUBT = 3.0  # standard errors that count as novelty
UNTRIED = 1e300  # the appeal of a pair with no visit


class Hopeful(Explorer):
    """A pair's appeal is its score, which is its value less a constant, plus weight * novelty.

    Novelty is a short-sighted sum of bonuses, which shrink with visits and grow with surprise. The weight is the range
    of the rewards seen times the root of the mean visits, so no unit matters, and every action is tried again in time.
    """

    novelty: Array  # [runs, width]
    novelty_weight: Array  # [runs]
    lowest: Array  # [runs]: of the rewards
    highest: Array
    mean_reward: Array  # [runs]
    recent_reward: Array
    continuing: Array  # [runs]: 1 until the first termination, and then 0
    pairs: int
    end: int  # the end state

    @classmethod
    def new(cls, space: Space, runs: int) -> Self:
        """At the start of training."""
        scores, visits = blank_tables(space, runs)
        novelty = torch.zeros_like(scores[0])
        novelty[: space.admissible.size] = FIRST_NOVELTY

        def filled(value: float) -> torch.Tensor:
            return torch.tensor(value, dtype=torch.float64).expand(runs)

        return cls(
            scores=scores,
            visits=visits,
            novelty=novelty.expand(runs, -1),
            novelty_weight=filled(1),
            lowest=filled(math.inf),
            highest=filled(-math.inf),
            mean_reward=filled(0),
            recent_reward=filled(0),
            continuing=filled(1),
            pairs=space.n_pairs,
            end=space.n_states,
        )

    def appeal(self, run: Num, pair: Num) -> Num:
        bonus = where(self.visits[run, pair] == 0, UNTRIED, self.novelty_weight[run] * self.novelty[run, pair])
        return self.scores[run, pair] + bonus

    def is_untried(self, appeal: Num) -> Num:
        return appeal == UNTRIED

    def after_visit(self, rule: Ranking, now: Moment, step: Transition) -> None:
        run = index(now.run)
        pair = index(step.pair)
        self.note_reward(run, real(now.time), step)
        mean = self.mean_reward[run]
        recent = self.recent_reward[run]
        level = self.continuing[run] * where(recent > mean, recent, mean)  # a fee would sway when to end
        next_pair = index(rule.values.pair(step.next_state, self.best(rule, now, step.next_state)[0]))
        error = step.reward - level + rule.gamma * self.scores[run, next_pair] - self.scores[run, pair]
        n = self.visits[run, pair] + 1
        alpha = MEMORY / (MEMORY + n - 1)
        bonus = 1 / (n * n) + DOUBT * abs(error) / (self.novelty_weight[run] * n**0.5)
        self.novelty[run, pair] += alpha * (bonus + REACH * self.novelty[run, next_pair] - self.novelty[run, pair])
        self.scores[run, pair] += alpha * error
        self.visits[run, pair] = n

    def note_reward(self, run: Num, time: Num, step: Transition) -> None:
        """Keeps the rewards' range and means up to date, and the weight."""
        ends = step.next_state == self.end
        self.continuing[run] *= real(step.next_state != self.end)
        self.widen(run, step.reward)
        self.widen(run, where(ends, 0.0, step.reward))  # the end pays 0 for ever
        spread = self.highest[run] - self.lowest[run]
        self.novelty_weight[run] = where(spread > 0, spread, 1.0) * (time / self.pairs) ** 0.5
        self.mean_reward[run] += (step.reward - self.mean_reward[run]) / time
        self.recent_reward[run] += (step.reward - self.recent_reward[run]) * MEMORY / (MEMORY + time - 1)

    def widen(self, run: Num, reward: Num) -> None:
        """Makes the range take in the reward."""
        self.lowest[run] = where(reward < self.lowest[run], reward, self.lowest[run])
        self.highest[run] = where(reward > self.highest[run], reward, self.highest[run])
