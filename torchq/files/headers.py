"""Finds the wanted columns of a table by their names, and notices other columns that must not be ignored."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", "0,0", ""), False
)
ENDING_NAMES = {"done", "terminal", "ended", "isterminal", "isdone", "end"}
ENDING_WORD = re.compile(
    r"(is|not|non|next)?(dones?|termin\w*|term|absorb\w*|end(s|ed|ing)?|final|finished|last|stop(s|ped)?|masks?|continues?)"
    r"|(game|episode)?over|episodeends?"
)
COUNT_NAMES = {"counts", "n", "freq", "frequency", "weight", "weights", "occurrences", "nrows", "rowcount"}
DURATION_WORD = re.compile(r"durations?|sojourn\w*|elapsed|dt|(holding|transition|processing)times?")
NUMBER = re.compile(r"[\d.,\s]+")

Cells = Callable[[], list[str]]  # some of a column's different cells


def plain(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name or "").casefold())


def best_header(rows: Iterable[Sequence[Any]], names: Iterable[str]) -> Sequence[Any]:
    """The first of the rows that hold the most of the names."""
    return max(rows, key=lambda row: matches(row, names), default=())


def matches(row: Sequence[Any], names: Iterable[str]) -> int:
    return len(set(map(plain, names)) & set(map(plain, row)))


def looks_like(name: str, heading: str, cells: Cells) -> bool:
    """Whether a column that would be ignored is likely to be the optional column `name`."""
    words = [plain(heading), *(word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", heading))]
    if name == "terminated":
        if plain(heading) in ENDING_NAMES or difflib.get_close_matches(name, [plain(heading)], 1, 0.85):
            return True
        flags = {TRUTH.get(cell.lower()) for cell in cells()} if any(map(ENDING_WORD.fullmatch, words)) else set()
        return True in flags and None not in flags
    if name == "count":
        return plain(heading) in COUNT_NAMES and len(cells()) > 1 and all(map(NUMBER.fullmatch, filter(None, cells())))
    return name == "duration" and any(map(DURATION_WORD.fullmatch, words)) and len(cells()) > 1
