"""Reads the labels of a log's states as numbers."""

from collections.abc import Hashable, Sequence
from numbers import Real

import numpy as np

from torchq.errors import InputError
from torchq.files import numerals
from torchq.hints import Floats, Labels
from torchq.mdp.codes import parts_of


def as_numbers(labels: Labels, names: Sequence[str], notation: numerals.Notation | None) -> Floats:
    """[S,D]. `names` are the headings of the state's columns, and `notation` is that of the file they are from."""
    notation = notation or numerals.Notation("the log")
    points = list(map(parts_of, labels))
    width = len(points[0])
    for label, point in zip(labels, points, strict=True):
        if len(point) != width:
            raise InputError(
                f"{notation.origin}: the states {labels[0]!r} and {label!r} differ in their number of parts"
            )
    numbers = np.empty((len(labels), width))
    for k in range(width):
        name = names[min(k, len(names) - 1)]
        entries = [point[k] for point in points]
        numbers[:, k] = _column(entries, name, notation)
        bad = ~np.isfinite(numbers[:, k])
        if bad.any():
            state = int(bad.argmax())
            within = f", in the state {labels[state]!r}," if width > 1 else ""
            raise InputError(f"{notation.origin}, column {name}: {entries[state]!r}{within} is not a finite number")
    return numbers


def _column(entries: list[Hashable], name: str, notation: numerals.Notation) -> Floats:
    if all(issubclass(kind, Real) for kind in set(map(type, entries))):
        return np.array(entries, float)
    return numerals.read_texts(list(map(str, entries)), name, notation)
