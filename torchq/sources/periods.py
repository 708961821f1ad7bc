"""Finds the period at which a log was kept, and the steps that are not one period long."""

import datetime
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn

import numpy as np

from torchq import checks
from torchq.errors import InputError
from torchq.hints import Dates, Flags, Floats, Period
from torchq.sources.times import Times

ANY = "any"  # as the period: only the order of the rows counts
DAY = 86_400.0  # seconds
MONTH = 365.25 / 12 * DAY
FOUR_WEEKS = 28 * DAY  # a longer step may be a month or a year, though it never varies
WORKING_DAY = "working day"
UNITS = {
    "millisecond": 1e-3,
    "second": 1.0,
    "minute": 60.0,
    "hour": 3600.0,
    "day": DAY,
    "week": 7 * DAY,
    "month": MONTH,
    "quarter": 3 * MONTH,
    "year": 12 * MONTH,
}
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
ABBREVIATIONS = {
    "ms": "millisecond",
    "s": "second",
    "min": "minute",
    "h": "hour",
    "d": "day",
    "business day": WORKING_DAY,
}
SPELLED_PERIOD = re.compile(r"(\d+(?:\.\d+)?)? ?([a-z ]+)")
JITTER = 0.3  # of a period, by which a step may be longer or shorter
NEAR_A_UNIT = 0.15  # the share by which the usual step may differ from a unit that is taken for the period
THURSDAY = 3  # the weekday of 1970-01-01, from Monday
MONDAY_TO_FRIDAY = np.arange(7) < 5
DAYS_TO_SHOW_A_WEEKEND = 14  # that is not Saturday and Sunday
SAMPLED_STEPS = 10**5  # from which the usual one is found


class Length(NamedTuple):
    """A period: a number of units, or a plain number where the times are plain numbers."""

    number: float
    unit: str | None = None

    @property
    def size(self) -> float:
        """In seconds, or in the times' own unit."""
        return self.number * (1.0 if self.unit is None else UNITS.get(self.unit, DAY))

    def __str__(self) -> str:
        plural = "" if self.number == 1 else "s"
        return f"{self.number:g}" if self.unit is None else f"{self.number:g} {self.unit}{plural}"


class Spacing(NamedTuple):
    """How the steps of a log compare with its period."""

    period: Length | None  # None if only the order counts
    single: Flags  # by row, whether a step from it is one period long


def checked_period(period: Period | None, time: Times | None) -> Length | str | None:
    """A user's period as a `Length`, or ANY, or None if it is to be found."""
    if period is None or period == ANY:
        return None if period is None else ANY
    if time is None:
        raise InputError("period needs a time; give one, or map its column with columns={time: ...}")
    if not time.dated:
        return Length(checks.number(f"period, where times are numbers and it is not {ANY!r},", period, 0, above=True))
    if isinstance(period, datetime.timedelta):
        return _in_units(checks.number("period, in seconds,", period.total_seconds(), 0, above=True))
    spelled = SPELLED_PERIOD.fullmatch(re.sub(r"[\s_]+", " ", str(period).lower()).strip())
    if spelled is None:
        raise InputError(f"where times are dates, period needs a unit, as in 'month' or '15 minutes'; got {period!r}")
    unit = spelled[2] if spelled[2] in ABBREVIATIONS else spelled[2].removesuffix("s")
    unit = checks.choice("the unit of period", ABBREVIATIONS.get(unit, unit), [*UNITS, WORKING_DAY])
    return Length(checks.number("period", float(spelled[1] or 1), 0, above=True), unit)


def spacing(
    time: Times, steps: Flags, ending: Flags, period: Length | str | None, refuse: Callable[[int, str], NoReturn]
) -> Spacing:
    """Judges the steps from the rows marked `steps` to the rows after them. `refuse` takes a row and its problem.

    A step that is `ending` may be short: a customer leaves in the middle of a month. If the period is not given, any
    other step must be one period long, or else span a missed one.
    """
    if isinstance(period, str) or not steps.any():
        return Spacing(None, steps)
    elapsed = time.elapsed()
    whole_steps = steps & ~ending
    length = period or _usual(time, whole_steps if whole_steps.any() else steps)
    judged = []
    for name, position in _measures(time, length, inferred=period is None):
        periods = np.diff(position[time.rank], append=0)
        single = steps & (periods <= 1 + JITTER) & (ending | (periods >= 1 - JITTER))
        odd = steps & ~single & (periods < 2 - JITTER)
        judged.append((Spacing(name, single), odd))
        if not odd.any():
            break
    found, odd = min(judged, key=lambda each: each[1].sum())
    if period is None and odd.any():
        row = int(odd.argmax()) + 1
        step = elapsed[time.rank[row]] - elapsed[time.rank[row - 1]]
        refuse(
            row,
            f"is {_in_units(step) if time.dated else Length(step)} after the row before it in its history, where the "
            f"usual step is {length}, so the log has no one period. Give period={ANY} if only the order counts, or "
            f"give the period, as in period='{length}', to leave out the steps of any other length",
        )
    if not found.single.any():
        raise InputError(f"no two rows of a history are {length} apart; give another period, or period={ANY}")
    return found


def _usual(time: Times, steps: Flags) -> Length:
    """The median step, or the shorter of two. It is taken for a unit that it is near, unless it never varies."""
    rows = np.flatnonzero(steps)
    if len(rows) > SAMPLED_STEPS:  # at random, since a stride could keep time with the histories
        rows = np.random.default_rng(0).choice(rows, SAMPLED_STEPS)
    elapsed = time.elapsed()
    sample = elapsed[time.rank[rows + 1]] - elapsed[time.rank[rows]]
    size = float(np.quantile(sample, 0.5, method="lower"))
    if not time.dated:
        return Length(size)
    unit = next((unit for unit, seconds in UNITS.items() if abs(size / seconds - 1) <= NEAR_A_UNIT), None)
    if unit is None:
        return _in_units(size)
    no_gap = sample < (2 - JITTER) * size
    never_varies = (sample[no_gap] == size).all() and len(np.unique(time.rank[rows[no_gap]])) > 1
    return _in_units(size) if never_varies and size != UNITS[unit] and size <= FOUR_WEEKS else Length(1, unit)


def _in_units(seconds: float) -> Length:
    """In the longest unit that fits, up to days."""
    unit = max((unit for unit in UNITS if UNITS[unit] <= min(seconds, DAY)), key=UNITS.__getitem__, default="second")
    return Length(float(f"{seconds / UNITS[unit]:.3g}"), unit)


def _measures(time: Times, length: Length, inferred: bool) -> Iterator[tuple[Length, Floats]]:
    """The ways to place each different time, in periods: by working days, by the time passed, or by the calendar."""
    if length.unit == WORKING_DAY or (inferred and length == (1, "day")):
        days = time.distinct.astype("datetime64[D]")
        open_days = _working_days(days)
        if open_days is not None or not inferred:
            week = MONDAY_TO_FRIDAY if open_days is None else open_days
            yield length._replace(unit=WORKING_DAY), np.busday_count(days[0], days, week.tolist()) / length.number
        if not inferred:
            return
    yield length, time.elapsed() / length.size
    if length.unit in MONTHS_IN:
        months = time.distinct.astype("datetime64[M]").astype(np.int64)
        yield length, months // MONTHS_IN[length.unit] / length.number
    elif length.unit in ("day", "week"):
        from_a_monday = time.distinct.astype("datetime64[D]").astype(np.int64) + THURSDAY
        yield length, from_a_monday // round(UNITS[length.unit] / DAY) / length.number


def _working_days(days: Dates) -> Flags | None:
    """[7], from Monday: the days on which the log is kept. None if it spans no weekend on which it rests."""
    numbers = days.astype(np.int64) + THURSDAY
    seen = np.bincount(numbers % 7, minlength=7) > 0
    if not (seen & ~MONDAY_TO_FRIDAY).any():
        return MONDAY_TO_FRIDAY if numbers.min() // 7 < numbers.max() // 7 else None
    return seen if seen.sum() in (5, 6) and np.ptp(numbers) >= DAYS_TO_SHOW_A_WEEKEND else None
