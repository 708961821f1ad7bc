"""Reads the states and next states of a table, each from one column or from several."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from torchq.errors import InputError
from torchq.files.spellings import EMPTY, WHOLE_NUMBER
from torchq.files.tables import Table
from torchq.hints import EndStates, Flags, Ints, Labels, LabelsLike
from torchq.mdp import codes
from torchq.mdp.labels import checked_labels


class States(NamedTuple):
    """Each row's state and next state, as indices into `labels`. A row with no next state repeats its state."""

    state: Ints
    next_state: Ints
    labels: Labels
    ends: Flags  # [S], the end states


def read_states(
    table: Table, terminated: Flags | None, end_states: EndStates | None, given: LabelsLike | None = None
) -> States:
    """Several columns give tuples, of which an end state may leave some parts empty. `given` fixes the labels.

    A row may leave its next state empty if it is terminated, or is in an end state.
    """
    names = _paired_names(table)
    parts = [table.labels(*pair) for pair in names]
    no_next = np.all([columns[-1] == EMPTY for columns, _ in parts], axis=0)
    if terminated is not None:
        no_next |= terminated & np.any([columns[-1] == EMPTY for columns, _ in parts], axis=0)
    if end_states is None or len(parts) == 1:
        for pair, (columns, _) in zip(names, parts, strict=True):
            table.refuse_any(columns[0] == EMPTY, pair[0], "is empty")
    filled = [([columns[0], *(np.where(no_next, *columns) for _ in columns[1:])], labels) for columns, labels in parts]
    both, labels = filled[0] if len(parts) == 1 else _as_tuples(filled)
    if given is not None:
        both, labels = in_order_given(table.origin, "states", both, labels, given)
    ends = codes.end_flags(end_states, labels)
    in_an_end = ends[both[0]]
    excused = [in_an_end]
    if len(both) > 1:
        excused.append(np.where(no_next, in_an_end if terminated is None else in_an_end | terminated, ends[both[1]]))
    for pair, (columns, _) in zip(names, parts, strict=True):
        for name, column, may_be_empty in zip(pair, columns, excused, strict=True):
            table.refuse_any((column == EMPTY) & ~may_be_empty, name, "is empty")
    return States(both[0], both[-1], labels, ends)


def in_order_given(
    origin: str, kind: str, columns: list[Ints], found: Labels, given: LabelsLike
) -> tuple[list[Ints], Labels]:
    """Columns of a table's labels as indices into those that the user gave. EMPTY stays."""
    labels = checked_labels(kind, given, len(given))
    places = {str(label): place for place, label in enumerate(labels)}
    by_parts = {codes.spelled(label): place for place, label in enumerate(labels)}
    recode = [places.get(str(label), by_parts.get(codes.spelled(label))) for label in found]
    if None in recode:
        raise InputError(f"{origin} has the label {found[recode.index(None)]!r}, which is not among the {kind} given")
    return [np.array([*recode, EMPTY])[column] for column in columns], labels


def _paired_names(table: Table) -> list[tuple[str, ...]]:
    """For each part of a state, our name for its column, and for that of the next state if there is one."""
    here = table.parts("state")
    there = table.parts("next_state")
    if not there:
        return [(name,) for name in here]
    if len(there) != len(here):
        raise InputError(
            f"{table.origin}: state has {len(here)} columns and next_state has {len(there)}; map as many for both"
        )
    return list(zip(here, there, strict=True))


def _as_tuples(parts: list[tuple[list[Ints], Labels]]) -> tuple[list[Ints], Labels]:
    """One label for each combination that occurs. An empty part is ""."""
    stacked = [np.concatenate(columns) - EMPTY for columns, _ in parts]
    joined = codes.joined(stacked)
    examples = codes.first_rows(joined, int(joined.max()) + 1)
    entries = []
    for column, (_, labels) in zip(stacked, parts, strict=True):
        named = ["", *map(_whole_as_int, labels)]
        entries.append([named[code] for code in column[examples].tolist()])
    return codes.renumbered(list(zip(*entries, strict=True)), *np.split(joined, len(parts[0][0])))


def _whole_as_int(label: Hashable) -> Hashable:
    is_whole = isinstance(label, str) and WHOLE_NUMBER.fullmatch(label)
    return int(str(label).removesuffix(".0")) if is_whole else label
