"""A policy's value or gain, with an interval, and without the winner's curse.

To first order, the error of a fitted value is a sum over the rows of their influence: the row's weight in the value,
times its residual. A policy that was chosen from the log leans on rows whose luck was good. To take that luck out, each
row's influence is replaced by its influence on the policy that would have been chosen without its fold.
"""

import dataclasses
import statistics
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from torchq import checks
from torchq.hints import Flags, Floats, Ints
from torchq.offline import folds
from torchq.offline.evidence import AS_LOGGED, Evidence, Goal, Valuation, as_table
from torchq.offline.surprises import Surprises
from torchq.offline.tally import Sums, TalliedRows, Tally

MAX_LEVEL = 1 - 1e-12
MAX_UNSEEN = 0.1  # the share of a policy's steps on unseen pairs, past which the log cannot value it
BEYOND_LUCK = 3  # times the gain that a departure needs, which makes 4.5 standard errors
MANY_IDS = 10  # from which the ids' own totals are a usable measure of the noise

Chooser = Callable[[Evidence], Ints]


@dataclasses.dataclass(frozen=True, repr=False)
class Estimate:
    """A number from a log, with its confidence interval. It is NaN, with no bounds, where the log cannot tell.

    `unseen` is the share of the policy's steps on pairs that the log never shows.
    """

    value: float
    low: float
    high: float
    level: float
    unseen: float = 0.0

    def signed(self, sign: float) -> Estimate:
        """The estimate times 1 or -1."""
        if sign > 0:
            return self
        return dataclasses.replace(self, value=0 - self.value, low=0 - self.high, high=0 - self.low)  # never -0.0

    def __repr__(self) -> str:
        if np.isnan(self.value) and self.unseen:
            return f"Estimate(unknown: {self.unseen:.0%} of the policy's steps take actions that the log never shows)"
        return f"Estimate({self.value:.6g}, {100 * self.level:g}% interval {self.low:.6g} to {self.high:.6g})"


class Chosen(NamedTuple):
    """A policy that was chosen from the log."""

    choice: Ints  # [S]
    chooser: Chooser
    departures: Flags  # [S, A + 1]: the choices that it makes only on evidence
    penalties: Floats  # [S, A + 1]: the gain that it asks of each


class Curse(NamedTuple):
    """How far a value is too high because its policy was chosen from the same rows, and that figure's variance."""

    amount: float = 0.0
    variance: float = 0.0


class Influence(NamedTuple):
    """By outcome: a row's influence is `mean + slope * its reward's deviation`."""

    mean: Floats
    slope: Floats

    @classmethod
    def on(cls, valuation: Valuation, tally: Tally, goal: Goal) -> Influence:
        """A row counts for its own action, and for going on as logged."""
        targets = tally.targets(valuation.values, goal.discount)
        action = tally.pair % tally.shape[1]
        own = valuation.weights[tally.state, action]
        mixed = valuation.weights[tally.state, AS_LOGGED]
        residuals = targets - valuation.q[tally.state, action], targets - valuation.q[tally.state, AS_LOGGED]
        return cls(own * residuals[0] + mixed * residuals[1], own + mixed)

    def less(self, other: Influence) -> Influence:
        """The influence on the difference of two values."""
        return Influence(self.mean - other.mean, self.slope - other.slope)

    def variances(self, tally: Tally) -> Floats:
        """By outcome, the sum of its rows' squares."""
        return tally.count * self.mean**2 + tally.scatter * self.slope**2

    def total(self, some: Sums) -> float:
        """That of some rows together."""
        return float(self.mean @ some.rows + self.slope @ some.deviation)


def quantile(level: float) -> float:
    """The standard errors on each side of an interval."""
    return statistics.NormalDist().inv_cdf(0.5 + confidence(level) / 2)


def confidence(level: float) -> float:
    """A checked confidence level."""
    return checks.number("level", level, 0, MAX_LEVEL, above=True)


def refitted(tallied: TalliedRows, evidence: Evidence, choose: Chooser) -> list[list[Ints]]:
    """For each split and each fold, the [S] choices that are made without that fold."""
    return [[choose(evidence.on(evidence.tally.without(held))) for held in split] for split in folds.splits(tallied)]


def winners_curse(
    tallied: TalliedRows, evidence: Evidence, chosen: Chosen, others: list[list[Ints]], goal: Goal
) -> Curse:
    """That of a policy that was chosen from the log. `others` comes from `refitted`.

    A departure near its threshold is about as often just made as just missed. One that is missed puts no luck in the
    value, so the luck of both kinds is charged to those that are made.
    """
    states = np.arange(len(chosen.choice))
    departs = chosen.departures[states, chosen.choice]

    def valuation(choice: Ints) -> Valuation:
        return evidence.valuation(as_table(choice, evidence.tally.shape[1]), goal)

    def influence(choice: Ints) -> Influence:
        return Influence.on(valuation(choice), evidence.tally, goal)

    own = valuation(chosen.choice)
    on_the_chosen = Influence.on(own, evidence.tally, goal)

    def luck(held: Sums, other: Ints) -> float:
        other_departs = chosen.departures[states, other]
        without_the_missed = np.where(other_departs & ~departs, chosen.choice, other)
        only_the_undone = np.where(departs & ~other_departs, other, chosen.choice)
        differing = [each for each in (without_the_missed, only_the_undone) if (each != chosen.choice).any()]
        return sum(on_the_chosen.less(influence(each)).total(held) for each in differing)

    amounts = []
    variances = []
    for split, choices in zip(folds.splits(tallied), others, strict=True):
        by_fold = list(map(luck, split, choices, strict=True))
        amounts.append(np.sum(by_fold))
        # Each fold also helps to choose the others' policies, which adds as much variance again.
        variances.append(2 * len(by_fold) * np.var(by_fold))
    # A departure that is very lucky is made in every fold, and so shows no luck. Its own noise is the doubt then.
    gains = own.q[states, chosen.choice] - own.q[:, AS_LOGGED]
    may_be_luck = departs & (gains < BEYOND_LUCK * chosen.penalties[states, chosen.choice])
    least = on_the_chosen.variances(evidence.tally) @ may_be_luck[evidence.tally.state]
    return Curse(float(np.mean(amounts)), float(max(np.mean(variances), least)))


class Estimator:
    """Turns valuations into estimates. `episodes` is how many starts stand behind the goal's, or 0 if that is given."""

    def __init__(self, tallied: TalliedRows, evidence: Evidence, goal: Goal, episodes: float) -> None:
        self.tallied = tallied
        self.evidence = evidence
        self.tally = tallied.tally
        self.goal = goal
        self.episodes = episodes
        n_states, n_actions = self.tally.shape
        self.today = evidence.valuation(as_table(np.full(n_states, n_actions), n_actions), goal)

    def estimate(self, valuation: Valuation, curse: Curse, level: float, against_today: bool) -> Estimate:
        """A policy's value, or its value less today's; signed to be maximised."""
        if valuation.unseen > MAX_UNSEEN:
            return Estimate(np.nan, -np.inf, np.inf, level, valuation.unseen)
        value = valuation.value - curse.amount
        values = valuation.values
        influence = Influence.on(valuation, self.tally, self.goal)
        if against_today:
            value -= self.today.value
            values = values - self.today.values
            influence = influence.less(Influence.on(self.today, self.tally, self.goal))
        if not np.isfinite(value):  # a gain without end is never claimed
            return Estimate(value if value < 0 else np.nan, -np.inf, np.inf, level, valuation.unseen)
        variance = self._noise(influence) + self._start_variance(values) + valuation.doubt + curse.variance
        # Where few rows nearly trap a policy, its values are far more spread than the true ones. Today's are not.
        surprises = self._surprises(valuation).capped(self._surprises(self.today))
        below, above = quantile(level) * np.sqrt(
            variance + np.array(surprises.variances(influence.slope, self.evidence))
        )
        return Estimate(value, float(value - below), float(value + above), level, valuation.unseen)

    def _surprises(self, valuation: Valuation) -> Surprises:
        return Surprises.under(valuation, self.goal.discount, self.tallied, self.evidence)

    def _noise(self, influence: Influence) -> float:
        """The variance of the summed influence. If the rows of an id share their luck, the ids' totals show more."""
        variance = float(influence.variances(self.tally).sum())
        tallied = self.tallied
        group = tallied.rows.group
        if group is None or group.max() + 1 < MANY_IDS:
            return variance
        of_rows = influence.mean[tallied.outcome] + influence.slope[tallied.outcome] * tallied.deviation
        totals = np.bincount(group, tallied.counted(of_rows))
        return max(variance, float(totals @ totals))

    def _start_variance(self, values: Floats) -> float:
        start = self.goal.start
        return float(start @ (values - start @ values) ** 2 / self.episodes) if self.episodes else 0.0
