"""Step sizes. n is the count of the agent's clock, the current visit included, so it starts at 1."""

import dataclasses
from typing import Any

from torchq import checks
from torchq.errors import InputError
from torchq.kernel.parts import Part, settle
from torchq.kernel.primitives import Array, Num, power, power_knots, where


class Schedule(Part):
    def size(self, n: Num) -> Num:
        raise NotImplementedError

    def head_start(self) -> float:
        """How many visits the initial values count for."""
        return 1.0

    def final(self) -> "Schedule":
        """The schedule that is in force in the long run."""
        return self


class Harmonic(Schedule):
    """gain / (n + offset). The offset defaults to the gain; `Harmonic(1, offset=0)` is 1/n."""

    gain: float = 1.0
    offset: Any = None

    def __post_init__(self) -> None:
        gain = checks.number("gain", self.gain, 0, above=True)
        settle(self, gain=gain, offset=gain if self.offset is None else checks.number("offset", self.offset, 0))

    def size(self, n: Num) -> Num:
        return self.gain / (n + self.offset)

    def head_start(self) -> float:
        return self.offset


def RescaledLinear(rate: float) -> Harmonic:
    """1 / (1 + rate * n). Wainwright takes rate = 1 - gamma, and Zhao et al. half of that."""
    return Harmonic(1 / checks.number("rate", rate, 0, above=True))


class Polynomial(Schedule):
    """scale / n^exponent."""

    exponent: float = 0.7
    scale: float = 1.0
    knots: Array = dataclasses.field(init=False, repr=False, metadata={"saved": False})

    def __post_init__(self) -> None:
        exponent = checks.number("exponent", self.exponent, 0, 1, above=True)
        settle(
            self,
            exponent=exponent,
            scale=checks.number("scale", self.scale, 0, above=True),
            knots=power_knots(-exponent),
        )

    def size(self, n: Num) -> Num:
        return self.scale * power(n, -self.exponent, self.knots)


class Constant(Schedule):
    alpha: float = 0.1

    def __post_init__(self) -> None:
        settle(self, alpha=checks.number("alpha", self.alpha, 0, above=True))

    def size(self, n: Num) -> Num:
        return self.alpha


class Switch(Schedule):
    """`first` while n < at, and `then` from there on."""

    first: Schedule
    then: Schedule
    at: int

    def __post_init__(self) -> None:
        settle(
            self, first=checked("first", self.first), then=checked("then", self.then), at=checks.whole("at", self.at)
        )

    def size(self, n: Num) -> Num:
        return where(n < self.at, self.first.size(n), self.then.size(n))

    def head_start(self) -> float:
        return self.first.head_start()

    def final(self) -> Schedule:
        return self.then.final()


def checked(name: str, step: Any) -> Schedule:
    """A schedule as it is; a number means a constant step."""
    if isinstance(step, int | float):
        return Constant(checks.number(name, step, 0, above=True))
    if not isinstance(step, Schedule):
        raise InputError(f"{name} must be a number or one of tq.steps, such as tq.steps.Polynomial(0.7); got {step!r}")
    return step
