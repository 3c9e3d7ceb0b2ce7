"""COVIDx: a list for each part of the split, whose lines are `PATIENT FILE LABEL [SOURCE]`."""

import re
from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "COVIDx: Wang, Lin and Wong, Scientific Reports 2020, from several public collections."
LINE = re.compile(
    r"(.+?)\s+(\S+\.(?:png|jpe?g))\s+(positive|negative|normal|pneumonia|COVID-19)(?:\s+(\S+))?",
    re.IGNORECASE,
)
"""Some patients' ids hold a space, and the first releases name no source."""
HEADER = ("patient", "path", "label", "source")


def detect(root: Path) -> bool:
    if not (path := _training_list(root)):
        return False
    with path.open("rb") as file:
        return bool(LINE.fullmatch(file.readline(1000).decode("utf-8-sig", "replace").strip()))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    train = _training_list(source.labels or root) or root / "train.txt"
    lists = {part: train.with_name(train.name.replace("train", part, 1)) for part in ("train", "val", "test")}
    parts = [
        _table(path).adding(split=part) for part, path in lists.items() if part == "train" or path.is_file()
    ]
    table = zoo.Table.stacked(parts)
    dataset = zoo.read_rows(table, root, source, (), **{name: name for name in table.header})
    return replace(dataset, name="covidx", credit=CREDIT)


def _training_list(root: Path) -> Path | None:
    """Kaggle's plain name, or else the last release's."""
    return (
        zoo.find_table(root, "train")
        or zoo.find_table(root, "train_covidx[0-9]*")
        or zoo.find_table(root, "train_covidx_cxr*")
    )


def _table(path: Path) -> zoo.Table:
    rows = []
    for number, line in enumerate(zoo.read_names(path), 1):
        if not (match := LINE.fullmatch(line)):
            raise zoo.InputError(
                f"{path}, row {number}: this is not PATIENT FILE LABEL SOURCE. Mend the line."
            )
        rows.append(match.groups(""))
    return zoo.Table(path, HEADER, rows, range(1, len(rows) + 1))


LAYOUT = zoo.LayoutSpec(
    "covidx", detect, read, "COVIDx X-rays", draws_on=("cohen", "radiography", "rsna", "siim")
)
