"""The truth of a data set in one file, so that scoring never needs the data again."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from zoo.contract.regions import RegionSet
from zoo.data.cohort import Cohort
from zoo.harness.records import GroundTruth
from zoo.harness.stored import reading_arrays
from zoo.storage.files import replacing
from zoo.storage.names import digest

REPEAT = "Copy it again, or repeat the command that made the run."


def truth_of(cohort: Cohort, name: str) -> GroundTruth:
    dataset = cohort.dataset
    ids = np.array([sample.id for sample in dataset.samples])
    regions = cohort.prepared.regions
    return GroundTruth(
        name, dataset.classes, dataset.multilabel, ids, cohort.groups, cohort.labels, regions, cohort.columns
    )


def data_digest(truth: GroundTruth, keys: np.ndarray) -> str:
    regions = [getattr(truth.regions, field.name) for field in fields(RegionSet)]
    return digest(
        truth.classes, truth.multilabel, truth.ids.tolist(), keys, truth.labels, truth.groups, *regions
    )


def save_truth(file: Path, truth: GroundTruth) -> None:
    arrays = {
        name: np.asarray(getattr(truth, name))
        for name in ("name", "classes", "multilabel", "ids", "groups", "labels")
    }
    arrays |= {field.name: getattr(truth.regions, field.name) for field in fields(RegionSet)}
    arrays["columns"] = np.array(list(truth.columns), str)
    arrays |= {f"column{index}": column for index, column in enumerate(truth.columns.values())}
    with replacing(file) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)


def load_truth(file: Path) -> GroundTruth:
    with reading_arrays(file, REPEAT) as stored:
        return GroundTruth(
            name=stored["name"].item(),
            classes=tuple(stored["classes"].tolist()),
            multilabel=stored["multilabel"].item(),
            ids=stored["ids"],
            groups=stored["groups"],
            labels=stored["labels"],
            regions=RegionSet(*(stored[field.name] for field in fields(RegionSet))),
            columns={name: stored[f"column{index}"] for index, name in enumerate(stored["columns"].tolist())},
        )


def load_fold(file: Path) -> dict[str, np.ndarray]:
    """`roles`, and `pool`: the rows of the pool that the fold may use."""
    with reading_arrays(file, REPEAT) as stored:
        return {name: stored[name] for name in ("roles", "pool")}
