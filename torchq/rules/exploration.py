"""How actions are chosen on a trajectory. None of these takes an inadmissible action, and all break ties at random."""

import dataclasses
import math

import numpy as np
import torch

from torchq.hints import Floats
from torchq.kernel import Array, Num, derived, index, integer, length, real, uniform, where, zeros_like
from torchq.kernel.bits import LOW_HALF
from torchq.kernel.fast_math import exp_of_negative
from torchq.kernel.parts import set_fields, with_setting
from torchq.kernel.primitives import happens
from torchq.mdp.space import Space
from torchq.rules import explorers, optimism, steps
from torchq.rules.choice import LOWEST, Exploration, Ranking, evenly
from torchq.rules.choice import Uniform as Uniform
from torchq.rules.steps import Schedule, Setting

TINY = 1e-300


class Directed(Uniform):
    """An exploration that keeps a table of its own for each run. It is for finite states and off-policy rules."""

    def fixed_policy(self, space: Space) -> Floats | None:
        return None


class LeastVisited(Directed):
    """Heads for the pairs that have the fewest samples, however far off they are. It ignores the rewards."""

    def as_part(self, space: Space, runs: int) -> Exploration:
        return explorers.Seeking.new(space, runs)


class UniformUntilLopsided(Directed):
    """The default for tables: `Uniform` until a run's counts are lopsided, and from then on `LeastVisited`.

    With features, or on policy, it stays uniform.
    """

    def as_part(self, space: Space, runs: int) -> Exploration:
        return explorers.Switching.new(space, runs)

    def fixed_policy(self, space: Space) -> Floats | None:
        """That of the runs that have not switched."""
        return evenly(space)


class Optimistic(Directed):
    """Earns while it learns: takes the action whose value could be the best, by a table of its own and a bonus."""

    def as_part(self, space: Space, runs: int) -> Exploration:
        return optimism.Hopeful.new(space, runs)


class Randomized(Exploration):
    """A fixed policy: [S,A] probabilities, [S] actions, or either by label."""

    policy: Array = derived()

    def weight(self, score: Num, threshold: Num, pair: Num) -> Num:
        chance = self.policy[index(pair)] + TINY  # never all zero, whatever a live mask forbids
        return chance * real(score > -math.inf)

    def copy_for(self, space: Space) -> Randomized:
        return Randomized(self.fixed_policy(space))

    def follows_values(self) -> bool:
        return False

    def as_part(self, space: Space, runs: int) -> Randomized:
        """The policy flattened, with a row for the end state."""
        return Randomized(torch.from_numpy(np.append(self.fixed_policy(space), np.ones(space.n_actions))))

    def fixed_policy(self, space: Space) -> Floats:
        return space.policy_table(self.policy, "the exploration policy")


class EpsilonGreedy(Exploration, Setting):
    """With probability epsilon any admissible action, and otherwise one of the best.

    `epsilon` is a number, one of `tq.steps` over the steps taken, or a sequence with one for each run.
    """

    epsilon: Num = 0.1

    def __post_init__(self) -> None:
        set_fields(self, epsilon=steps.number_or_schedule("epsilon", self.epsilon, 0, 1))

    def as_part(self, space: Space, runs: int) -> Exploration:
        return with_setting(self, "epsilon", steps.following(self.epsilon, 0, 1))

    def in_the_end(self) -> Exploration:
        return EpsilonGreedy(steps.in_the_end(self.epsilon, 0, 1)) if isinstance(self.epsilon, Schedule) else self

    def weight(self, score: Num, threshold: Num, pair: Num) -> Num:
        return real(score >= threshold)

    def threshold(self, top: Num, bits: Num) -> Num:
        return where(self.explores(bits), LOWEST, top)

    def explores(self, bits: Num) -> Num:
        """Whether the step with these bits takes any action."""
        return (integer(bits) & LOW_HALF) < math.ceil(self.epsilon * 2**32)

    def choose(self, rule: Ranking, run: Num, state: Num, bits: Num) -> Num:
        """Draws an action."""
        top = self._top(rule, run, state)
        if rule.values.seldom_ties():  # then the same action mostly follows from far less arithmetic
            best = zeros_like(state)
            unusual = zeros_like(state) - 1  # counts the ties, and the actions that are forbidden
            for action in range(length(rule.values.actions)):
                score = rule.values.kept_score(rule, run, state, action)
                best = where(score == top, action, best)
                unusual = unusual + (score == top) + (score == -math.inf)
            if not happens(unusual != 0):
                return where(self.explores(bits), integer(uniform(bits) * length(rule.values.actions)), best)
        return self.drawn(rule, run, state, self.threshold(top, bits), bits)

    def expected(self, rule: Ranking, run: Num, state: Num) -> Num:
        top = self._top(rule, run, state)
        return self.epsilon * self._mean(rule, run, state, LOWEST) + (1 - self.epsilon) * top

    def probabilities(self, scores: torch.Tensor) -> torch.Tensor:
        greedy = super().probabilities(scores)
        return self.epsilon * self._shares(scores, LOWEST) + (1 - self.epsilon) * greedy


class Softmax(Exploration, Setting):
    """Probabilities in proportion to exp(value / temperature), which is given as `EpsilonGreedy`'s epsilon is."""

    temperature: Num = 1.0
    inverse_temperature: Num = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        temperature = steps.number_or_schedule("temperature", self.temperature, TINY)
        if isinstance(temperature, Schedule):
            set_fields(self, inverse_temperature=steps.InverselyScheduled(temperature, TINY, math.inf))
        else:
            set_fields(self, temperature=temperature, inverse_temperature=1 / temperature)

    def in_the_end(self) -> Exploration:
        return Softmax(steps.in_the_end(self.temperature, TINY)) if isinstance(self.temperature, Schedule) else self

    def weight(self, score: Num, threshold: Num, pair: Num) -> Num:
        return exp_of_negative((score - threshold) * self.inverse_temperature)
