"""A table as a report shows it: some of its rows, with numbers that are easy to compare."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from torchq.app.output.console import number
from torchq.app.output.tables import Table, TableColumn, cells
from torchq.display.frames import table_rows
from torchq.hints import ArrayLike, Numbers

MAX_ROWS = 500
MAX_HIGHLIGHTED = 20_000  # past this, a browser would stall
LABEL_DIGITS = 7
DIGITS = 4  # of a column's typical number, at least
DECIMALS = 2  # at least, unless all are 0
MAX_DECIMALS = 7  # smaller numbers get an exponent, and so do those past MAX_PLAIN
MAX_PLAIN = 1e15


class ShownTable(NamedTuple):
    """The text of a table's cells."""

    title: str
    header: list[str]
    numeric: list[bool]  # by column
    rows: list[tuple[str, ...]]
    highlighted: list[bool]  # by row
    note: str  # on the rows that are left out


def shown(title: str, table: Table, highlighted: ArrayLike | None = None) -> ShownTable:
    """The first rows, and the highlighted ones wherever they are."""
    total = len(next(iter(table.values()), ()))
    flags = np.zeros(total, bool) if highlighted is None else np.asarray(highlighted, bool)
    later = np.flatnonzero(flags[MAX_ROWS:]) + MAX_ROWS
    kept = np.concatenate([np.arange(min(total, MAX_ROWS)), later[:MAX_HIGHLIGHTED]])
    note = ""
    if len(kept) < total:
        which = "the" if len(later) <= MAX_HIGHLIGHTED else f"the next {MAX_HIGHLIGHTED:,}"
        also = f", and {which} highlighted ones after them" if len(later) else ""
        note = f"The first {MAX_ROWS} of {total:,} rows{also}; the CSV file has them all."
    columns = table_rows(table, kept)
    return ShownTable(
        title=title,
        header=[name.replace("_", " ") for name in columns],
        numeric=[_is_numeric(column) for column in columns.values()],
        rows=list(zip(*map(_texts, columns.values()), strict=True)),
        highlighted=flags[kept].tolist(),
        note=note,
    )


def _is_numeric(column: TableColumn) -> bool:
    known = [cell for cell in cells(column) if cell is not None]
    return bool(known) and all(isinstance(cell, Real) and not isinstance(cell, bool) for cell in known)


def _texts(column: TableColumn) -> list[str]:
    """An array holds amounts. A list holds labels, which are written as they are."""
    if not isinstance(column, Sequence) and _is_numeric(column):
        return _amounts(np.asarray(cells(column)))
    return [("no", "yes")[cell] if isinstance(cell, bool) else number(cell, LABEL_DIGITS) for cell in cells(column)]


def _amounts(values: Numbers) -> list[str]:
    """With the same decimals in each, so that their digits line up."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    typical = float(np.median(sizes)) if len(sizes) else 1.0
    decimals = max(DECIMALS, DIGITS - 1 - math.floor(math.log10(typical)))
    while decimals and (sizes.round(min(decimals - 1, 300)) == sizes).all():
        decimals -= 1

    def text(value: float) -> str:
        rounds_to_0 = 0 < abs(value) < 0.5 * 10.0**-decimals
        if decimals > MAX_DECIMALS or rounds_to_0 or not abs(value) < MAX_PLAIN:
            return number(float(value), DIGITS)
        return f"{value:z,.{decimals}f}"

    return [text(value) for value in values.tolist()]
