"""Tables of results, and writing them as CSV."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from torchq.display.frames import Table as Table
from torchq.display.frames import TableColumn as TableColumn
from torchq.display.order import natural_order
from torchq.files.writing import as_text, write_csv
from torchq.hints import Flags, Ints, Labels


def cells(column: TableColumn) -> Sequence[object]:
    """A column's entries as plain Python values."""
    return column if isinstance(column, Sequence) else column.tolist()


def first_rows(table: Table, count: int | None = None) -> list[tuple[object, ...]]:
    """The table row by row, up to a count."""
    return list(zip(*(cells(column[:count]) for column in table.values()), strict=True))


def ordered_pairs(states: Labels, actions: Labels, listed: Flags) -> tuple[Ints, Ints]:
    """The states and the actions of the pairs that are flagged in [S,A], in natural order."""
    state_order = natural_order(states)
    action_order = natural_order(actions)
    state, action = np.nonzero(listed[np.ix_(state_order, action_order)])
    return state_order[state], action_order[action]


def write_table(path: Path, table: Table) -> None:
    """Writes a CSV file in which labels stay text. None, and NaN in an array, become empty cells."""
    write_csv(path, list(table), zip(*map(_for_csv, table.values()), strict=True))


def _for_csv(column: TableColumn) -> Iterable[object]:
    if isinstance(column, Sequence):
        safe = {label: "" if label is None else as_text(label) for label in set(column)}
        return map(safe.get, column)
    return (value if value == value else "" for value in column.tolist())
