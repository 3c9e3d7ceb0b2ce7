"""Whether a data set's classes can be learnt at all."""

from collections.abc import Sequence

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Dataset

MAX_CLASSES = 200


def check_usable(dataset: Dataset) -> None:
    if not dataset.classes:
        raise InputError(f"{dataset.name} has no labels. Give class folders, or a table with --labels.")
    refuse_too_many(dataset.classes)
    present = set().union(*(sample.labels for sample in dataset.samples))
    if empty := [name for name in dataset.classes if name not in present]:
        raise InputError(
            f"These classes of {dataset.name} have no sample. Add some, or choose other classes with "
            f"--classes:{listing(empty)}"
        )
    if len(dataset.classes) < 2:
        raise InputError(
            f"{dataset.name} has one class only ({', '.join(dataset.classes)}), and at least two are needed. "
            "Give the folder that holds all the class folders, or a table with every label."
        )


def refuse_too_many(classes: Sequence[str]) -> None:
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"There are {len(classes):,} classes, and the limit is {MAX_CLASSES}:{listing(classes, 5)}\n"
            "If these are patients or free text, name the real labels with --labels or --column label=NAME. "
            "Otherwise choose some with --classes."
        )
