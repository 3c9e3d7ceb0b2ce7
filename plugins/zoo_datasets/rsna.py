"""The RSNA Pneumonia Detection Challenge: Kaggle's tables, or RSNA's own JSON annotations.

Its images are NIH's. RSNA's file of mappings names each one's original, and so its patient.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zoo

CREDIT = "RSNA Pneumonia: Shih et al., Radiology: AI 2019; labelled by RSNA and STR radiologists."
LABELS = "stage_2_train_labels"
ANNOTATIONS = "pneumonia-challenge-annotations-adjudicated*.json"
MAPPINGS = "pneumonia-challenge-dataset-mappings*.json"
BOX_COLUMNS = ("x", "y", "width", "height")
FRAME = (1024, 1024)
"""The originals' size, so that boxes also fit resized copies."""
NO_PATIENTS = (
    "RSNA gives each image its own patient id, so one person's images may cross the split. Its file "
    "pneumonia-challenge-dataset-mappings_2018.json, put beside the labels, gives the real patients."
)

type Boxes = dict[str, list[zoo.Box]]


def detect(root: Path) -> bool:
    return bool(zoo.find_table(root, LABELS) or any(root.glob(ANNOTATIONS)))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    """Two classes, as in the challenge; `--column label=class` gives the three detailed ones."""
    tables = source.labels or root
    annotations = None if zoo.find_table(tables, LABELS) else next(tables.glob(ANNOTATIONS), None)
    detailed = source.columns.get("label")
    labels, boxes = _own(annotations, bool(detailed)) if annotations else _kaggle(tables, detailed)
    patients: dict[str, str] = {}
    for path in {*tables.glob(MAPPINGS), *root.glob(MAPPINGS)}:
        with _opening(path) as mappings:
            for each in mappings:
                names = filter(None, (each["subset_img_id"], each.get("SOPInstanceUID")))
                patients |= dict.fromkeys(names, each["img_id"].partition("_")[0])

    files = zoo.FileIndex(root)
    samples = [
        zoo.Sample(
            found[0],
            (found[1],),
            frozenset([label]),
            group=patients.get(image),
            regions=zoo.Regions(tuple(boxes[image]), frame=FRAME),
        )
        for image, label in labels.items()
        if (found := files.find(image))
    ]
    used = {sample.id for sample in samples}
    others = [
        zoo.SetAside(id, "no final label") for id in files.listing.images if annotations and id not in used
    ]
    return zoo.Dataset(
        "rsna",
        tuple(samples),
        tuple(set(labels.values())),
        credit=CREDIT,
        notes=() if patients else (NO_PATIENTS,),
        set_aside=(*files.set_aside(source), *others),
    )


def _class(has_opacity: bool) -> str:
    return "Pneumonia" if has_opacity else "Non-pneumonia"


def _kaggle(tables: Path, detailed: str | None) -> tuple[dict[str, str], Boxes]:
    """One row for each box, or one for an image without."""

    def table(name: str, column: str) -> zoo.Table:
        return zoo.read_table(zoo.find_table(tables, name) or tables / f"{name}.csv", ["patientId", column])

    rows = table(LABELS, "Target")
    images = rows.column("patientId")
    sides = [rows.parse(name, lambda cell: float(cell or 0)) for name in BOX_COLUMNS]
    boxes = defaultdict(list)
    for image, x, y, width, height in zip(images, *sides, strict=True):
        if width:
            boxes[image].append(zoo.Box(x, y, x + width, y + height))
    if detailed:
        return table("stage_2_detailed_class_info", detailed).lookup("patientId", detailed), boxes
    return dict(zip(images, rows.parse("Target", lambda cell: _class(int(cell) == 1)), strict=True)), boxes


def _own(path: Path, detailed: bool) -> tuple[dict[str, str], Boxes]:
    """The file has every reader's marks. The final ones are in the group `Calculated`."""
    labels, boxes = {}, defaultdict(list)
    with _opening(path) as project:
        (final,) = (group for group in project["labelGroups"] if group["name"] == "Calculated")
        names = {label["id"]: label["name"] for label in final["labels"]}
        for mark in (mark for part in project["datasets"] for mark in part["annotations"]):
            if name := names.get(mark["labelId"]):
                labels[mark["SOPInstanceUID"]] = name if detailed else _class(name == "Lung Opacity")
            if name == "Lung Opacity":
                x, y, width, height = (mark["data"][side] for side in BOX_COLUMNS)
                boxes[mark["SOPInstanceUID"]].append(zoo.Box(x, y, x + width, y + height))
    return labels, boxes


@contextmanager
def _opening(path: Path) -> Iterator[Any]:
    try:
        yield json.loads(path.read_bytes())
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise zoo.InputError(f"{path} is not as RSNA publishes it. Download it again.") from error


LAYOUT = zoo.LayoutSpec("rsna", detect, read, "RSNA pneumonia X-rays, with boxes", draws_on=("nih",))
