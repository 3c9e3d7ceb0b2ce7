"""Files and folders with no labels: a pool to learn from, or inputs to predict."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from zoo.contract.errors import InputError
from zoo.contract.samples import Dataset, Sample, SetAside
from zoo.data.reading.dicom_export import Headers
from zoo.data.reading.files.archives import refuse_packed, still_packed
from zoo.data.reading.files.walk import (
    ARCHIVE_SUFFIXES,
    DOCUMENT_SUFFIXES,
    NOT_AN_IMAGE,
    as_text,
    folder_of,
    list_files,
)
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.scans import Unit, form_scans


def read_unlabelled(paths: Sequence[Path], unit: Unit = None, *, skip_unreadable: bool = False) -> Dataset:
    """Ids start with the path as it was given, so that a user knows them again."""
    files: dict[str, Path] = {}
    named, within = set(), {}
    unused: list[SetAside] = []
    for path in paths:
        given = PurePosixPath(as_text(path.as_posix()))
        if path.is_dir():
            found = list_files(path)
            refuse_packed(found)
            for name, file in found.images.items():
                id = str(given / name)
                files[id] = file
                if "/" in name or unit == "scan":
                    within[id] = folder_of(id)
            unused += [SetAside(str(given / name), "named like a mask") for name in found.masks]
            unused += [
                SetAside(str(given / name), NOT_AN_IMAGE)
                for name in found.others
                if not name.lower().endswith(DOCUMENT_SUFFIXES)
            ]
        elif not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        elif path.name.lower().endswith(ARCHIVE_SUFFIXES):
            raise still_packed([path])
        else:
            files[str(given)] = path
            named.add(str(given))
    headers = Headers(skip_unreadable)
    samples = tuple(Sample(id, (file.absolute(),)) for id, file in files.items())
    name = paths[0].resolve().name if len(paths) == 1 and paths[0].is_dir() else "the input"
    dataset = headers.read(Dataset(name, samples, (), layout="unlabelled", set_aside=tuple(unused)))
    dataset = form_scans(RawDataset(dataset, named, within), unit, headers)
    if not dataset.samples:
        raise InputError(f"There is no image or scan in {', '.join(map(str, paths))}.")
    return replace(dataset, samples=tuple(sorted(dataset.samples, key=lambda sample: sample.id)))
