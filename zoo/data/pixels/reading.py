"""A file, or the files of a scan, as planes. The cache and the public readers share this one way.

pydicom and nibabel are slow to import, so each is imported when a file needs it.
"""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from zoo.contract.errors import InputError
from zoo.data.pixels.formats import format_of, sniff
from zoo.data.pixels.limits import Unreadable, check_size, decoding
from zoo.data.pixels.pictures import PICTURE_SUFFIXES, read_picture
from zoo.data.pixels.planes import Plane, shared_range
from zoo.data.pixels.windows import Window, parse_window


def read_image(path: str | Path, window: str = "lung") -> np.ndarray:
    """An upright float32 (height, width) image in 0..1 with bone bright. `window` applies to CT alone."""
    plane, *more = islice(_stored_planes([Path(path)], parse_window(window)), 2)
    if more:
        raise InputError(f"{path} holds several slices. Read it with zoo.read_scan().")
    return plane.to_float()


def read_scan(path: str | Path, window: str = "lung") -> np.ndarray:
    """A scan as float32 (slices, height, width) in 0..1: from the feet up, or else in its numbered order.

    `path` is a NIfTI or multi-frame DICOM file, or a folder of DICOM slices or of numbered pictures.
    """
    path = Path(path)
    slices = [plane.to_float() for plane in read_planes(_scan_files(path), parse_window(window))]
    if len(shapes := {one.shape for one in slices}) > 1:
        sizes = ", ".join(f"{width} x {height}" for height, width in sorted(shapes))
        raise InputError(f"The slices in {path} differ in size ({sizes}). Read each with zoo.read_image().")
    return np.stack(slices)


def read_planes(files: Sequence[Path], window: Window) -> Iterator[Plane]:
    """One sample's planes, of which only a few are in memory at a time."""
    check_size(files[0].parent, 1, 1, len(files))
    planes = _stored_planes(files, window)
    first = list(islice(planes, 2))
    if len(first) == 1:
        yield first[0]  # not turned: its regions refer to it as it is stored
        return
    whole = None
    for plane in chain(first, planes):
        if plane.span is None:
            # Stretching each slice to its own range would destroy the scale, so this takes a second pass.
            whole = whole or shared_range(one for one in _stored_planes(files, window) if one.span is None)
        yield replace(plane, values=plane.place.upright(plane.values), span=plane.span or whole)


def count_slices(path: Path) -> int:
    """From the header alone; 1 if it does not tell."""
    kind = sniff(path)
    if kind == "dicom":
        from zoo.data.pixels.dicom_headers import read_header

        return read_header(path).frames
    if kind == "nifti":
        from zoo.data.pixels import nifti

        with suppress(Unreadable), decoding(path):
            return nifti.count_slices(path)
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
            else:
                raise Unreadable(
                    path, "not an image, DICOM or NIfTI file" if path.stat().st_size else "empty"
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
