"""What is worked out from a tally, by a table or by features.

Besides the log's actions, a policy here has one more choice in each state, the last: to go on as logged.
"""

import abc
from typing import NamedTuple, Self

import numpy as np

from torchq.hints import Floats, Ints, Numbers
from torchq.offline.tally import Tally

AS_LOGGED = -1  # the column of that choice
SEEN = 0.5  # rows, from which a pair counts as seen


class Goal(NamedTuple):
    """What a policy is valued by: its discounted sum from the start or, `per_step`, its long-run average."""

    gamma: float
    per_step: bool
    start: Floats  # [S]

    @property
    def discount(self) -> float:
        """The one in the targets."""
        return 1.0 if self.per_step else self.gamma


class Valuation(NamedTuple):
    """A policy's value in the fitted model, signed to be maximised, and how it rests on the rows."""

    value: float
    values: Floats  # [S], up to a constant if nothing ends
    q: Floats  # [S, A + 1]: each choice's mean of r + gamma * values[landing]
    weights: Floats  # [S, A + 1]: how much the value gains if the target of one row of that choice gains 1
    unseen: float  # the share of the policy's steps on pairs that the log does not show
    doubt: float  # the variance of the error from putting other rows in the place of those


class Evidence(abc.ABC):
    """A tally, and a way to fit values to it."""

    def __init__(self, tally: Tally, gamma: float) -> None:
        self.tally = tally
        self.gamma = gamma

    @abc.abstractmethod
    def on(self, tally: Tally) -> Self:
        """The same method on the same outcomes, with other counts and rewards."""

    @property
    @abc.abstractmethod
    def support(self) -> Floats:
        """[S,A]: how many rows stand behind each pair."""

    @property
    @abc.abstractmethod
    def behaviour(self) -> Floats:
        """[S,A]: the logged share of each action."""

    @abc.abstractmethod
    def best(self, penalties: Floats) -> tuple[Ints, Floats]:
        """The best choice in each state, and its values, if each choice costs its [S, A + 1] penalty, or is barred."""

    @abc.abstractmethod
    def variances(self, values: Floats) -> Floats:
        """[S,A]: the variance of each pair's estimated mean of r + gamma * values[landing]."""

    @abc.abstractmethod
    def valuation(self, choices: Floats, goal: Goal) -> Valuation:
        """That of a policy, given as [S, A + 1] probabilities."""

    @property
    def leverage(self) -> Floats:
        """[S,A]: the share of a pair's estimate that comes from its own rows. It is 1 in a table."""
        return self.tally.visits / np.where(self.support > 0, self.support, 1)

    def spread_about_the_mix(self, targets: Floats, q: Floats) -> float:
        """A row's mean squared distance from its state's mean. An unseen pair is taken to be as far from that."""
        means = np.repeat(q[:, AS_LOGGED], self.tally.shape[1])
        return float(self.tally.squares(targets, means).sum() / self.tally.count.sum())

    def pooled_variance(self, squares: Floats) -> float:
        """That of one row's target, from each outcome's squared residuals. It is infinite if no row is to spare."""
        spare = np.maximum(self.tally.visits - self.leverage, 0).sum()
        return float(squares.sum() / spare) if spare else np.inf


def as_table(choice: Ints, n_actions: int) -> Floats:
    """[S, A + 1]: the probabilities of a policy with one choice in each state."""
    return (choice[:, None] == np.arange(n_actions + 1)).astype(float)


def spelled_out(choices: Floats, behaviour: Floats) -> Floats:
    """[S,A]: a policy's probabilities, with the logged shares wherever it goes on as logged."""
    return choices[:, :AS_LOGGED] + choices[:, AS_LOGGED:] * behaviour


def handed_over(choices: Floats, share: Numbers) -> Floats:
    """The policy that goes on as logged in an [S,A] share of the times that it would take each action."""
    moved = choices[:, :AS_LOGGED] * share
    return np.column_stack([choices[:, :AS_LOGGED] - moved, choices[:, AS_LOGGED] + moved.sum(1)])
