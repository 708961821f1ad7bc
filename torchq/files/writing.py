"""Writes files so that a failure never costs the previous version, and text stays text."""

import contextlib
import csv
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from torchq.errors import StorageError
from torchq.hints import FilePath

# What a spreadsheet would run as a formula. Plain numbers are safe.
FORMULA = re.compile(r"'*\s*(?![+-]?[\d.]+(?:[eE][+-]?\d+)?$)[=+\-@]")


@contextlib.contextmanager
def replacing(path: FilePath, *failures: type[Exception]) -> Iterator[Path]:
    """Yields a temporary path, which takes the file's place once it is whole and on disk."""
    path = Path(path)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    expected: tuple[type[Exception], ...] = OSError, *failures
    try:
        temporary.touch()  # so that a missing folder is named plainly
        mode = temporary.stat().st_mode
        yield temporary
        if temporary.stat().st_mode != mode:  # a library may have put a private file of its own there
            temporary.chmod(mode)
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except expected as error:
        reason = getattr(error, "strerror", None) or str(error).replace(temporary.name, path.name)
        raise StorageError(f"cannot write {path}: {reason}") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_text(path: FilePath, text: str) -> None:
    """Replaces a file with this text, in UTF-8."""
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8")


def write_csv(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Replaces a file with a CSV table. Cells that hold users' text must have been through `as_text`."""
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(rows)


def as_text(label: object) -> str:
    """A cell that a spreadsheet shows and does not run: a leading apostrophe disarms a formula."""
    return f"'{label}" if FORMULA.match(str(label)) else str(label)


def from_text(cell: str) -> str:
    """A cell without the apostrophe that `as_text` put before a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
