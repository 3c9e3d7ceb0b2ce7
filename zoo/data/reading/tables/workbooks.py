"""The cells of an xlsx workbook, as the text that a user sees.

Only the cells that the file holds are visited, so that a coloured one far off costs nothing.
"""

import warnings
import zipfile
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError
from zoo.data.reading.tables.cells import DIGITS_A_SPREADSHEET_KEEPS
from zoo.data.reading.tables.headers import Line
from zoo.data.reading.tables.text import MAX_TABLE_BYTES

MAX_CELLS = 20_000_000
"""In the rows and columns of a sheet that hold anything."""

type _Cells = dict[tuple[int, int], str]
"""By row and column."""


def read_sheets(path: Path) -> dict[str, list[Line]]:
    """The rows of each visible sheet, by its title, without the rows and columns that are empty."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                raise InputError(f"{path} holds more than {MAX_TABLE_BYTES // 10**6} MB. Save it as CSV.")
        # The warnings concern styles and extensions, not cells.
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True)) as workbook,
        ):
            visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: _lines(path, _cells(path, sheet)) for sheet in visible}
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not an xlsx workbook, or has a password. Save it again.") from error


def _stored(sheet: Any, merged: list[Any], *, values: bool) -> Iterator[dict[str, Any]]:
    """openpyxl's own rows fill in every cell up to the farthest, and lose the merged ranges."""
    from openpyxl.worksheet._reader import WorkSheetParser
    from openpyxl.worksheet.cell_range import CellRange

    book = sheet.parent
    with sheet._get_source() as xml:
        parser = WorkSheetParser(xml, sheet._shared_strings, values, book.epoch, book._date_formats)
        for _, row in parser.parse():
            yield from row
    merged[:] = [CellRange(each.ref) for each in parser.merged_cells.mergeCell] if parser.merged_cells else []


def _cells(path: Path, sheet: Any) -> _Cells:
    from openpyxl.utils import get_column_letter

    merged: list[Any] = []
    cells, formulas = {}, set()
    for cell in _stored(sheet, merged, values=False):
        if cell["data_type"] == "f":
            formulas.add((cell["row"], cell["column"]))
        elif text := _text(cell["value"]):
            cells[cell["row"], cell["column"]] = text
    for cell in _stored(sheet, merged, values=True) if formulas else ():
        if (place := (cell["row"], cell["column"])) not in formulas:
            continue
        if cell["value"] is None and cell["data_type"] == "n":  # One that gave empty text has a text type.
            raise InputError(
                f"{path}, sheet {sheet.title}: {get_column_letter(place[1])}{place[0]} is a formula that "
                "was never calculated. Open the workbook in a spreadsheet program and save it."
            )
        cells[place] = _text(cell["value"])
    rows = sorted({row for row, _ in cells})
    for span in merged:  # A patient's cell often spans that patient's rows.
        for row in rows[bisect_right(rows, span.min_row) : bisect_right(rows, span.max_row)]:
            cells[row, span.min_col] = cells.get((span.min_row, span.min_col), "")
    return cells


def _lines(path: Path, cells: _Cells) -> list[Line]:
    rows, columns = (sorted({place[axis] for place in cells}) for axis in (0, 1))
    if len(rows) * len(columns) > MAX_CELLS:
        raise InputError(f"A sheet of {path} has more than {MAX_CELLS:,} cells. Keep fewer columns or rows.")
    return [(row, [cells.get((row, column), "") for column in columns]) for row in rows]


def _text(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= 10**DIGITS_A_SPREADSHEET_KEEPS:
            return f"{value:.14E}"  # Its last digits are lost, and this form says so.
        return str(int(value)) if value == int(value) else str(value)
    return "" if value is None else str(value)
