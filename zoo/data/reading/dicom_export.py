"""A hospital export: what its DICOM headers say of each file, and which files are clutter."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.contract.errors import InputError, listing
from zoo.contract.progress import Progress, silent
from zoo.contract.samples import Dataset, Sample
from zoo.data.reading.files.kinds import kind_by_content, kind_by_name
from zoo.data.reading.files.walk import folder_of, name_of
from zoo.data.reading.raw_dataset import changing, noting, setting_aside
from zoo.data.reading.tables import cells
from zoo.data.reading.words import name_key
from zoo.storage.names import digest

if TYPE_CHECKING:
    from zoo.data.pixels.dicom_headers import Header

MOST_PICTURES_TO_OPEN, _PICTURES_THAT_TELL = 20_000, 2_000

_VIEWER_FOLDERS = ("viewer", "ihepdi", "icons", "thumbnails")
_OTHER_MODALITIES = {"MR", "US", "MG", "NM", "PT", "XA", "RF", "ES"}


def dicom_keyword(name: str) -> str | None:
    """The standard's spelling of a tag's name, such as `AccessionNumber` for `accession number`."""
    from pydicom.datadict import keyword_dict

    key = name_key(name)
    return next((keyword for keyword in keyword_dict if keyword and keyword.lower() == key), None)


class Headers:
    """The kind of each file of one source, by its content, and the header of each DICOM file."""

    def __init__(self, skip_unreadable: bool = False, progress: Progress = silent) -> None:
        self._skip_unreadable = skip_unreadable
        self._progress = progress
        self._headers: dict[Path, Header] = {}
        self._volumes: set[Path] = set()

    def of(self, sample: Sample) -> Header | None:
        return self._headers.get(sample.files[0]) if self._headers else None

    def tag(self, sample: Sample, keyword: str) -> str:
        return header.tag(keyword) if (header := self.of(sample)) else ""

    def is_volume(self, sample: Sample) -> bool:
        return bool(self._volumes) and sample.files[0] in self._volumes

    def read(self, dataset: Dataset) -> Dataset:
        """Set clutter aside, and fill in the patients and columns that no table gave."""
        self._look_at(_worth_opening(dataset.samples))
        if not self._headers:
            return dataset
        damaged = [header.path for header in self._headers.values() if header.damaged]
        if damaged and not self._skip_unreadable:
            raise InputError(
                f"These DICOM files are truncated or damaged. Copy them again, or give --skip-unreadable:"
                f"{listing(damaged)}"
            )
        discs = tuple(f"/{folder_of(s.id)}/".replace("//", "/") for s in dataset.samples if _is_index(s))
        dataset = setting_aside(dataset, lambda sample: self._why_clutter(sample, discs))
        named = {header.patient for sample in dataset.samples if (header := self.of(sample))} - {""}
        if len(named) == 1 and len(dataset.samples) > 1:
            dataset = noting(dataset, "Every DICOM header has the same patient id, so it is ignored.")
            named = set()
        patients = {name for name in named if not cells.names_nobody(name)}
        return changing(dataset, lambda sample: self._described(sample, patients))

    def _look_at(self, paths: list[Path]) -> None:
        dicom = []
        for path in paths:
            kind = kind_by_content(path) or kind_by_name(path.name)
            if kind == "dicom":
                dicom.append(path)
            elif kind == "volume":
                self._volumes.add(path)
        if dicom:
            from zoo.data.pixels.dicom_headers import read_header

            for done, path in enumerate(dicom, 1):
                self._headers[path] = read_header(path)
                self._progress("Reading DICOM headers", done, len(dicom))

    def _why_clutter(self, sample: Sample, discs: tuple[str, ...]) -> str | None:
        header = self.of(sample)
        if header is None:
            # A disc's images are DICOM, so its other pictures are logos and previews.
            in_viewer = any(name_key(part).endswith(_VIEWER_FOLDERS) for part in sample.id.split("/")[:-1])
            on_disc = f"/{sample.id}".startswith(discs) and not self.is_volume(sample)
            return "a viewer's file" if in_viewer or on_disc else None
        if header.damaged:
            return "truncated or damaged"
        if header.clutter:
            return header.clutter
        if header.modality in _OTHER_MODALITIES:
            return "neither X-ray nor CT"
        return "scout" if header.is_scout else None

    def _described(self, sample: Sample, patients: set[str]) -> Sample:
        if not (header := self.of(sample)):
            return sample
        said = {
            "view": header.view,
            "modality": header.modality,
            "sex": header.sex,
            "manufacturer": header.manufacturer,
            "age": header.age,
            "study": digest(study)
            if (study := header.tag("StudyInstanceUID") or header.tag("AccessionNumber"))
            else "",
        }
        return replace(
            sample,
            group=sample.group or (header.patient if header.patient in patients else None),
            columns={name: value for name, value in said.items() if value} | dict(sample.columns),
        )


def _worth_opening(samples: Sequence[Sample]) -> list[Path]:
    """Extensions lie, but opening every file of a large set takes minutes on a shared disk.

    So pictures whose patient is known are taken at their word, if an even spread of them keeps it.
    """
    is_trusted = [bool(sample.group) and kind_by_name(sample.id) == "image" for sample in samples]
    trusted = list(itertools.compress(samples, is_trusted))
    if len(trusted) > MOST_PICTURES_TO_OPEN:
        spread = trusted[:: len(trusted) // _PICTURES_THAT_TELL]
        if all(kind_by_content(sample.files[0]) in ("image", None) for sample in spread):
            samples = [sample for sample, is_so in zip(samples, is_trusted, strict=True) if not is_so]
    return [sample.files[0] for sample in samples]


def _is_index(sample: Sample) -> bool:
    return name_of(sample.id).upper() == "DICOMDIR"
