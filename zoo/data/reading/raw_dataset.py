"""A data set between reading and grouping into scans, and the edits that each step makes to one."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace

from zoo.contract.samples import Dataset, Sample, SetAside


@dataclass(frozen=True)
class RawDataset:
    dataset: Dataset
    """One sample for each file."""
    named: Set[str] = frozenset()
    """Ids of files that have a table row of their own. They are stacked only if the user says so."""
    within: Mapping[str, str] = field(default_factory=dict)
    """For a file's id, the sub-folder or table key that it shares with others: a scan or a patient."""
    has_a_row_each: bool = False
    """A table labels each of those as one thing."""
    why_unlabelled: str = ""
    """For data without classes: the message for a caller that needs them."""


def noting(dataset: Dataset, *notes: str) -> Dataset:
    return replace(dataset, notes=(*dataset.notes, *notes))


def setting_aside(dataset: Dataset, why_not: Callable[[Sample], str | None]) -> Dataset:
    """Move the samples for which `why_not` gives a reason."""
    kept, dropped = [], []
    for sample in dataset.samples:
        if reason := why_not(sample):
            dropped.append(SetAside(sample.id, reason))
        else:
            kept.append(sample)
    return replace(dataset, samples=tuple(kept), set_aside=(*dataset.set_aside, *dropped))


def changing(dataset: Dataset, change: Callable[[Sample], Sample]) -> Dataset:
    return replace(dataset, samples=tuple(map(change, dataset.samples)))
