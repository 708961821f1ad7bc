"""Decides which cells of a table are the same label, and which only look alike."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from torchq.files.writing import from_text
from torchq.hints import Ints, Labels

COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
NO_BREAK_SPACES = str.maketrans("\xa0\u202f\u2007", "   ")
# It fits an int64. A column with gaps is often saved as floats, hence the ".0".
WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")


class LabelCodes:
    """Numbers labels as they first appear. Cells that differ only in Unicode form or kind of space are one label."""

    def __init__(self) -> None:
        self.labels: list[str] = []  # each as it was first spelled
        self._codes: dict[str, int] = {}

    def code(self, cell: str) -> int:
        """The index in `labels` of the cell's label, which is added if it is new."""
        label = from_text(unicodedata.normalize("NFC", cell))
        code = self._codes.setdefault(label.translate(NO_BREAK_SPACES), len(self.labels))
        if code == len(self.labels):
            self.labels.append(label)
        return code


def sorted_numbers(labels: Sequence[str]) -> tuple[Labels, Ints]:
    """Labels that match `WHOLE_NUMBER` in rising order, and the new index of each.

    They become ints, unless every one was written with ".0".
    """
    numbers, order = np.unique([int(label.removesuffix(".0")) for label in labels], return_inverse=True)
    if all("." in label for label in labels):
        return [f"{number}.0" for number in numbers], order
    return numbers.tolist(), order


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
