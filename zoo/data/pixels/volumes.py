"""What NIfTI, MetaImage and NRRD share: a block of voxels, turned to match DICOM's axial view."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np

from zoo.data.pixels.hounsfield import find_offset, in_window
from zoo.data.pixels.limits import Unreadable
from zoo.data.pixels.planes import Curve, Plane, as_stored, shared_range
from zoo.data.pixels.windows import Window

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0])
"""DICOM's and ITK's axes run to the left, back and head; NIfTI's to the right, front and head."""


def orientation(directions: np.ndarray) -> np.ndarray:
    """nibabel's orientation, from a matrix whose columns are the stored axes' directions in RAS."""
    directions = directions.copy()
    for axis in np.flatnonzero(~directions.any(axis=0)):  # a spacing of zero
        normal = np.cross(*np.delete(directions, axis, axis=1).T)
        directions[:, axis] = normal * np.sign(normal[np.abs(normal).argmax()])
    return nibabel.io_orientation(nibabel.affines.from_matvec(directions))


def upright_shape(path: Path, stored: tuple[int, ...], axes: np.ndarray) -> tuple[int, int, int]:
    """Slices, height and width."""
    if any(side > 1 for side in stored[3:]):
        raise Unreadable(path, "several volumes in one file", "save each as a file of its own")
    width, height, slices = np.array((*stored, 1)[:3])[axes[:, 0].argsort()].tolist()
    return (1, slices, width * height) if 1 in (width, height) else (slices, height, width)


def volume_planes(
    stored: np.ndarray, axes: np.ndarray, container: str, window: Window, rescale: Curve | None = None
) -> Iterator[Plane]:
    """From the feet up. `stored` has its fastest axis first, and `axes` is its `orientation`."""
    stored = stored.reshape((*stored.shape, 1)[:3], order="F")
    stored = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    volume = nibabel.apply_orientation(stored, axes).T[:, ::-1, ::-1]
    if 1 in volume.shape[1:]:  # one upright picture, such as a radiograph
        volume = volume[::-1].reshape(1, len(volume), -1)
    planes = [
        Plane(values, container, stored.dtype.name, curve=rescale, as_ct=rescale or as_stored)
        for values in volume
    ]
    if stored.dtype == np.uint8 and not rescale:
        planes = [replace(plane, span=(0, 255)) for plane in planes]
    elif (offset := find_offset(planes[:: len(planes) // 32 + 1])) is not None:
        planes = [in_window(plane, window, offset) for plane in planes]
    else:
        span = shared_range(planes)
        planes = [replace(plane, span=span) for plane in planes]
    return (replace(plane, as_ct=None) for plane in planes)
