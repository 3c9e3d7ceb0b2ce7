"""COVID-Xray-5k: `{train,test}/{covid,non}/`, where `test/non` has a sub-folder for each condition."""

import re
from dataclasses import replace
from pathlib import Path

import zoo

CREDIT = "COVID-Xray-5k: github.com/shervinmin/DeepCovid; its non-COVID images are CheXpert's."
CHEXPERT_PATIENT = re.compile(r"patient\d+(?=-study)")


def detect(root: Path) -> bool:
    has_folders = all(
        (root / split / name).is_dir() for split in ("train", "test") for name in ("covid", "non")
    )
    return has_folders and any((root / "train" / "non").rglob("*patient*-study*"))


def read(root: Path, source: zoo.Source) -> zoo.Dataset:
    dataset = zoo.read_class_folders(root, source)
    samples = tuple(
        replace(sample, group=patient[0]) if (patient := CHEXPERT_PATIENT.search(sample.id)) else sample
        for sample in dataset.samples
    )
    return replace(dataset, name="covid-xray-5k", samples=samples, credit=CREDIT)


LAYOUT = zoo.LayoutSpec("covid-xray-5k", detect, read, "COVID-Xray-5k", draws_on=("chexpert", "cohen"))
