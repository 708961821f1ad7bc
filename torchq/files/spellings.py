"""Decides which cells of a table are the same label, and which only look alike."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from torchq.files.writing import from_text
from torchq.hints import Ints, Labels

EMPTY = -1  # the code of an empty cell
MISSING_WORDS = "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-"  # in a column of numbers
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
NO_BREAK_SPACES = str.maketrans("\xa0\u202f\u2007", "   ")
# It fits an int64. A column with gaps is often saved as floats, hence the ".0".
WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")
PLAIN_LINES = re.compile(r"[!#-&(-\-/-~\n]*")  # printable ASCII, with no space, quote or full stop


def narrow(size: int) -> np.dtype[np.signedinteger]:
    """The smallest type for the codes of `size` labels, and EMPTY. Narrow columns are sorted much sooner."""
    return np.min_scalar_type(-size - 2)


def plainly_differ(cells: Sequence[str]) -> bool:
    """A quick test that no cell is empty, or is the same label as another or looks like it. It may miss that."""
    lines = "\n".join(cells)
    different = set(lines.lower().split("\n"))
    return bool(PLAIN_LINES.fullmatch(lines)) and len(different) == len(cells) and "" not in different


class LabelCodes:
    """Numbers labels as they first appear. Cells that differ only in Unicode form or kind of space are one label."""

    def __init__(self) -> None:
        self.labels: list[str] = []  # each as it was first spelled
        self._codes: dict[str, int] = {}

    def codes(self, cells: Sequence[str]) -> Ints:
        """The index in `labels` of each cell's label, which is added if it is new. An empty cell gets EMPTY."""
        return np.array([self._code(cell) if cell else EMPTY for cell in cells])

    def _code(self, cell: str) -> int:
        label = from_text(unicodedata.normalize("NFC", cell))
        code = self._codes.setdefault(label if label.isascii() else label.translate(NO_BREAK_SPACES), len(self.labels))
        if code == len(self.labels):
            self.labels.append(label)
        return code


def sorted_numbers(labels: Sequence[str], missing: Collection[str]) -> tuple[Labels, Ints] | None:
    """The labels in rising order and the new index of each, if all are whole numbers or `missing`, which get EMPTY.

    They become ints, unless every one was written with ".0".
    """
    if not all(WHOLE_NUMBER.fullmatch(label) or label.lower() in missing for label in labels):
        return None
    present = [code for code, label in enumerate(labels) if label.lower() not in missing]
    if labels and not present:
        return None
    order = np.full(len(labels), EMPTY)
    numbers, order[present] = np.unique([int(labels[code].removesuffix(".0")) for code in present], return_inverse=True)
    if all("." in labels[code] for code in present):
        return [f"{number}.0" for number in numbers], order
    return numbers.tolist(), order


def as_range(labels: Labels) -> Labels:
    """The labels 0, 1, 2 and so on as a range. Any others stay as they are."""
    indices = range(len(labels))
    return indices if labels == list(indices) else labels


def first_lookalike(labels: Sequence[str]) -> tuple[int, str] | None:
    """The index of the first label that looks like an earlier one, and that earlier label.

    `Worn` beside `worn` is more likely a slip than a second state. Single letters often do differ by case.
    """
    seen: dict[str, str] = {}
    for code, label in enumerate(labels):
        earlier = seen.setdefault(_as_seen(label), label)
        if earlier != label and len(label) > 1:
            return code, earlier
    return None


def _as_seen(label: str) -> str:
    """A label without what the eye passes over: letter case, a final full stop, extra spaces and unprinted codes."""
    if not label.isprintable():
        label = "".join(char for char in COLOUR_CODE.sub("", label) if char.isprintable() or char.isspace())
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
