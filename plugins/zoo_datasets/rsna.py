"""The RSNA Pneumonia Detection Challenge: one table row for each box, or one for an image without."""

from collections import defaultdict
from pathlib import Path

import zoo

CREDIT = "RSNA Pneumonia: Shih et al., Radiology: AI 2019; labelled by RSNA and STR radiologists."
LABELS = "stage_2_train_labels.csv"
BOX_COLUMNS = ("x", "y", "width", "height")
FRAME = (1024, 1024)
"""The originals' size, so that boxes also fit resized copies."""


def detect(root: Path) -> bool:
    return (root / LABELS).is_file()


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    """Two classes, as in the challenge; `--column label=class` gives the three detailed ones."""
    tables = source.labels or root
    table = zoo.read_table(tables / LABELS, ["patientId", "Target"])
    images = table.column("patientId")
    sides = [table.parse(name, lambda cell: float(cell or 0)) for name in BOX_COLUMNS]
    boxes = defaultdict(list)
    for image, x, y, width, height in zip(images, *sides, strict=True):
        if width:
            boxes[image].append(zoo.Box(x, y, x + width, y + height))
    targets = zip(images, table.parse("Target", int), strict=True)
    labels = {image: "Pneumonia" if target else "Non-pneumonia" for image, target in targets}
    if detailed := source.columns.get("label"):
        details = zoo.read_table(tables / "stage_2_detailed_class_info.csv", ["patientId", detailed])
        labels = details.lookup("patientId", detailed)

    files = zoo.FileIndex(root)
    samples = [
        zoo.Sample(
            found[0], (found[1],), frozenset([label]), regions=zoo.Regions(tuple(boxes[image]), frame=FRAME)
        )
        for image, label in labels.items()
        if (found := files.find(image))
    ]
    return zoo.Dataset(
        "rsna",
        tuple(samples),
        tuple(set(labels.values())),
        credit=CREDIT,
        notes=("RSNA gives each image its own patient id, so one person's images may cross the split.",),
        set_aside=files.set_aside(source),
    )


LAYOUT = zoo.LayoutSpec("rsna", detect, read, "RSNA pneumonia X-rays, with boxes")
