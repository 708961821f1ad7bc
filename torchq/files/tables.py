"""Reads the columns of CSV and Parquet tables as labels, flags and numbers.

Every cell starts as text, so labels stay as typed.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import duckdb
import numpy as np
from numpy.typing import NDArray

from torchq import checks, memory
from torchq.errors import InputError
from torchq.files import headers, spellings, text
from torchq.files.database import Database, connect, load_csv, load_parquet, why_unreadable
from torchq.files.headers import TRUTH, Row
from torchq.files.numerals import currencies, decimal_mark, number_sql
from torchq.hints import FilePath, Flags, Floats, Ints, Labels

PARQUET_SUFFIXES = ".parquet", ".pq"
REFUSED_SUFFIXES = ".xlsx", ".xls", ".ods", ".pkl", ".pickle", ".npz", ".npy", ".json", ".zip", ".zst"
MEMORY_PER_BYTE = 8  # of a file, while it is read
SAMPLED_CELLS = 50  # different ones, by which an ignored column is judged
MAX_QUOTED_LENGTH = 60  # characters of a cell, in a message
EMPTY = -1  # the code of an empty cell


def existing_file(path: FilePath) -> Path:
    """The path with `~` expanded. It is refused unless it is a file."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is {'a folder, not a file' if path.is_dir() else 'not found'}")
    return path


@contextlib.contextmanager
def open_table(
    path: FilePath,
    required: Sequence[str],
    optional: Sequence[str],
    encoding: str = "utf-8",
    *,
    columns: Mapping[str, str | None] | None = None,
    decimal: str | None = None,
    exact_labels: bool = False,
) -> Iterator["Table"]:
    """Opens a CSV or Parquet file that must have the `required` columns, and may have the `optional` ones.

    `columns` maps our names to the file's, or to None to ignore a column. `decimal` is "." or ",", and `exact_labels`
    allows labels that differ only in letter case.
    """
    path = existing_file(path)
    suffix = path.suffix.lower()
    if suffix in REFUSED_SUFFIXES:
        raise InputError(f"{path} is not a CSV or Parquet table; save it as one")
    memory.require(MEMORY_PER_BYTE * path.stat().st_size, f"reading {path}", "use a shorter file")
    as_text = contextlib.nullcontext() if suffix in PARQUET_SUFFIXES else text.as_utf8(path, str(encoding))
    try:
        with as_text as csv_copy, connect() as database:
            yield Table(database, path, csv_copy, required, optional, columns, decimal, exact_labels)
    except duckdb.Error as error:
        raise InputError(why_unreadable(path, error)) from None


class Table:
    """The wanted columns of a file, without its title and blank rows. `ignored` names its other columns.

    In the database, the table `file` has every cell, and the view `data` has the wanted ones under our names. Its
    column `record` is the row's index in `file`.
    """

    def __init__(
        self,
        database: Database,
        path: Path,
        csv_copy: Path | None,
        required: Sequence[str],
        optional: Sequence[str],
        columns: Mapping[str, str | None] | None = None,
        decimal: str | None = None,
        exact_labels: bool = False,
    ) -> None:
        self.database = database
        self.path = path
        self.csv_copy = csv_copy
        self.exact_labels = bool(checks.flags("exact_labels", exact_labels, ()))
        self.decimal = decimal and checks.choice("decimal", decimal, (".", ","))
        known = [*required, *optional]
        self.mapped = {
            checks.choice("a key of columns", name, known): theirs
            for name, theirs in (columns or {}).items()
            if theirs is not None or name in known
        }
        chosen: dict[str, str | None] = {name: name for name in known} | self.mapped
        self.wanted = {name: theirs for name, theirs in chosen.items() if theirs is not None}
        self.delimiter = "" if csv_copy is None else text.separator(csv_copy, self.wanted.values())
        header, self.first_record = self._load()

        places = headers.find_columns(path, header, self.wanted, self.mapped, required)
        if self.mapped.get("duration"):
            headers.refuse_column(path, "duration", str(self.mapped["duration"]))
        places.pop("duration", None)  # it is known only so that it can be refused, unless it is constant
        self.headings = {name: str(header[place]).strip() for name, place in places.items()}
        sql_names = database.table("file").columns
        self._create_view({name: sql_names[place] for name, place in places.items()})

        width = max(place for place, cell in enumerate(header) if cell) + 1
        self._refuse_stray_cells(sql_names[width:])
        others = {
            str(cell).strip(): sql_names[place]
            for place, cell in enumerate(header)
            if cell and place not in places.values()
        }
        self.ignored = list(others)
        self._refuse_misnamed_columns(others)

    def __contains__(self, name: str) -> bool:
        return name in self.headings

    def labels(self, *names: str, optional: Flags | bool = False) -> tuple[list[Ints], Labels]:
        """Each row's code in some columns that share their labels, and those labels.

        Whole numbers are put in rising order, and other labels stay as they first appear. In the rows marked
        `optional`, a later column may be empty, and then repeats the first.
        """
        codes = spellings.LabelCodes()
        columns: list[Ints] = []
        for name in names:
            cells, cell_of_row = self._distinct(name)
            column = np.array([codes.code(cell) if cell else EMPTY for cell in cells])[cell_of_row]
            if "" in cells:
                if columns:
                    column = np.where(optional & (column == EMPTY), columns[0], column)
                if column.min() == EMPTY:
                    self.refuse(int(column.argmin()), name, "is empty")
            columns.append(column)
        labels: Labels = codes.labels
        if all(map(spellings.WHOLE_NUMBER.fullmatch, codes.labels)):
            labels, order = spellings.sorted_numbers(codes.labels)
            columns = [order[column] for column in columns]
        elif not self.exact_labels:
            self._refuse_lookalikes(codes.labels, dict(zip(names, columns, strict=True)))
        indices = range(len(labels))
        return columns, indices if labels == list(indices) else labels

    def flags(self, name: str) -> Flags:
        """A column of true and false, in any of the usual spellings. An empty cell is false."""
        cells, cell_of_row = self._distinct(name)
        for code, cell in enumerate(cells):
            if cell.lower() not in TRUTH:
                self.refuse(int((cell_of_row == code).argmax()), name, "is not true, false, 1 or 0")
        return np.array([TRUTH[cell.lower()] for cell in cells])[cell_of_row]

    def numbers(self, *names: str, blank: float = np.nan) -> list[Floats]:
        """Columns of finite numbers, which share one decimal mark. An empty cell reads as `blank`."""

        def read(number: str, name: str) -> Floats:
            return self._column(
                f"CASE WHEN coalesce({name}, '') = '' THEN '{blank}'::DOUBLE ELSE coalesce({number}, 'nan') END"
            )

        columns = [read(f"TRY_CAST({name} AS DOUBLE)", name) for name in names]
        if self.delimiter == ";" or self.decimal or any(np.isnan(column).any() for column in columns):
            mark = self.decimal or decimal_mark(self.database, names, self.delimiter, self.path)
            columns = [read(number_sql(name, mark), name) for name in names]
            for name in names:
                signs = currencies(self.database, name)
                if len(signs) > 1:
                    raise InputError(f"{self.path}, column {self.headings[name]} mixes {signs[0]} and {signs[1]}")
        for name, column in zip(names, columns, strict=True):
            bad = ~np.isfinite(column)
            if bad.any():
                self.refuse(int(bad.argmax()), name, "is not a finite number")
        return columns

    def refuse(self, row: int, name: str, problem: str) -> NoReturn:
        """Raises an `InputError` that quotes a cell, and says where it is in the file and what its problem is."""
        record, cell = self.database.execute(f"SELECT record, {name} FROM data LIMIT 1 OFFSET {row}").fetchall()[0]
        quoted = repr(cell[:MAX_QUOTED_LENGTH]) if cell else "the cell"
        raise InputError(
            f"{self.path}, row {self._row_number(record)}, column {self.headings[name]}: {quoted} {problem}"
        )

    def _load(self) -> tuple[Row, int]:
        """Creates the table `file`. Returns the header, and the first record after it."""
        if self.csv_copy is None:
            return load_parquet(self.database, self.path), 0
        load_csv(self.database, self.csv_copy, self.delimiter)
        top = self.database.execute(f"FROM file LIMIT {text.TITLE_ROWS}").fetchall()
        header = headers.best_header(top, self.wanted.values())
        return header, top.index(header) + 1 if top else 0

    def _create_view(self, columns: dict[str, str]) -> None:
        """Creates the view `data`. `columns` maps our names to those in the table `file`."""
        cells = ", ".join(f"{column} AS {name}" for name, column in columns.items())
        # "!" is the first character after the space, so the comparison spares most cells the slower trim.
        filled = " OR ".join(f"({column} >= '!' OR trim({column}) != '')" for column in columns.values())
        self.database.execute(
            f"CREATE VIEW data AS SELECT rowid AS record, {cells} FROM file "
            f"WHERE rowid >= {self.first_record} AND ({filled})"
        )
        if not self.database.execute("FROM data LIMIT 1").fetchall():
            raise InputError(f"{self.path} has a header but no rows")

    def _refuse_stray_cells(self, columns_past_header: Sequence[str]) -> None:
        for column in columns_past_header:
            query = f"SELECT min(rowid) FROM file WHERE rowid >= {self.first_record} AND trim({column}) != ''"
            record = self.database.execute(query).fetchall()[0][0]
            if record is not None:
                raise InputError(
                    f"{self.path}, row {self._row_number(record)} has more cells than the header; "
                    f"look for a stray {self.delimiter!r}, such as a decimal comma"
                )

    def _refuse_misnamed_columns(self, others: dict[str, str]) -> None:
        """`others` maps each ignored heading to its column in the table `file`."""
        for name, heading in itertools.product(self.wanted, others):
            cells = functools.cache(functools.partial(self._some_cells, others[heading]))
            if name not in self.headings and headers.looks_like(name, heading, cells):
                headers.refuse_column(self.path, name, heading)

    def _refuse_lookalikes(self, labels: list[str], columns: dict[str, Ints]) -> None:
        lookalike = spellings.first_lookalike(labels)
        if lookalike is None:
            return
        code, earlier = lookalike
        name = next(name for name, column in columns.items() if code in column)
        problem = f"is nearly the same as {earlier!r}; spell them alike, or give exact_labels=true if they differ"
        self.refuse(int((columns[name] == code).argmax()), name, problem)

    def _some_cells(self, column: str) -> list[str]:
        cell = f"trim(coalesce({column}, ''))"
        query = f"SELECT DISTINCT {cell} FROM file WHERE rowid IN (SELECT record FROM data) LIMIT {SAMPLED_CELLS}"
        return [row[0] for row in self.database.execute(query).fetchall()]

    def _distinct(self, name: str) -> tuple[list[str], Ints]:
        """A column's different cells in order of appearance, and each row's index among them."""
        cell = f"coalesce({name}, '')"
        self.database.execute(
            f"CREATE TYPE {name}_cells AS ENUM (SELECT {cell} FROM data GROUP BY ALL ORDER BY min(record))"
        )
        cells = self.database.execute(f"SELECT enum_range(NULL::{name}_cells)").fetchall()[0][0]
        return list(map(str.strip, cells)), self._column(f"enum_code({cell}::{name}_cells)")

    def _column(self, expression: str) -> NDArray[Any]:
        return np.asarray(self.database.execute(f"SELECT {expression} AS cells FROM data").fetchnumpy()["cells"])

    def _row_number(self, record: int) -> int:
        return record + 1 if self.csv_copy is None else text.row_number(self.csv_copy, self.delimiter, record)
