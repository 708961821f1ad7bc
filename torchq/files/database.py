"""Loads files and data frames into DuckDB, as a table named `file` in which every cell is text."""

import glob
from pathlib import Path

import duckdb

type Database = duckdb.DuckDBPyConnection

MAX_ERROR_LINES = 3  # of DuckDB's own message
MAX_ERROR_LENGTH = 300  # characters
FRACTIONAL_TYPES = "FLOAT", "DOUBLE", "DECIMAL"
MAX_EXACT_WHOLE = 2**53  # in a float
# Every row is kept, and the header is found by its names.
READ_CSV = """read_csv($path, all_varchar = true, quote = '"', escape = '"', comment = '', header = false,
    null_padding = true, hive_partitioning = false, delim = $delimiter, parallel = $parallel)"""


def connect() -> Database:
    """A private database that never fetches an extension, spills to disk or prints."""
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    )
    database.execute("SET enable_progress_bar = false")
    database.execute("SET pandas_analyze_sample = 0")  # Python objects become text, whatever a sample of them is
    return database


def load_parquet(database: Database, path: Path, decimal: str) -> list[str]:
    """Loads a Parquet file and returns its header. Its numbers are written with the mark `decimal`."""
    reader = "read_parquet($path, hive_partitioning = false)"
    source = {"path": glob.escape(str(path.resolve()))}
    return _load_typed(database, reader, source, decimal, whole_as_int=False)


def load_frame(database: Database, frame: object, decimal: str) -> list[str]:
    """Loads a data frame and returns its header. A float 3.0 becomes 3, since one gap turns a column into floats."""
    database.register("frame", frame)
    return _load_typed(database, "frame", {}, decimal, whole_as_int=True)


def load_csv(database: Database, path: Path, delimiter: str) -> None:
    """Loads a CSV file in UTF-8, with its title and header as ordinary rows."""
    source = {"path": glob.escape(str(path)), "delimiter": delimiter}
    try:
        database.execute(f"CREATE TABLE file AS FROM {READ_CSV}", source | {"parallel": True})
    except duckdb.Error:  # DuckDB cannot pad short rows in parallel if a quoted cell holds a line break
        database.execute(f"CREATE TABLE file AS FROM {READ_CSV}", source | {"parallel": False})


def why_unreadable(origin: str, error: duckdb.Error) -> str:
    """DuckDB's error as one line, without its advice on options that our users cannot set."""
    if "when sniffing" in str(error):
        return f"{origin} is not a well-formed CSV table; look for an unclosed quote"
    lines = [line.strip() for line in str(error).split("Possible")[0].splitlines() if line.strip()]
    return f"{origin} could not be read as a table: {' '.join(lines[:MAX_ERROR_LINES])[:MAX_ERROR_LENGTH]}"


def _load_typed(database: Database, reader: str, source: dict[str, str], decimal: str, whole_as_int: bool) -> list[str]:
    """The columns get names of our own, so that none hides DuckDB's `rowid`."""
    described = database.execute(f"DESCRIBE FROM {reader}", source).fetchall()
    cells = ", ".join(
        f"{_as_text(f'#{k + 1}', column[1], decimal, whole_as_int)} AS column{k}" for k, column in enumerate(described)
    )
    database.execute(f"CREATE TABLE file AS SELECT {cells} FROM {reader}", source)
    return [column[0] for column in described]


def _as_text(column: str, sql_type: str, decimal: str, whole_as_int: bool) -> str:
    """The SQL that writes a column as text. A span of time becomes its seconds, and NaN an empty cell."""
    if sql_type == "INTERVAL":
        return _as_text(f"epoch({column})", "DOUBLE", decimal, whole_as_int)
    text = f"{column}::VARCHAR"
    if not sql_type.startswith(FRACTIONAL_TYPES) or sql_type.endswith("]"):
        return text
    if decimal == ",":
        text = f"replace({text}, '.', ',')"
    if whole_as_int:
        text = (
            f"if({column} = trunc({column}) AND abs({column}) < {MAX_EXACT_WHOLE}, {column}::BIGINT::VARCHAR, {text})"
        )
    return f"if(isnan({column}), NULL, {text})"
