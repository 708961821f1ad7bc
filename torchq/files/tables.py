"""Reads the columns of a table as labels, flags, numbers and times.

Every cell starts as text, so labels stay as typed.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from torchq import checks
from torchq.errors import InputError
from torchq.files import dates, headers, loading, numerals, spellings
from torchq.files.headers import TRUTH
from torchq.files.spellings import EMPTY
from torchq.hints import ColumnMap, Dates, Flags, Floats, Ints, Labels, TableLike

SAMPLED_CELLS = 50  # different ones, by which an ignored column is judged
MAX_QUOTED_LENGTH = 60  # characters of a cell, in a message
MAX_ENUM_CELLS = 10_000  # different ones; above that, a join finds each row's code sooner
ISO_MOMENT = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?"
ISO_TYPES = {"TIMESTAMP": rf"{ISO_MOMENT}(Z|\+00|\+00:00)?", "TIMESTAMPTZ": rf"{ISO_MOMENT}(Z|[-+]\d\d(:\d\d)?)"}


@contextlib.contextmanager
def open_table(
    table: TableLike,
    required: Sequence[str],
    optional: Sequence[str],
    on_request: Sequence[str] = (),
    *,
    encoding: str = "utf-8",
    columns: ColumnMap | None = None,
    decimal: str | None = None,
    exact_labels: bool = False,
    sheet: str | None = None,
) -> Iterator[Table]:
    """Opens a file or a data frame that must have the `required` columns, and may have the `optional` ones.

    Those `on_request` are read only if they are mapped, or after `Table.take`. `columns` maps our names to the table's,
    or to None to ignore a column. `decimal` is "." or ",", and `exact_labels` allows labels that differ only in case.
    """
    exact_labels = bool(checks.flags("exact_labels", exact_labels, ()))
    decimal = decimal and checks.choice("decimal", decimal, (".", ","))
    names = headers.column_names(required, optional, on_request, columns or {})
    needed = [names.wanted[name] for name in names.needed]
    request = loading.Request(list(names.wanted.values()), needed, str(encoding), decimal or ".", sheet)
    with loading.loaded(table, request) as loaded:
        yield Table(loaded, names, decimal, exact_labels)


class Table:
    """The wanted columns of a file or a data frame, without its title and blank rows.

    In the database, the table `file` has every cell, and the view `data` has the wanted ones under our names. Its
    column `record` is the row's index in `file`.
    """

    def __init__(
        self, loaded: loading.Loaded, names: headers.ColumnNames, decimal: str | None, exact_labels: bool
    ) -> None:
        self.database = loaded.database
        self.origin = loaded.origin
        self.mapped = names.mapped
        self.exact_labels = exact_labels
        self.notation = numerals.Notation(loaded.origin, decimal, loaded.delimiter)
        self._loaded = loaded
        self._sql_names = self.database.table("file").columns
        self._types_made = itertools.count()

        self._places = headers.find_columns(self.origin, loaded.header, names.wanted, names.needed)
        if self.mapped.get("duration"):
            headers.refuse_column(self.origin, "duration", str(self.mapped["duration"]))
        self._places.pop("duration", None)  # it is known only so that it can be refused, unless it is constant
        self._content = set(self._places.values())  # a row is blank if these columns are
        self._create_view()
        self._refuse_stray_cells()
        self.refuse_misnamed(*names.wanted)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    @property
    def ignored(self) -> list[str]:
        """The headings of the columns that are not read."""
        return list(self._others())

    def heading(self, name: str) -> str:
        """The table's own name for one of our columns."""
        return str(self._loaded.header[self._places[name]]).strip()

    def parts(self, name: str) -> list[str]:
        """Our names for the columns that `name` stands for: several if it is mapped to a list, or none."""
        return [part for part in self._places if headers.whole_name(part) == name]

    def take(self, name: str, heading: str, *, as_content: bool) -> None:
        """Reads the column `heading` as `name` from now on, if the table has it and `name` is not mapped.

        With `as_content`, a row that has only this cell no longer counts as blank.
        """
        if name in self.mapped:
            return
        unread = [None if place in self._places.values() else cell for place, cell in enumerate(self._loaded.header)]
        found = headers.find_columns(self.origin, unread, {name: heading}, ())
        self._places |= found
        if as_content:
            self._content.update(found.values())
        self._create_view()

    def release(self, name: str) -> None:
        """Counts a column as ignored again."""
        self._places.pop(name, None)

    def refuse_misnamed(self, *names: str, like: str | None = None) -> None:
        """Refuses the table if it lacks one of these columns, but has one that looks like it, or like `like`."""
        for name in names:
            likely = [] if name in self or name in self.mapped else self._likely(like or name)
            if likely:
                headers.refuse_column(self.origin, name, *likely)

    def labels(self, *names: str, missing: Collection[str] = ()) -> tuple[list[Ints], Labels]:
        """Each row's code in some columns that share their labels, and those labels. An empty cell has the code EMPTY.

        Whole numbers are put in rising order, and other labels stay as they first appear. The words in `missing` count
        as empty where all other cells are whole numbers.
        """
        return self._labels({name: self._distinct(name) for name in names}, missing)

    def ids(self, name: str) -> Ints:
        """Codes from 0 that rise with a column's labels, whatever the order of the rows. Not every code need occur."""
        whole = f"TRY_CAST({name} AS BIGINT)"
        plain_number = f"coalesce({whole}::VARCHAR = {name} AND {whole} >= 0, false)"
        if not self.database.execute(f"FROM data WHERE NOT {plain_number} LIMIT 1").fetchall():
            return self._column(whole)
        cells, cell_of_row = self._distinct(name, by_spelling=True)
        if not any(map(str.isdigit, cells)) and spellings.plainly_differ(cells):
            return cell_of_row
        (column,), _ = self._labels({name: (cells, cell_of_row)}, spellings.MISSING_WORDS)
        self.refuse_any(column == EMPTY, name, "is empty, or stands for a missing id")
        return column

    def flags(self, name: str) -> Flags:
        """A column of true and false, in any of the usual spellings. An empty cell is false."""
        cells, cell_of_row = self._distinct(name)
        for code, cell in enumerate(cells):
            if cell.lower() not in TRUTH:
                self.refuse(int((cell_of_row == code).argmax()), name, "is not true, false, 1 or 0")
        return np.array([TRUTH[cell.lower()] for cell in cells])[cell_of_row]

    def numbers(self, *names: str, blank: float = np.nan, unchecked: Collection[str] = ()) -> list[Floats]:
        """Columns of numbers, which share one decimal mark. An empty cell reads as `blank`.

        Each number must be finite, except in the columns `unchecked`, where a cell that is no number reads as NaN.
        """
        headings = {name: self.heading(name) for name in names}
        columns = numerals.read(self.database, headings, self.notation, blank)
        for name, column in zip(names, columns, strict=True):
            if name not in unchecked:
                self.refuse_any(~np.isfinite(column), name, "is not a finite number")
        return columns

    def times(self, name: str, day_first: bool | None) -> tuple[Dates | Floats, Ints | None]:
        """A column's dates or numbers, and each row's index among them; None if there is one for each row.

        Its parts, such as a date and a time of day, are joined by a space.
        """
        parts = self.parts(name)
        joined = name if len(parts) == 1 else f"concat_ws(' ', {', '.join(parts)})"
        first = self.database.execute(f"SELECT coalesce({joined}, '') FROM data LIMIT 1").fetchall()[0][0].strip()
        for sql_type, form in ISO_TYPES.items():  # these may all differ, which is too many for Python
            if re.fullmatch(form, first):
                moment = f"if(regexp_full_match({joined}, '{form}'), TRY_CAST({joined} AS {sql_type}), NULL)"
                moments = self._column(f"coalesce(epoch_us({moment}), {np.iinfo(np.int64).min})").view("datetime64[us]")
                if not np.isnat(moments).any():
                    return moments, None
        if len(parts) == 1 and dates.are_numbers([first]):
            return self.numbers(name)[0], None
        cells, cell_of_row = self._distinct(joined)
        if len(parts) == 1 and dates.are_numbers(cells):
            return self.numbers(name)[0], None

        def refuse(code: int, problem: str) -> NoReturn:
            self.refuse(int((cell_of_row == code).argmax()), name, problem)

        return dates.read(cells, day_first, refuse), cell_of_row

    def refuse_any(self, bad: Flags, name: str, problem: str) -> None:
        """Refuses the first of the rows that are `bad`, if any is."""
        if bad.any():
            self.refuse(int(bad.argmax()), name, problem)

    def refuse(self, row: int, name: str, problem: str) -> NoReturn:
        """Raises an `InputError` that quotes a cell, and says where it is in the table and what its problem is."""
        record, cell = self.database.execute(f"SELECT record, {name} FROM data LIMIT 1 OFFSET {row}").fetchall()[0]
        quoted = repr(cell[:MAX_QUOTED_LENGTH]) if cell else "the cell"
        raise InputError(
            f"{self.origin}, row {self._loaded.row_number(record)}, column {self.heading(name)}: {quoted} {problem}"
        )

    def _labels(
        self, columns: dict[str, tuple[list[str], Ints]], missing: Collection[str]
    ) -> tuple[list[Ints], Labels]:
        """`columns` has what `_distinct` gives for each name."""
        known = spellings.LabelCodes()
        codes = {name: known.codes(cells) for name, (cells, _) in columns.items()}
        numbered = spellings.sorted_numbers(known.labels, missing)
        labels, order = numbered or (known.labels, np.arange(len(known.labels)))
        recode = np.append(order, EMPTY).astype(spellings.narrow(len(labels)))
        coded = {name: recode[codes[name]][cell_of_row] for name, (_, cell_of_row) in columns.items()}
        if numbered is None and not self.exact_labels:
            self._refuse_lookalikes(known.labels, coded)
        return list(coded.values()), spellings.as_range(labels)

    def _likely(self, name: str) -> list[str]:
        """The headings of the ignored columns that look as if they were `name`."""
        return [
            heading
            for heading, column in self._others().items()
            if headers.looks_like(name, heading, functools.cache(functools.partial(self._some_cells, column)))
        ]

    def _others(self) -> dict[str, str]:
        """Maps each ignored heading to its column in the table `file`."""
        return {
            str(cell).strip(): self._sql_names[place]
            for place, cell in enumerate(self._loaded.header)
            if cell and place not in self._places.values()
        }

    def _create_view(self) -> None:
        cells = ", ".join(f"{self._sql_names[place]} AS {name}" for name, place in self._places.items())
        content = [self._sql_names[place] for place in sorted(self._content)]
        # "!" is the first character after the space, so the comparison spares most cells the slower trim.
        filled = " OR ".join(f"({column} >= '!' OR trim({column}) != '')" for column in content)
        self.database.execute(
            f"CREATE OR REPLACE VIEW data AS SELECT rowid AS record, {cells} FROM file "
            f"WHERE rowid >= {self._loaded.first_record} AND ({filled})"
        )
        if not self.database.execute("FROM data LIMIT 1").fetchall():
            raise InputError(f"{self.origin} has a header but no rows")

    def _refuse_stray_cells(self) -> None:
        if not self._loaded.delimiter:
            return
        width = max(place for place, cell in enumerate(self._loaded.header) if cell) + 1
        for column in self._sql_names[width:]:
            query = f"SELECT min(rowid) FROM file WHERE rowid >= {self._loaded.first_record} AND trim({column}) != ''"
            record = self.database.execute(query).fetchall()[0][0]
            if record is not None:
                raise InputError(
                    f"{self.origin}, row {self._loaded.row_number(record)} has more cells than the header; "
                    f"look for a stray {self._loaded.delimiter!r}, such as a decimal comma"
                )

    def _refuse_lookalikes(self, labels: list[str], columns: dict[str, Ints]) -> None:
        lookalike = spellings.first_lookalike(labels)
        if lookalike is None:
            return
        code, earlier = lookalike
        name = next(name for name, column in columns.items() if code in column)
        problem = f"is nearly the same as {earlier!r}; spell them alike, or give exact_labels=true if they differ"
        self.refuse_any(columns[name] == code, name, problem)

    def _some_cells(self, column: str) -> list[str]:
        cell = f"trim(coalesce({column}, ''))"
        query = f"SELECT DISTINCT {cell} FROM file WHERE rowid IN (SELECT record FROM data) LIMIT {SAMPLED_CELLS}"
        return [row[0] for row in self.database.execute(query).fetchall()]

    def _distinct(self, expression: str, by_spelling: bool = False) -> tuple[list[str], Ints]:
        """A column's different cells, in order of appearance or of spelling, and each row's index among them."""
        cell = f"coalesce({expression}, '')"
        order = "trim(cell)" if by_spelling else "min(record)"
        self.database.execute(
            f"CREATE OR REPLACE TABLE cells AS SELECT {cell} AS cell FROM data GROUP BY cell ORDER BY {order}"
        )
        cells = list(map(str.strip, self.database.execute("FROM cells").fetchnumpy()["cell"]))
        if len(cells) <= MAX_ENUM_CELLS:
            enum = f"cells{next(self._types_made)}"
            self.database.execute(f"CREATE TYPE {enum} AS ENUM (FROM cells ORDER BY rowid)")
            return cells, self._column(f"enum_code({cell}::{enum})")
        query = f"SELECT record, cells.rowid::INTEGER AS code FROM data JOIN cells ON {cell} = cell"
        joined = self.database.execute(query).fetchnumpy()  # in no order
        codes = np.full(joined["record"].max() + 1, EMPTY, np.int32)
        codes[joined["record"]] = joined["code"]
        return cells, codes[codes != EMPTY]

    def _column(self, expression: str) -> NDArray[Any]:
        return np.asarray(self.database.execute(f"SELECT {expression} AS cells FROM data").fetchnumpy()["cells"])
