"""Polyak-Ruppert averaging: report the mean of the iterates after a burn-in."""

from dataclasses import dataclass
from typing import Any

from torchq import checks
from torchq.kernel.parts import Part
from torchq.kernel.primitives import Array, Num
from torchq.kernel.vectors import blend

BURN_IN_VISITS = 100


@dataclass(frozen=True)
class Averaging:
    """Pass it as `averaging=` to any algorithm. `burn_in` is in steps; by default it is 100 visits per weight."""

    burn_in: int | None = None

    def __post_init__(self) -> None:
        if self.burn_in is not None:
            vars(self)["burn_in"] = checks.whole("burn_in", self.burn_in, 0)


class LastIterate(Part):
    def nudged(self, values: Any, lane: Num, time: Num, pair: Num, change: Num) -> None:
        """Follows weights += change * psi."""

    def shifted(self, lane: Num, time: Num, amount: Num, vector: Num) -> None:
        """Follows weights += amount * vector."""


class MeanIterate(LastIterate):
    """The mean is `weights - lag / (steps - burn_in)`, where `lag` weighs each change by the iterates that came
    before it.

    So averaging touches only the entries that the update does.
    """

    lag: Array
    burn_in: int

    def nudged(self, values: Any, lane: Num, time: Num, pair: Num, change: Num) -> None:
        values.add(self.lag, lane, pair, max(time - 1 - self.burn_in, 0) * change)

    def shifted(self, lane: Num, time: Num, amount: Num, vector: Num) -> None:
        blend(self.lag, lane, 1.0, max(time - 1 - self.burn_in, 0) * amount, vector)
