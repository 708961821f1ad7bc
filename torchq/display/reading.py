"""Finds the numbers and the entries in labels such as "7", "tier 3", (1, "worn") and "(1, 2)"."""

import re
from typing import NamedTuple

import numpy as np

from torchq.hints import Floats, Ints, Labels, Numbers

END = "\0"  # of a label, in the text of them all
# A hyphen after a letter or a digit is no minus sign: "part-7", "10-20".
NUMBER_OR_END = re.compile(rf"((?:(?<![^\W_])-)?[0-9]+(?:\.[0-9]+)?(?:[eE][+-][0-9]+)?|{END})")
MAX_PIECES = 12  # of a label; the rest is not read


class Pieces(NamedTuple):
    """Labels cut at their numbers. Label i is `texts[before[i, 0]]`, `numbers[i, 0]`, `texts[before[i, 1]]`, ...

    Past its end, `before` has the empty text and `numbers` has NaN.
    """

    texts: list[str]
    before: Ints  # [S,K]
    numbers: Floats  # [S,K]


def as_numbers(labels: Labels) -> Numbers | None:
    """[S]: the labels' values, if they are all finite numbers or numeric text."""
    if isinstance(labels, range):
        return np.arange(labels.start, labels.stop, labels.step)
    if not len(labels) or isinstance(labels[0], tuple):
        return None
    try:
        values = np.fromiter(labels, float, len(labels))
        if np.abs(values).max() > 2**53 and not any(isinstance(label, float) for label in labels):
            return _as_long_integers(labels, values)
    except ValueError, TypeError, OverflowError:
        return None
    return values if np.isfinite(values).all() else None


def as_tuples(labels: Labels) -> Labels:
    """The labels, with a tuple of texts in place of each text such as "(1, worn)"."""
    return [_entries(label) if isinstance(label, str) and label[:1] == "(" else label for label in labels]


def pieces(labels: Labels) -> Pieces:
    """Cuts all labels in one pass, which is several times faster than one by one."""
    joined = END.join([str(label).replace(END, " ") for label in labels]) + END
    parts = NUMBER_OR_END.split(joined)
    tokens = parts[1::2]
    numbers = np.array([np.nan if token == END else float(token) for token in tokens])
    codes = {"": 0}
    before = np.array([codes.setdefault(text, len(codes)) for text in parts[:-1:2]])
    ends = np.flatnonzero(np.isnan(numbers))
    counts = np.diff(ends, prepend=-1)
    column = np.arange(min(counts.max(), MAX_PIECES))
    place = np.minimum((ends - counts + 1)[:, None] + column, ends[:, None])
    return Pieces(list(codes), np.where(column < counts[:, None], before[place], 0), numbers[place])


def _as_long_integers(labels: Labels, rounded: Floats) -> Numbers | None:
    """Floats would merge identifiers of 16 digits or more."""
    try:
        return np.fromiter(labels, np.int64, len(labels))
    except ValueError, OverflowError:
        return rounded if np.isfinite(rounded).all() else None


def _entries(text: str) -> tuple[str, ...] | str:
    if text[-1] != ")" or "," not in text:
        return text
    return tuple([entry.strip(" '\"") for entry in text[1:-1].removesuffix(",").split(",")])
