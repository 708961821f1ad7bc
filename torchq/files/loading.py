"""Loads any kind of table into the database: CSV, Parquet, .xlsx or a data frame."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb

from torchq import memory
from torchq.errors import InputError
from torchq.files import frames, headers, text, workbooks
from torchq.files.database import Database, connect, load_csv, load_frame, load_parquet, why_unreadable
from torchq.hints import FilePath, TableLike

PARQUET_SUFFIXES = ".parquet", ".pq"
WORKBOOK_SUFFIXES = ".xlsx", ".xlsm"
REFUSED_SUFFIXES = ".xls", ".xlsb", ".ods", ".pkl", ".pickle", ".npz", ".npy", ".json", ".zip", ".zst"
MEMORY_PER_BYTE = 8  # of a file, while it is read
FRAME = "the data frame"  # in messages


class Loaded(NamedTuple):
    """A table whose cells are all in the database's table `file`."""

    database: Database
    origin: str  # how messages name it
    header: headers.Row
    first_record: int  # the first row of `file` below the header
    delimiter: str  # of a CSV file; empty where cells have types
    row_number: Callable[[int], int]  # from a row of `file` to the number by which the user finds it


class Request(NamedTuple):
    """What is looked for in a table, and how it is to be read."""

    headings: Collection[str]  # by which the header is found
    required: Collection[str]  # those of them by which a sheet is found
    encoding: str
    decimal: str  # the mark with which typed numbers are written as text
    sheet: str | None


def existing_file(path: FilePath) -> Path:
    """The path with `~` expanded. It is refused unless it is a file."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is {'a folder, not a file' if path.is_dir() else 'not found'}")
    return path


@contextlib.contextmanager
def loaded(table: TableLike, request: Request) -> Iterator[Loaded]:
    """The table in a database of its own. While it is open, DuckDB's errors become `InputError`s."""
    path = existing_file(table) if isinstance(table, str | os.PathLike) else None
    origin = FRAME if path is None else str(path)
    if request.sheet is not None and (path is None or path.suffix.lower() not in WORKBOOK_SUFFIXES):
        raise InputError(f"sheet is for an .xlsx workbook, which {origin} is not")
    try:
        with tempfile.TemporaryDirectory(prefix="torchq-") as folder, connect() as database:
            if path is None:
                yield _frame(database, table, request)
            else:
                yield _file(database, path, request, Path(folder) / "table.csv")
    except duckdb.Error as error:
        raise InputError(why_unreadable(origin, error)) from None


def _frame(database: Database, frame: object, request: Request) -> Loaded:
    """Its rows are counted from 0, as its own library counts them."""
    readable, header = frames.prepared(frame)
    load_frame(database, readable, request.decimal)
    return Loaded(database, FRAME, header, 0, "", lambda record: record)


def _file(database: Database, path: Path, request: Request, copy: Path) -> Loaded:
    suffix = path.suffix.lower()
    if suffix in REFUSED_SUFFIXES:
        raise InputError(f"{path} is not a CSV, Parquet or .xlsx table; save it as one")
    memory.require(MEMORY_PER_BYTE * path.stat().st_size, f"reading {path}", "use a shorter file")
    if suffix in PARQUET_SUFFIXES:
        header = load_parquet(database, path, request.decimal)
        return Loaded(database, str(path), header, 0, "", lambda record: record + 1)
    if suffix in WORKBOOK_SUFFIXES:
        sheet = workbooks.write_sheet(path, request.sheet, request.required, request.decimal, copy)
        return _csv(database, f"{path}, sheet {sheet}", copy, ",", request)._replace(delimiter="")
    text.copy_as_utf8(path, request.encoding, copy)
    return _csv(database, str(path), copy, text.separator(copy, request.headings), request)


def _csv(database: Database, origin: str, copy: Path, delimiter: str, request: Request) -> Loaded:
    load_csv(database, copy, delimiter)
    top = database.execute(f"FROM file LIMIT {headers.TITLE_ROWS}").fetchall()
    header = headers.best_header(top, request.headings)
    first_record = top.index(header) + 1 if top else 0
    row_number = functools.partial(text.row_number, copy, delimiter)
    return Loaded(database, origin, header, first_record, delimiter, row_number)
