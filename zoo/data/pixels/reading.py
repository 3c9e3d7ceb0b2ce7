"""A file, or the files of a scan, as planes. The cache and the public readers share this one way."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from zoo.data.pixels.formats import format_of
from zoo.data.pixels.limits import Unreadable, check_size, decoding
from zoo.data.pixels.pictures import read_picture
from zoo.data.pixels.planes import Plane
from zoo.data.pixels.windows import Window, parse_window


def read_image(path: str | Path, window: str = "lung") -> np.ndarray:
    """An upright float32 (height, width) image in 0..1 with bone bright. `window` applies to CT alone."""
    return next(read_planes([Path(path)], parse_window(window))).to_float()


def read_scan(path: str | Path, window: str = "lung") -> np.ndarray:
    return np.stack([plane.to_float() for plane in read_planes([Path(path)], parse_window(window))])


def read_planes(files: Sequence[Path], window: Window) -> Iterator[Plane]:
    check_size(files[0].parent, 1, 1, len(files))
    for path in files:
        with decoding(path):
            if format_of(path) != "image":
                raise Unreadable(path, "not an image, DICOM or NIfTI file")
            yield read_picture(path)
