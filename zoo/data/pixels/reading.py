"""A file, or the files of a scan, as planes. The cache and the public readers share this one way.

pydicom, nibabel and SimpleITK are slow to import, so each is imported when a file needs it.
"""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from zoo.contract.errors import InputError
from zoo.data.pixels.formats import format_of, sniff
from zoo.data.pixels.hounsfield import find_offset, in_window
from zoo.data.pixels.limits import Unreadable, check_size, decoding
from zoo.data.pixels.pictures import PICTURE_SUFFIXES, read_picture
from zoo.data.pixels.planes import Plane, Span, shared_range
from zoo.data.pixels.windows import Window, parse_window

_FILES_TO_RECOGNISE, _PLANES_TO_RECOGNISE = 6, 32


def read_image(path: str | Path, window: str = "lung") -> np.ndarray:
    """An upright float32 (height, width) image in 0..1 with bone bright. `window` applies to CT alone."""
    plane, *more = islice(read_planes([Path(path)], parse_window(window)), 2)
    if more:
        raise InputError(f"{path} holds several slices. Read it with zoo.read_scan().")
    return plane.to_float()


def read_scan(path: str | Path, window: str = "lung") -> np.ndarray:
    """A scan as float32 (slices, height, width) in 0..1: from the feet up, or else in its numbered order.

    `path` is a volume (NIfTI, MetaImage, NRRD or multi-frame DICOM), or a folder of DICOM slices or of
    numbered pictures.
    """
    path = Path(path)
    slices = []
    for plane in read_planes(_scan_files(path), parse_window(window)):
        slices.append(plane.to_float())
    if plane.unoriented:
        warnings.warn(f"{path} does not say which way it lies. It is read in DICOM's order.", stacklevel=2)
    if len(shapes := {one.shape for one in slices}) > 1:
        sizes = ", ".join(f"{width} x {height}" for height, width in sorted(shapes))
        raise InputError(f"The slices in {path} differ in size ({sizes}). Read each with zoo.read_image().")
    return np.stack(slices)


def read_planes(files: Sequence[Path], window: Window) -> Iterator[Plane]:
    """One sample's planes, of which only a few are in memory at a time."""
    check_size(files[0].parent, 1, 1, len(files))
    planes = _stored_planes(files, window)
    first = list(islice(planes, 2))
    is_alone = len(first) == 1

    # The slices of a scan share one scale, which takes a second look at its files.
    @cache
    def ct_offset() -> int | None:
        some = first if is_alone else _stored_planes(files[:: len(files) // _FILES_TO_RECOGNISE + 1], window)
        return find_offset(plane for plane in islice(some, _PLANES_TO_RECOGNISE) if plane.as_ct)

    @cache
    def whole_range() -> Span:
        return shared_range(plane for plane in _stored_planes(files, window) if plane.span is None)

    for plane in chain(first, planes):
        if plane.as_ct and (offset := ct_offset()) is not None:
            plane = in_window(plane, window, offset)
        if is_alone:
            yield plane  # not turned: its regions refer to it as it is stored
        else:
            yield replace(plane, values=plane.place.upright(plane.values), span=plane.span or whole_range())


def count_slices(path: Path) -> int:
    """From the header alone; 1 if it does not tell."""
    kind = sniff(path)
    with suppress(Unreadable), decoding(path):
        if kind == "dicom":
            from zoo.data.pixels.dicom_headers import read_header

            return read_header(path).frames
        if kind == "nifti":
            from zoo.data.pixels import nifti

            return nifti.count_slices(path)
        if kind in ("metaimage", "nrrd"):
            from zoo.data.pixels import itk_volumes

            return itk_volumes.count_slices(path)
    return 1


def _stored_planes(files: Sequence[Path], window: Window) -> Iterator[Plane]:
    for path in files:
        with decoding(path):
            kind = format_of(path)
            if kind == "image":
                yield read_picture(path)
            elif kind == "dicom":
                from zoo.data.pixels.dicom_display import read_dicom

                yield from read_dicom(path, window)
            elif kind == "nifti":
                from zoo.data.pixels.nifti import read_nifti

                yield from read_nifti(path, window)
            elif kind:
                from zoo.data.pixels.itk_volumes import read_itk_volume

                yield from read_itk_volume(path, window)
            else:
                raise Unreadable(
                    path, "not an image, DICOM file or volume" if path.stat().st_size else "empty"
                )


def _scan_files(path: Path) -> Sequence[Path]:
    from natsort import natsorted

    if not path.is_dir():
        return [path]
    visible = (
        file
        for file in path.rglob("*")
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    kinds = {file: sniff(file) for file in visible if file.is_file()}
    if dicoms := [file for file, kind in kinds.items() if kind == "dicom"]:
        empty = [file for file, kind in kinds.items() if not kind and file.suffix.lower() == ".dcm"]
        return [*_dicom_series(path, dicoms), *empty]
    # A slice that is too damaged to recognise must be reported, not passed over.
    pictures = [
        file
        for file, kind in kinds.items()
        if file.parent == path and (kind == "image" or file.suffix.lower() in PICTURE_SUFFIXES)
    ]
    if not pictures:
        raise InputError(
            f"{path} holds no slices. Give a folder of DICOM files or numbered pictures, or one file."
        )
    return natsorted(pictures, key=lambda file: (file.stem.lower(), file.name))


def _dicom_series(folder: Path, files: Sequence[Path]) -> Sequence[Path]:
    from zoo.data.pixels.dicom_headers import read_header
    from zoo.data.pixels.series import select_series

    headers = [read_header(file) for file in files]
    if len(patients := {header.patient for header in headers if header.patient and not header.clutter}) > 1:
        raise InputError(f"{folder} holds files of {len(patients)} patients. Give the folder of one scan.")
    series, set_aside = select_series(headers)
    reasons = ", ".join(
        f"{reason} ({count})" for reason, count in Counter(one.reason for one in set_aside).items()
    )
    if not series:
        raise InputError(f"{folder} holds no scan, only: {reasons}. Read radiographs with zoo.read_image().")
    if set_aside:
        warnings.warn(f"Left out of the scan in {folder}: {reasons}", stacklevel=4)
    return series
