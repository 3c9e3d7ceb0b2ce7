"""Tables whose cells have types: JSON, JSON Lines and parquet."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError
from zoo.data.reading.tables.headers import Line
from zoo.data.reading.tables.workbooks import MAX_CELLS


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


def json_document(path: Path, text: str) -> list[Line]:
    """A list of objects, or one object that gives each file's name its label or an object."""
    try:
        content = json.loads(text)
        if isinstance(content, dict):
            described = (
                (name, said if isinstance(said, dict) else {"label": said}) for name, said in content.items()
            )
            content = [{"name": name, **said} for name, said in described]
        return _lines({number: dict(record) for number, record in enumerate(content, 1)})
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is neither COCO nor a JSON list of objects. Save it as CSV.") from error


def without_objects(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Only the categories of Hugging Face's `objects` are kept: nothing says what form the boxes have."""
    objects = record.get("objects")
    kinds = (
        [objects[name] for name in ("category", "categories", "label") if name in objects]
        if isinstance(objects, dict)
        else []
    )
    if not kinds:
        return record
    rest = {name: value for name, value in record.items() if name != "objects"}
    return rest if rest.keys() & {"label", "labels"} else rest | {"labels": kinds[0]}


def parquet_lines(path: Path) -> list[Line]:
    with opening_parquet(path) as file:
        flat = [field.name for field in file.schema_arrow if not is_image_field(field)]
        if file.metadata.num_rows * len(flat) > MAX_CELLS:
            raise InputError(f"{path} has more than {MAX_CELLS:,} cells. Keep fewer columns or rows.")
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
    records = {number: without_objects(record) for number, record in records.items()}
    names: Sequence[str] = list(dict.fromkeys(name for record in records.values() for name in record))
    body = [(number, [as_cell(record.get(name)) for name in names]) for number, record in records.items()]
    return [(0, list(names)), *body]
