"""What policy iteration needs from a kind of arithmetic."""

import abc
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchq.hints import Floats
from torchq.kernel.pool import shared_out
from torchq.solvers.bellman import Terms
from torchq.solvers.model import DecimalRows, Model, Policy, Rows

FIRST_CAUTION = 4  # slacks that an advantage must pass to count, until rounding is seen to switch actions


class Evaluator[Number: (float, Decimal)](abc.ABC):
    """Holds the values of the last policy that it evaluated, and each pair's advantage and slack under them.

    At gamma = 1 a policy must be sure to end if the model is episodic. Otherwise it must have one long-run average,
    and its values are relative ones with long-run mean 0.
    """

    number: type[Number]
    improvement: Callable[..., int]  # `bellman.improve`, compiled or not

    def __init__(self, model: Model, gamma: float | Decimal, rows: Rows | DecimalRows) -> None:
        """`rows` are the model's, in this arithmetic. `values` is laid out as `bellman` says."""
        self.model = model
        self.gamma: Number = self.number(gamma)
        self.rows = rows
        self.caution = FIRST_CAUTION  # how many slacks an advantage must pass to count
        self.is_slow = False  # whether even a rough evaluation takes many sweeps' time
        dtype = float if self.number is float else object
        self.values: NDArray[Any] = np.full((model.n_states + 2, 2), self.number(0), dtype)
        self.advantages: NDArray[Any] = np.full(model.shape, self.number("-inf"), dtype)
        self.slacks: NDArray[Any] = np.full(model.shape, self.number(0), dtype)

    @property
    def averaged(self) -> bool:
        """Whether a policy is judged by its long-run average: gamma is 1 and nothing ends."""
        return self.gamma == 1 and not self.model.episodic

    @abc.abstractmethod
    def evaluate(self, policy: Policy, rough: bool) -> bool:
        """Updates the values, and returns whether they are exact. `rough` allows an early stop that saves time."""

    @abc.abstractmethod
    def terms(self) -> Terms[Number]:
        """The constants for comparing actions, with the slack widened by the caution."""

    @abc.abstractmethod
    def float_values(self) -> Floats:
        """The values, with each as the sum of two floats."""

    def improve(self, policy: Policy) -> int:
        """One greedy step, in place. Returns how many states switched."""
        no_sweep = 0
        arguments = self.rows, self.values, self.terms(), policy, self.advantages, self.slacks, no_sweep
        work = len(self.rows.landing) if self.number is float else 0  # decimals keep to this thread's precision
        return sum(shared_out(self.improvement, arguments, self.model.n_states, work))

    def look_further(self, policy: Policy, sweeps: int) -> None:
        """More greedy steps, forwards and backwards, each on values that the last has raised."""
        arguments = self.rows, self.values.copy(), self.terms(), policy, self.advantages, self.slacks
        for sweep in range(sweeps):
            direction = -1 if sweep % 2 else 1
            self.improvement(*arguments, direction, 0, self.model.n_states)
