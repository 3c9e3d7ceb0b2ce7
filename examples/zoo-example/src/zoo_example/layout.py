"""A layout: a made-up clinic's export, with `clinic.txt` beside `films/PATIENT_VISIT_LABEL.png`."""

from pathlib import Path

import zoo


def detect(root: Path) -> bool:
    return (root / "clinic.txt").is_file() and (root / "films").is_dir()


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    samples = []
    for file in sorted(root.glob("films/*.png")):
        if file.stem.count("_") != 2:
            raise zoo.InputError(f"{file} is not named PATIENT_VISIT_LABEL.png. Rename or remove it.")
        patient, _, label = file.stem.split("_")
        samples.append(zoo.Sample(f"films/{file.name}", (file,), frozenset([label]), group=patient))
    classes = tuple(sorted({label for sample in samples for label in sample.labels}))
    return zoo.Dataset(root.name, tuple(samples), classes, layout="example-clinic")
