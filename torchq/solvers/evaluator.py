"""What policy iteration needs from a kind of arithmetic."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchq.kernel.pool import shared_out
from torchq.solvers.bellman import Terms
from torchq.solvers.model import Floats, Model, Policy, Rows

FIRST_CAUTION = 4


class Evaluator(abc.ABC):
    """Holds the values of the last policy that it evaluated, and each pair's advantage and slack under them.

    At gamma = 1 a policy must be sure to end if the model is episodic. Otherwise it must have one long-run average,
    and its values are relative ones with long-run mean 0.
    """

    number: Any  # float or Decimal
    improvement: Callable[..., int]  # `bellman.improve`, compiled or not

    def __init__(self, model: Model, gamma: Any, rows: Rows) -> None:
        """`rows` are the model's, in this arithmetic. `values` is laid out as `bellman` says."""
        self.model = model
        self.gamma = self.number(gamma)
        self.rows = rows
        self.caution = FIRST_CAUTION  # how many slacks an advantage must pass to count
        dtype = float if self.number is float else object
        self.values: NDArray[Any] = np.full((model.n_states + 2, 2), self.number(0), dtype)
        self.advantages: NDArray[Any] = np.full(model.shape, self.number("-inf"), dtype)
        self.slacks: NDArray[Any] = np.full(model.shape, self.number(0), dtype)

    @property
    def averaged(self) -> bool:
        return self.gamma == 1 and not self.model.episodic

    @abc.abstractmethod
    def evaluate(self, policy: Policy, rough: bool) -> bool:
        """Updates the values, and returns whether they are exact. `rough` allows an early stop that saves time."""

    @abc.abstractmethod
    def terms(self) -> Terms:
        """The constants for comparing actions, with the slack widened by the caution."""

    @abc.abstractmethod
    def float_values(self) -> Floats:
        """`values`, with each as the sum of two floats."""

    def improve(self, policy: Policy) -> int:
        """One greedy step, in place. Returns how many states switched."""
        arguments = self.rows, self.values, self.terms(), policy, self.advantages, self.slacks, 0
        work = len(self.rows.landing) if self.number is float else 0  # decimals keep to this thread's precision
        return sum(shared_out(self.improvement, arguments, self.model.n_states, work))

    def look_further(self, policy: Policy, sweeps: int) -> None:
        """More greedy steps, forwards and backwards, each on values that the last has raised."""
        arguments = self.rows, self.values.copy(), self.terms(), policy, self.advantages, self.slacks
        for sweep in range(sweeps):
            self.improvement(*arguments, (-1) ** sweep, 0, self.model.n_states)
