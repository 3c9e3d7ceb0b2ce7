"""The cells of an xlsx workbook, as the text that a user sees."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError

DIGITS_A_SPREADSHEET_KEEPS = 15


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, by its title."""
    workbook = _load(path, values=False)
    formulas = [
        (sheet.title, cell.coordinate)
        for sheet in _visible(workbook)
        for row in sheet.iter_rows()
        for cell in row
        if cell.data_type == "f"
    ]
    if formulas:
        workbook = _load(path, values=True)
    for title, place in formulas:
        cell = workbook[title][place]
        if cell.value is None and cell.data_type == "n":  # A formula that gave empty text has a text type.
            raise InputError(
                f"{path}, sheet {title}: {place} is a formula that was never calculated. "
                "Open the workbook in a spreadsheet program and save it."
            )
    return {sheet.title: _rows(sheet) for sheet in _visible(workbook)}


def _load(path: Path, *, values: bool) -> Any:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions, not cells.
            return openpyxl.load_workbook(path, data_only=values)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not an xlsx workbook, or has a password. Save it again.") from error


def _visible(workbook: Any) -> list[Any]:
    return [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def _rows(sheet: Any) -> list[list[str]]:
    rows = [[_text(value) for value in row] for row in sheet.iter_rows(values_only=True)]
    for merged in sheet.merged_cells.ranges:  # A patient's cell often spans that patient's rows.
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _text(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= 10**DIGITS_A_SPREADSHEET_KEEPS:
            return f"{value:.14E}"  # Its last digits are lost, and this form says so.
        return str(int(value)) if value == int(value) else str(value)
    return "" if value is None else str(value)
