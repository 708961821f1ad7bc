"""A CSV file as the plain UTF-8 text that DuckDB reads strictly."""

import contextlib
import csv
import gzip
import itertools
import shutil
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TextIO

from torchq.errors import InputError
from torchq.files import headers

SEPARATORS = ",;\t|"
CHUNK = 2**20  # characters that are copied at a time


def copy_as_utf8(path: Path, encoding: str, copy: Path) -> None:
    """Writes a copy in UTF-8, with one kind of line end. DuckDB's own lenient mode would drop stray cells."""
    opener: Callable[..., TextIO] = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as source, copy.open("w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(source, target, CHUNK)
    except LookupError:
        raise InputError(f"encoding must name one, such as utf-8, cp1252 or utf-16; got {encoding!r}") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.upper()} text; save it as CSV UTF-8, or give its encoding, "
            "such as encoding=cp1252 (Excel's CSV) or encoding=utf-16"
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} could not be unpacked: {error}") from None


def separator(path: Path, names: Collection[str]) -> str:
    """The separator under which some row of a CSV file is a header with the most of the names.

    Counting separators would be misled by labels such as (1, 0, 0).
    """

    def fit(mark: str) -> tuple[int, int]:
        top = itertools.islice(_rows(path, mark), headers.TITLE_ROWS)
        header = headers.best_header((row for _, row in top), names)
        return headers.matches(header, names), len(header)

    return max(SEPARATORS, key=fit)


def row_number(path: Path, mark: str, record: int) -> int:
    """The number that a spreadsheet shows for a record. DuckDB counts from 0, and leaves out empty lines."""
    numbers = (number for number, _ in _rows(path, mark))
    return next(itertools.islice(numbers, record, None), record + 1)


def _rows(path: Path, mark: str) -> Iterator[tuple[int, list[str]]]:
    with path.open(newline="", encoding="utf-8") as file, contextlib.suppress(csv.Error):
        yield from ((number, row) for number, row in enumerate(csv.reader(file, delimiter=mark), 1) if row)
