"""The state that a directed exploration keeps for each run. Its tables are laid out like a table's weights."""

import abc
import math
from collections.abc import Mapping
from typing import Self

import numpy as np
import torch

from torchq import checks
from torchq.hints import Flags, Floats
from torchq.kernel import Array, Num, index, length, real, uniform, where, zeros_like
from torchq.kernel.compiler import jit
from torchq.kernel.fast_math import rough_log2
from torchq.kernel.host import as_arrays
from torchq.kernel.pool import shared_out
from torchq.kernel.primitives import happens
from torchq.mdp.space import Space
from torchq.rules import reviews
from torchq.rules.choice import Exploration, Ranking, Uniform
from torchq.rules.transition import Moment, Progress, Transition
from torchq.values.layout import TableLayout

NOVELTY_DISCOUNT = 0.99
NOVELTY_STEP = 0.1
LOPSIDED = 8  # the ratio of the mean count to the least
ENOUGH_VISITS = 100  # on average, for that ratio to be no accident


class Explorer(Uniform):
    """Takes the action that ranks highest. Untried actions come first, in random order."""

    scores: Array  # [runs, width]; -inf where inadmissible
    visits: Array  # [runs, width]

    @abc.abstractmethod
    def appeal(self, run: Num, pair: Num) -> Num:
        """What ranks the pair."""

    @abc.abstractmethod
    def is_untried(self, appeal: Num) -> Num:
        """Whether this is the appeal that all untried pairs have."""

    def choose(self, rule: Ranking, run: Num, state: Num, bits: Num) -> Num:
        now = Moment(run, 0, bits)
        choice, top = self.best(rule, now, state)
        untried = self.is_untried(top)
        return where(untried, self.any_with(rule, now, state, top), choice) if happens(untried) else choice

    def rank(self, rule: Ranking, now: Moment, state: Num, action: Num) -> Num:
        """The action's appeal, or -inf if it may not be taken."""
        appeal = self.appeal(index(now.run), index(rule.values.pair(state, action)))
        return appeal + rule.values.penalty(rule.updated_lane(now), state, action)

    def best(self, rule: Ranking, now: Moment, state: Num) -> tuple[Num, Num]:
        """The first action with the highest rank, and that rank."""
        choice = zeros_like(state)
        top = self.rank(rule, now, state, 0)
        for action in range(1, length(rule.values.actions)):
            entry = self.rank(rule, now, state, action)
            better = entry > top
            choice = where(better, action, choice)
            top = where(better, entry, top)
        return choice, top

    def any_with(self, rule: Ranking, now: Moment, state: Num, top: Num) -> Num:
        """A random one of the actions that have this rank."""
        ties = 0.0
        for action in range(length(rule.values.actions)):
            ties = ties + real(self.rank(rule, now, state, action) == top)
        left = uniform(now.bits) * ties
        choice = zeros_like(state)
        for action in range(length(rule.values.actions) - 1):
            left = left - real(self.rank(rule, now, state, action) == top)
            choice = choice + (left >= 0)
        return choice

    def check_state(self, state: Mapping[str, torch.Tensor]) -> None:
        """Refuses buffers that are about to be loaded, if a compiled loop could not index with them."""


def blank_tables(space: Space, runs: int) -> tuple[torch.Tensor, torch.Tensor]:
    """An `Explorer`'s scores and visits at the start, as views that take no memory yet."""
    scores = TableLayout(space).weights_for(torch.zeros(1, *space.shape, dtype=torch.float64))
    return scores.expand(runs, -1), torch.zeros_like(scores).expand(runs, -1)


class Seeking(Explorer):
    """`LeastVisited`. A score is the discounted sum of -log(visits) along the way that starts with the pair.

    It is learned with a constant step. Entries that are old are too hopeful, which draws the run deep. A pair is
    updated at the next step, so that a restart counts as a move.
    """

    last: Array  # [runs]: the pair of the last step; at first the end state's

    @classmethod
    def new(cls, space: Space, runs: int, **others: object) -> Self:
        """At the start of training."""
        return cls(*blank_tables(space, runs), torch.tensor(space.admissible.size).expand(runs), **others)

    def appeal(self, run: Num, pair: Num) -> Num:
        return self.scores[run, pair]

    def is_untried(self, appeal: Num) -> Num:
        return appeal == 0

    def after_visit(self, rule: Ranking, now: Moment, step: Transition) -> None:
        run = index(now.run)
        last = index(self.last[run])
        self.visits[run, last] += 1
        self.scores[run, last] += NOVELTY_STEP * self.surprise(run, last, step)
        self.last[run] = step.pair

    def surprise(self, run: Num, last: Num, step: Transition) -> Num:
        """The temporal difference of the last pair's score."""
        ahead = NOVELTY_DISCOUNT * self.scores[run, index(step.pair)]
        return ahead - math.log(2) * rough_log2(self.visits[run, last] + 1) - self.scores[run, last]

    def check_state(self, state: Mapping[str, torch.Tensor]) -> None:
        for pair in state["exploration_last"].aminmax() if "exploration_last" in state else ():
            checks.whole("exploration_last", pair, 0, self.scores.shape[1] - 1)


class Switching(Seeking):
    """`UniformUntilLopsided`. A run that is still uniform at the end of the warm-up stays so, and stops counting."""

    seeks: Array  # [runs]
    counting: bool

    choose_uniformly = Uniform.choose
    seek = Seeking.choose

    @classmethod
    def new(cls, space: Space, runs: int, **others: object) -> Self:
        return super().new(space, runs, seeks=torch.tensor(False).expand(runs), counting=True)

    def chooses(self, run: Num) -> Num:
        return self.seeks[index(run)]

    def choose(self, rule: Ranking, run: Num, state: Num, bits: Num) -> Num:
        seeks = self.chooses(run)
        if not happens(seeks):
            return self.choose_uniformly(rule, run, state, bits)
        return where(seeks, self.seek(rule, run, state, bits), self.choose_uniformly(rule, run, state, bits))

    def after_visit(self, rule: Ranking, now: Moment, step: Transition) -> None:
        run = index(now.run)
        seeks = self.seeks[run]
        counts = seeks | self.counting
        last = self.last[run]
        self.visits[run, index(last)] += real(counts)
        if happens(seeks):
            self.scores[run, index(last)] += where(seeks, NOVELTY_STEP * self.surprise(run, index(last), step), 0.0)
        self.last[run] = where(counts, step.pair, last)

    def for_block(self, progress: Progress) -> Exploration:
        if progress.sweeps < reviews.WARM_UP:
            return self
        return type(self)(self.scores, self.visits, self.last, self.seeks, False) if self.seeks.any() else Uniform()

    def review(self, progress: Progress, space: Space) -> None:
        """Switches the runs whose counts are lopsided."""
        if progress.sweeps <= reviews.WARM_UP and not progress.synchronous:
            with as_arrays(self.seeks) as (seeks,):
                seeks |= lopsided(self.visits.cpu().numpy(), space)


def lopsided(visits: Floats, space: Space) -> Flags:
    """For each row of counts by pair: whether, in the states that were visited, some pair has far too few."""
    found = np.empty(len(visits), bool)
    shared_out(_lopsided, (visits, space.admissible, found), len(visits), visits.size)
    return found


@jit
def _lopsided(visits: Floats, admissible: Flags, found: Flags, first: int, last: int) -> None:
    n_states, n_actions = admissible.shape
    for run in range(first, last):
        least = np.inf
        total = 0.0
        pairs = 0
        for state in range(n_states):
            least_here = np.inf
            total_here = 0.0
            pairs_here = 0
            for action in range(n_actions):
                if admissible[state, action]:
                    least_here = min(least_here, visits[run, state * n_actions + action])
                    total_here += visits[run, state * n_actions + action]
                    pairs_here += 1
            if total_here:
                least = min(least, least_here)
                total += total_here
                pairs += pairs_here
        found[run] = total >= ENOUGH_VISITS * pairs > 0 and LOPSIDED * least * pairs < total
