"""Cohen's COVID-19 image data collection: X-rays and CT in `images`, described by `metadata.csv`."""

from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "COVID-19 image data collection: Cohen et al., arXiv 2003.11597. Each image has its own licence."
COLUMNS = {"path": "filename", "label": "finding", "patient": "patientid"}
KEPT = ("view", "modality", "sex", "age", "location")
NOT_YET_LABELLED = ("todo", "unknown")


def detect(root: Path) -> bool:
    return bool(_table(root))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    """The X-rays, unless `--where modality=CT` asks for the slices. Its scans are not in the download."""
    table = zoo.read_table(_table(source.labels or root) or root / "metadata.csv", COLUMNS.values())
    is_chosen = "modality" in map(str.lower, source.where)
    is_scan = [name.endswith((".nii", ".gz")) for name in table.column("filename")]
    wanted = [
        not scan and (is_chosen or kind != "CT")
        for scan, kind in zip(is_scan, table.column("modality"), strict=True)
    ]
    left_out = [
        zoo.SetAside(name, "CT")
        for name, kept in zip(table.column("filename"), wanted, strict=True)
        if not kept
    ]
    table = table.keeping(wanted)
    labels = ["NA" if cell.lower() in NOT_YET_LABELLED else cell for cell in table.column("finding")]
    kept = {name: name for name in KEPT if table.has(name)}
    dataset = zoo.read_rows(table.adding(finding=labels), root, source, (), **COLUMNS, **kept)
    return replace(dataset, name="cohen", credit=CREDIT, set_aside=(*dataset.set_aside, *left_out))


def _table(root: Path) -> Path | None:
    return zoo.find_table(root, "metadata", starting=[*COLUMNS.values(), "offset", "modality"])


LAYOUT = zoo.LayoutSpec("cohen", detect, read, "Cohen's COVID-19 image data collection")
