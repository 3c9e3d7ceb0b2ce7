"""SARS-CoV-2 CT-scan: `COVID/Covid (N).png` and `non-COVID/Non-Covid (N).png`."""

from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "SARS-CoV-2 CT-scan: Soares, Angelov et al."
NOTE = "Each patient has several slices and there are no patient ids, so patients cross the split."


def detect(root: Path) -> bool:
    return any((root / "COVID").glob("Covid (*).png")) and any((root / "non-COVID").glob("Non-Covid (*).png"))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    dataset = zoo.read_class_folders(root, source)
    return replace(dataset, name="sars-cov-2-ct", credit=CREDIT, notes=(*dataset.notes, NOTE))


LAYOUT = zoo.LayoutSpec("sars-cov-2-ct", detect, read, "SARS-CoV-2 CT-scan slices")
