"""CSV, TSV and xlsx files as people save them. Every cell stays text, so that the id `0012` is not 12."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from zoo.contract.errors import InputError, suggestion
from zoo.data.reading.tables.workbooks import read_sheets
from zoo.data.reading.words import name_key

_ROWS_ABOVE_HEADER = 50
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\u200b\u200e\u200f\ufeff]")

Value = TypeVar("Value")
_Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    path: Path
    header: tuple[str, ...]
    rows: Sequence[Sequence[str]]
    """Each is as long as the header."""
    lines: Sequence[int]
    """Each row's number in the file, for messages."""

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.header)

    def index(self, name: str) -> int:
        """Where a column is, whatever its letter case, spaces and punctuation."""
        alike = [at for at, own in enumerate(self.header) if name_key(own) == name_key(name)]
        found = [at for at in alike if self.header[at] == name] or alike
        if not found:
            raise InputError(f"{self.path} has no column '{name}'. {suggestion(name, self.header)}")
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named '{name}'. Rename all but one.")
        return found[0]

    def column(self, name: str) -> list[str]:
        at = self.index(name)
        return [row[at] for row in self.rows]

    def select(self, *names: str) -> Iterator[tuple[str, ...]]:
        """These columns' cells, row by row."""
        return zip(*map(self.column, names), strict=True)

    def lookup(self, key: str, value: str) -> dict[str, str]:
        return dict(zip(self.column(key), self.column(value), strict=True))

    def parse(self, name: str, parse: Callable[[str], Value]) -> list[Value]:
        """Parse each different cell of a column once. A ValueError becomes a message that names the row."""
        column = self.column(name)
        parsed = {}
        for cell in dict.fromkeys(column):
            try:
                parsed[cell] = parse(cell)
            except ValueError as error:
                raise self.fault(column.index(cell), f"in column '{name}', {error}") from None
        return [parsed[cell] for cell in column]

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.lines[row]}: {problem}")


def read_table(path: Path, expected: Iterable[str]) -> Table:
    """Read a table. The `expected` column names tell its separator, its sheet and its header row."""
    keys = set(map(name_key, expected))
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    with _opening(path):
        lines = _best_sheet(path, keys) if is_workbook else _text_lines(path, keys)
    lines = [(number, cells) for number, raw in lines if any(cells := [_clean(cell) for cell in raw])]
    if not lines:
        raise InputError(f"{path} is empty.")
    start = _best_header(lines, keys)[1]
    header, body = lines[start][1], lines[start + 1 :]
    # Tables that were joined end to end repeat their header.
    body = [(number, cells) for number, cells in body if cells != header]
    if body and name_key(next(filter(None, body[-1][1]))) in ("total", "totals", "grandtotal", "sum"):
        body.pop()
    if not body:
        raise InputError(f"{path} has no rows below its header.")
    width = len(header)
    for number, cells in body:
        if len(cells) != width:
            if any(cells[width:]):
                raise InputError(
                    f"{path}, row {number}: {len(cells)} cells under {width} column names. "
                    "Put quotes around cells that hold the separator."
                )
            cells[:] = cells[:width] + [""] * (width - len(cells))
    return Table(path, tuple(header), [cells for _, cells in body], [number for number, _ in body])


def read_names(path: Path) -> list[str]:
    """A list with one name a line, as data sets give their splits."""
    with _opening(path):
        return list(filter(None, map(_clean, path.read_text(encoding="utf-8-sig").splitlines())))


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.") from error
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror or error}.") from error


def _clean(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        cell = re.sub(r"[\t\r\n]+", " ", unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)))
    return cell.strip()


def _best_header(lines: Iterable[_Line], keys: set[str]) -> tuple[tuple[int, int], int]:
    """How well the likeliest header row fits, and where it is. With no known name, the fullest row wins."""
    best, where = (0, 0), 0
    for at, (_, cells) in enumerate(itertools.islice(lines, _ROWS_ABOVE_HEADER)):
        fit = (len(keys & set(map(name_key, cells))), sum(map(bool, cells)))
        if fit[0] > best[0] or (fit[0] == best[0] and fit[1] > best[1] and best[1] <= 1):
            best, where = fit, at
    return best, where


def _text_lines(path: Path, keys: set[str]) -> list[_Line]:
    text = path.read_text(encoding="utf-8-sig")

    def parse(separator: str) -> Iterator[_Line]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        number = 1
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, row {number}: {error}. Is a quote left open?") from error

    separator = max(",;\t", key=lambda separator: _best_header(parse(separator), keys)[0])
    lines = list(parse(separator))
    if text.count('"') % 2:
        for number, cells in lines:
            if any("\n" in cell for cell in cells):
                raise InputError(f"{path}, row {number}: a quote is left open, and swallows the next rows.")
    return lines


def _best_sheet(path: Path, keys: set[str]) -> list[_Line]:
    sheets = {title: list(enumerate(rows, 1)) for title, rows in read_sheets(path).items()}
    fits = {title: _best_header(lines, keys)[0][0] for title, lines in sheets.items()}
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and fits[best[0]]:
        raise InputError(
            f"{path} has several sheets that could be the table: {', '.join(best)}. "
            "Join them in one sheet, or save the right one by itself."
        )
    return sheets[best[0]] if best else []
