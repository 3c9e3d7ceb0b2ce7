"""NIfTI volumes, through nibabel."""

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
from zoo.data.pixels.planes import Plane
from zoo.data.pixels.volumes import LPS_TO_RAS, orientation, upright_shape, volume_planes
from zoo.data.pixels.windows import Window


def read_nifti(path: Path, window: Window) -> Iterator[Plane]:
    with _opened(path) as image:
        slices, height, width = upright_shape(path, image.shape, _axes(image))
        check_size(path, width, height, slices)
        stored = image.dataobj.get_unscaled()
    if stored.dtype.kind not in "iuf":
        raise Unreadable(path, "volume that is not grey")
    slope, intercept = float(image.dataobj.slope), float(image.dataobj.inter)
    rescale = None if (slope, intercept) == (1, 0) else lambda values: values * slope + intercept
    unoriented = not _is_oriented(image)
    for plane in volume_planes(stored, _axes(image), "NIfTI", window, rescale):
        yield replace(plane, unoriented=unoriented)


def count_slices(path: Path) -> int:
    with _opened(path) as image:
        return upright_shape(path, image.shape, _axes(image))[0]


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


def _is_oriented(image: Any) -> bool:
    return bool(image.header["qform_code"] or image.header["sform_code"])


def _axes(image: Any) -> np.ndarray:
    """Without an orientation, DICOM's order is assumed, as ITK does. nibabel's guess would flip it."""
    return orientation(image.affine[:3, :3] if _is_oriented(image) else LPS_TO_RAS)
