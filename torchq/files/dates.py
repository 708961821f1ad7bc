"""Dates and times as people and programs write them."""

import calendar
import datetime
import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from torchq.hints import Dates

type Refusal = Callable[[int, str], NoReturn]  # given a cell's index and its problem

MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {
    spelling: number for number, name in enumerate(MONTH_NAMES.split(), 1) for spelling in (name, name[:3], name[:4])
}
LAST_SHORT_YEAR = 68  # that is in this century, as in strptime
LEAP_YEAR = 2000  # for dates that may have no year
MORE_REGULAR = 1.5  # by this factor, another reading of the dates makes the usual one doubtful
MICROSECONDS = 10**6  # in a second

YEAR = r"(?P<year>\d{4})"
ANY_YEAR = r"'?(?P<year>\d{4}|\d\d)"
RECENT_YEAR = r"(?P<year>(?:19|20)\d\d)"  # where the cell could also be a plain number
MONTH = r"(?P<month>0[1-9]|1[0-2])"
NAME = r"(?P<name>[a-z]{3,9})\.?"
DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
MARK = r"(?:[-/.,] ?| )"
FORMS = [
    re.compile(form)
    for form in (
        rf"{YEAR}{MARK}(?P<month>\d\d?){MARK}{DAY}",
        rf"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?{ANY_YEAR}",
        rf"{YEAR}[-/ m](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/ ]{YEAR}",
        rf"{RECENT_YEAR}\.?{MONTH}",
        rf"(?P<month>0?[1-9]|1[0-2])\.{RECENT_YEAR}",
        rf"{RECENT_YEAR}{MONTH}(?P<day>[0-3]\d)",
        rf"{NAME}{MARK}?{ANY_YEAR}",
        rf"{DAY}{MARK}?{NAME}{MARK}?{ANY_YEAR}",
        rf"{NAME}{MARK}?{DAY}{MARK}{ANY_YEAR}",
        rf"{YEAR}{MARK}{NAME}(?:{MARK}{DAY})?",
        rf"{YEAR}{MARK}?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4]){MARK}?{ANY_YEAR}",
        rf"{YEAR}{MARK}?w(?P<week>\d\d?)",
    )
]
CLOCK = re.compile(
    r"(?:,? |t|:| at )(?P<hour>\d\d?)(?=:| ?[ap]\.?m)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<ahead>\d\d?):?(?P<minutes_ahead>\d\d)?)?$"
)
COMPACT_CLOCK = re.compile(r"^((?:19|20)\d{6})t?([0-2]\d)([0-5]\d)([0-5]\d)?z?$")
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
NUMERAL = re.compile(r"[-+−]?(\d*|\d{1,3}([.,\s]\d{3})+)([.,]\d*)?(e[-+]?\d+)?", re.IGNORECASE)


class Spelling(NamedTuple):
    """The numbers in a date. They need not make one that exists."""

    year: int
    month: int
    day: int
    unordered: bool  # month and day are as they were written, and could be the other way round
    rival: np.datetime64 | None  # the date if a two-digit year is the day instead

    def date(self, day_first: bool) -> np.datetime64 | None:
        """None if there is no such date."""
        if self.unordered and day_first:
            return _date(self.year, self.day, self.month)
        return _date(self.year, self.month, self.day)


def is_date(cell: str) -> bool:
    """Whether a cell has the form of a date, with or without a time of day."""
    return _spelling(_split(cell)[0]) is not None


def are_numbers(cells: Sequence[str]) -> bool:
    """Whether times are plain numbers. 202401 and 20240131 are dates, if every cell is like them."""
    return all(map(NUMERAL.fullmatch, cells)) and not all(map(is_date, cells))


def read(cells: Sequence[str], day_first: bool | None, refuse: Refusal) -> Dates:
    """The moments that the cells name, in UTC where they have an offset."""
    codes: dict[str, int] = {}
    day_of_cell = np.empty(len(cells), np.int64)
    clock = np.empty(len(cells), np.int64)
    for k, cell in enumerate(cells):
        day, clock[k] = _split(cell)
        day_of_cell[k] = codes.setdefault(day, len(codes))

    def refuse_day(code: int, problem: str) -> NoReturn:
        refuse(int((day_of_cell == code).argmax()), problem)

    spellings = []
    for code, day in enumerate(codes):
        spelling = _spelling(day)
        if spelling is None:
            refuse_day(code, "is not a date with a year, such as 2024-01-31; times must be all dates or all numbers")
        spellings.append(spelling)
    return _days(spellings, day_first, refuse_day)[day_of_cell] + clock.astype("timedelta64[us]")


def _days(spellings: list[Spelling], day_first: bool | None, refuse: Refusal) -> Dates:
    order = _shown_order(spellings, refuse) if day_first is None else day_first
    days = [spelling.date(order) for spelling in spellings]
    for code, day in enumerate(days):
        if day is None:
            reading = f" with the {'day' if order else 'month'} first" if spellings[code].unordered else ""
            refuse(code, f"is not a date that exists{reading}")
    _refuse_half_converted(spellings, refuse)
    dates = np.array(days, "datetime64[D]")
    rivals = np.array([spelling.rival for spelling in spellings], "datetime64[D]")
    if day_first is None and not np.isnat(rivals).any() and _regularity(rivals) > MORE_REGULAR * _regularity(dates):
        refuse(
            0, "may end with its day and not its year; write years with four digits, or give day_first if it does not"
        )
    return dates


def _shown_order(spellings: list[Spelling], refuse: Refusal) -> bool:
    """Whether the day comes first. Only a number above 12 shows it."""
    unordered = {code: spelling for code, spelling in enumerate(spellings) if spelling.unordered}
    for spelling in unordered.values():
        if max(spelling.month, spelling.day) > 12:
            return spelling.month > 12
    for code, spelling in unordered.items():
        if spelling.month != spelling.day:
            refuse(code, "could have its day and month either way round; give day_first=true or day_first=false")
    return False


def _refuse_half_converted(spellings: list[Spelling], refuse: Refusal) -> None:
    """A spreadsheet that expects the other order swaps day and month where it can, and leaves the rest as text."""
    left = [spelling for spelling in spellings if spelling.unordered]
    converted = {code: spelling for code, spelling in enumerate(spellings) if not spelling.unordered}
    swappable = [code for code, spelling in converted.items() if spelling.day != spelling.month]
    if (
        left
        and swappable
        and all(max(spelling.month, spelling.day) > 12 for spelling in left)
        and all(spelling.day <= 12 for spelling in converted.values())
    ):
        refuse(
            swappable[0],
            "is spelled unlike the dates whose day is above 12, as if a spreadsheet had swapped its day and month; "
            "check it, and spell all dates alike",
        )


def _regularity(dates: Dates) -> float:
    """The least step between the dates over the mean one: 1 if they are evenly spaced."""
    steps = np.diff(np.unique(dates)).astype(float)
    return float(steps.min() / steps.mean()) if len(steps) else 1.0


def _split(cell: str) -> tuple[str, int]:
    """A cell's date as text, and the microseconds since its midnight in UTC. A faulty clock stays in the text."""
    text = " ".join(cell.lower().split())
    compact = COMPACT_CLOCK.match(text)
    if compact:
        text = "{} {}:{}:{}".format(*compact.groups("00"))
    clock = CLOCK.search(text)
    if clock is None:
        return text, 0
    hour = int(clock["hour"])
    minute = int(clock["minute"] or 0)
    second = float((clock["second"] or "0").replace(",", "."))
    if hour > (12 if clock["half"] else 24) or minute >= 60 or second >= 61:
        return text, 0
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    if clock["sign"]:
        ahead = 60 * int(clock["ahead"]) + int(clock["minutes_ahead"] or 0)
        minute -= ahead if clock["sign"] == "+" else -ahead
    return text[: clock.start()], round((3600 * hour + 60 * minute + second) * MICROSECONDS)


@functools.lru_cache(maxsize=4096)
def _spelling(text: str) -> Spelling | None:
    text = WEEKDAY.sub("", text)
    match = next(filter(None, (form.fullmatch(text) for form in FORMS)), None)
    if match is None:
        return None
    parts = {key: value for key, value in match.groupdict().items() if value}
    if "name" in parts:
        parts["month"] = str(MONTHS.get(parts.pop("name"), ""))
    if not all(parts.values()):
        return None
    numbers = {key: int(value) for key, value in parts.items()}
    written_year = numbers["year"]
    short = len(parts["year"]) == 2
    year = _with_century(written_year) if short else written_year
    if "week" in numbers:
        return _monday(year, numbers["week"])
    if "quarter" in numbers:
        return Spelling(year, 3 * numbers["quarter"] - 2, 1, False, None)
    unordered = "first" in numbers
    month = numbers["first"] if unordered else numbers["month"]
    day = numbers["second"] if unordered else numbers.get("day", 1)
    rival = None
    if short and unordered:  # 24-01-31
        rival = _date(_with_century(numbers["first"]), numbers["second"], written_year)
    elif short:  # 24-Jan-31, or Jan-31
        rival = _date(_with_century(day) if "day" in numbers else LEAP_YEAR, month, written_year)
    return Spelling(year, month, day, unordered, rival)


def _with_century(year: int) -> int:
    return year + (2000 if year <= LAST_SHORT_YEAR else 1900)


def _monday(year: int, week: int) -> Spelling | None:
    try:
        monday = datetime.date.fromisocalendar(year, week, 1)
    except ValueError:
        return None
    return Spelling(monday.year, monday.month, monday.day, False, None)


def _date(year: int, month: int, day: int) -> np.datetime64 | None:
    exists = year >= 1 and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
    return np.datetime64(datetime.date(year, month, day)) if exists else None
