"""MIMIC-CXR-JPG: `files/pNN/pPATIENT/sSTUDY/IMAGE.jpg`, with tables of labels by study, split and views."""

from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "MIMIC-CXR-JPG: Johnson et al., PhysioNet; labels text-mined by them."
IDS = ("dicom_id", "subject_id", "study_id")


def detect(root: Path) -> bool:
    return bool(zoo.find_table(root, "mimic-cxr-*-chexpert"))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    def table(kind: str, *kept: str) -> zoo.Table:
        if not (path := zoo.find_table(source.labels or root, f"mimic-cxr-*-{kind}")):
            raise zoo.InputError(f"{source.labels or root} lacks mimic-cxr-2.0.0-{kind}.csv.gz. Download it.")
        whole = zoo.read_table(path, IDS)
        names = [*kept, *filter(whole.has, source.where)]
        return whole.having({name: name for name in names}) if kept else whole

    images = table("metadata", "dicom_id", "ViewPosition").joining(table("split"), on="dicom_id")
    images = table("chexpert").joining(images, on="study_id")
    paths = images.column("dicom_id")
    if (root / "files").is_dir():  # Whole paths spare a search through 290,000 folders.
        whole = [
            f"files/p{patient[:2]}/p{patient}/s{study}/{image}.jpg"
            for image, patient, study in images.select(*IDS)
        ]
        paths = whole if any((root / path).is_file() for path in whole[:: 1 + len(whole) // 1000]) else paths
    dataset = zoo.read_rows(
        images,
        root,
        source,
        None,
        path=paths,
        patient="subject_id",
        study="study_id",
        split="split",
        view="ViewPosition",
    )
    return replace(dataset, name="mimic-cxr", credit=CREDIT)


LAYOUT = zoo.LayoutSpec("mimic-cxr", detect, read, "MIMIC-CXR-JPG, multi-label with uncertain labels")
