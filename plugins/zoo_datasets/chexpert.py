"""CheXpert: `train.csv` and `valid.csv`, with a column for each finding. The patient is only in the path."""

import re
from pathlib import Path
from typing import Literal

import zoo

CREDIT = "CheXpert; labelled by its authors."
TABLES: dict[Literal["train", "test"], str] = {"train": "train.csv", "test": "valid.csv"}
COLUMNS = ("Path", "Sex", "Frontal/Lateral", "AP/PA")
IMAGE = re.compile(r"(?:train|valid)/(patient\d+)/.+")


def detect(root: Path) -> bool:
    if not (root / "train.csv").is_file():
        return False
    with (root / "train.csv").open("rb") as table:
        return b"Frontal/Lateral" in table.readline(1000)


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    files = zoo.FileIndex(root)
    samples, notes = [], ["CheXpert's validation set serves as the test set."]
    for split, name in TABLES.items():
        table = zoo.read_table((source.labels or root) / name, COLUMNS)
        findings = source.label_columns or table.header[table.index("AP/PA") + 1 :]
        labels = zoo.read_findings(table, findings, source)
        notes += [f"{name}: {note}" for note in labels.notes]
        for row, ((path, sex, side, view), said) in enumerate(
            zip(table.select(*COLUMNS), labels.rows, strict=True)
        ):
            # Paths start with the download's own folder name, which users change.
            if not (image := IMAGE.search(path)):
                raise table.fault(
                    row, f"'{path}' is not a path like train/patient00001/study1/view1_frontal.jpg."
                )
            if said and (found := files.find(image[0])):
                samples.append(
                    zoo.Sample(
                        found[0],
                        (found[1],),
                        said.present,
                        said.unknown,
                        image[1],
                        split,
                        columns={"view": "lateral" if side == "Lateral" else view, "sex": sex},
                    )
                )
    return zoo.Dataset(
        "chexpert",
        tuple(samples),
        labels.classes,
        True,
        credit=CREDIT,
        notes=tuple(notes),
        set_aside=files.set_aside(source),
    )


LAYOUT = zoo.LayoutSpec("chexpert", detect, read, "CheXpert, multi-label with uncertain labels")
