"""Tables of results, and writing them as CSV."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from torchq.files.writing import as_text, write_csv

TableColumn: TypeAlias = Sequence[object] | torch.Tensor | NDArray[np.generic]  # a sequence may hold users' labels
Table: TypeAlias = Mapping[str, TableColumn]


def cells(column: TableColumn) -> Sequence[object]:
    """A column's entries as plain Python values."""
    return column if isinstance(column, Sequence) else column.tolist()


def first_rows(table: Table, count: int | None = None) -> list[tuple[object, ...]]:
    """The table row by row, up to a count."""
    return list(zip(*(cells(column[:count]) for column in table.values()), strict=True))


def write_table(path: Path, table: Table) -> None:
    """Writes a CSV file in which labels stay text. None, and NaN in an array, become empty cells."""
    write_csv(path, list(table), zip(*map(_for_csv, table.values()), strict=True))


def _for_csv(column: TableColumn) -> Iterable[object]:
    if isinstance(column, Sequence):
        safe = {label: "" if label is None else as_text(label) for label in set(column)}
        return map(safe.get, column)
    return (value if value == value else "" for value in column.tolist())
