"""MetaImage and NRRD volumes, through SimpleITK, which is an extra because of its size."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from zoo.contract.errors import InputError
from zoo.data.pixels.formats import data_file, format_of, open_regular
from zoo.data.pixels.limits import Unreadable, check_size
from zoo.data.pixels.planes import Plane
from zoo.data.pixels.volumes import LPS_TO_RAS, orientation, upright_shape, volume_planes
from zoo.data.pixels.windows import Window

_CONTAINERS_AND_READERS = {"metaimage": ("MetaImage", "MetaImageIO"), "nrrd": ("NRRD", "NrrdImageIO")}


def read_itk_volume(path: Path, window: Window) -> Iterator[Plane]:
    container, reader = _read_header(path)
    slices, height, width = upright_shape(path, reader.GetSize(), _axes(reader))
    check_size(path, width, height, slices)
    if reader.GetNumberOfComponents() > 1:
        raise Unreadable(path, "volume that is not grey")
    stored = _library(path).GetArrayFromImage(reader.Execute()).T
    return volume_planes(stored, _axes(reader), container, window)


def count_slices(path: Path) -> int:
    _, reader = _read_header(path)
    return upright_shape(path, reader.GetSize(), _axes(reader))[0]


def _read_header(path: Path) -> tuple[str, Any]:
    container, image_io = _CONTAINERS_AND_READERS[str(format_of(path))]
    if voxels := data_file(path):
        if ".." in voxels.parts[len(path.parent.parts) :] or not voxels.is_relative_to(path.parent):
            raise Unreadable(path, "header whose voxels lie in another folder", "put the two side by side")
        if not voxels.exists():
            raise Unreadable(path, "header without its one file of voxels", f"{voxels.name} is not beside it")
        open_regular(voxels).close()
    reader = _library(path).ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return container, reader


def _axes(reader: Any) -> np.ndarray:
    count, directions = reader.GetDimension(), np.eye(3)
    directions[:count, :count] = np.reshape(reader.GetDirection(), (count, count))[:3, :3]
    return orientation(LPS_TO_RAS @ directions)


def _library(path: Path) -> Any:
    try:
        import SimpleITK
    except ModuleNotFoundError:
        raise InputError(
            f"{path} is a MetaImage or NRRD volume, which needs SimpleITK: pip install SimpleITK"
        ) from None
    return SimpleITK
