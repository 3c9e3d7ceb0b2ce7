"""Opening DICOM files and reading their values, however an anonymiser left them."""

import math
from typing import BinaryIO

import pydicom
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pydicom.valuerep import STR_VR

_ESCAPE = b"\x1b"


def load(file: BinaryIO, *, pixels: bool) -> Dataset:
    """Also reads old files that have neither preamble nor file meta information."""
    dataset = pydicom.dcmread(file, force=True, stop_before_pixels=not pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
    return dataset


def text(dataset: Dataset, keyword: str) -> str:
    """A value as written, several joined by backslashes; empty if absent."""
    tag = tag_for_keyword(keyword)
    if tag is None or (element := dataset.get_item(tag)) is None or element.value is None:
        return ""
    value = element.value
    # pydicom's conversion is slow, and warns of each invalid UID, value and all.
    is_raw_text = isinstance(element, RawDataElement) and dictionary_VR(tag) in STR_VR
    if is_raw_text and value.isascii() and _ESCAPE not in value:
        return value.decode().strip(" \0")
    value = dataset[tag].value
    return "\\".join(map(str, value)) if isinstance(value, MultiValue | list) else str(value).strip()


def numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    """Empty if the value is absent, blank or not numbers."""
    try:
        values = tuple(map(float, text(dataset, keyword).split("\\")))
    except ValueError:
        return ()
    return values if all(map(math.isfinite, values)) else ()


def number(dataset: Dataset, keyword: str) -> float | None:
    """The first of `numbers`."""
    return next(iter(numbers(dataset, keyword)), None)


def frame_count(dataset: Dataset) -> int:
    return max(1, int(number(dataset, "NumberOfFrames") or 1))


def functional_group(dataset: Dataset, frame: int, keyword: str) -> Dataset:
    """Where an enhanced file keeps these tags for this frame. A classic file keeps them at its top."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    for groups in (*own[frame : frame + 1], *shared):
        if items := groups.get(keyword):
            return items[0]
    return dataset
