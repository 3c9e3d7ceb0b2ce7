"""Tables as text, packed or not, with commas, semicolons, tabs or spaces between their cells."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Set
from compression import zstd
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError
from zoo.data.reading.files.kinds import has_image_extension, table_format
from zoo.data.reading.tables.headers import Line, best_header

MAX_TABLE_BYTES = 500_000_000
"""When unpacked."""

_WINDOWS = "Windows-1252"
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", _WINDOWS)
"""Other code pages are left out, because a few accents do not tell them apart."""
_START_THAT_TELLS = 200_000


def read_text(path: Path) -> tuple[str, list[str]]:
    """The text of a file, and a public note if its encoding had to be assumed."""
    import chardet

    content = _unpacked(path, MAX_TABLE_BYTES // 10**6 + 1)
    if len(content) > MAX_TABLE_BYTES:
        raise InputError(f"{path} holds more than {MAX_TABLE_BYTES // 10**6} MB. Keep fewer columns or rows.")
    # With its zero bytes, text would be taken for binary data.
    probe = content.replace(b"\0", b"")
    encoding = chardet.detect(probe, max_bytes=len(probe) + 1, include_encodings=_ENCODINGS)["encoding"]
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or {_WINDOWS}. Save it as 'CSV UTF-8' or as xlsx."
        ) from error
    note = f"The table is read as {_WINDOWS} text. If its letters look wrong, save it as 'CSV UTF-8'."
    return text, [note] if encoding == _WINDOWS and not text.isascii() else []


def start_of(path: Path) -> str:
    """Enough to recognise a table by, without reading it. Empty for one that cannot be opened."""
    try:
        return _unpacked(path, megabytes=1)[:2000].replace(b"\0", b"").decode(errors="replace")
    except InputError, OSError:
        return ""


def separated_lines(path: Path, text: str, keys: Set[str]) -> Iterator[Line]:
    def parse(text: str, separator: str) -> Iterator[Line]:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        number = 1
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, row {number}: {error}. Is a quote left open?") from error

    start = text[:_START_THAT_TELLS]
    fits = {separator: best_header(parse(start, separator), keys)[0] for separator in ",;\t"}
    separator = max(fits, key=fits.__getitem__)
    rows = [cells for _, cells in itertools.islice(parse(start, separator), 50) if cells]
    # Lines that end in an extension are a list of files, whose names may hold spaces.
    if fits[separator][1] <= 1 and not (rows and has_image_extension(rows[-1][0].strip())):
        separator = " "
    has_odd_quotes = text.count('"') % 2
    for number, cells in parse(text, separator):
        if has_odd_quotes and any("\n" in cell for cell in cells):
            raise InputError(f"{path}, row {number}: a quote is left open, and swallows the next rows.")
        yield number, cells


def _only_table_in_zip(path: Path, _mode: str) -> Any:
    with zipfile.ZipFile(path) as archive:  # An open member keeps the file open.
        names = [name for name in archive.namelist() if table_format(name) and "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} tables. Unpack it, and give the right one.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zip": _only_table_in_zip,
}


def _unpacked(path: Path, megabytes: int) -> bytes:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            return b"".join(itertools.islice(iter(lambda: file.read(10**6), b""), megabytes))
    except (EOFError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is truncated, damaged or has a password. Copy or pack it again.") from error
