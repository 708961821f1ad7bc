"""Finds the wanted columns of a table by their names, and notices other columns that must not be ignored."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, NoReturn

from torchq import checks
from torchq.errors import InputError
from torchq.files import dates
from torchq.hints import ColumnMap

TRUE_CELLS = "true", "t", "yes", "y", "1", "1.0", "1,0"
FALSE_CELLS = "false", "f", "no", "n", "0", "0.0", "0,0", ""
TRUTH = dict.fromkeys(TRUE_CELLS, True) | dict.fromkeys(FALSE_CELLS, False)
TITLE_ROWS = 50  # how far down the header may be
SEVERAL_COLUMNS = "state", "next_state", "id", "time"  # these may be mapped to a list
PART = "__"  # comes between such a name and the number of one of its later columns
TYPO_SIMILARITY = 0.85  # difflib's ratio, from which a heading counts as a misspelling
MAX_LISTED_LENGTH = 200  # characters of a header, in a message
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")  # of a heading, also in camelCase
ENDING_NAMES = {"done", "terminal", "ended", "isterminal", "isdone", "end"}
ENDING_WORD = re.compile(
    r"(is|not|non|next)?(dones?|termin\w*|term|absorb\w*|end(s|ed|ing)?|final|finished|last|stop(s|ped)?|masks?|continues?)"
    r"|(game|episode)?over|episodeends?"
)
COUNT_NAMES = {"counts", "n", "freq", "frequency", "weight", "weights", "occurrences", "nrows", "rowcount"}
DURATION_WORD = re.compile(r"durations?|sojourn\w*|elapsed|dt|(holding|transition|processing)times?")
NUMBER = re.compile(r"[\d.,\s]+")
FLAG_WORDS = {
    "terminated": ENDING_WORD,
    "departure": re.compile(r"churn\w*|cancel\w*|attrit\w*|died|dead|death|closed|exit(ed)?|left|lost|quit|retired"),
    "truncated": re.compile(r"trunc\w*|time(d?outs?|limit\w*)|cutoff|censor\w*"),
}
ID_WORD = re.compile(
    r"(uu|gu|u)?id|(trip|episode|ep|trajectory|traj|run|session|game|rollout|customer|client|user|account|member"
    r"|subscriber|patient|subject|machine|unit|device|asset|vehicle|store|sku)(id|no|nr|num|number|index|idx|name)?"
)
TIME_WORD = re.compile(
    r"(date|time)(time|stamp|step)?|ts|t|(step|period|tick|turn|round|cycle|seq|sequence|hour|day|week|month|quarter"
    r"|year)(id|no|nr|num|number|index|idx)?"
)
MEANINGS = {
    "terminated": "is true where an episode ends",
    "truncated": "is true where an episode was cut short",
    "count": "says how often a row occurred",
    "id": "says whose history a row is part of",
    "time": "puts the rows of a history in order",
}

type Row = Sequence[str | None]
type Cells = Callable[[], list[str]]  # fetches some of a column's different cells


class ColumnNames(NamedTuple):
    """The columns to look for. Where a name is mapped to a list, each of its columns has a name of its own."""

    mapped: ColumnMap  # what the user chose
    wanted: dict[str, str]  # from our names to the table's
    needed: list[str]  # those of our names that the table must have


def column_names(
    required: Sequence[str], optional: Sequence[str], on_request: Sequence[str], columns: ColumnMap
) -> ColumnNames:
    """Checks a user's `columns`, and joins them with our own names. Those `on_request` count only if mapped."""
    if not isinstance(columns, Mapping):
        raise InputError(f"columns must map our names to the table's, as in {{'state': 'wear'}}; got {columns!r}")
    known = [*required, *optional, *on_request]
    mapped = {
        checks.choice("a key of columns", name, known): theirs
        for name, theirs in columns.items()
        if theirs is not None or name in known
    }
    chosen: ColumnMap = {**{name: name for name in (*required, *optional)}, **mapped}
    wanted = {}
    for name, theirs in chosen.items():
        if theirs is None and name in required:
            raise InputError(f"the column {name} is needed, so columns cannot ignore it")
        for k, heading in enumerate(_headings(name, theirs)):
            wanted[f"{name}{PART}{k}" if k else name] = heading
    return ColumnNames(mapped, wanted, [part for part in wanted if whole_name(part) in (*required, *mapped)])


def _headings(name: str, theirs: object) -> list[str]:
    if isinstance(theirs, str) or not isinstance(theirs, Iterable):
        return [] if theirs is None else [str(theirs)]
    headings = [str(heading) for heading in theirs]
    if not headings or (len(headings) > 1 and name not in SEVERAL_COLUMNS):
        raise InputError(
            f"columns maps {name} to {len(headings)} columns; only {', '.join(SEVERAL_COLUMNS)} take several"
        )
    return headings


def whole_name(part: str) -> str:
    """The name that a column is one part of, or else its own."""
    return part.partition(PART)[0]


def plain(name: object) -> str:
    """A name as it is compared: in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", str(name or "").casefold())


def best_header(rows: Iterable[Row], names: Iterable[str]) -> Row:
    """The first of the rows that hold the most of the names."""
    return max(rows, key=lambda row: matches(row, names), default=())


def matches(row: Row, names: Iterable[str]) -> int:
    """How many of the names the row holds."""
    return len(set(map(plain, names)) & set(map(plain, row)))


def find_columns(origin: str, header: Row, wanted: Mapping[str, str], needed: Collection[str]) -> dict[str, int]:
    """The place in the header of each wanted column that the table has.

    `wanted` maps our names to the table's. A column that is mapped to a name is not also read under its own.
    """
    headings = [plain(cell) for cell in header]
    places = {name: headings.index(plain(theirs)) for name, theirs in wanted.items() if plain(theirs) in headings}
    renamed = {place for name, place in places.items() if wanted[name] != name}
    places = {name: place for name, place in places.items() if wanted[name] != name or place not in renamed}
    for name, theirs in wanted.items():
        if name not in places and name in needed:
            raise InputError(
                f"{origin} has no column {theirs}; its columns are: {listing(header)}. Rename one, "
                f"or map it with columns={{{whole_name(name)}: ...}}"
            )
        if headings.count(plain(theirs)) > 1:
            raise InputError(f"{origin} has more than one column named {theirs}")
    return places


def listing(header: Row) -> str:
    """A header, for a message."""
    return ", ".join(str(cell).strip() for cell in header if cell)[:MAX_LISTED_LENGTH] or "none"


def looks_like(name: str, heading: str, cells: Cells) -> bool:
    """Whether a column that would be ignored is likely to be the optional column `name`, or a flag of `FLAG_WORDS`."""
    whole = plain(heading)
    words = [whole, *(word.casefold() for word in WORD.findall(heading))]
    if name == "terminated" and (whole in ENDING_NAMES or difflib.get_close_matches(name, [whole], 1, TYPO_SIMILARITY)):
        return True
    if name in FLAG_WORDS:
        if not any(map(FLAG_WORDS[name].fullmatch, words)):
            return False
        flags = {TRUTH.get(cell.lower()) for cell in cells()}
        return True in flags and None not in flags
    if name == "count":
        return whole in COUNT_NAMES and len(cells()) > 1 and all(map(NUMBER.fullmatch, filter(None, cells())))
    if name == "id":
        return names_an_id(heading) and len(cells()) > 1
    if name == "time":
        named = TIME_WORD.fullmatch(whole) or TIME_WORD.fullmatch(words[-1])
        return len(cells()) > 1 and bool(named or all(map(dates.is_date, filter(None, cells()))))
    return name == "duration" and any(map(DURATION_WORD.fullmatch, words)) and len(cells()) > 1


def names_an_id(heading: str) -> bool:
    """Whether a heading is one such as trip, CustomerID or machine_no."""
    last_word = "".join(WORD.findall(heading)[-1:]).casefold()
    return bool(ID_WORD.fullmatch(plain(heading)) or ID_WORD.fullmatch(last_word)) and not TIME_WORD.fullmatch(
        plain(heading)
    )


def refuse_column(origin: str, name: str, heading: str, *others: str) -> NoReturn:
    """Refuses a table whose column `heading` holds durations, or seems to be the optional column `name`."""
    if name == "duration":
        raise InputError(
            f"{origin} has a column {heading}, but torchq takes every step to last equally long; "
            "split long steps into equal ones, or ignore it with columns={duration: null}"
        )
    rest = f" (it could also be {listing(others)})" if others else ""
    raise InputError(
        f"{origin} has a column {heading} but none named {name}; if it {MEANINGS[name]}, "
        f"use it with columns={{{name}: {heading}}}{rest}, or else ignore it with columns={{{name}: null}}"
    )
