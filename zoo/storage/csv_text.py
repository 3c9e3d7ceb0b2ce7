"""CSV files in which a user's text stays text when a spreadsheet opens them."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from zoo.storage.files import write_text

# The apostrophe is among them so that the guard can be taken off again without doubt.
_NEEDS_GUARD = ("=", "+", "-", "@", "\t", "\r", "'")


def guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_NEEDS_GUARD) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_NEEDS_GUARD) else cell


def format_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Numbers are written in full, and `None` as an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(map(guard, row) for row in (header, *rows))
    return text.getvalue()


def write_csv(target: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    write_text(target, format_csv(header, rows))


def read_csv(source: Path) -> list[dict[str, str]]:
    """Read back a file from `write_csv`."""
    with source.open(encoding="utf-8", newline="") as file:
        header, *rows = ([unguard(cell) for cell in row] for row in csv.reader(file))
    return [dict(zip(header, row, strict=True)) for row in rows]
