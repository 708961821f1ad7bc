"""Loads CSV and Parquet files into DuckDB, as a table named `file` in which every cell is text."""

import glob
from pathlib import Path
from typing import TypeAlias

import duckdb

Database: TypeAlias = duckdb.DuckDBPyConnection

MAX_ERROR_LINES = 3  # of DuckDB's own message
MAX_ERROR_LENGTH = 300  # characters
# Every row is kept, and the header is found by its names.
READ_CSV = """read_csv($path, all_varchar = true, quote = '"', escape = '"', comment = '', header = false,
    null_padding = true, hive_partitioning = false, delim = $delimiter, parallel = $parallel)"""


def connect() -> Database:
    """A private database that never fetches an extension, spills to disk or prints."""
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    )
    database.execute("SET enable_progress_bar = false")
    return database


def load_parquet(database: Database, path: Path) -> list[str]:
    """Loads a Parquet file and returns its header.

    The columns get names of our own, so that none hides DuckDB's `rowid`.
    """
    reader = "read_parquet($path, hive_partitioning = false)"
    source = {"path": glob.escape(str(path.resolve()))}
    header = [column[0] for column in database.execute(f"DESCRIBE FROM {reader}", source).fetchall()]
    cells = ", ".join(f"#{k + 1}::VARCHAR AS column{k}" for k in range(len(header)))
    database.execute(f"CREATE TABLE file AS SELECT {cells} FROM {reader}", source)
    return header


def load_csv(database: Database, path: Path, delimiter: str) -> None:
    """Loads a CSV file in UTF-8, with its title and header as ordinary rows."""
    source = {"path": glob.escape(str(path)), "delimiter": delimiter}
    try:
        database.execute(f"CREATE TABLE file AS FROM {READ_CSV}", source | {"parallel": True})
    except duckdb.Error:  # DuckDB cannot pad short rows in parallel if a quoted cell holds a line break
        database.execute(f"CREATE TABLE file AS FROM {READ_CSV}", source | {"parallel": False})


def why_unreadable(path: Path, error: duckdb.Error) -> str:
    """DuckDB's error as one line, without its advice on options that our users cannot set."""
    if "when sniffing" in str(error):
        return f"{path} is not a well-formed CSV table; look for an unclosed quote"
    lines = [line.strip() for line in str(error).split("Possible")[0].splitlines() if line.strip()]
    return f"{path} could not be read as a table: {' '.join(lines[:MAX_ERROR_LINES])[:MAX_ERROR_LENGTH]}"
