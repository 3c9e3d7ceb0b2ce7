"""A sample's files, decoded once and stretched to squares of every size that is wanted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import xxhash
from PIL import Image

from zoo.contract.regions import resample
from zoo.data.pixels.pictures import read_mask
from zoo.data.pixels.planes import Exam
from zoo.data.pixels.reading import read_planes
from zoo.data.pixels.windows import Window

_SHARED_SIDE = 512
"""Sizes up to half of this start from one box-filtered copy that is at least this large."""


@dataclass(frozen=True)
class Squares:
    pixels: Mapping[int, np.ndarray]
    """By size: (slices, size, size) uint8."""
    width: int
    height: int
    key: int = 0
    source_key: int = 0
    container: str = ""
    mode: str = ""
    exam: Exam = field(default_factory=Exam)

    @property
    def slices(self) -> int:
        return len(next(iter(self.pixels.values())))


def image_squares(files: Sequence[Path], sizes: Sequence[int], window: Window) -> Squares:
    shown, source = xxhash.xxh3_64(), xxhash.xxh3_64()
    slices = []
    for plane in read_planes(files, window):
        grey = plane.to_bytes()
        for content, values in ((shown, grey), (source, plane.values if plane.windowed else grey)):
            content.update(str(values.shape).encode())
            content.update(np.ascontiguousarray(values).data)
        slices.append(_stretch(grey, sizes))
    pixels = {size: np.stack(stack) for size, stack in zip(sizes, zip(*slices, strict=True), strict=True)}
    height, width = grey.shape
    return Squares(
        pixels, width, height, shown.intdigest(), source.intdigest(), plane.container, plane.mode, plane.exam
    )


def mask_squares(files: Sequence[Path], sizes: Sequence[int]) -> Squares:
    """How much of each cell is lesion. A mask with no lesion has no slice."""
    (path,), (size,) = files, sizes
    lesion = read_mask(path)
    height, width = lesion.shape
    if not lesion.any():
        return Squares({size: np.zeros((0, size, size), np.uint8)}, width, height)
    covered = resample(lesion, size)[None]
    rounded = np.rint(covered * 255).astype(np.uint8)
    rounded.flat[covered.argmax()] = max(rounded.max(), 1)  # the smallest lesion is still one
    return Squares({size: rounded}, width, height)


def _stretch(grey: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """Each square depends on its own size alone, so a model sees the same pixels in any later run."""
    whole = Image.fromarray(grey)
    across, down = (max(1, side // _SHARED_SIDE) for side in whole.size)
    shared = whole.reduce((across, down)) if across * down > 1 else whole
    extent = (0, 0, whole.width / across, whole.height / down)
    return [
        np.asarray(
            shared.resize((size, size), Image.Resampling.BICUBIC, extent)
            if 2 * size <= _SHARED_SIDE
            else whole.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=2)
        )
        for size in sizes
    ]
