"""Many small pictures in few files: squares stacked in strips, of which the page shows one square each."""

import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.storage.files import build_once

ASSETS = "explore"
"""The folder beside the page."""

type Tiles = Callable[[np.ndarray], np.ndarray]
"""Gives these numbers' uint8 squares, so that only one strip is in memory at a time."""


@dataclass(frozen=True)
class Style:
    per_strip: int
    palette: bytes = b""
    """RGBA for each level, for a layer that lies over a picture. Without it, the strip is a grey JPEG."""
    margin: int = 0
    """Rows repeated above and below a square, lest a coarse one blur into its neighbours when enlarged."""


@dataclass(frozen=True)
class Strips:
    """Square `n` is number `n % per_strip` in the file `folder/{n // per_strip}.suffix`."""

    folder: str
    suffix: str
    count: int
    per_strip: int
    side: int
    margin: int


def write_strips(private: Path, name: str, count: int, side: int, tiles: Tiles, style: Style) -> Strips:
    """`name` must tell the content, for strips of that name are not written again."""
    suffix = "png" if style.palette else "jpg"

    def build(folder: Path) -> None:
        for number, start in enumerate(range(0, count, style.per_strip)):
            squares = tiles(np.arange(start, min(start + style.per_strip, count)))
            padded = np.pad(squares, ((0, 0), (style.margin, style.margin), (0, 0)), "edge")
            strip = Image.fromarray(padded.reshape(-1, side))
            if style.palette:
                strip.putpalette(style.palette, "RGBA")
            strip.save(folder / f"{number}.{suffix}", quality=80, compress_level=1)

    build_once(private / ASSETS / name, build)
    return Strips(f"{ASSETS}/{name}", suffix, count, style.per_strip, side, style.margin)


def remove_other_strips(private: Path, kept: Collection[Strips]) -> None:
    """Call it under the run's lock."""
    folders = {private / strips.folder for strips in kept}
    for path in list((private / ASSETS).glob("*")):
        if path.is_dir() and path not in folders:
            shutil.rmtree(path, ignore_errors=True)
        elif path.suffix == ".lock":
            path.unlink(missing_ok=True)
