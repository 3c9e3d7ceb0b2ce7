"""A smaller data set of the same make, for a quick run."""

from collections import Counter, defaultdict
from dataclasses import replace

from zoo.contract.errors import InputError
from zoo.contract.samples import Dataset, Sample
from zoo.storage.names import digest

_FIRST_PATIENTS = {None: 5, "train": 3, "val": 1, "test": 1}
"""So many of each class come before any share is minded, so that each part of the split gets the class."""


def limit(dataset: Dataset, count: int, seed: int) -> Dataset:
    """At most `count` samples, of whole patients, with each class and given part in its proportion.

    It is more only where one patient for each class and part is already more.
    """
    if count < 1:
        raise InputError("--limit must be at least 1.")
    if count >= len(dataset.samples):
        return dataset
    patients: dict[str, list[Sample]] = defaultdict(list)
    for sample in sorted(dataset.samples, key=lambda sample: sample.id):
        patients[sample.group or sample.id].append(sample)
    frequency = Counter(label for sample in dataset.samples for label in sample.labels)
    strata = defaultdict(list)
    for name in sorted(patients, key=lambda name: digest(seed, name)):
        labels = set().union(*(sample.labels for sample in patients[name]))
        rarest = min(labels, key=lambda label: (frequency[label], label), default="")
        strata[patients[name][0].split, rarest].append(name)

    queue = []
    for (split, _), names in strata.items():
        size, before = sum(len(patients[name]) for name in names), 0
        for rank, name in enumerate(names):
            turn = rank if rank < _FIRST_PATIENTS[split] else len(patients)
            queue.append((turn, before / size, name))
            before += len(patients[name])
    kept: list[Sample] = []
    for turn, _, name in sorted(queue):
        if turn == 0 or len(kept) + len(patients[name]) <= count:
            kept += patients[name]

    present = set().union(*(sample.labels for sample in kept))
    lost = set(frequency) - present
    classes = tuple(name for name in dataset.classes if name not in lost)
    samples = (replace(sample, unknown=sample.unknown - lost) for sample in kept)
    return replace(dataset, samples=tuple(sorted(samples, key=lambda sample: sample.id)), classes=classes)
