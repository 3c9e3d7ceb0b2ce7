"""From the user's sources to one data set: find the files, read headers, choose, stack, shape and merge."""

import gc
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from zoo.contract.errors import InputError, listing
from zoo.contract.progress import Progress, silent
from zoo.contract.samples import Dataset, LayoutSpec, Source
from zoo.data.reading.advice import command
from zoo.data.reading.class_mapping import merge, shape, without_private_names
from zoo.data.reading.dicom_export import Headers
from zoo.data.reading.filters import choose
from zoo.data.reading.finding import find_samples
from zoo.data.reading.folders.paths import UNLABELLED
from zoo.data.reading.patients import is_a_patient_a_class, settle_patients
from zoo.data.reading.raw_dataset import changing, noting
from zoo.data.reading.scans import form_scans


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Rows and samples all stay alive, yet searching them for garbage would take 40% of a large read."""
    usual = gc.get_threshold()
    gc.set_threshold(5_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_seldom_collecting()
def read_data(
    sources: Sequence[Source],
    layouts: Sequence[LayoutSpec],
    progress: Progress = silent,
    *,
    need_labels: bool = True,
    other_classes: Collection[str] = (),
) -> Dataset:
    """Read, shape and merge. Samples are sorted by id, and no pixel is decoded.

    Without `need_labels`, a single source in which no labels are found gives a data set with no classes.
    A source may rename `other_classes`, such as those of external data, without having them.
    """
    if not sources:
        raise InputError("There is no data. Give a folder or a manifest.")
    datasets = [
        _read_source(_located(source), layouts, progress, need_labels or len(sources) > 1, other_classes)
        for source in sources
    ]
    dataset = datasets[0] if len(datasets) == 1 else merge(datasets)
    if twice := [id for id, count in Counter(sample.id for sample in dataset.samples).items() if count > 1]:
        raise InputError(
            f"These are listed twice, perhaps by themselves and by their folder:{listing(twice)}"
        )
    return replace(
        dataset,
        samples=tuple(sorted(dataset.samples, key=lambda sample: sample.id)),
        classes=tuple(sorted(dataset.classes)),
    )


def _located(source: Source) -> Source:
    path, labels = source.path.expanduser(), source.labels and source.labels.expanduser()
    for given in filter(None, (path, labels)):
        if not given.exists():
            raise InputError(f"There is no file or folder {given}.")
        if not (given.is_dir() or given.is_file()):  # A pipe would be waited on for ever.
            raise InputError(f"{given} is not an ordinary file. Save it as one.")
    # A linked manifest's paths start beside the link.
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return replace(source, path=path, labels=labels and labels.resolve())


def _read_source(
    source: Source,
    layouts: Sequence[LayoutSpec],
    progress: Progress,
    need_labels: bool,
    other_classes: Collection[str],
) -> Dataset:
    headers = Headers(source.skip_unreadable, progress)
    found = find_samples(source, layouts, headers)
    if need_labels and found.why_unlabelled:
        raise InputError(found.why_unlabelled)
    found = replace(found, dataset=replace(found.dataset, name=source.name or found.dataset.name))
    found = replace(found, dataset=choose(found.dataset, source, headers))
    dataset = found.dataset if found.dataset.scans else form_scans(found, source.unit, headers)
    dataset = settle_patients(dataset, source.patient_from, found, headers)
    if dataset.layout == "folders" and not source.layout and is_a_patient_a_class(dataset):
        dataset = _without_classes(dataset, source, need_labels)
    dataset = shape(dataset, source, other_classes)
    if dataset.layout not in [layout.name for layout in layouts]:
        dataset = without_private_names(dataset, source)
    reasons = Counter(item.reason for item in dataset.set_aside)
    counts = "; ".join(f"{reason}: {count:,}" for reason, count in sorted(reasons.items()))
    if not dataset.samples:
        raise InputError(f"No sample is left of {source.path}. Set aside: {counts or 'nothing'}.")
    return noting(dataset, f"Set aside while reading ({counts}).") if counts else dataset


def _without_classes(dataset: Dataset, source: Source, need_labels: bool) -> Dataset:
    why = "holds one patient, so the folders are not classes"
    if need_labels:
        raise InputError(
            f"Each folder of {source.path} {why}. Give the labels with --labels TABLE --key COLUMN=FIELD. "
            f"If they are classes, run\n  {command(source, layout='folders')}"
        )
    dataset = changing(dataset, lambda sample: replace(sample, labels=frozenset()))
    return noting(replace(dataset, classes=(), layout=UNLABELLED), f"Each folder {why}.")
