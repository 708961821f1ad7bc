"""Puts what users give by label (a dict, or a pandas Series or DataFrame) in the order of a problem's labels."""

from collections.abc import Iterable, Mapping, Sequence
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


def is_labelled(value: Any) -> bool:
    return isinstance(value, Mapping) or (hasattr(value, "to_dict") and hasattr(value, "axes"))


def is_missing(value: Any) -> bool:
    """None, NaN, or pandas' own NA, which cannot be compared."""
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and value != value)


def aligned(
    name: str, value: Any, states: Sequence[Any], actions: Sequence[Any] | None = None, missing: Any = np.nan
) -> Any:
    """A labelled value as a list by state, whose labelled rows become lists by action. Anything else stays as it is.

    `missing` stands in for what is left out. With no `actions`, the rows keep their own order.
    """
    if not is_labelled(value):
        return value
    frame = getattr(value, "ndim", 1) == 2
    rows = _ordered(name, value.index if frame else value.keys(), _entries(value), states, "state", value)
    if frame and actions is not None:
        columns = _ordered(name, value.columns, range(value.shape[1]), actions, "action", value)
        rows = [row and [None if column is None else row[column] for column in columns] for row in rows]
    elif actions is not None:
        rows = [
            _ordered(name, row.keys(), _entries(row), actions, "action", row) if is_labelled(row) else row
            for row in rows
        ]
    width = next((len(row) for row in rows if isinstance(row, list)), None)
    if width is None:
        return [missing if is_missing(row) else row for row in rows]
    rows = [[None] * width if is_missing(row) else row for row in rows]
    return [[missing if is_missing(cell) else cell for cell in row] if isinstance(row, list) else row for row in rows]


def _entries(value: Any) -> list[Any]:
    entries = value.values() if isinstance(value, Mapping) else value.to_numpy(dtype=object).tolist()
    return [entry.tolist() if hasattr(entry, "tolist") and not is_labelled(entry) else entry for entry in entries]


def _ordered(name: str, keys: Any, entries: Iterable[Any], labels: Sequence[Any], kind: str, holder: Any) -> list[Any]:
    keys = list(keys)
    places = positions(keys, labels)
    if None in places:
        unlabelled = list(range(len(labels))) in (keys, list(labels))
        if unlabelled and len(keys) == len(labels) and not isinstance(holder, Mapping):
            return list(entries)  # one side has only positions, so there is nothing to match
        raise InputError(f"{name} has the label {keys[places.index(None)]!r}, which is not among the {kind}s")
    if len(set(places)) < len(places):
        twice = next(key for k, key in enumerate(keys) if places.index(places[k]) < k)
        raise InputError(f"{name} has the {kind} {twice!r} more than once")
    by_place = dict(zip(places, entries, strict=True))
    return [by_place.get(place) for place in range(len(labels))]
