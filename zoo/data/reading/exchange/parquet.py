"""Hugging Face's parquet files, whose rows hold the images. They become files and a manifest in the cache."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Source
from zoo.data.reading.advice import command
from zoo.data.reading.exchange.boxes import parsing
from zoo.data.reading.exchange.packed import MANIFEST, write_manifest
from zoo.data.reading.files.unpacking import Unpacker, unpacked
from zoo.data.reading.files.walk import name_of
from zoo.data.reading.tables.records import as_cell, is_image_field, opening_parquet, without_objects
from zoo.data.reading.words import name_key, role_among_words

_ROWS_AT_A_TIME = 64


def holds_images(path: Path) -> bool:
    with opening_parquet(path) as file:
        return any(map(is_image_field, file.schema_arrow))


def unpack(paths: Sequence[Path], name: str, source: Source) -> Path:
    """The manifest of the unpacked images."""
    roles = {path: role_among_words(path.stem) or role_among_words(path.parent.name) for path in paths}
    # A repository may hold the same data in several configurations, a folder each.
    homes = {path.parent.parent if role_among_words(path.parent.name) else path.parent for path in paths}
    if len(homes) > 1:
        ways = [command(source, path=home) for home in sorted(homes)]
        raise InputError(f"{source.path} holds several sets of parquet files. Give one:{listing(ways)}")
    has_parts = len(set(roles.values()) - {None}) > 1

    def write(unpacker: Unpacker) -> None:
        rows, taken = [], set[str]()
        for path in paths:
            role = roles[path] if has_parts else None
            for row in _rows(path, roles[path] or "images", unpacker, taken):
                rows.append(row | {"split": role} if role else row)
        write_manifest(unpacker, rows)

    return unpacked(paths, name, write) / MANIFEST


def _rows(path: Path, folder: str, unpacker: Unpacker, taken: set[str]) -> Iterator[dict[str, str]]:
    with opening_parquet(path) as file:
        pictures = [field.name for field in file.schema_arrow if is_image_field(field)]
        # Further columns of pictures are masks, which may be of lungs or of lesions.
        image = next((name for name in pictures if name_key(name) in ("image", "img")), pictures[0])
        cells = [name for name in file.schema_arrow.names if name not in pictures]
        names = _class_names(path, file.schema_arrow.metadata or {})
        for batch in file.iter_batches(_ROWS_AT_A_TIME, columns=[image, *cells]):
            for record in batch.to_pylist():
                picture = record[image] if isinstance(record[image], dict) else {"bytes": record[image]}
                given = name_of(str(picture.get("path") or "").replace("\\", "/")).lstrip(".")[-150:]
                id = f"{folder}/{given}"
                if not given or id.lower() in taken:
                    id = f"{folder}/{len(taken)}-{given or 'image'}"
                taken.add(id.lower())
                if content := picture.get("bytes"):  # A row without any is then reported as missing.
                    unpacker.place(id, len(content)).write_bytes(content)
                said = without_objects({name: record[name] for name in cells})
                row = {name: as_cell(_named(value, names.get(name))) for name, value in said.items()}
                yield {
                    f"original {name}" if name_key(name) == "path" else name: cell
                    for name, cell in row.items()
                } | {"path": id}


def _class_names(path: Path, metadata: Mapping[bytes, bytes]) -> dict[str, Sequence[str]]:
    """For each column of class numbers, or of lists of them, the names that the file's schema gives."""
    with parsing(path, "Hugging Face parquet"):
        features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
        inner = {
            column: each[0] if isinstance(each, list) else each.get("feature", each)
            for column, each in features.items()
        }
        return {
            column: each["names"]
            for column, each in inner.items()
            if isinstance(each, dict) and each.get("_type") == "ClassLabel"
        }


def _named(value: Any, names: Sequence[str] | None) -> object:
    """Hugging Face writes -1 where a label is withheld."""
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    if names is None or not isinstance(value, int):
        return value
    return names[value] if 0 <= value < len(names) else "NA"
