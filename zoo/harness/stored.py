"""Dataclasses as JSON files, archives of arrays, and the message for a stored file that cannot be read."""

import csv
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from zoo.contract.errors import InputError
from zoo.storage.files import write_text

FORMAT = 2
"""Of run folders and saved models. A later release must still open every earlier one."""

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class DamagedFileError(InputError):
    pass


@contextmanager
def reading(file: Path, mend: str = "Copy it again, or delete it and repeat the run.") -> Iterator[None]:
    """Whatever goes wrong while a file of ours is read and understood becomes a message that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise DamagedFileError(f"{file} is missing. {mend}") from error
    except (ValueError, LookupError, TypeError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedFileError(f"{file} is damaged. {mend}") from error


@contextmanager
def reading_arrays(file: Path, mend: str) -> Iterator[Mapping[str, np.ndarray]]:
    """As `reading`, and yields the arrays of an `.npz` file."""
    # Opened here, because NumPy leaves the file open when it is no archive.
    with reading(file, mend), file.open("rb") as stream, np.load(stream) as stored:
        yield stored


def write_json(file: Path, value: Any) -> None:
    # Not pydantic's own JSON, which would turn an infinite threshold into null.
    plain = _adapter(type(value)).dump_python(value)
    write_text(file, json.dumps(plain, indent=1, ensure_ascii=False, default=str) + "\n")


def read_json[T](
    file: Path, kind: type[T], complete: Callable[[dict[str, Any]], Any] = dict, *mend: str
) -> T:
    """`complete` adds to the file's table the fields that are stored elsewhere."""
    with reading(file, *mend):
        table = dict(json.loads(file.read_text("utf-8")))
        if table.get("format", FORMAT) > FORMAT:
            raise InputError(f"{file} was written by a newer chestzoo. Upgrade to open it.")
        return _adapter(kind).validate_python(complete(table))
