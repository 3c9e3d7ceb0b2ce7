"""The COVID-19 Radiography Database, in any release: class folders, each with a table of its files."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "COVID-19 Radiography Database: Chowdhury et al."


def detect(root: Path) -> bool:
    has_covid = (root / "COVID").is_dir() or (root / "COVID-19").is_dir()
    return has_covid and any((root / "Viral Pneumonia").rglob("Viral Pneumonia*.png"))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    """Its `masks` are of the lungs, so they give no regions."""
    dataset = zoo.read_class_folders(root, source)
    present = Counter(label.casefold() for sample in dataset.samples for label in sample.labels)
    short = []
    for path in sorted(root.glob("[!.~]*.metadata.xlsx")):
        name = path.name.removesuffix(".metadata.xlsx")
        if (lacking := len(zoo.read_table(path, ["FILE NAME"]).rows) - present[name.casefold()]) > 0:
            short.append(f"{lacking:,} of {name}")
    notes = [f"The download lacks images that its tables list: {', '.join(short)}."] if short else []
    if notes and not source.skip_missing:
        raise zoo.InputError(f"{root}: {notes[0]} Complete it, or give --skip-missing to go on without them.")
    samples = tuple(map(_with_lungs, dataset.samples))
    return replace(
        dataset, name="radiography", samples=samples, credit=CREDIT, notes=(*dataset.notes, *notes)
    )


def _with_lungs(sample: zoo.Sample) -> zoo.Sample:
    image = sample.files[0]
    mask = image.parent.with_name("masks") / image.name
    return replace(sample, lungs=mask) if image.parent.name == "images" and mask.is_file() else sample


LAYOUT = zoo.LayoutSpec(
    "radiography", detect, read, "The COVID-19 Radiography Database", draws_on=("cohen", "rsna")
)
