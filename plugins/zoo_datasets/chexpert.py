"""CheXpert: a table for each part, with a column for each finding. The patient is only in the path.

It comes as one folder, or as four batches of which the first has the tables. The test set comes apart from
both, in CheXlocalize.
"""

import re
from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "CheXpert: Irvin et al., AAAI 2019; labelled by its authors."
TABLES = {
    "train": "Frontal/Lateral",
    "valid": "Frontal/Lateral",
    "val_labels": "Enlarged Cardiomediastinum",
    "test_labels": "Enlarged Cardiomediastinum",
}
"""Each with a column that it is known by."""
FACTS = ("Path", "Sex", "Age", "Frontal/Lateral", "AP/PA")
IMAGE = re.compile(r"(?:(train|valid|val|test)/)?((patient\d+)/(study\d+)/[^/]+)$")


def detect(root: Path) -> bool:
    tables = _tables(root)
    folders = {path.parent for path in tables.values()}
    is_whole = root in folders or len(folders) > 1 or any("batch" in folder.name for folder in folders)
    return is_whole and bool(tables.keys() & {"train", "test_labels"})


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    paths = _tables(source.labels or root) or {"train": root / "train.csv"}
    has_test = "test_labels" in paths
    validation = paths.get("valid") or paths.get("val_labels")
    parts = {"train": paths.get("train"), "val" if has_test else "test": validation}
    parts |= {"test": paths["test_labels"]} if has_test else {}
    tables = [zoo.read_table(path, FACTS).adding(split=part) for part, path in parts.items() if path]
    table = zoo.Table.stacked(tables)
    folders = {part for part in ("train", "valid", "val", "test") if (root / part).is_dir()}
    folders |= {"valid"} if "valid" in paths else set()  # CheXlocalize repeats these images in `val`.
    names, patients, studies = zip(*table.parse("Path", lambda cell: _image(cell, folders)), strict=True)
    views = table.column("AP/PA") if table.has("AP/PA") else [""] * len(names)
    views = [
        "lateral" if "_lateral" in name else view or "frontal"
        for name, view in zip(names, views, strict=True)
    ]
    facts = {name.lower(): name for name in ("Sex", "Age") if table.has(name)}
    dataset = zoo.read_rows(
        table,
        root,
        source,
        None,
        path=names,
        patient=patients,
        study=studies,
        split="split",
        view=views,
        **facts,
    )
    notes = () if has_test else ("CheXpert's validation set serves as the test set.",)
    return replace(dataset, name="chexpert", multilabel=True, credit=CREDIT, notes=(*notes, *dataset.notes))


def _tables(root: Path, depth: int = 2) -> dict[str, Path]:
    """The nearest of each, here or in folders named for the data set."""
    found: dict[str, Path] = {}
    for folder in sorted(root.glob("chex*/", case_sensitive=False), reverse=True) if depth else ():
        found |= _tables(folder, depth - 1)
    here = {name: zoo.find_table(root, name, starting=[column]) for name, column in TABLES.items()}
    return found | {name: path for name, path in here.items() if path}


def _image(cell: str, folders: set[str]) -> tuple[str, str, str]:
    """Paths start with the download's own folder name, which users change. The batches have no `train`."""
    if not (image := IMAGE.search(cell.replace("\\", "/"))):
        raise ValueError(f"'{cell}' is not a path like train/patient00001/study1/view1_frontal.jpg.")
    part, rest, patient, study = image.groups()
    return f"{part}/{rest}" if part in folders else rest, patient, study


LAYOUT = zoo.LayoutSpec("chexpert", detect, read, "CheXpert, multi-label with uncertain labels")
