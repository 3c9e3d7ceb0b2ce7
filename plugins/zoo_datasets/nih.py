"""NIH ChestX-ray14: multi-label, with boxes on a few images and lists for the official split."""

from collections import defaultdict
from pathlib import Path

import zoo

CREDIT = "NIH ChestX-ray14: Wang et al., CVPR 2017, NIH Clinical Center; labels text-mined by them."
ENTRIES = ("Data_Entry_2017_v2020.csv", "Data_Entry_2017.csv")
COLUMNS = ("Image Index", "Finding Labels", "Patient ID", "View Position", "Patient Gender")
BOX_COLUMNS = ("Bbox [x", "y", "w", "h]")
"""The header `Bbox [x,y,w,h]` falls apart at its commas."""
FRAME = (1024, 1024)
"""Boxes refer to the released PNG files, not to the table's OriginalImage size."""


def detect(root: Path) -> bool:
    return any((root / name).is_file() for name in ENTRIES)


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    tables = source.labels or root
    entries = next((tables / name for name in ENTRIES if (tables / name).is_file()), tables / ENTRIES[0])
    table = zoo.read_table(entries, COLUMNS)
    findings = table.parse("Finding Labels", lambda cell: frozenset(cell.split("|")) - {"No Finding"})
    boxes = _boxes(tables / "BBox_List_2017.csv")
    tested = _tested(tables, table.column("Image Index"))

    files = zoo.FileIndex(root)
    samples = []
    for (name, _, patient, view, sex), labels in zip(table.select(*COLUMNS), findings, strict=True):
        if found := files.find(name.removesuffix(".png")):  # Resized copies may be JPEG.
            # Most findings were never boxed: only a clear image is known to have no region.
            is_annotated = name in boxes or (boxes and not labels)
            samples.append(
                zoo.Sample(
                    found[0],
                    (found[1],),
                    labels,
                    group=patient,
                    split=None if tested is None else "test" if name in tested else "train",
                    regions=zoo.Regions(tuple(boxes.get(name, ())), frame=FRAME) if is_annotated else None,
                    columns={"view": view, "sex": sex},
                )
            )
    classes = tuple(frozenset().union(*findings))
    return zoo.Dataset("nih", tuple(samples), classes, True, credit=CREDIT, set_aside=files.set_aside(source))


def _boxes(path: Path) -> dict[str, list[zoo.Box]]:
    boxes = defaultdict(list)
    if path.is_file():
        table = zoo.read_table(path, ["Image Index"])
        sides = [table.parse(name, float) for name in BOX_COLUMNS]
        for name, x, y, width, height in zip(table.column("Image Index"), *sides, strict=True):
            boxes[name].append(zoo.Box(x, y, x + width, y + height))
    return boxes


def _tested(tables: Path, names: list[str]) -> set[str] | None:
    """The official test images, from either list."""
    if (tables / "test_list.txt").is_file():
        return set(zoo.read_names(tables / "test_list.txt"))
    if (tables / "train_val_list.txt").is_file():
        return set(names) - set(zoo.read_names(tables / "train_val_list.txt"))
    return None


LAYOUT = zoo.LayoutSpec("nih", detect, read, "NIH ChestX-ray14, multi-label")
