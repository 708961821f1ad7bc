"""Prepares a pandas, polars or pyarrow table for DuckDB, without importing any of the three."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from torchq import checks
from torchq.errors import InputError

if TYPE_CHECKING:
    import pandas

DATE_KIND = "M"  # of a dtype


def prepared(frame: object) -> tuple[object, list[str]]:
    """The frame as DuckDB can read it, and its own header, in which DuckDB would rename a repeated name."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _from_pandas(frame)
    names: Collection[str] | None = getattr(frame, "column_names", getattr(frame, "columns", None))
    if names is None:
        raise InputError(f"a table is a path, or a pandas, polars or pyarrow frame; got {checks.type_name(frame)}")
    return frame, list(names)


def _from_pandas(frame: pandas.DataFrame) -> tuple[object, list[str]]:
    """An index becomes a column if it has a name that no column has, or if it holds dates."""
    index = frame.index
    levels = [
        level
        for level, name in enumerate(index.names)
        if name not in frame.columns and (name is not None or _holds_dates(index.get_level_values(level)))
    ]
    frame = frame.reset_index(levels) if levels else frame
    header = [str(name) for name in frame.columns]
    readable = frame.set_axis([f"column{k}" for k in range(len(header))], axis="columns").reset_index(drop=True)
    for name in readable.columns:
        readable[name] = _readable(readable[name].infer_objects())
    return readable, header


def _holds_dates(index: pandas.Index) -> bool:
    return index.dtype.kind == DATE_KIND or index.dtype.name.startswith("period")


def _readable(column: pandas.Series) -> pandas.Series:
    """DuckDB knows neither periods nor the intervals that `pandas.cut` makes."""
    kind = getattr(column.dtype, "categories", column).dtype.name
    if kind.startswith("period"):
        return column.astype(kind).dt.start_time
    return column.astype(object) if kind.startswith(("interval", "complex")) else column
