"""DICOM's stored values as grey levels: modality LUT, then window or VOI LUT, then one inversion or table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom.dataset import Dataset

from zoo.data.pixels.dicom_codecs import grey_frames
from zoo.data.pixels.dicom_headers import exam_of, modality_of, places_of
from zoo.data.pixels.dicom_tags import frame_count, functional_group, load, number, text
from zoo.data.pixels.geometry import Turn, frame_order
from zoo.data.pixels.hounsfield import in_window
from zoo.data.pixels.limits import Unreadable, check_size
from zoo.data.pixels.planes import RADIOGRAPHS, Curve, Plane, Span, as_stored
from zoo.data.pixels.windows import Window

_PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


class _Table(NamedTuple):
    entries: np.ndarray
    first: int
    """The value that the first entry stands for."""

    @property
    def span(self) -> Span:
        """The range that it really has, which is often less than it declares."""
        return self.entries.min(), self.entries.max()


def read_dicom(path: Path, window: Window) -> Iterator[Plane]:
    with path.open("rb") as file:
        header = load(file, pixels=False)
        check_size(path, header.get("Columns") or 0, header.get("Rows") or 0, frame_count(header))
        file.seek(0)
        dataset = load(file, pixels=True)
    if not any(tag in dataset for tag in _PIXEL_TAGS):
        raise Unreadable(path, "DICOM that is cut off or has no pixels")
    exam, places = exam_of(dataset), places_of(dataset)
    if exam.modality in RADIOGRAPHS and len(places) > 1:
        raise Unreadable(path, "several radiographs in one file", "export each as a file of its own")
    across, _, down = text(dataset, "PatientOrientation").upper().partition("\\")
    turn = Turn.for_orientation(across[:1], down.strip()[:1]) if exam.modality in RADIOGRAPHS else Turn.NONE
    order = frame_order(places)
    for frame, values in zip(order, grey_frames(path, dataset, order), strict=True):
        plane = _plane(turn.pixels(values), dataset, frame, window)
        yield replace(plane, place=places[frame], exam=exam, turn=turn)


def _plane(values: np.ndarray, dataset: Dataset, frame: int, window: Window) -> Plane:
    photometric = text(dataset, "PhotometricInterpretation")
    whole_range = (0, 255) if values.dtype == np.uint8 and dataset.BitsStored == 8 else None
    if not photometric.startswith("MONOCHROME"):
        return Plane(values, "DICOM", photometric, span=whole_range)
    units = functional_group(dataset, frame, "PixelValueTransformationSequence")
    rescale = _modality_curve(units, values, dataset)
    plane = Plane(values, "DICOM", photometric, curve=rescale, padding=_padding(dataset, values))
    # A picture of a CT slice, windowed already, has the same modality but only 8 bits.
    if modality_of(dataset) == "CT" and (rescale or not whole_range):
        plane = replace(plane, as_ct=rescale or as_stored)
        if text(units, "RescaleType").upper() != "US":  # "unspecified"
            if rescale and rescale(np.zeros(1))[0] < 0:
                return replace(in_window(plane, window), as_ct=None)
            if values.dtype.kind != "u":
                return in_window(plane, window)  # unless its values show that an intercept was lost
    if presentation := _first_table(dataset, "PresentationLUTSequence", dataset):
        plane = replace(plane, finish=_presentation_curve(presentation))
    elif photometric == "MONOCHROME1" or text(dataset, "PresentationLUTShape") == "INVERSE":
        plane = replace(plane, inverted=True)
    shown = _with_voi(plane, functional_group(dataset, frame, "FrameVOILUTSequence"), dataset)
    if shown and not _hides_everything(shown, plane):
        return shown
    if whole_range and not rescale:
        return replace(plane, span=whole_range)
    return replace(plane, padding=plane.padding or _untagged_padding(values))


def _modality_curve(tags: Dataset, values: np.ndarray, dataset: Dataset) -> Curve | None:
    if table := _first_table(tags, "ModalityLUTSequence", dataset):
        return _table_curve(table, signed=values.dtype.kind == "i")
    slope, intercept = number(tags, "RescaleSlope") or 1.0, number(tags, "RescaleIntercept") or 0.0
    return None if (slope, intercept) == (1, 0) else lambda stored: stored * slope + intercept


def _with_voi(plane: Plane, tags: Dataset, dataset: Dataset) -> Plane | None:
    """The plane under the first table or window that the file asks for, if any."""
    rescale = plane.curve or as_stored
    if table := _first_table(tags, "VOILUTSequence", dataset):
        look_up = _table_curve(table, signed=plane.values.dtype.kind == "i" or rescale(np.zeros(1))[0] < 0)
        return replace(plane, curve=lambda stored: look_up(rescale(stored)), span=table.span)
    centre, width = number(tags, "WindowCenter"), number(tags, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    function = text(tags, "VOILUTFunction").upper()
    if function == "SIGMOID":
        return replace(
            plane, curve=lambda stored: np.tanh(2 * (rescale(stored) - centre) / width), span=(-1, 1)
        )
    if width == 1 and function != "LINEAR_EXACT":  # a threshold
        return replace(plane, curve=lambda stored: 1.0 * (rescale(stored) > centre - 0.5), span=(0, 1))
    low, high = Window(centre, width).span
    # The standard's plain linear window ends one level early (PS3.3 C.11.2.1.2).
    return replace(plane, span=(low, high if function == "LINEAR_EXACT" else high - 1))


def _first_table(tags: Dataset, keyword: str, dataset: Dataset) -> _Table | None:
    """Anonymisers leave items with no table in them."""
    item = next((item for item in tags.get(keyword) or [] if item.get("LUTData")), None)
    if item is None:
        return None
    count, first, _ = item.LUTDescriptor
    entries = item.LUTData
    if isinstance(entries, bytes):
        words = np.frombuffer(entries, "<u2" if dataset.original_encoding[1] else ">u2")
        is_packed = len(words) < (count or 2**16)
        entries = (words.astype("<u2").view("u1") if is_packed else words)[: count or None]
    return _Table(np.asarray(entries, np.float64), first)


def _table_curve(table: _Table, signed: bool) -> Curve:
    first, last = _as_16_bits(table.first, signed), len(table.entries) - 1
    return lambda values: table.entries[
        np.rint(values.astype(np.float64) - first).clip(0, last).astype(np.intp)
    ]


def _presentation_curve(table: _Table) -> Curve:
    """The whole range that the window gives is spread over the table's entries (PS3.3 C.11.6.1)."""
    low, high = table.span
    greys = (table.entries - low) / max(high - low, 1)
    return lambda grey: greys[np.rint(grey * (len(greys) - 1)).astype(np.intp)]


def _hides_everything(shown: Plane, plane: Plane) -> bool:
    """Whether the window misses the picture, as one does that was left over from before a conversion."""
    assert shown.span
    low, high = shown.value_range()
    if shown.span[0] < shown.span[1] and min(high, shown.span[1]) > max(low, shown.span[0]):
        return False
    low, high = plane.value_range()
    return low < high


def _padding(dataset: Dataset, values: np.ndarray) -> Span | None:
    ends = [number(dataset, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    stored = [_as_16_bits(end, values.dtype.kind == "i") for end in ends if end is not None]
    return (min(stored), max(stored)) if stored else None


def _untagged_padding(values: np.ndarray) -> Span | None:
    """Corners that all hold the least value, a negative one, well apart from the rest."""
    least = values[0, 0]
    if least >= 0 or (values[[0, -1, -1], [-1, 0, -1]] != least).any() or values.min() < least:
        return None
    rest = values[values > least]
    low, high = (float(rest.min()), float(rest.max())) if rest.size else (0, 0)
    return (least, least) if 0 < high - low < 10 * (low - least) else None


def _as_16_bits(value: float, signed: bool) -> int:
    """Files often write these tags as unsigned where the pixels are signed, and the reverse."""
    return (int(value) + 2**15) % 2**16 - 2**15 if signed else int(value) % 2**16
