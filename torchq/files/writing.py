"""Writes files so that a failure never costs the previous version, and text stays text."""

import contextlib
import csv
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from torchq.errors import StorageError

FORMULA = re.compile(
    r"'*\s*(?![+-]?[\d.]+(?:[eE][+-]?\d+)?$)[=+\-@]"
)  # what a spreadsheet would run; plain numbers are safe


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], *failures: type[Exception]) -> Iterator[Path]:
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


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8")


def write_csv(path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Cells that hold users' text must have been through `as_text`."""
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(rows)


def as_text(label: Any) -> str:
    """A cell that a spreadsheet shows and does not run: a leading apostrophe disarms a formula."""
    return f"'{label}" if FORMULA.match(str(label)) else str(label)


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
