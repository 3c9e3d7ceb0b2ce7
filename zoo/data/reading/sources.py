"""From the user's sources to one data set: read, choose, stack, shape and merge."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.contract.progress import Progress, silent
from zoo.contract.samples import Dataset, LayoutSpec, Source
from zoo.data.reading.discovery import find_layout
from zoo.data.reading.folders import find_class_folders
from zoo.data.reading.manifest import find_manifest
from zoo.data.reading.shaping import merge, shape
from zoo.data.reading.walk import list_files
from zoo.contract.samples import Sample


def read_data(sources: Sequence[Source], layouts: Sequence[LayoutSpec], progress: Progress = silent) -> Dataset:
    """Read, shape and merge. Samples are sorted by id, and no pixel is decoded."""
    datasets = []
    for source in sources:
        source = replace(source, path=source.path.resolve())
        if not source.path.exists():
            raise InputError(f"There is no file or folder {source.path}.")
        if source.path.is_file():
            dataset = find_manifest(source.path, source.path.parent, source).dataset
        elif found := find_layout(source, layouts):
            dataset = replace(found[0].read(found[1], source), layout=found[0].name)
        else:
            dataset = find_class_folders(source.path, source).dataset
        datasets.append(shape(replace(dataset, name=source.name or dataset.name), source))
    dataset = datasets[0] if len(datasets) == 1 else merge(datasets)
    return replace(dataset, samples=tuple(sorted(dataset.samples, key=lambda sample: sample.id)))


def read_unlabelled(paths: Sequence[Path], unit: str | None = None) -> Dataset:
    files = [file for path in paths for file in (list_files(path).images.values() if path.is_dir() else [path])]
    return Dataset("unlabelled", tuple(Sample(file.as_posix(), (file.absolute(),)) for file in files), ())
