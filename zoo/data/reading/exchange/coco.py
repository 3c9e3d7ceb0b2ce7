"""COCO: a JSON file of images, categories and boxes, or one for each part of the split."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from zoo.contract.samples import Box, Role, Source
from zoo.data.reading.exchange.boxes import Boxed, as_dataset, parsing
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import Listing
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.tables.text import MAX_TABLE_BYTES
from zoo.data.reading.words import LATER_PARTS_FIRST, role_among_words

_MOST_FILES = 50
"""More are one for each image, which is another format."""


def find(listing: Listing) -> list[Path]:
    paths = [path for id, path in listing.others.items() if id.lower().endswith(".json")]
    return [path for path in paths if is_coco(path)] if len(paths) <= _MOST_FILES else []


def read(paths: Sequence[Path], files: FileIndex, source: Source) -> RawDataset:
    roles = {path: role_among_words(path.stem) or role_among_words(path.parent.name) for path in paths}
    if len(set(roles.values()) - {None}) < 2:
        roles = dict.fromkeys(paths)
    ordered = sorted(paths, key=lambda path: LATER_PARTS_FIRST.index(roles[path]))
    images = (image for path in ordered for image in _images(path, roles[path], files))
    return as_dataset("COCO", images, files, source)


def is_coco(path: Path) -> bool:
    with parsing(path, "JSON"):
        content = path.read_bytes() if path.stat().st_size <= MAX_TABLE_BYTES else b""
    return all(key in content for key in (b'"file_name"', b'"annotations"', b'"categories"'))


def _images(path: Path, role: Role | None, files: FileIndex) -> Iterator[Boxed]:
    with parsing(path, "COCO"):
        content = json.loads(path.read_bytes())
        names = {
            category["id"]: str(category["name"] or category["id"]).strip()
            for category in content["categories"]
        }
        findings = defaultdict(list)
        for annotation in content["annotations"]:
            left, top, width, height = map(float, annotation["bbox"])
            box = Box(left, top, left + width, top + height)
            findings[annotation["image_id"]].append((names[annotation["category_id"]], box))
        # A file with no box at all lists a challenge's test images, whose findings are secret.
        for image in content["images"] if findings else ():
            size = int(image.get("width") or 0), int(image.get("height") or 0)
            beside = path.parent / str(image["file_name"])
            name = (
                str(beside)
                if beside.is_relative_to(files.root) and beside.is_file()
                else str(image["file_name"])
            )
            yield Boxed(name, findings[image["id"]], size if all(size) else None, path, role)
