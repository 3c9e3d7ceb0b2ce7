"""Reading and splitting a manifest, before any decoding: ten times the rows should cost ten times as much."""

import gzip
import io
import os
import time
from pathlib import Path

import numpy as np
from measuring import Options, Table
from PIL import Image

import zoo_datasets
from zoo import Dataset, Source
from zoo.data.reading import read_data
from zoo.data.splits import Population, SplitOptions, split
from zoo.storage.csv_text import write_csv

CLASSES = ("covid", "normal", "opacity", "pneumonia")
REPEATS = 3
MIMIC_IMAGES = 377_110


def write_manifest(folder: Path, rows: int) -> Path:
    """Three images a patient, and a box on every other image."""
    picture = io.BytesIO()
    Image.new("L", (8, 8)).save(picture, "PNG")
    lines = []
    for row in range(rows):
        path = folder / f"{row // 1000:03}" / f"{row:06}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture.getvalue())
        box = (1, 2, 3, 4) if row % 2 else (None,) * 4
        lines.append(
            (path.relative_to(folder).as_posix(), CLASSES[row // 3 % 4], row // 3, "FM"[row // 3 % 2], *box)
        )
    write_csv(
        folder / "manifest.csv", ("path", "label", "patient", "sex", "x", "y", "width", "height"), lines
    )
    return folder / "manifest.csv"


def write_mimic(folder: Path, images: int) -> Path:
    """MIMIC-CXR-JPG's three tables and its folders, in its proportions of patients, studies and images."""
    studies, rng = images * 227_835 // MIMIC_IMAGES, np.random.default_rng(0)
    ticks = rng.choice(["", "1.0", "0.0", "-1.0"], (studies, 14), p=[0.75, 0.15, 0.07, 0.03])
    tables = {
        "chexpert": [["subject_id", "study_id", *(f"finding {number}" for number in range(14))]],
        "split": [["dicom_id", "study_id", "subject_id", "split"]],
        "metadata": [["dicom_id", "subject_id", "study_id", "ViewPosition", *"abcdefgh"]],
    }
    for number in range(studies):
        person = number * 65_379 // 227_835
        patient, study = str(10**7 + 152 * person), str(5 * 10**7 + number)
        tables["chexpert"].append([patient, study, *ticks[number]])
        place = folder / f"files/p{patient[:2]}/p{patient}/s{study}"
        place.mkdir(parents=True)
        if number % 10_000 == 0:  # A file can have only so many links.
            Image.new("L", (8, 8)).save(picture := folder / f".{number}.jpg")
        for view in ("PA", "LATERAL")[: (number + 1) * images // studies - number * images // studies]:
            name = rng.bytes(20).hex("-", 4)
            os.link(picture, place / f"{name}.jpg")
            tables["split"].append(
                [name, study, patient, {0: "test", 1: "validate"}.get(person % 100, "train")]
            )
            tables["metadata"].append([name, patient, study, view, study, *["CHEST (PA AND LAT)"] * 7])
    for kind, rows in tables.items():
        text = "\n".join(map(",".join, rows))
        (folder / f"mimic-cxr-2.0.0-{kind}.csv.gz").write_bytes(gzip.compress(text.encode(), 3))
    return folder


def split_by_patient(dataset: Dataset) -> None:
    """Random keys stand in for the hashes of the pixels."""
    labels = np.array(
        [[name in sample.labels for name in dataset.classes] for sample in dataset.samples], np.int8
    )
    groups = np.unique([sample.group or sample.id for sample in dataset.samples], return_inverse=True)[1]
    keys = np.random.default_rng(0).integers(2**63, size=len(groups)).astype(np.uint64)
    split(Population(dataset.classes, False, labels, groups, keys, np.full(len(groups), "")), SplitOptions())


def seconds(manifest: Path) -> tuple[float, float]:
    start = time.perf_counter()
    dataset = read_data([Source(manifest)], [])
    read = time.perf_counter()
    split_by_patient(dataset)
    return read - start, time.perf_counter() - read


def run(options: Options, scratch: Path) -> None:
    sizes = (200, 2_000) if options.small else (10_000, 100_000)
    table = Table("Manifest rows", "Reading (s)", "Splitting (s)", "Both / first row", left=0)
    totals = []
    for rows in sizes:
        manifest = write_manifest(scratch / str(rows), rows)
        reading, splitting = min((seconds(manifest) for _ in range(REPEATS)), key=sum)
        totals.append(reading + splitting)
        table.row(f"{rows:,}", f"{reading:.2f}", f"{splitting:.2f}", f"{totals[-1] / totals[0]:.1f}")

    images = 3_000 if options.small else MIMIC_IMAGES
    mimic = write_mimic(scratch / "mimic", images)
    start = time.perf_counter()
    read_data([Source(mimic)], zoo_datasets.zoo_layouts())
    Table("MIMIC-CXR-JPG images", "Reading (s)", left=0).row(
        f"{images:,}", f"{time.perf_counter() - start:.1f}"
    )
