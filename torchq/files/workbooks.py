"""Finds the sheet of an .xlsx workbook that holds a table, and writes it out as CSV."""

import csv
import zipfile
from collections.abc import Collection
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from torchq import checks, memory
from torchq.errors import InputError, TooLargeError
from torchq.files import headers
from torchq.files.database import MAX_EXACT_WHOLE

MAX_UNPACKED_BYTES = 500 * 10**6
MAX_CELLS = 20 * 10**6  # of a sheet, from A1 to its last row and column
MEMORY_PER_UNPACKED_BYTE = 4
REMEDY = "save the sheet as CSV"


def write_sheet(path: Path, sheet: str | None, names: Collection[str], decimal: str, target: Path) -> str:
    """Writes the sheet that is named, or else the one whose header has all the `names`. Returns its name."""
    try:
        _require_small(path)
        with CalamineWorkbook.from_path(path) as workbook:
            chosen = _sheet(path, workbook, sheet, names)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable .xlsx workbook, or it has a password: {error}") from None
    with target.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(_rows(path, chosen, decimal))
    return chosen.name


def _require_small(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise TooLargeError(f"{path} unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED_BYTES:,}; {REMEDY}")
    memory.require(MEMORY_PER_UNPACKED_BYTE * size, f"reading {path}", REMEDY)


def _sheet(path: Path, workbook: CalamineWorkbook, wanted: str | None, names: Collection[str]) -> CalamineSheet:
    titles = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        titles = [checks.choice(f"the sheet of {path}", str(wanted), titles)]
    sheets = (workbook.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
    if len(titles) == 1:
        return next(sheets)
    found = [sheet for sheet in sheets if _has_header(path, sheet, names)]
    if not found:
        raise InputError(
            f"{path} has no sheet with the columns {', '.join(names)}; its sheets are: {', '.join(titles)}. "
            "Map the columns with columns={state: ...}, or choose one with sheet=..."
        )
    if len(found) > 1:
        listed = ", ".join(sheet.name for sheet in found)
        raise InputError(f"{path} has the columns {', '.join(names)} on several sheets ({listed}); give sheet=...")
    return found[0]


def _has_header(path: Path, sheet: CalamineSheet, names: Collection[str]) -> bool:
    top = _rows(path, sheet, ".", headers.TITLE_ROWS)
    return any(headers.matches(row, names) == headers.matches(list(names), names) for row in top)


def _rows(path: Path, sheet: CalamineSheet, decimal: str, count: int | None = None) -> list[list[str]]:
    """From row 1, so that rows keep their numbers. An error such as #N/A stays, and is not taken for an empty cell."""
    last_row, last_column = sheet.end or (0, 0)
    cells = (count or last_row + 1) * (last_column + 1)
    if cells > MAX_CELLS:
        raise TooLargeError(
            f"{path}, sheet {sheet.name} spans {cells:,} cells, and the limit is {MAX_CELLS:,}; {REMEDY}"
        )
    rows = sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
    return [[_as_text(cell, decimal) for cell in row] for row in rows]


def _as_text(cell: object, decimal: str) -> str:
    """A workbook keeps every number as a float."""
    if not isinstance(cell, float):
        return str(cell)
    return str(int(cell)) if cell.is_integer() and abs(cell) < MAX_EXACT_WHOLE else repr(cell).replace(".", decimal)
