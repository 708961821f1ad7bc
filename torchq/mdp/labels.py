"""Puts what users give by label (a dict, or a pandas Series or DataFrame) in the order of a problem's labels."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from torchq.errors import InputError


def positions(keys: Iterable[Any], labels: Sequence[Any]) -> list[int | None]:
    """Where each key is among the labels, or None. A key also matches a label that prints like it."""
    exact = {label: k for k, label in enumerate(labels)}
    keys = [tuple(key) if isinstance(key, list) else key for key in keys]
    if all(key in exact for key in keys):
        return [exact[key] for key in keys]
    printed = {str(label): k for k, label in enumerate(labels)}
    return [exact.get(key, printed.get(str(key))) for key in keys]


def either_way(name: str, entries: Sequence[Any], labels: Sequence[Any], remedy: str) -> list[int | None]:
    """The positions of entries that are all labels or all indices. Whole numbers that could be either are refused."""
    as_labels = positions(entries, labels)
    as_indices = [_as_index(entry, len(labels)) for entry in entries]
    if None not in as_labels and None not in as_indices and as_labels != as_indices:
        entry = next(
            entry for entry, *places in zip(entries, as_labels, as_indices, strict=True) if len(set(places)) > 1
        )
        raise InputError(
            f"{name} has {entry}, which could be that label or the index of {labels[int(entry)]!r}; {remedy}"
        )
    return as_indices if as_indices.count(None) < as_labels.count(None) else as_labels


def is_labelled(value: Any) -> bool:
    return isinstance(value, Mapping) or (hasattr(value, "to_dict") and hasattr(value, "axes"))


def is_missing(value: Any) -> bool:
    """None, NaN, or pandas' own NA, which cannot be compared."""
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and value != value)


def aligned(
    name: str,
    value: Any,
    states: Sequence[Any],
    actions: Sequence[Any] | None = None,
    missing: Any = np.nan,
    building: bool = False,
) -> Any:
    """A labelled value as a list by state, whose labelled rows become lists by action. Anything else stays as it is.

    `missing` stands in for what is left out. With no `actions`, the rows keep their own order. Labels that do not
    match are refused, except for pandas' default ones, and for any while `building` a model that was given none.
    """
    if not is_labelled(value):
        return value

    def ordered(keys: Any, entries: Iterable[Any], labels: Sequence[Any], kind: str) -> list[Any]:
        places = positions(keys, labels)
        no_labels = type(keys).__name__ == "RangeIndex" and list(keys) == list(range(len(labels)))
        if None in places and (no_labels or (building and labels == range(len(keys)))):
            return list(entries)
        return _by_place(name, list(keys), places, entries, len(labels), kind)

    frame = getattr(value, "ndim", 1) == 2
    rows = ordered(value.index if frame else value.keys(), _entries(value), states, "state")
    if frame and actions is not None:
        columns = ordered(value.columns, range(value.shape[1]), actions, "action")
        rows = [row and [None if column is None else row[column] for column in columns] for row in rows]
    elif actions is not None:
        rows = [ordered(row.keys(), _entries(row), actions, "action") if is_labelled(row) else row for row in rows]
    width = next((len(row) for row in rows if isinstance(row, list)), None)
    if width is None:
        return [missing if is_missing(row) else row for row in rows]
    rows = [[None] * width if is_missing(row) else row for row in rows]
    return [[missing if is_missing(cell) else cell for cell in row] if isinstance(row, list) else row for row in rows]


def _entries(value: Any) -> list[Any]:
    entries = value.values() if isinstance(value, Mapping) else value.to_numpy(dtype=object).tolist()
    return [entry.tolist() if hasattr(entry, "tolist") and not is_labelled(entry) else entry for entry in entries]


def _by_place(
    name: str, keys: list[Any], places: list[int | None], entries: Iterable[Any], count: int, kind: str
) -> list[Any]:
    if None in places:
        raise InputError(f"{name} has the label {keys[places.index(None)]!r}, which is not among the {kind}s")
    if len(set(places)) < len(places):
        twice = next(key for k, key in enumerate(keys) if places.index(places[k]) < k)
        raise InputError(f"{name} has the {kind} {twice!r} more than once")
    by_place = dict(zip(places, entries, strict=True))
    return [by_place.get(place) for place in range(count)]


def _as_index(entry: Any, count: int) -> int | None:
    is_whole = isinstance(entry, Real) and float(entry).is_integer()
    return int(entry) if is_whole and 0 <= entry < count else None
