"""Checks labels, and puts what users give by label (a dict, or a pandas Series or DataFrame) in their order."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray

from torchq.errors import InputError
from torchq.hints import Labels, LabelsLike


class Series(Protocol):
    """What is used of a pandas Series. torchq does not depend on pandas."""

    def keys(self) -> Collection[Hashable]: ...

    def to_numpy(self, dtype: type) -> NDArray[np.object_]: ...


class DataFrame(Series, Protocol):
    """What is used of a pandas DataFrame."""

    index: Collection[Hashable]
    columns: Collection[Hashable]


type Labelled = Mapping[Hashable, object] | Series


def checked_labels(name: str, given: LabelsLike | None, count: int) -> Labels:
    """A list of `count` different labels, or `range(count)` if that or nothing was given."""
    if given is None or (isinstance(given, range) and given == range(count)):
        return range(count)
    labels = listed(given)
    different = len(set(labels))
    if len(labels) != count or different != count:
        raise InputError(f"{name} must be {count} different labels; got {len(labels)}, of which {different} differ")
    return labels


def label_from_json(label: object) -> Hashable:
    """A label with its lists turned back into the tuples that JSON cannot hold."""
    return tuple(map(label_from_json, label)) if isinstance(label, list) else label


def listed[Given](values: Iterable[Given]) -> list[Given]:
    """A new list, with plain Python numbers in place of an array's or a tensor's."""
    return values.tolist() if hasattr(values, "tolist") else list(values)


def unboxed(entry: object) -> object:
    """The plain Python value of a NumPy or torch scalar. Anything else stays as it is."""
    return entry.item() if hasattr(entry, "item") else entry


def positions(keys: Iterable[object], labels: LabelsLike) -> list[int | None]:
    """Where each key is among the labels, or None. A key also matches a label that prints like it."""
    exact = {label: k for k, label in enumerate(labels)}
    keys = [tuple(key) if isinstance(key, list) else key for key in keys]
    if all(key in exact for key in keys):
        return [exact[key] for key in keys]
    printed = {str(label): k for k, label in enumerate(labels)}
    return [exact.get(key, printed.get(str(key))) for key in keys]


def either_way(name: str, entries: Sequence[object], labels: Labels, remedy: str) -> list[int | None]:
    """The positions of entries that are all labels or all indices. Whole numbers that could be either are refused."""
    as_labels = positions(entries, labels)
    as_indices = [_as_index(entry, len(labels)) for entry in entries]
    if None not in as_labels and None not in as_indices and as_labels != as_indices:
        for entry, as_label, as_index in zip(entries, as_labels, as_indices, strict=True):
            if as_index is not None and as_index != as_label:
                raise InputError(
                    f"{name} has {entry}, which could be that label or the index of {labels[as_index]!r}; {remedy}"
                )
    return as_indices if as_indices.count(None) < as_labels.count(None) else as_labels


def is_labelled(value: object) -> TypeGuard[Labelled]:
    """Whether a value is a dict, a Series or a DataFrame."""
    return isinstance(value, Mapping) or (hasattr(value, "to_dict") and hasattr(value, "axes"))


def is_missing(value: object) -> bool:
    """Whether a value is None, NaN, or pandas' own NA, which cannot be compared."""
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and value != value)


def aligned[Given](
    name: str,
    value: Given,
    states: LabelsLike,
    actions: LabelsLike | None = None,
    missing: object = np.nan,
    building: bool = False,
) -> Given | list[object]:
    """A dict, Series or DataFrame as the list that `by_state` makes of it. Anything else stays as it is."""
    return by_state(name, value, states, actions, missing, building) if is_labelled(value) else value


def by_state(
    name: str, value: Labelled, states: LabelsLike, actions: LabelsLike | None, missing: object, building: bool = False
) -> list[object]:
    """A labelled value as a list by state, whose labelled rows become lists by action.

    `missing` stands in for what is left out. With no `actions`, the rows keep their own order. Labels that do not
    match are refused, except for pandas' default ones, and for any while `building` a model that was given none.
    """

    def ordered[Given](
        keys: Collection[Hashable], entries: Iterable[Given], labels: LabelsLike, kind: str
    ) -> list[Given | None]:
        places = positions(keys, labels)
        default_keys = type(keys).__name__ == "RangeIndex" and list(keys) == list(range(len(labels)))
        if None in places and (default_keys or (building and isinstance(labels, range) and labels == range(len(keys)))):
            return list(entries)
        return _by_place(name, list(keys), places, entries, len(labels), kind)

    if _is_frame(value):
        rows = ordered(value.index, _entries(value), states, "state")
        if actions is not None:
            columns = ordered(value.columns, range(len(value.columns)), actions, "action")
            rows = [_picked(row, columns) if row and isinstance(row, list) else row for row in rows]
    else:
        rows = ordered(value.keys(), _entries(value), states, "state")
        if actions is not None:
            rows = [ordered(row.keys(), _entries(row), actions, "action") if is_labelled(row) else row for row in rows]
    return _filled(rows, missing)


def _is_frame(value: Labelled) -> TypeGuard[DataFrame]:
    return getattr(value, "ndim", 1) == 2


def _entries(value: Labelled) -> list[object]:
    entries = value.values() if isinstance(value, Mapping) else value.to_numpy(dtype=object).tolist()
    return [entry.tolist() if hasattr(entry, "tolist") and not is_labelled(entry) else entry for entry in entries]


def _by_place[Given](
    name: str, keys: Labels, places: list[int | None], entries: Iterable[Given], count: int, kind: str
) -> list[Given | None]:
    if None in places:
        raise InputError(f"{name} has the label {keys[places.index(None)]!r}, which is not among the {kind}s")
    if len(set(places)) < len(places):
        twice = next(key for k, key in enumerate(keys) if places.index(places[k]) < k)
        raise InputError(f"{name} has the {kind} {twice!r} more than once")
    by_place = dict(zip(places, entries, strict=True))
    return [by_place.get(place) for place in range(count)]


def _picked(row: list[object], columns: list[int | None]) -> list[object]:
    return [None if column is None else row[column] for column in columns]


def _filled(rows: list[object], missing: object) -> list[object]:
    """The rows, with `missing` in every gap. Where rows are lists, one that is left out becomes a list too."""

    def filled(cells: list[object]) -> list[object]:
        return [missing if is_missing(cell) else cell for cell in cells]

    width = next((len(row) for row in rows if isinstance(row, list)), None)
    if width is None:
        return filled(rows)
    rows = [[None] * width if is_missing(row) else row for row in rows]
    return [filled(row) if isinstance(row, list) else row for row in rows]


def _as_index(entry: object, count: int) -> int | None:
    if not isinstance(entry, Real):
        return None
    number = float(entry)
    return int(number) if number.is_integer() and 0 <= number < count else None
