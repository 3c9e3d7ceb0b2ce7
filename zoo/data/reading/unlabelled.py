"""Files, folders and manifests with no labels: a pool to learn from, or inputs to predict."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from zoo.contract.errors import InputError
from zoo.contract.samples import Dataset, Sample, SetAside, Source
from zoo.data.reading.dicom_export import Headers
from zoo.data.reading.files.archives import refuse_packed
from zoo.data.reading.files.kinds import is_archive, is_document, table_format
from zoo.data.reading.files.unpacking import unpacked_archive
from zoo.data.reading.files.walk import NOT_AN_IMAGE, as_text, folder_of, list_files
from zoo.data.reading.folders.paths import with_views_from_paths
from zoo.data.reading.manifests.manifest import find_manifest
from zoo.data.reading.patients import with_well_known_patients
from zoo.data.reading.raw_dataset import RawDataset
from zoo.data.reading.scans import Unit, form_scans


def read_unlabelled(paths: Sequence[Path], unit: Unit = None, *, skip_unreadable: bool = False) -> Dataset:
    """Ids start with the path as it was given, so that a user knows them again.

    A manifest's samples keep its paths as their ids, its patients and its columns. Lateral views are kept.
    """
    samples: dict[str, Sample] = {}
    named: set[str] = set()
    within: dict[str, str] = {}
    unused: list[SetAside] = []
    notes: list[str] = []
    has_a_row_each = False
    for path in paths:
        given = PurePosixPath(as_text(path.as_posix()))
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} is not an ordinary file. Save the image as one.")
        if path.is_dir() or is_archive(path.name):
            found = list_files(path if path.is_dir() else unpacked_archive(path))
            refuse_packed(found)
            for name, file in found.images.items():
                id = str(given / name)
                samples[id] = Sample(id, (file.absolute(),))
                if "/" in name or unit == "scan":
                    within[id] = folder_of(id)
            unused += [SetAside(str(given / name), "named like a mask") for name in found.masks]
            others = (name for name in (*found.others, *found.special) if not is_document(name))
            unused += [SetAside(str(given / name), NOT_AN_IMAGE) for name in others]
        elif table_format(path.name):
            listed = find_manifest(
                path, path.absolute().parent, Source(path, columns={"label": "", "split": ""})
            )
            if twice := [sample.id for sample in listed.dataset.samples if sample.id in samples]:
                raise InputError(f"{path} lists {twice[0]}, as another input does. Give them one at a time.")
            samples |= {sample.id: sample for sample in listed.dataset.samples}
            named |= listed.named
            within |= listed.within
            unused += listed.dataset.set_aside
            notes += listed.dataset.notes
            has_a_row_each = True
        else:
            samples[str(given)] = Sample(str(given), (path.absolute(),))
            named.add(str(given))
    headers = Headers(skip_unreadable)
    name = paths[0].resolve().name if len(paths) == 1 and paths[0].is_dir() else "the input"
    dataset = headers.read(
        Dataset(
            name,
            tuple(samples.values()),
            (),
            layout="unlabelled",
            notes=tuple(notes),
            set_aside=tuple(unused),
        )
    )
    dataset = with_well_known_patients(
        form_scans(RawDataset(dataset, named, within, has_a_row_each), unit, headers)
    )
    dataset = with_views_from_paths(dataset)
    if not dataset.samples:
        raise InputError(f"There is no image or scan in {', '.join(map(str, paths))}.")
    return replace(dataset, samples=tuple(sorted(dataset.samples, key=lambda sample: sample.id)))
