"""Reads CSV and Parquet tables through DuckDB, which finds the dialect.

Every cell starts as text, so labels stay as typed.
"""

import contextlib
import csv
import difflib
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
from torchq.files.numerals import decimal_mark, number_sql
from torchq.files.writing import from_text

TITLE_ROWS = 50  # how far down the header may be
MEMORY_PER_BYTE = 8
DIALECT = """all_varchar = true, quote = '"', escape = '"', comment = '', encoding = $encoding"""
LAYOUT = "header = false, null_padding = true"  # every row is kept, and the header is found by its names
LOOKALIKES = {"terminated": ("done", "terminal", "ended", "isterminal", "isdone", "end")}
TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", "0,0", ""), False
)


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
    path: str | os.PathLike[str], required: Sequence[str], optional: Sequence[str], **options: Any
) -> Iterator["Table"]:
    """Options: `columns` maps our names to the file's, `decimal` is "." or ",", and `encoding` is utf-8, utf-16
    or latin-1.
    """
    path = existing_file(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".pkl", ".pickle", ".npz", ".npy", ".json", ".zip"):
        raise InputError(f"{path} is not a CSV or Parquet table; save it as one")
    memory.require(MEMORY_PER_BYTE * path.stat().st_size, f"reading {path}", "use a shorter file")
    try:
        with connect() as database:
            yield Table(database, path, required, optional, **options)
    except duckdb.Error as error:
        lines = [line.strip() for line in str(error).split("Possible")[0].splitlines() if line.strip()]
        if "not utf-8" in str(error).lower() or "invalid unicode" in str(error).lower():
            raise InputError(
                f"{path} is not UTF-8 text; save it as CSV UTF-8, or give encoding=latin-1 or encoding=utf-16"
            ) from None
        if "when sniffing" in str(error):
            raise InputError(
                f"{path} has no consistent CSV dialect; look for mixed line endings or an unclosed quote"
            ) from None
        raise InputError(f"{path} could not be read as a table: {' '.join(lines[:3])[:300]}") from None


def _plain(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name or "").casefold())


class Table:
    """The wanted columns of a file, without its title and blank rows."""

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        path: Path,
        required: Sequence[str],
        optional: Sequence[str],
        columns: Mapping[str, str | None] | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
        exact_labels: bool = False,
    ) -> None:
        self.exact_labels = bool(checks.flags("exact_labels", exact_labels, ()))
        self.database, self.path, self.encoding = (
            database,
            path,
            checks.choice("encoding", encoding, ("utf-8", "utf-16", "latin-1")),
        )
        self.decimal = decimal and checks.choice("decimal", decimal, (".", ","))
        self.mapped = {
            checks.choice("a key of columns", name, [*required, *optional]): theirs
            for name, theirs in (columns or {}).items()
        }
        self.wanted = {
            name: theirs
            for name, theirs in ({name: name for name in [*required, *optional]} | self.mapped).items()
            if theirs is not None
        }
        self.delimiter, source = "", {"path": glob.escape(str(path.resolve()))}
        if path.suffix.lower() in (".parquet", ".pq"):
            database.execute(
                "CREATE TABLE file AS SELECT COLUMNS(*)::VARCHAR FROM read_parquet($path, hive_partitioning = false)",
                source,
            )
            top: list[Any] = [self._file_columns()]
        else:
            self.delimiter = self._one(
                f"SELECT Delimiter FROM sniff_csv($path, {DIALECT}, {LAYOUT})",
                source | {"encoding": encoding},
            )
            reader = (
                f"read_csv($path, {DIALECT}, {LAYOUT}, hive_partitioning = false, delim = $delimiter, "
                "parallel = $parallel)"
            )
            self._load_csv(reader, source | {"encoding": encoding, "delimiter": self.delimiter})
            top = database.execute(f"SELECT * FROM file LIMIT {TITLE_ROWS}").fetchall()
        names = {_plain(theirs) for theirs in self.wanted.values()}
        header = max(top, key=lambda row: len(names & set(map(_plain, row))), default=())
        self.first = top.index(header) + 1 if self.delimiter and top else 0
        self._select(header, required)

    def __contains__(self, name: str) -> bool:
        return name in self.headings

    def labels(self, *names: str, optional: Any = False) -> tuple[list[NDArray[np.int64]], Sequence[Any]]:
        """Codes for columns that share labels, and the labels: whole numbers in rising order, others as they
        first appear.

        In the rows marked `optional`, a later column may be empty, and then repeats the first.
        """
        codes: dict[str, int] = {}
        columns: list[NDArray[np.int64]] = []
        for name in names:
            cells, column = self._distinct(name)
            column = np.array(
                [
                    codes.setdefault(from_text(unicodedata.normalize("NFC", cell)), len(codes)) if cell else -1
                    for cell in cells
                ]
            )[column]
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

    def _refuse_lookalikes(self, labels: list[str], columns: dict[str, NDArray[np.int64]]) -> None:
        """`Worn` beside `worn` is more likely a slip than a second state. Single letters often do differ by case."""
        seen: dict[str, str] = {}
        for code, label in enumerate(labels):
            first = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().removesuffix("."), label)
            if first != label and len(label) > 1:
                name = next(name for name, column in columns.items() if code in column)
                self.refuse(
                    int((columns[name] == code).argmax()),
                    name,
                    f"is nearly the same as {first!r}; spell them alike, or give exact_labels=true if they differ",
                )

    def _load_csv(self, reader: str, parameters: dict[str, Any]) -> None:
        try:
            self.database.execute(f"CREATE TABLE file AS FROM {reader}", parameters | {"parallel": True})
        except duckdb.Error:  # DuckDB cannot pad short rows in parallel if a quoted cell holds a line break
            self.database.execute(f"CREATE TABLE file AS FROM {reader}", parameters | {"parallel": False})

    def _select(self, header: Sequence[Any], required: Sequence[str]) -> None:
        plain, columns = (
            [_plain(cell) for cell in header],
            ['"' + name.replace('"', '""') + '"' for name in self._file_columns()],
        )
        found = ", ".join(str(cell).strip() for cell in header if cell)[:200] or "none"
        places = {name: plain.index(_plain(theirs)) for name, theirs in self.wanted.items() if _plain(theirs) in plain}
        places = {
            name: place
            for name, place in places.items()
            if name in self.mapped or list(places.values()).count(place) == 1
        }
        others = [cell for k, cell in enumerate(plain) if k not in places.values()]
        for name, theirs in self.wanted.items():
            similar = [cell for cell in others if cell in LOOKALIKES.get(name, ())] + difflib.get_close_matches(
                _plain(name), others, 1, 0.85
            )
            if name not in places and (name in required or name in self.mapped):
                raise InputError(
                    f"{self.path} has no column {theirs}; its columns are: {found}. Rename one, "
                    f"or map it with columns={{{name}: ...}}"
                )
            if name not in places and similar and name in LOOKALIKES:
                theirs = header[plain.index(similar[0])]
                raise InputError(
                    f"{self.path} has a column {theirs} but none named {name}; "
                    f"use it with columns={{{name}: {theirs}}}, or ignore it with columns={{{name}: null}}"
                )
            if plain.count(_plain(theirs)) > 1:
                raise InputError(f"{self.path} has more than one column named {theirs}")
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

    def _distinct(self, name: str) -> tuple[list[str], NDArray[Any]]:
        """A column's different cells in order of appearance, and each row's index among them."""
        cell = f"coalesce({name}, '')"
        self.database.execute(
            f"CREATE TYPE {name}_cells AS ENUM (SELECT {cell} FROM data GROUP BY ALL ORDER BY min(record))"
        )
        return [text.strip() for text in self._one(f"SELECT enum_range(NULL::{name}_cells)")], self._column(
            f"enum_code({cell}::{name}_cells)"
        )

    def _column(self, expression: str) -> NDArray[Any]:
        return np.asarray(self.database.execute(f"SELECT {expression} AS cells FROM data").fetchnumpy()["cells"])

    def _one(self, query: str, parameters: Any = None) -> Any:
        return self.database.execute(query, parameters).fetchall()[0][0]

    def _file_columns(self) -> list[str]:
        return self.database.table("file").columns

    def _row_number(self, record: int) -> int:
        """The row as a spreadsheet counts it. DuckDB leaves out empty lines."""
        if not self.delimiter or self.path.suffix.lower() in (".gz", ".zst"):
            return record + 1
        with (
            self.path.open(newline="", encoding=self.encoding, errors="replace") as file,
            contextlib.suppress(csv.Error),
        ):
            numbers = (number for number, row in enumerate(csv.reader(file, delimiter=self.delimiter), 1) if row)
            return next(itertools.islice(numbers, record, None), record + 1)
        return record + 1
