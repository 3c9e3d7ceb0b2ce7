"""From the user's sources to one data set: find the files, read headers, choose, stack, shape and merge."""

import gc
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from zoo.contract.errors import InputError, listing
from zoo.contract.progress import Progress, silent
from zoo.contract.samples import Dataset, LayoutSpec, Source
from zoo.data.reading.class_mapping import merge, shape
from zoo.data.reading.dicom_export import Headers
from zoo.data.reading.discovery import find_layout, manifest_in
from zoo.data.reading.files.archives import still_packed
from zoo.data.reading.files.walk import ARCHIVE_SUFFIXES, TABLE_SUFFIXES
from zoo.data.reading.filters import choose
from zoo.data.reading.folders.classes import find_class_folders
from zoo.data.reading.manifests.join import find_joined
from zoo.data.reading.manifests.manifest import find_manifest
from zoo.data.reading.patients import settle_patients
from zoo.data.reading.raw_dataset import RawDataset, noting
from zoo.data.reading.scans import form_scans


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Rows and samples all stay alive, yet searching them for garbage would take 40% of a large read."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_seldom_collecting()
def read_data(
    sources: Sequence[Source], layouts: Sequence[LayoutSpec], progress: Progress = silent
) -> Dataset:
    """Read, shape and merge. Samples are sorted by id, and no pixel is decoded."""
    if not sources:
        raise InputError("There is no data. Give a folder or a manifest.")
    datasets = [_read_source(_located(source), layouts, progress) for source in sources]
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
    # A linked manifest's paths start beside the link.
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return replace(source, path=path, labels=labels and labels.resolve())


def _read_source(source: Source, layouts: Sequence[LayoutSpec], progress: Progress) -> Dataset:
    headers = Headers(source.skip_unreadable, progress)
    found = _find(source, layouts, headers)
    found = replace(found, dataset=replace(found.dataset, name=source.name or found.dataset.name))
    found = replace(found, dataset=choose(found.dataset, source, headers))
    dataset = found.dataset if found.dataset.scans else form_scans(found, source.unit, headers)
    dataset = shape(settle_patients(dataset, source.patient_from, found, headers), source)
    reasons = Counter(item.reason for item in dataset.set_aside)
    counts = "; ".join(f"{reason}: {count:,}" for reason, count in sorted(reasons.items()))
    if not dataset.samples:
        raise InputError(f"No sample is left of {source.path}. Set aside: {counts or 'nothing'}.")
    return noting(dataset, f"Set aside while reading ({counts}).") if counts else dataset


def _find(source: Source, layouts: Sequence[LayoutSpec], headers: Headers) -> RawDataset:
    path, labels = source.path, source.labels
    if source.key and not (labels and labels.is_file()):
        raise InputError("--key says how a table meets the files, so it needs --labels TABLE.")
    if not path.is_dir():
        found = _from_file(source)
    elif labels and labels.is_file():
        if source.layout:
            raise InputError("With --layout, --labels is the folder that holds the data set's own tables.")
        if source.key:
            return find_joined(path, labels, source, headers)
        found = find_manifest(labels, path, source)
    elif not source.layout and (manifest := manifest_in(path)):
        found = find_manifest(manifest, path, source)
    elif recognised := find_layout(source, layouts):
        layout, root = recognised
        dataset = replace(layout.read(root, source), layout=layout.name)
        found = RawDataset(dataset, named={sample.id for sample in dataset.samples})
    elif labels or source.label_columns or source.columns:
        raise InputError(
            f"{path} is no known data set, so the options for tables need one: give a manifest as DATA, or "
            "--labels TABLE."
        )
    else:
        found = find_class_folders(path, source)
    return replace(found, dataset=headers.read(found.dataset))


def _from_file(source: Source) -> RawDataset:
    name = source.path.name.lower()
    if name.endswith(ARCHIVE_SUFFIXES):
        raise still_packed([source.path])
    if not name.endswith(TABLE_SUFFIXES):
        raise InputError(
            f"{source.path} is neither a folder nor a manifest. Save a manifest as CSV, TSV or xlsx."
        )
    if source.labels or source.layout:
        raise InputError("With --labels or --layout, DATA is the folder of images, not a manifest.")
    return find_manifest(source.path, source.path.parent, source)
