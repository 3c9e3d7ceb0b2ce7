"""What a DICOM file says of itself, read without its pixels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.uid import DeflatedExplicitVRLittleEndian, MediaStorageDirectoryStorage

from zoo.contract.errors import InputError, suggestion
from zoo.data.pixels.dicom_tags import frame_count, functional_group, load, number, numbers, text
from zoo.data.pixels.formats import open_regular
from zoo.data.pixels.geometry import Place
from zoo.data.pixels.limits import MAX_SLICES, Unreadable, decoding
from zoo.data.pixels.planes import RADIOGRAPHS, Exam

LATERAL = "lateral"

_KEPT_TAGS = ("PatientID", "AccessionNumber", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
_NOT_IMAGES = frozenset({"SEG", "SR", "PR", "KO", "DOC", "REG", "RTDOSE", "RTSTRUCT", "RTPLAN"})
_DOSE_IMAGE_TYPE = re.compile(r"(^|\\)(DOSE|SCREEN ?SAVE)|CT_SOM\d* PROT")
_DOSE_DESCRIPTION = re.compile(
    r"(?<!low[ _-])(?<!low)dose[ _-]*(report|record|info|summary|screen(?!ing)|sheet|page)"
    r"|patient[ _]protocol|exam[ _]summary|^dose$",
    re.IGNORECASE,
)
_VIEW_WORDS = {
    "PA": re.compile(r"\b(PA|POSTERO ?ANTERIOR)\b"),
    "AP": re.compile(r"\b(AP|ANTERO ?POSTERIOR)\b"),
    # A lateral decubitus film is a frontal view of a patient who lies on one side.
    LATERAL: re.compile(r"\b(LL|RL|L?LAT|RLAT|LATERAL)\b(?! DECUB)"),
}
_AGE = re.compile(r"(\d{1,3}) ?([DWMY]?)")
_IN_A_YEAR = {"D": 365, "W": 52, "M": 12, "Y": 1, "": 1}
_UNDEFINED_LENGTH = 0xFFFFFFFF


@dataclass(frozen=True, slots=True)
class Header:
    """Text is empty where the file gives none."""

    path: Path
    patient: str = ""
    modality: str = ""
    view: str = ""
    """`PA`, `AP`, `lateral`, or empty for any other."""
    sex: str = ""
    age: str = ""
    """In whole years."""
    manufacturer: str = ""
    frames: int = 1
    clutter: str | None = None
    """Why this is no image of a patient; a public phrase."""
    damaged: bool = False
    """The header cannot be read. Keep such a file, so that decoding reports it with all the others."""
    is_scout: bool = False
    shape: tuple[int, int] = (0, 0)
    instance: float | None = None
    places: tuple[Place, ...] = (Place(),)
    """One for each frame."""
    _tags: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def is_radiograph(self) -> bool:
        return self.modality in RADIOGRAPHS

    def tag(self, keyword: str) -> str:
        """Any tag's value as text. Only the usual keys are kept in memory; another is read again."""
        if keyword in self._tags:
            return self._tags[keyword]
        if keyword not in keyword_dict:
            raise InputError(f"'{keyword}' is no DICOM keyword. {_nearest_keyword(keyword)}")
        if self.damaged:
            return ""
        with decoding(self.path), open_regular(self.path) as file:
            return text(load(file, pixels=False), keyword)


def read_header(path: Path) -> Header:
    """Never raises for a bad file: see `Header.damaged`."""
    try:
        with decoding(path), open_regular(path) as file:
            dataset = load(file, pixels=False)
            size = path.stat().st_size
            # A deflated file is read to its end, wherever its pixels start.
            is_deflated = dataset.file_meta.TransferSyntaxUID == DeflatedExplicitVRLittleEndian
            has_pixels = "Rows" in dataset if is_deflated else file.tell() < size
            if has_pixels or is_deflated or _ends_at(dataset, size):
                return _describe(path, dataset, has_pixels)
    except Unreadable:
        pass
    return Header(path, damaged=True)


def modality_of(dataset: Dataset) -> str:
    return text(dataset, "Modality").upper()


def exam_of(dataset: Dataset) -> Exam:
    modality = modality_of(dataset)
    return Exam(
        modality, text(dataset, "BodyPartExamined").upper(), "" if modality == "CT" else _view(dataset)
    )


def places_of(dataset: Dataset) -> tuple[Place, ...]:
    places = []
    for frame in range(min(frame_count(dataset), MAX_SLICES)):
        axes = numbers(
            functional_group(dataset, frame, "PlaneOrientationSequence"), "ImageOrientationPatient"
        )
        position = numbers(functional_group(dataset, frame, "PlanePositionSequence"), "ImagePositionPatient")
        content = functional_group(dataset, frame, "FrameContentSequence")
        acquisition = text(content, "FrameAcquisitionNumber") or text(dataset, "AcquisitionNumber")
        spans_a_plane = len(axes) == 6 and np.cross(axes[:3], axes[3:]).any()
        places.append(
            Place(axes if spans_a_plane else (), position if len(position) == 3 else (), acquisition)
        )
    return tuple(places)


def _describe(path: Path, dataset: Dataset, has_pixels: bool) -> Header:
    modality = modality_of(dataset)
    image_type = text(dataset, "ImageType").upper()
    tags = {keyword: text(dataset, keyword) for keyword in _KEPT_TAGS}
    sex = text(dataset, "PatientSex").upper()[:1]
    return Header(
        path,
        patient=tags["PatientID"],
        modality=modality,
        view=exam_of(dataset).view,
        sex=sex if sex in "FMO" else "",
        age=_age(dataset),
        manufacturer=text(dataset, "Manufacturer"),
        frames=frame_count(dataset),
        clutter=_clutter(dataset, modality, image_type, has_pixels),
        is_scout="LOCALIZER" in image_type,
        shape=(int(number(dataset, "Rows") or 0), int(number(dataset, "Columns") or 0)),
        instance=number(dataset, "InstanceNumber"),
        places=places_of(dataset),
        _tags=tags,
    )


def _age(dataset: Dataset) -> str:
    if stated := _AGE.fullmatch(text(dataset, "PatientAge").upper()):
        return str(int(stated[1]) // _IN_A_YEAR[stated[2]])
    born, seen = number(dataset, "PatientBirthDate"), number(dataset, "StudyDate")
    # Dates are YYYYMMDD. Anonymisers write one made-up date for both, or a birth in 1900 or before.
    if born and seen and 19000101 < born < seen:
        return str(int(seen - born) // 10_000)
    return ""


def _clutter(dataset: Dataset, modality: str, image_type: str, has_pixels: bool) -> str | None:
    if text(dataset.file_meta, "MediaStorageSOPClassUID") == MediaStorageDirectoryStorage:
        return "DICOMDIR"
    if not has_pixels:
        return "DICOM object without pixels"
    if modality in _NOT_IMAGES:
        return "DICOM object that is no image of the patient"
    if _DOSE_IMAGE_TYPE.search(image_type) or _DOSE_DESCRIPTION.search(text(dataset, "SeriesDescription")):
        return "dose screen"
    return None


def _view(dataset: Dataset) -> str:
    """From the first place that names exactly one view: "PA and lateral" describes a study, not an image."""
    codes = " ".join(text(code, "CodeMeaning") for code in dataset.get("ViewCodeSequence") or [])
    for source in (text(dataset, "ViewPosition"), codes, text(dataset, "SeriesDescription")):
        words = re.sub("[^A-Z]+", " ", source.upper())
        views = [view for view, pattern in _VIEW_WORDS.items() if pattern.search(words)]
        if len(views) == 1:
            return views[0]
    # Rows that run to the patient's front or back, and columns to the feet or head, are seen from the side.
    return LATERAL if re.fullmatch(r"[AP]\\[FH]", text(dataset, "PatientOrientation")) else ""


def _ends_at(dataset: Dataset, size: int) -> bool:
    """Whether the last element is whole. It tells an object without pixels from an image that was cut off."""
    if not dataset:
        return False
    last = dataset.get_item(max(dataset.keys()), keep_deferred=True)
    if not isinstance(last, RawDataElement):
        return last.VR == "SQ"
    return last.length == _UNDEFINED_LENGTH or last.value_tell + last.length == size


def _nearest_keyword(keyword: str) -> str:
    sentence = suggestion(keyword, keyword_dict)
    return sentence if sentence.endswith("?") else "Write it as the standard does, such as AccessionNumber."
