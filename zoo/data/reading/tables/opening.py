"""From a file to a table: its format, its header, and the rows that are not data."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from zoo.contract.errors import InputError, counted
from zoo.data.reading.files.kinds import has_image_extension, table_format
from zoo.data.reading.tables import cells
from zoo.data.reading.tables.headers import Line, best_header
from zoo.data.reading.tables.records import json_document, json_lines, parquet_lines
from zoo.data.reading.tables.table import Table
from zoo.data.reading.tables.text import read_text, separated_lines
from zoo.data.reading.tables.workbooks import read_sheets
from zoo.data.reading.words import name_key

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\u200b\u200e\u200f\ufeff]")
_TOTALS = ("total", "totals", "grandtotal", "sum")


def read_table(path: Path, expected: Iterable[str]) -> Table:
    """Read a table. The `expected` column names tell its separator, its sheet and its header row.

    A table that starts with a file's name has no header, and its columns are `column 1` and so on.
    """
    keys = set(map(name_key, expected))
    with _opening(path):
        raw, notes = _lines(path, keys)
    lines = [
        (number, row)
        for number, uncleaned in raw
        if any(row := _clean_row(uncleaned)) and not row[0].startswith("```")
    ]
    if not lines:
        raise InputError(f"{path} is empty.")
    start = best_header(lines, keys)[1]
    header, body = lines[start][1], lines[start + 1 :]
    is_a_list = len(header) == 1 and path.suffix.lower() == ".txt" and name_key(header[0]) not in keys
    if is_a_list or any(map(has_image_extension, header)):
        header, body = _numbered_columns(len(header)), lines[start:]
    if above := sum(any(map(has_image_extension, row)) for _, row in lines[:start]):
        notes.append(f"Left out, because they stand above the table's header: {counted(above, 'row')}.")
    # Tables that were joined end to end repeat their header.
    body = [(number, row) for number, row in body if row != header]
    if body and _is_totals(body[-1][1]):
        body.pop()
        notes.append("The table's last row is taken for its totals, and left out.")
    if not body:
        raise InputError(f"{path} has no rows below its header.")
    width = len(header)
    for number, row in body:
        if len(row) != width:
            if any(row[width:]):
                raise InputError(
                    f"{path}, row {number}: {len(row)} cells under {width} column names. "
                    "Put quotes around cells that hold the separator."
                )
            row[:] = row[:width] + [""] * (width - len(row))
    return Table(path, tuple(header), [row for _, row in body], [number for number, _ in body], tuple(notes))


def header_as_row(table: Table) -> Table:
    """For a table whose first row turns out to be data."""
    return replace(
        table,
        header=tuple(_numbered_columns(len(table.header))),
        rows=[table.header, *table.rows],
        lines=[table.lines[0] - 1, *table.lines],
    )


def has_header(table: Table) -> bool:
    return table.header[0] != _numbered_columns(1)[0]


def read_names(path: Path) -> list[str]:
    """A list with one name a line, as data sets give their splits."""
    with _opening(path):
        return list(filter(None, map(_clean, read_text(path)[0].splitlines())))


def _numbered_columns(count: int) -> list[str]:
    return [f"column {number}" for number in range(1, count + 1)]


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    if path.exists() and not path.is_file():  # A pipe would be waited on for ever.
        raise InputError(f"{path} is not an ordinary file. Save the table as one.")
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror or error}.") from error


def _lines(path: Path, keys: Set[str]) -> tuple[Iterable[Line], list[str]]:
    kind = table_format(path.name)
    if kind == "workbook":
        return _best_sheet(path, keys), []
    if kind == "parquet":
        return parquet_lines(path), []
    text, notes = read_text(path)
    if path.suffix.lower() == ".json":
        return json_document(path, text), notes
    return json_lines(path, text) if kind == "jsonl" else separated_lines(path, text, keys), notes


def _best_sheet(path: Path, keys: Set[str]) -> list[Line]:
    sheets = read_sheets(path)
    fits = {title: best_header(lines, keys)[0][0] for title, lines in sheets.items()}
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and fits[best[0]]:
        raise InputError(
            f"{path} has several sheets that could be the table: {', '.join(best)}. "
            "Join them in one sheet, or save the right one by itself."
        )
    return sheets[best[0]] if best else []


def _is_totals(row: list[str]) -> bool:
    """A row such as `sum,covid` describes an image."""
    first, *others = filter(None, row)
    return name_key(first) in _TOTALS and all(
        cells.is_blank(cell) or re.search(r"\d", cell) for cell in others
    )


def _clean_row(row: list[str]) -> list[str]:
    """Most rows need nothing, and one look at all their cells tells."""
    whole = ",".join(("", *row, ""))
    is_clean = whole.isascii() and whole.isprintable() and " ," not in whole and ", " not in whole
    return row if is_clean else list(map(_clean, row))


def _clean(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        cell = re.sub(r"[\t\r\n]+", " ", unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)))
    return cell.strip()
