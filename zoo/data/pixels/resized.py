"""A sample's files, decoded once and stretched to squares of every size that is wanted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash
from PIL import Image

from zoo.contract.regions import resample
from zoo.data.pixels.geometry import Turn
from zoo.data.pixels.pictures import read_mask
from zoo.data.pixels.reading import read_planes
from zoo.data.pixels.windows import Window

_SHARED_SIDE = 512
"""Sizes up to half of this start from one box-filtered copy that is at least this large."""


DETAILS = {
    "key": "<u8",
    "source_key": "<u8",
    "width": "<i4",
    "height": "<i4",
    "turn": "u1",
    "windowed": "?",
    "unoriented": "?",
    "container": "S16",
    "mode": "S16",
    "modality": "S16",
    "body_part": "S16",
    "view": "S8",
}
"""The fields of `ResizedImage` that are stored beside its pixels, with their NumPy types."""


@dataclass(frozen=True)
class ResizedImage:
    pixels: Mapping[int, np.ndarray]
    """By size: (slices, size, size) uint8."""
    width: int = 0
    height: int = 0
    """As boxes and masks have them: before `turn`."""
    key: int = 0
    source_key: int = 0
    turn: Turn = Turn.NONE
    windowed: bool = False
    unoriented: bool = False
    container: str = ""
    mode: str = ""
    modality: str = ""
    body_part: str = ""
    view: str = ""

    @property
    def slices(self) -> int:
        return len(next(iter(self.pixels.values())))

    def details(self) -> list[object]:
        values = (getattr(self, name) for name in DETAILS)
        return [value.encode("ascii", "replace") if isinstance(value, str) else value for value in values]


def resize_image(files: Sequence[Path], sizes: Sequence[int], window: Window) -> ResizedImage:
    shown, source = xxhash.xxh3_64(), xxhash.xxh3_64()
    slices = []
    for plane in read_planes(files, window):
        grey = plane.to_bytes()
        for content, values in ((shown, grey), (source, plane.values if plane.windowed else grey)):
            content.update(str(values.shape).encode())
            content.update(np.ascontiguousarray(values).data)
        slices.append(_stretch(grey, sizes))
    pixels = {size: np.stack(stack) for size, stack in zip(sizes, zip(*slices, strict=True), strict=True)}
    height, width = grey.shape[:: -1 if Turn.TRANSPOSE in plane.turn else 1]
    return ResizedImage(
        pixels,
        width,
        height,
        shown.intdigest(),
        source.intdigest(),
        plane.turn,
        plane.windowed,
        plane.unoriented,
        plane.container,
        plane.mode,
        *plane.exam,
    )


def resize_mask(files: Sequence[Path], sizes: Sequence[int]) -> ResizedImage:
    """How much of each cell is lesion. A mask with no lesion has no slice."""
    (path,), (size,) = files, sizes
    lesion = read_mask(path)
    height, width = lesion.shape
    if not lesion.any():
        return ResizedImage({size: np.zeros((0, size, size), np.uint8)}, width, height)
    covered = resample(lesion, size)[None]
    rounded = np.rint(covered * 255).astype(np.uint8)
    rounded.flat[covered.argmax()] = max(rounded.max(), 1)  # the smallest lesion is still one
    return ResizedImage({size: rounded}, width, height)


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
