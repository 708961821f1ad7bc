"""Averaging: report a mean of the iterates, after a burn-in (Polyak and Ruppert) or weighted toward the late ones."""

import abc
from dataclasses import dataclass

import torch

from torchq import checks
from torchq.kernel import Array, Num, Part, blend, real
from torchq.rules.transition import Moment
from torchq.values.functions import ValueFunction

BURN_IN_VISITS = 100
TAIL_POWER = 4  # in `TailMean`, the first n iterates weigh n^4 together


@dataclass(frozen=True)
class Averaging:
    """Pass it as `averaging=` to any algorithm. `burn_in` is in steps; by default it is 100 visits per weight."""

    burn_in: int | None = None

    def __post_init__(self) -> None:
        if self.burn_in is not None:
            vars(self)["burn_in"] = checks.whole("burn_in", self.burn_in, 0)


class Average(Part):
    """Which mean of its iterates a rule reports."""

    @abc.abstractmethod
    def deviation(self, steps: int, clocks: torch.Tensor | int) -> torch.Tensor | None:
        """[lanes, width], the reported weights less the last ones; None where they are the same.

        `clocks` has the gain's n for each weight.
        """

    def after_nudge(self, values: ValueFunction, now: Moment, n: Num, pair: Num, change: Num) -> None:
        """Called after weights += change * psi, at n on the gain's clock."""

    def after_shift(self, lane: Num, time: Num, amount: Num, vector: Num) -> None:
        """Called after weights += amount * vector."""


class LastIterate(Average):
    """No averaging."""

    def deviation(self, steps: int, clocks: torch.Tensor | int) -> None:
        return None


class MeanIterate(Average):
    """The mean of the iterates after `burn_in` steps.

    It is `weights - lag / (steps - burn_in)`, where `lag` sums each change times the number of iterates that came
    before it. So averaging touches only the entries that the update does.
    """

    lag: Array
    burn_in: int

    def deviation(self, steps: int, clocks: torch.Tensor | int) -> torch.Tensor | None:
        return -self.lag / (steps - self.burn_in) if steps > self.burn_in else None

    def iterates_before(self, time: Num) -> Num:
        return max(time - 1 - self.burn_in, 0)

    def after_nudge(self, values: ValueFunction, now: Moment, n: Num, pair: Num, change: Num) -> None:
        values.add(self.lag, now.run, pair, self.iterates_before(now.time) * change)

    def after_shift(self, lane: Num, time: Num, amount: Num, vector: Num) -> None:
        blend(self.lag, lane, 1.0, self.iterates_before(time) * amount, vector)


class TailMean(Average):
    """A mean in which the n-th iterate weighs about n^3, so it needs no burn-in. `lag` is as in `MeanIterate`.

    n is the gain's. On the per-pair clock a value counts once for each visit, and not for as long as it stood, since
    that time can depend on the outcome that set it.
    """

    lag: Array
    by_steps: bool  # whether n counts steps; otherwise a shift of all the weights moves the past iterates too

    def deviation(self, steps: int, clocks: torch.Tensor | int) -> torch.Tensor:
        n = clocks.clamp(min=1).double() if isinstance(clocks, torch.Tensor) else float(max(clocks, 1))
        n *= n
        n *= n
        return torch.div(self.lag, n, out=n if isinstance(n, torch.Tensor) else None).neg_()

    def after_nudge(self, values: ValueFunction, now: Moment, n: Num, pair: Num, change: Num) -> None:
        values.add(self.lag, now.run, pair, self.weight_before(n) * change)

    def after_shift(self, lane: Num, time: Num, amount: Num, vector: Num) -> None:
        if self.by_steps:
            blend(self.lag, lane, 1.0, self.weight_before(real(time)) * amount, vector)

    def weight_before(self, n: Num) -> Num:
        square = (n - 1) * (n - 1)
        return square * square
