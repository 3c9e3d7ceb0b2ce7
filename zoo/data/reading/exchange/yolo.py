"""YOLO: a text file of boxes for each image, in a `labels` folder or beside it, and a list of the classes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from zoo.contract.errors import InputError, counted
from zoo.contract.samples import Box, Source
from zoo.data.reading.exchange.boxes import Boxed, as_dataset, parsing
from zoo.data.reading.files.kinds import stem_of
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import Listing, folder_of, name_of
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.tables import read_names

_FRAME = 10_000
"""YOLO's boxes are shares of the image's sides, so any frame serves."""
_LINE = re.compile(rb"\s*\d+(\.0)?(\s+-?[\d.]+(e-?\d+)?){4}")
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_FILES_TO_TRY = 200


def find(listing: Listing) -> list[Path]:
    paths = list(_label_files(listing).values())
    filled = [path for path in paths if path.stat().st_size][:_FILES_TO_TRY]
    return paths if filled and _LINE.match(_start(filled[0])) else []


def read(_paths: Sequence[Path], files: FileIndex, source: Source) -> RawDataset:
    paths, names = _label_files(files.listing), _class_names(files.listing)
    images = [Boxed(id, _findings(path, names), (_FRAME, _FRAME), path) for id, path in paths.items()]
    # By YOLO's rule an image needs no file to have no box. A folder with no file at all is unlabelled.
    annotated = set(map(folder_of, paths))
    bare = [id for id in files.listing.images if id not in paths and folder_of(id) in annotated]
    images += [Boxed(id, (), (_FRAME, _FRAME), files.root / id) for id in bare]
    notes = [f"Read as no finding: {counted(len(bare), 'image')} without a label file."] if bare else []
    return as_dataset("YOLO", images, files, source, *notes)


def _start(path: Path) -> bytes:
    with parsing(path, "text"), path.open("rb") as file:
        return file.read(200).removeprefix(b"\xef\xbb\xbf")


def _label_files(listing: Listing) -> dict[str, Path]:
    """For each image, the file where the last `images` of its path is `labels`, or else the one beside it."""
    found = {}
    for id in listing.images if any(name.endswith(".txt") for name in listing.others) else ():
        beside = f"{stem_of(id)}.txt"
        apart = "/labels/".join(f"/{beside}".rsplit("/images/", 1))[1:]
        if path := listing.others.get(apart) or listing.others.get(beside):
            found[id] = path
    return found


def _class_names(listing: Listing) -> Mapping[int, str]:
    """Empty if nothing names the classes, which are then known by their numbers."""
    import yaml

    for id in sorted(listing.others, key=lambda id: id.count("/")):
        if name_of(id).lower() in _NAME_LISTS:
            return dict(enumerate(read_names(listing.others[id])))
        if id.lower().endswith((".yaml", ".yml")):
            try:  # The base loader keeps a class named `No` as text.
                content = yaml.load(listing.others[id].read_bytes(), yaml.BaseLoader)
            except (yaml.YAMLError, RecursionError) as error:
                raise InputError(f"{listing.others[id]} is not YAML. Export it again.") from error
            if isinstance(content, dict) and (names := content.get("names")):
                with parsing(listing.others[id], "YOLO"):
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(number): name.strip() for number, name in pairs}
    return {}


def _findings(path: Path, names: Mapping[int, str]) -> list[tuple[str, Box]]:
    findings = []
    with parsing(path, "YOLO"):
        for line in filter(str.strip, path.read_text(encoding="utf-8-sig").splitlines()):
            number, *values = map(float, line.split())
            if len(values) in (4, 5):  # The middle, the size, and perhaps a confidence.
                x, y, width, height = values[:4]
                xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
            else:  # The corners of an outline.
                xs, ys = values[::2], values[1::2]
            if names and int(number) not in names:
                raise ValueError(f"its class {number:g} has no name")
            box = Box(*(round(side * _FRAME, 6) for side in (min(xs), min(ys), max(xs), max(ys))))
            findings.append((names.get(int(number), f"{number:g}"), box))
    return findings
