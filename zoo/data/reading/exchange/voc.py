"""Pascal VOC: an XML file for each image."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from zoo.contract.samples import Box, Source
from zoo.data.reading.exchange.boxes import Boxed, as_dataset, parsing
from zoo.data.reading.files.kinds import stem_of
from zoo.data.reading.files.locate import FileIndex
from zoo.data.reading.files.walk import Listing, name_of
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.words import role_of


def find(listing: Listing) -> list[Path]:
    return [path for id, path in listing.others.items() if id.lower().endswith(".xml") and _is_voc(path)]


def read(paths: Sequence[Path], files: FileIndex, source: Source) -> RawDataset:
    stems = {stem_of(name_of(id)) for id in files.listing.images}
    return as_dataset("VOC", (_image(path, stems, files.root) for path in paths), files, source)


def _is_voc(path: Path) -> bool:
    with parsing(path, "XML"), path.open("rb") as file:
        start = file.read(2000)
    return b"<annotation" in start and (b"<size" in start or b"<object" in start or b"<filename" in start)


def _image(path: Path, stems: set[str], root: Path) -> Boxed:
    with parsing(path, "VOC"):
        tree = ElementTree.parse(path).getroot()
        findings = [
            (
                each.findtext("name", "").strip() or "object",
                Box(*(float(each.findtext(f"bndbox/{side}", "")) for side in Box._fields)),
            )
            for each in tree.findall("object")
        ]
        width, height = (round(float(tree.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    # Files are often renamed after they were annotated, and the name within is then out of date.
    name = path.stem if path.stem in stems else tree.findtext("filename") or path.stem
    role = next(filter(None, map(role_of, reversed(path.relative_to(root).parts[:-1]))), None)
    return Boxed(name, findings, (width, height) if width and height else None, path, role)
