"""Dataclasses as JSON, in run folders and between processes."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from zoo.contract.errors import InputError
from zoo.storage.files import write_text

FORMAT = 1
"""Of run folders and saved models. A later release must still open every earlier one."""

T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_plain(value: Any, kind: Any = None) -> Any:
    """Infinite thresholds stay numbers, which pydantic's own JSON would turn into null."""
    return json.loads(json.dumps(_adapter(kind or type(value)).dump_python(value), default=str))


def from_plain(plain: Any, kind: Any) -> Any:
    return _adapter(kind).validate_python(plain)


def write_json(file: Path, value: Any) -> None:
    write_text(file, json.dumps(to_plain(value), indent=1, ensure_ascii=False) + "\n")


def read_json[T](file: Path, kind: type[T]) -> T:
    try:
        plain = json.loads(file.read_text("utf-8"))
        if plain.get("format", FORMAT) > FORMAT:
            raise InputError(f"{file} was written by a newer chestzoo. Upgrade to open it.")
        return from_plain(plain, kind)
    except ValueError as error:
        raise InputError(f"{file} is damaged. Copy it again, or delete it and repeat the run.") from error
