"""VinDr-CXR: Kaggle's `train.csv` of three readers' boxes, or PhysioNet's `annotations` folder."""

from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "VinDr-CXR: Nguyen et al., Scientific Data 2022; labelled by their radiologists."
COLUMNS = {"path": "image_id", "split": "split", "reader": "rad_id"}
BOX = {"xmin": "x_min", "ymin": "y_min", "xmax": "x_max", "ymax": "y_max"}
UNSCALED = (
    "Boxes are left out, because the images are copies and no table gives the size that the boxes refer to."
)


def detect(root: Path) -> bool:
    return bool(_kaggle(root) or _physionet(root, "annotations"))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    """PhysioNet's tables of labels add six diagnoses, which have no boxes, to the findings."""
    tables = source.labels or root
    boxes = _stacked([path] if (path := _kaggle(tables)) else _physionet(tables, "annotations"), root)
    dataset = zoo.read_rows(
        boxes, root, replace(source, label_columns=()), (), label="class_name", **COLUMNS, **BOX
    )
    if not _kaggle(tables) and (paths := _physionet(tables, "image_labels")):
        labels = _stacked(paths, root)
        regions = {sample.id: sample.regions for sample in dataset.samples}
        dataset = zoo.read_rows(labels, root, source, None, **COLUMNS)
        dataset = replace(
            dataset, samples=tuple(replace(each, regions=regions.get(each.id)) for each in dataset.samples)
        )
    return replace(_scaled(dataset, boxes, tables), name="vindr-cxr", multilabel=True, credit=CREDIT)


def _kaggle(root: Path) -> Path | None:
    return zoo.find_table(root, "train", starting=["image_id", "class_name", "rad_id", "x_min"])


def _physionet(root: Path, kind: str) -> list[Path]:
    """The test set's labels are a consensus, so its tables name no reader."""
    folder = root / "annotations" if (root / "annotations").is_dir() else root
    train = zoo.find_table(folder, f"{kind}_train", starting=["image_id", "rad_id"])
    test = zoo.find_table(folder, f"{kind}_test", starting=["image_id"])
    return [train, *filter(None, [test])] if train else []


def _stacked(paths: list[Path], root: Path) -> zoo.Table:
    if not paths:
        raise zoo.InputError(
            f"{root} has no train.csv or annotations_train.csv. Give their folder with --labels."
        )
    tables = [zoo.read_table(path, ["image_id"]) for path in paths]
    # The last diagnosis is `Other diseases` in one table and `Other disease` in the other.
    tables = [
        replace(each, header=tuple(name.replace("diseases", "disease") for name in each.header))
        for each in tables
    ]
    parts = ("train", "test") if len(tables) > 1 else ("",)
    return zoo.Table.stacked([table.adding(split=part) for table, part in zip(tables, parts, strict=True)])


def _scaled(dataset: zoo.Dataset, boxes: zoo.Table, tables: Path) -> zoo.Dataset:
    """Boxes are in the pixels of the DICOM files. Resized copies keep those sizes in one of two ways."""
    if all(sample.files[0].suffix.lower() in (".dicom", ".dcm") for sample in dataset.samples):
        return dataset
    sides = ("width", "height")
    if meta := zoo.find_table(tables, "train_meta"):
        boxes, sides = zoo.read_table(meta, ["image_id"]), ("dim1", "dim0")
    if not all(map(boxes.has, sides)):
        samples = tuple(replace(sample, regions=None) for sample in dataset.samples)
        return replace(dataset, samples=samples, notes=(*dataset.notes, UNSCALED))
    sizes = zip(boxes.parse(sides[0], int), boxes.parse(sides[1], int), strict=True)
    frames = dict(zip(boxes.column("image_id"), sizes, strict=True))
    samples = tuple(
        replace(
            each,
            regions=replace(each.regions, frame=frame)
            if each.regions and (frame := frames.get(each.files[0].stem))
            else None,
        )
        for each in dataset.samples
    )
    return replace(dataset, samples=samples)


LAYOUT = zoo.LayoutSpec("vindr-cxr", detect, read, "VinDr-CXR, multi-label with three readers' boxes")
