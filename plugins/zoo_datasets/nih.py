"""NIH ChestX-ray14: multi-label, with boxes on a few images and lists for the official split."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "NIH ChestX-ray14: Wang et al., CVPR 2017, NIH Clinical Center; labels text-mined by them."
ENTRIES = "Data_Entry_2017*"
COLUMNS = {"label": "Finding Labels", "patient": "Patient ID", "view": "View Position"}
OPTIONAL = {"Patient Gender": "sex", "Patient Sex": "sex", "Patient Age": "age"}
BOX_COLUMNS = ("Bbox [x", "y", "w", "h]")
"""The header `Bbox [x,y,w,h]` falls apart at its commas."""
FRAME = (1024, 1024)
"""Boxes refer to the released PNG files, not to the table's OriginalImage size."""


def detect(root: Path) -> bool:
    return bool(zoo.find_table(root, ENTRIES))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    tables = source.labels or root
    table = zoo.read_table(
        zoo.find_table(tables, ENTRIES) or tables / "Data_Entry_2017.csv", COLUMNS.values()
    )
    names = table.column("Image Index")
    tested = _tested(tables, names)
    dataset = zoo.read_rows(
        table,
        root,
        source,
        (),
        path=[name.removesuffix(".png") for name in names],  # Resized copies may be JPEG.
        split="" if tested is None else ["test" if name in tested else "train" for name in names],
        **COLUMNS,
        **{ours: own for own, ours in OPTIONAL.items() if table.has(own)},
    )
    boxes = _boxes(zoo.find_table(tables, "BBox_List_2017*"))

    def boxed(sample: zoo.Sample) -> zoo.Sample:
        """Most findings were never boxed: only a clear image is known to have no region."""
        own = boxes.get(f"{sample.files[0].stem}.png", ())
        is_annotated = own or sample.labels <= {"No Finding"}
        return replace(sample, regions=zoo.Regions(tuple(own), frame=FRAME)) if is_annotated else sample

    samples = tuple(map(boxed, dataset.samples)) if boxes else dataset.samples
    return replace(dataset, name="nih", samples=samples, multilabel=True, credit=CREDIT)


def _boxes(path: Path | None) -> dict[str, list[zoo.Box]]:
    boxes = defaultdict(list)
    if path:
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
