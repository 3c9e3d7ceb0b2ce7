"""COV19-CT-DB: `{train,validation}/{covid,non-covid}/ct_scan_N/K.jpg`. Its test scans have no labels."""

from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "COV19-CT-DB: Kollias et al."


def detect(root: Path) -> bool:
    return all(any((root / "train" / name).glob("ct_scan*")) for name in ("covid", "non-covid"))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    dataset = zoo.read_class_folders(root, source)
    # Scan names repeat across folders, so the whole path names the patient.
    slices = tuple(replace(sample, group=sample.id.rpartition("/")[0]) for sample in dataset.samples)
    dataset = replace(dataset, name="cov19-ct-db", samples=slices, credit=CREDIT)
    return dataset if source.unit == "image" else zoo.stack_slices(dataset)


LAYOUT = zoo.LayoutSpec("cov19-ct-db", detect, read, "COV19-CT-DB whole CT scans")
