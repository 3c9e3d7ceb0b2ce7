"""Tables whose cells have types: JSON Lines and parquet, as Hugging Face writes them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError
from zoo.data.reading.tables.headers import Line


def as_cell(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None or isinstance(value, bytes) else str(value)


def json_lines(path: Path, text: str) -> list[Line]:
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                records[number] = dict(json.loads(line))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{path}, row {number}: this is not one JSON object. Mend the line.") from error
    return _lines(records)


def parquet_lines(path: Path) -> list[Line]:
    with opening_parquet(path) as file:
        flat = [field.name for field in file.schema_arrow if not is_image_field(field)]
        return _lines(dict(enumerate(file.read(flat).to_pylist(), 1)))


def is_image_field(field: Any) -> bool:
    """Whether a parquet column holds files' content, alone or as Hugging Face's `bytes` and `path`."""
    parts = [field, *(field.type.field(at) for at in range(field.type.num_fields))]
    return any(str(part.type) in ("binary", "large_binary") for part in parts)


@contextmanager
def opening_parquet(path: Path) -> Iterator[Any]:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(f"{path} is a parquet file. To read it, run: pip install pyarrow") from error
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a whole parquet file. Download it again.") from error


def _lines(records: Mapping[int, Mapping[str, object]]) -> list[Line]:
    names: Sequence[str] = list(dict.fromkeys(name for record in records.values() for name in record))
    body = [(number, [as_cell(record.get(name)) for name in names]) for number, record in records.items()]
    return [(0, list(names)), *body]
