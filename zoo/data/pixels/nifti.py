"""NIfTI volumes, turned to match DICOM's axial view."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from zoo.data.pixels.formats import GZIP_MAGIC
from zoo.data.pixels.limits import Unreadable, check_size
from zoo.data.pixels.planes import Plane, shared_range
from zoo.data.pixels.windows import Window

_AIR_IS_BELOW = -500
"""NIfTI names no modality. A volume that reaches this low is taken to be in Hounsfield units."""


def read_nifti(path: Path, window: Window) -> Iterator[Plane]:
    with _opened(path) as image:
        slices, height, width = _shape(path, image)
        check_size(path, width, height, slices)
        stored = image.dataobj.get_unscaled().reshape((*image.shape, 1)[:3], order="F")
    if stored.dtype.kind not in "iuf":
        raise Unreadable(path, "NIfTI that is not grey")
    stored = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    # RAS axes run to the right, front and head; DICOM's rows run to the left and its columns to the back.
    volume = nibabel.apply_orientation(stored, nibabel.io_orientation(image.affine)).T[:, ::-1, ::-1]
    if 1 in volume.shape[1:]:  # one upright picture, such as a radiograph
        volume = volume[::-1].reshape(1, len(volume), -1)
    slope, intercept = float(image.dataobj.slope), float(image.dataobj.inter)
    rescale = None if (slope, intercept) == (1, 0) else lambda values: values * slope + intercept
    planes = [Plane(values, "NIfTI", stored.dtype.name, curve=rescale) for values in volume]
    span = (0, 255) if stored.dtype == np.uint8 and not rescale else shared_range(planes)
    windowed = span[0] < _AIR_IS_BELOW
    for plane in planes:
        yield replace(plane, span=window.span if windowed else span, windowed=windowed)


def count_slices(path: Path) -> int:
    with _opened(path) as image:
        return _shape(path, image)[0]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """By content, where `nibabel.load` goes by extension."""
    with path.open("rb") as file:
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP_MAGIC) else file
        is_second_version = stream.read(8)[4:] == b"n+2\0"
        stream.seek(0)
        yield (nibabel.Nifti2Image if is_second_version else nibabel.Nifti1Image).from_stream(stream)
        if stream is not file:
            stream.read(1)  # gzip tests its checksum only at the end


def _shape(path: Path, image: Any) -> tuple[int, int, int]:
    """Slices, height and width."""
    if any(side > 1 for side in image.shape[3:]):
        raise Unreadable(path, "several volumes in one NIfTI file", "save each as a file of its own")
    width, height, slices = np.array((*image.shape, 1)[:3])[
        nibabel.io_orientation(image.affine)[:, 0].argsort()
    ]
    return (
        (1, int(slices), int(width * height))
        if 1 in (width, height)
        else (int(slices), int(height), int(width))
    )
