"""Reads CSV and Parquet tables through DuckDB.

Every cell starts as text, so labels stay as typed.
"""

import contextlib
import functools
import glob
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import duckdb
import numpy as np
from numpy.typing import NDArray

from torchq import checks, memory
from torchq.errors import InputError
from torchq.files import headers, text
from torchq.files.headers import TRUTH, plain
from torchq.files.numerals import currencies, decimal_mark, number_sql
from torchq.files.writing import from_text

MEMORY_PER_BYTE = 8
SAMPLED_CELLS = 50
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
NO_BREAK_SPACES = str.maketrans("\xa0\u202f\u2007", "   ")
# Every row is kept, and the header is found by its names.
READ_CSV = """read_csv($path, all_varchar = true, quote = '"', escape = '"', comment = '', header = false,
    null_padding = true, hive_partitioning = false, delim = $delimiter, parallel = $parallel)"""


def connect() -> duckdb.DuckDBPyConnection:
    """A private database that never fetches an extension, spills to disk or prints."""
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    )
    database.execute("SET enable_progress_bar = false")
    return database


def existing_file(path: str | os.PathLike[str]) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is {'a folder, not a file' if path.is_dir() else 'not found'}")
    return path


@contextlib.contextmanager
def open_table(
    path: str | os.PathLike[str],
    required: Sequence[str],
    optional: Sequence[str],
    encoding: str = "utf-8",
    **options: Any,
) -> Iterator["Table"]:
    """Options: `columns` maps our names to the file's, `decimal` is "." or ",", and `exact_labels` allows labels that
    differ only in letter case.
    """
    path = existing_file(path)
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".pkl", ".pickle", ".npz", ".npy", ".json", ".zip", ".zst"):
        raise InputError(f"{path} is not a CSV or Parquet table; save it as one")
    memory.require(MEMORY_PER_BYTE * path.stat().st_size, f"reading {path}", "use a shorter file")
    as_text: Any = contextlib.nullcontext() if suffix in (".parquet", ".pq") else text.as_utf8(path, str(encoding))
    try:
        with as_text as csv_copy, connect() as database:
            yield Table(database, path, csv_copy, required, optional, **options)
    except duckdb.Error as error:
        if "when sniffing" in str(error):
            raise InputError(f"{path} is not a well-formed CSV table; look for an unclosed quote") from None
        lines = [line.strip() for line in str(error).split("Possible")[0].splitlines() if line.strip()]
        raise InputError(f"{path} could not be read as a table: {' '.join(lines[:3])[:300]}") from None


def _as_seen(label: str) -> str:
    """A label without what the eye passes over: letter case, a final full stop, extra spaces and unprinted codes."""
    if not label.isprintable():
        label = "".join(char for char in COLOUR_CODE.sub("", label) if char.isprintable() or char.isspace())
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


class Table:
    """The wanted columns of a file, without its title and blank rows. `ignored` names its other columns."""

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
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
        if csv_copy is None:
            self.delimiter = ""
            self.first = 0
            header: Sequence[Any] = self._load_parquet()
        else:
            self.delimiter = text.separator(csv_copy, self.wanted.values())
            self._load_csv(csv_copy)
            top = database.execute(f"FROM file LIMIT {text.TITLE_ROWS}").fetchall()
            header = headers.best_header(top, self.wanted.values())
            self.first = top.index(header) + 1 if top else 0
        self._select(header, required)

    def __contains__(self, name: str) -> bool:
        return name in self.headings

    def labels(self, *names: str, optional: Any = False) -> tuple[list[NDArray[np.int64]], Sequence[Any]]:
        """Codes for columns that share labels, and the labels: whole numbers in rising order, others as they
        first appear.

        In the rows marked `optional`, a later column may be empty, and then repeats the first.
        """
        codes: dict[str, int] = {}
        spellings: dict[str, str] = {}
        columns: list[NDArray[np.int64]] = []

        def code(cell: str) -> int:
            label = from_text(unicodedata.normalize("NFC", cell))
            first_spelling = spellings.setdefault(label.translate(NO_BREAK_SPACES), label)
            return codes.setdefault(first_spelling, len(codes))

        for name in names:
            cells, column = self._distinct(name)
            column = np.array([code(cell) if cell else -1 for cell in cells])[column]
            if "" in cells:
                column = np.where(optional & (column < 0), columns[0], column) if columns else column
                if column.min() < 0:
                    self.refuse(int(column.argmin()), name, "is empty")
            columns.append(column)
        labels: list[Any] = list(codes)
        if all(
            re.fullmatch(r"(0|-?[1-9][0-9]{0,17})(\.0)?", label) for label in labels
        ):  # a column with gaps is often saved as floats
            numbers, order = np.unique([int(label.removesuffix(".0")) for label in labels], return_inverse=True)
            columns, typed = [order[column] for column in columns], all("." in label for label in labels)
            labels = [f"{number}.0" for number in numbers] if typed else numbers.tolist()
        elif not self.exact_labels:
            self._refuse_lookalikes(labels, dict(zip(names, columns, strict=True)))
        return columns, range(len(labels)) if labels == list(range(len(labels))) else labels

    def flags(self, name: str) -> NDArray[np.bool_]:
        cells, column = self._distinct(name)
        for code, cell in enumerate(cells):
            if cell.lower() not in TRUTH:
                self.refuse(int((column == code).argmax()), name, "is not true, false, 1 or 0")
        return np.array([TRUTH[cell.lower()] for cell in cells])[column]

    def numbers(self, *names: str, blank: float = np.nan) -> list[NDArray[np.floating]]:
        """Columns of finite numbers, which share one decimal mark."""

        def read(cell: str, name: str) -> NDArray[np.floating]:
            return self._column(
                f"CASE WHEN coalesce({name}, '') = '' THEN '{blank}'::DOUBLE ELSE coalesce({cell}, 'nan') END"
            )

        columns = [read(f"TRY_CAST({name} AS DOUBLE)", name) for name in names]
        if self.delimiter == ";" or self.decimal or any(np.isnan(column).any() for column in columns):
            mark = self.decimal or decimal_mark(self.database, names, self.delimiter, self.path)
            columns = [read(number_sql(name, mark), name) for name in names]
            for name in names:
                if len(found := currencies(self.database, name)) > 1:
                    raise InputError(f"{self.path}, column {self.headings[name]} mixes {found[0]} and {found[1]}")
        for name, column in zip(names, columns, strict=True):
            if (bad := ~np.isfinite(column)).any():
                self.refuse(int(bad.argmax()), name, "is not a finite number")
        return columns

    def refuse(self, row: int, name: str, problem: str) -> NoReturn:
        record, cell = self.database.execute(f"SELECT record, {name} FROM data LIMIT 1 OFFSET {row}").fetchall()[0]
        raise InputError(
            f"{self.path}, row {self._row_number(record)}, column {self.headings[name]}: "
            f"{f'{cell[:60]!r}' if cell else 'the cell'} {problem}"
        )

    def _refuse_durations(self, heading: str) -> NoReturn:
        raise InputError(
            f"{self.path} has a column {heading}, but torchq takes every step to last equally long; "
            "split long steps into equal ones, or ignore it with columns={duration: null}"
        )

    def _refuse_lookalikes(self, labels: list[str], columns: dict[str, NDArray[np.int64]]) -> None:
        """`Worn` beside `worn` is more likely a slip than a second state. Single letters often do differ by case."""
        seen: dict[str, str] = {}
        for code, label in enumerate(labels):
            first = seen.setdefault(_as_seen(label), label)
            if first != label and len(label) > 1:
                name = next(name for name, column in columns.items() if code in column)
                self.refuse(
                    int((columns[name] == code).argmax()),
                    name,
                    f"is nearly the same as {first!r}; spell them alike, or give exact_labels=true if they differ",
                )

    def _load_parquet(self) -> list[str]:
        """Returns the header. The columns get names of our own, so that none hides DuckDB's `rowid`."""
        reader = "read_parquet($path, hive_partitioning = false)"
        source = {"path": glob.escape(str(self.path.resolve()))}
        header = [column[0] for column in self.database.execute(f"DESCRIBE FROM {reader}", source).fetchall()]
        cells = ", ".join(f"#{k + 1}::VARCHAR AS column{k}" for k in range(len(header)))
        self.database.execute(f"CREATE TABLE file AS SELECT {cells} FROM {reader}", source)
        return header

    def _load_csv(self, csv_copy: Path) -> None:
        source = {"path": glob.escape(str(csv_copy)), "delimiter": self.delimiter}
        try:
            self.database.execute(f"CREATE TABLE file AS FROM {READ_CSV}", source | {"parallel": True})
        except duckdb.Error:  # DuckDB cannot pad short rows in parallel if a quoted cell holds a line break
            self.database.execute(f"CREATE TABLE file AS FROM {READ_CSV}", source | {"parallel": False})

    def _places(self, header: Sequence[Any], required: Sequence[str]) -> dict[str, int]:
        """Where each wanted column is. One that is mapped to a name is not also read under its own."""
        names = [plain(cell) for cell in header]
        places = {name: names.index(plain(theirs)) for name, theirs in self.wanted.items() if plain(theirs) in names}
        taken = list(places.values())
        places = {name: place for name, place in places.items() if name in self.mapped or taken.count(place) == 1}
        for name, theirs in self.wanted.items():
            if name not in places and (name in required or name in self.mapped):
                found = ", ".join(str(cell).strip() for cell in header if cell)[:200] or "none"
                raise InputError(
                    f"{self.path} has no column {theirs}; its columns are: {found}. Rename one, "
                    f"or map it with columns={{{name}: ...}}"
                )
            if names.count(plain(theirs)) > 1:
                raise InputError(f"{self.path} has more than one column named {theirs}")
        return places

    def _refuse_namesakes(self, others: dict[str, str]) -> None:
        """`others` maps each ignored heading to its column."""
        for name, heading in itertools.product(self.wanted, others):
            cells = functools.cache(functools.partial(self._some_cells, others[heading]))
            if name not in self.headings and headers.looks_like(name, heading, cells):
                if name == "duration":
                    self._refuse_durations(heading)
                meaning = "is true where an episode ends" if name == "terminated" else "says how often a row occurred"
                raise InputError(
                    f"{self.path} has a column {heading} but none named {name}; if it {meaning}, "
                    f"use it with columns={{{name}: {heading}}}, or else ignore it with columns={{{name}: null}}"
                )

    def _some_cells(self, column: str) -> list[str]:
        cell = f"trim(coalesce({column}, ''))"
        query = f"SELECT DISTINCT {cell} FROM file WHERE rowid IN (SELECT record FROM data) LIMIT {SAMPLED_CELLS}"
        return [row[0] for row in self.database.execute(query).fetchall()]

    def _select(self, header: Sequence[Any], required: Sequence[str]) -> None:
        columns = self.database.table("file").columns
        places = self._places(header, required)
        if self.mapped.get("duration"):
            self._refuse_durations(str(self.mapped["duration"]))
        places.pop("duration", None)  # it is known only so that it can be refused, unless it is constant
        self.headings = {name: str(header[place]).strip() for name, place in places.items()}
        cells = ", ".join(f"{columns[place]} AS {name}" for name, place in places.items())
        filled = " OR ".join(f"({columns[place]} >= '!' OR trim({columns[place]}) != '')" for place in places.values())
        self.database.execute(
            f"CREATE VIEW data AS SELECT rowid AS record, {cells} FROM file WHERE rowid >= {self.first} AND ({filled})"
        )
        if not self.database.execute("FROM data LIMIT 1").fetchall():
            raise InputError(f"{self.path} has a header but no rows")
        for column in columns[max(k for k, cell in enumerate(header) if cell) + 1 :]:
            if (
                record := self._one(f"SELECT min(rowid) FROM file WHERE rowid >= {self.first} AND trim({column}) != ''")
            ) is not None:
                raise InputError(
                    f"{self.path}, row {self._row_number(record)} has more cells than the header; "
                    f"look for a stray {self.delimiter!r}, such as a decimal comma"
                )
        others = {
            str(cell).strip(): columns[place]
            for place, cell in enumerate(header)
            if cell and place not in places.values()
        }
        self.ignored = list(others)
        self._refuse_namesakes(others)

    def _distinct(self, name: str) -> tuple[list[str], NDArray[Any]]:
        """A column's different cells in order of appearance, and each row's index among them."""
        cell = f"coalesce({name}, '')"
        self.database.execute(
            f"CREATE TYPE {name}_cells AS ENUM (SELECT {cell} FROM data GROUP BY ALL ORDER BY min(record))"
        )
        return [cell.strip() for cell in self._one(f"SELECT enum_range(NULL::{name}_cells)")], self._column(
            f"enum_code({cell}::{name}_cells)"
        )

    def _column(self, expression: str) -> NDArray[Any]:
        return np.asarray(self.database.execute(f"SELECT {expression} AS cells FROM data").fetchnumpy()["cells"])

    def _one(self, query: str, parameters: Any = None) -> Any:
        return self.database.execute(query, parameters).fetchall()[0][0]

    def _row_number(self, record: int) -> int:
        return record + 1 if self.csv_copy is None else text.row_number(self.csv_copy, self.delimiter, record)
