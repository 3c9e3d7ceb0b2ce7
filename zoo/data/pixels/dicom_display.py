"""DICOM's stored values as grey levels: modality LUT, then window or VOI LUT, then one inversion."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from zoo.data.pixels.dicom_codecs import grey_frames
from zoo.data.pixels.dicom_headers import RADIOGRAPHS, exam_of, modality_of, places_of
from zoo.data.pixels.dicom_tags import frame_count, functional_group, load, number, text
from zoo.data.pixels.geometry import frame_order
from zoo.data.pixels.limits import Unreadable, check_size
from zoo.data.pixels.planes import Curve, Plane, Span
from zoo.data.pixels.windows import Window

_PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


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
    order = frame_order(places)
    for frame, values in zip(order, grey_frames(path, dataset, order), strict=True):
        yield replace(_plane(values, dataset, frame, window), place=places[frame], exam=exam)


def _plane(values: np.ndarray, dataset: Dataset, frame: int, window: Window) -> Plane:
    photometric = text(dataset, "PhotometricInterpretation")
    whole_range = (0, 255) if values.dtype == np.uint8 and dataset.BitsStored == 8 else None
    if not photometric.startswith("MONOCHROME"):
        return Plane(values, "DICOM", photometric, span=whole_range)
    rescale = _modality_curve(functional_group(dataset, frame, "PixelValueTransformationSequence"), values)
    plane = Plane(values, "DICOM", photometric, curve=rescale, padding=_padding(dataset, values))
    if _is_in_hounsfield_units(plane, dataset):
        return replace(plane, span=window.span, windowed=True)
    inverted = photometric == "MONOCHROME1" or text(dataset, "PresentationLUTShape") == "INVERSE"
    plane = replace(plane, inverted=inverted)
    shown = _with_voi(plane, functional_group(dataset, frame, "FrameVOILUTSequence"))
    if shown and not _hides_everything(shown, plane):
        return shown
    if whole_range and not rescale:
        return replace(plane, span=whole_range)
    return replace(plane, padding=plane.padding or _untagged_padding(values))


def _is_in_hounsfield_units(plane: Plane, dataset: Dataset) -> bool:
    """A picture of a CT slice, windowed already, has the same modality but cannot hold air's -1000."""
    if modality_of(dataset) != "CT":
        return False
    if plane.values.dtype.kind != "u":
        return True
    return plane.curve is not None and plane.curve(np.array([0, np.iinfo(plane.values.dtype).max])).min() < 0


def _modality_curve(tags: Dataset, values: np.ndarray) -> Curve | None:
    if tables := tags.get("ModalityLUTSequence"):
        return _table_curve(tables[0], signed=values.dtype.kind == "i")[0]
    slope, intercept = number(tags, "RescaleSlope") or 1.0, number(tags, "RescaleIntercept") or 0.0
    return None if (slope, intercept) == (1, 0) else lambda stored: stored * slope + intercept


def _with_voi(plane: Plane, tags: Dataset) -> Plane | None:
    """The plane under the first table or window that the file asks for, if any."""
    rescale = plane.curve or (lambda stored: stored)
    if tables := tags.get("VOILUTSequence"):
        table, span = _table_curve(
            tables[0], signed=plane.values.dtype.kind == "i" or rescale(np.zeros(1))[0] < 0
        )
        return replace(plane, curve=lambda stored: table(rescale(stored)), span=span)
    centre, width = number(tags, "WindowCenter"), number(tags, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    function = text(tags, "VOILUTFunction").upper()
    if function == "SIGMOID":
        return replace(
            plane, curve=lambda stored: np.tanh(2 * (rescale(stored) - centre) / width), span=(-1, 1)
        )
    low, high = Window(centre, width).span
    # The standard's plain linear window ends one level early (PS3.3 C.11.2.1.2).
    return replace(plane, span=(low, high if function == "LINEAR_EXACT" else high - 1))


def _table_curve(item: Dataset, signed: bool) -> tuple[Curve, Span]:
    """A look-up table and the range that it really has, which is often less than it declares."""
    count, first, _ = item.LUTDescriptor
    first = _as_16_bits(first, signed)
    entries = item.LUTData
    if isinstance(entries, bytes):
        is_packed = len(entries) < 2 * (count or 2**16)
        entries = np.frombuffer(entries, "u1" if is_packed else "<u2")[: count or None]
    table = np.asarray(entries, np.float64)

    def curve(values: np.ndarray) -> np.ndarray:
        return table[np.rint(values.astype(np.float64) - first).clip(0, len(table) - 1).astype(np.intp)]

    return curve, (table.min(), table.max())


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
