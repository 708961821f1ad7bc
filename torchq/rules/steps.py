"""Step sizes. n is the count of the agent's clock, the current visit included, so it starts at 1."""

import abc
import dataclasses
import math
from typing import Any, NamedTuple

from torchq import checks
from torchq.errors import InputError
from torchq.kernel import Array, Num, Part, maximum, minimum, real, where
from torchq.kernel.fast_math import power, power_knots
from torchq.kernel.parts import set_fields
from torchq.kernel.varying import Varying


class PowerLaw(NamedTuple):
    """The step gain / n^exponent."""

    gain: float
    exponent: float


class Setting(Part):
    """Given a sequence in place of a number, its constructor makes a list of settings, which is one for each run."""

    def __new__(cls, *arguments: object, **keywords: object) -> Any:
        fields = [field for field in dataclasses.fields(cls) if field.init]
        given = dict(zip((field.name for field in fields), arguments, strict=False)) | keywords
        numeric = [
            field.name for field in fields if field.type in (float, int, Schedule) or isinstance(field.default, float)
        ]
        sequences = {name: checks.entries(given[name]) for name in numeric if checks.is_sequence(given.get(name))}
        if not sequences:
            return super().__new__(cls)
        if len(set(map(len, sequences.values()))) > 1:
            raise InputError(f"the sequences {' and '.join(sequences)} of {cls.__name__} must be equally long")
        return [cls(**given | dict(zip(sequences, row, strict=True))) for row in zip(*sequences.values(), strict=True)]


class Schedule(Setting):
    """A step size for each n. It may also be an epsilon or a temperature, for which n counts the steps."""

    @abc.abstractmethod
    def size(self, n: Num) -> Num:
        """The step size alpha(n)."""

    def head_start(self) -> float:
        """How many visits the initial values count for."""
        return 1.0

    def in_the_long_run(self) -> PowerLaw | None:
        """The law that the step follows for large n, which the theory needs; None if it follows none."""
        return None

    def in_the_end(self) -> float:
        """The limit of the size."""
        law = self.in_the_long_run()
        return float(self.size(float(checks.MAX_WHOLE))) if law is None else law.gain * (law.exponent == 0)

    def formula(self) -> str:
        """The schedule as the output shows it."""
        return repr(self)

    def scaled(self, factor: float) -> Schedule:
        """With every step times the factor. The schedules that torchq picks by itself define it."""
        raise NotImplementedError


class Harmonic(Schedule):
    """gain / (n + offset). The offset defaults to the gain; `Harmonic(1, offset=0)` is 1/n."""

    gain: float
    offset: float

    def __init__(self, gain: float = 1.0, offset: float | None = None) -> None:
        gain = checks.number("gain", gain, 0, above=True)
        set_fields(self, gain=gain, offset=gain if offset is None else checks.number("offset", offset, 0))

    def size(self, n: Num) -> Num:
        return self.gain / (n + self.offset)

    def head_start(self) -> float:
        return self.offset

    def in_the_long_run(self) -> PowerLaw:
        return PowerLaw(self.gain, 1.0)

    def formula(self) -> str:
        return f"{self.gain:.5g}/(n + {self.offset:.5g})"

    def scaled(self, factor: float) -> Harmonic:
        return Harmonic(self.gain * factor, self.offset)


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
        scale = checks.number("scale", self.scale, 0, above=True)
        set_fields(self, exponent=exponent, scale=scale, knots=power_knots(-exponent))

    def size(self, n: Num) -> Num:
        return self.scale * power(n, -self.exponent, self.knots)

    def in_the_long_run(self) -> PowerLaw:
        return PowerLaw(self.scale, self.exponent)

    def formula(self) -> str:
        return f"{self.scale:.3g}/n^{self.exponent:g}"

    def scaled(self, factor: float) -> Polynomial:
        return type(self)(self.exponent, self.scale * factor)


class InverseRoot(Schedule):
    """first / sqrt(1 + n / hold): near `first` for `hold` visits, and then falling like n^-0.5."""

    first: float = 0.5
    hold: float = 100.0

    def __post_init__(self) -> None:
        first = checks.number("first", self.first, 0, above=True)
        set_fields(self, first=first, hold=checks.number("hold", self.hold, 0, above=True))

    def size(self, n: Num) -> Num:
        return self.first * (self.hold / (self.hold + n)) ** 0.5

    def in_the_long_run(self) -> PowerLaw:
        return PowerLaw(self.first * self.hold**0.5, 0.5)

    def formula(self) -> str:
        return f"{self.first:.3g}/sqrt(1 + n/{self.hold:g})"

    def scaled(self, factor: float) -> InverseRoot:
        return InverseRoot(self.first * factor, self.hold)


class Constant(Schedule):
    """The same step alpha at every visit."""

    alpha: float = 0.1

    def __post_init__(self) -> None:
        set_fields(self, alpha=checks.number("alpha", self.alpha, 0, above=True))

    def size(self, n: Num) -> Num:
        return self.alpha

    def in_the_long_run(self) -> PowerLaw:
        return PowerLaw(self.alpha, 0.0)

    def formula(self) -> str:
        return f"{self.alpha:g}"


class Linear(Schedule):
    """Goes in a straight line from `first` at n = 0 to `last` at n = `until`, and stays there."""

    first: float
    last: float
    until: float

    def __post_init__(self) -> None:
        ends = {name: checks.number(name, getattr(self, name), 0) for name in ("first", "last")}
        set_fields(self, **ends, until=checks.number("until", self.until, 0, above=True))

    def size(self, n: Num) -> Num:
        return self.last + (self.first - self.last) * maximum(1 - n / self.until, 0.0)

    def in_the_long_run(self) -> PowerLaw | None:
        return PowerLaw(self.last, 0.0) if self.last else None

    def formula(self) -> str:
        return f"{self.first:g} to {self.last:g} by n = {self.until:,.0f}"


class Switch(Schedule):
    """`first` while n < at, and `then` from there on."""

    first: Schedule
    then: Schedule
    at: int

    def __post_init__(self) -> None:
        first = as_schedule("first", self.first)
        then = as_schedule("then", self.then)
        set_fields(self, first=first, then=then, at=checks.whole("at", self.at))

    def size(self, n: Num) -> Num:
        return where(n < self.at, self.first.size(n), self.then.size(n))

    def head_start(self) -> float:
        return self.first.head_start()

    def in_the_long_run(self) -> PowerLaw | None:
        return self.then.in_the_long_run()

    def formula(self) -> str:
        return f"{self.first.formula()}, then {self.then.formula()} from n = {self.at:,}"


class Scheduled(Varying):
    """A number of a rule's that follows a schedule over the steps, within its limits."""

    schedule: Schedule
    lowest: float
    highest: float

    def at(self, run: int, time: int) -> Num:
        return minimum(maximum(self.schedule.size(real(time)), self.lowest), self.highest)


class InverselyScheduled(Scheduled):
    """1 over such a number."""

    scheduled = Scheduled.at

    def at(self, run: int, time: int) -> Num:
        return 1 / self.scheduled(run, time)


def number_or_schedule(name: str, value: object, lowest: float, highest: float = math.inf) -> float | Schedule:
    """A checked number, or a schedule as it is."""
    return value if isinstance(value, Schedule) else checks.number(name, value, lowest, highest)


def following(value: float | Schedule, lowest: float, highest: float = math.inf) -> float | Scheduled:
    """Such a setting, for a field of a rule."""
    return Scheduled(value, float(lowest), float(highest)) if isinstance(value, Schedule) else value


def in_the_end(value: float | Schedule, lowest: float, highest: float = math.inf) -> float:
    """What such a setting comes to."""
    return min(max(value.in_the_end(), lowest), highest) if isinstance(value, Schedule) else value


def as_schedule(name: str, step: object) -> Schedule:
    """A schedule as it is; a number means a constant step."""
    if isinstance(step, int | float):
        return Constant(checks.number(name, step, 0, above=True))
    if not isinstance(step, Schedule):
        raise InputError(f"{name} must be a number or one of tq.steps, such as tq.steps.Polynomial(0.7); got {step!r}")
    return step
