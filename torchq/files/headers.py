"""Finds the wanted columns of a table by their names, and notices other columns that must not be ignored."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn, TypeAlias

from torchq.errors import InputError

TRUE_CELLS = "true", "t", "yes", "y", "1", "1.0", "1,0"
FALSE_CELLS = "false", "f", "no", "n", "0", "0.0", "0,0", ""
TRUTH = dict.fromkeys(TRUE_CELLS, True) | dict.fromkeys(FALSE_CELLS, False)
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

Row: TypeAlias = Sequence[str | None]
Cells: TypeAlias = Callable[[], list[str]]  # fetches some of a column's different cells


def plain(name: object) -> str:
    """A name as it is compared: in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", str(name or "").casefold())


def best_header(rows: Iterable[Row], names: Iterable[str]) -> Row:
    """The first of the rows that hold the most of the names."""
    return max(rows, key=lambda row: matches(row, names), default=())


def matches(row: Row, names: Iterable[str]) -> int:
    """How many of the names the row holds."""
    return len(set(map(plain, names)) & set(map(plain, row)))


def find_columns(
    path: Path, header: Row, wanted: Mapping[str, str], mapped: Collection[str], required: Collection[str]
) -> dict[str, int]:
    """The place in the header of each wanted column that the file has.

    `wanted` maps our names to the file's, and `mapped` has those that the user chose. A column that is mapped to a
    name is not also read under its own.
    """
    headings = [plain(cell) for cell in header]
    places = {name: headings.index(plain(theirs)) for name, theirs in wanted.items() if plain(theirs) in headings}
    taken = list(places.values())
    places = {name: place for name, place in places.items() if name in mapped or taken.count(place) == 1}
    for name, theirs in wanted.items():
        if name not in places and (name in required or name in mapped):
            found = ", ".join(str(cell).strip() for cell in header if cell)[:MAX_LISTED_LENGTH] or "none"
            raise InputError(
                f"{path} has no column {theirs}; its columns are: {found}. Rename one, "
                f"or map it with columns={{{name}: ...}}"
            )
        if headings.count(plain(theirs)) > 1:
            raise InputError(f"{path} has more than one column named {theirs}")
    return places


def looks_like(name: str, heading: str, cells: Cells) -> bool:
    """Whether a column that would be ignored is likely to be the optional column `name`."""
    words = [plain(heading), *(word.casefold() for word in WORD.findall(heading))]
    if name == "terminated":
        if plain(heading) in ENDING_NAMES or difflib.get_close_matches(name, [plain(heading)], 1, TYPO_SIMILARITY):
            return True
        if not any(map(ENDING_WORD.fullmatch, words)):
            return False
        flags = {TRUTH.get(cell.lower()) for cell in cells()}
        return True in flags and None not in flags
    if name == "count":
        return plain(heading) in COUNT_NAMES and len(cells()) > 1 and all(map(NUMBER.fullmatch, filter(None, cells())))
    return name == "duration" and any(map(DURATION_WORD.fullmatch, words)) and len(cells()) > 1


def refuse_column(path: Path, name: str, heading: str) -> NoReturn:
    """Refuses a file whose column `heading` holds durations, or seems to be the optional column `name`."""
    if name == "duration":
        raise InputError(
            f"{path} has a column {heading}, but torchq takes every step to last equally long; "
            "split long steps into equal ones, or ignore it with columns={duration: null}"
        )
    meaning = "is true where an episode ends" if name == "terminated" else "says how often a row occurred"
    raise InputError(
        f"{path} has a column {heading} but none named {name}; if it {meaning}, "
        f"use it with columns={{{name}: {heading}}}, or else ignore it with columns={{{name}: null}}"
    )
