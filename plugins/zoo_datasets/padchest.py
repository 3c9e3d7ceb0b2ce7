"""PadChest: images in numbered shards, and one table whose labels are written as Python lists."""

from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = (
    "PadChest: Bustos et al., Medical Image Analysis 2020, BIMCV; labelled by physicians and by their model."
)
COLUMNS = {"path": "ImageID", "label": "Labels", "patient": "PatientID", "view": "Projection"}
OPTIONAL = {"study": "StudyID", "sex": "PatientSex_DICOM", "labelled_by": "MethodLabel"}


def detect(root: Path) -> bool:
    return bool(_table(root))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    table = zoo.read_table(_table(source.labels or root) or root / "PADCHEST_labels.csv", COLUMNS.values())
    columns: dict[str, str | list[str]] = {ours: own for ours, own in OPTIONAL.items() if table.has(own)}
    if table.has("StudyDate_DICOM") and table.has("PatientBirth"):
        columns["age"] = [_age(*years) for years in table.select("StudyDate_DICOM", "PatientBirth")]
    dataset = zoo.read_rows(table, root, source, (), **COLUMNS, **columns)
    return replace(dataset, name="padchest", multilabel=True, credit=CREDIT)


def _table(root: Path) -> Path | None:
    folders = (root, root / "labels_csv")
    return next(
        filter(None, (zoo.find_table(each, "padchest*", starting=["ImageID"]) for each in folders)), None
    )


def _age(date: str, birth: str) -> str:
    return str(int(date[:4]) - int(birth[:4])) if date[:4].isdecimal() and birth[:4].isdecimal() else ""


LAYOUT = zoo.LayoutSpec("padchest", detect, read, "PadChest, multi-label")
