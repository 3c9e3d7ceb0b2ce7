"""Pictures of patients, with heat maps and regions drawn. They belong in private folders only."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from zoo.report.markdown import one_line
from zoo.storage.files import replacing

TILE = 192
_GAP, _CAPTION = 4, 18
_REGION_COLOUR = (0, 255, 120)
_LUNG_COLOUR = (90, 90, 255)
_HEAT_OPACITY = 0.6


def overlay(
    image: np.ndarray,
    heatmap: np.ndarray | None = None,
    region: np.ndarray | None = None,
    size: int | None = None,
    lungs: np.ndarray | None = None,
) -> Image.Image:
    """A grey uint8 image under a heat map, red to yellow, and the green outline of a region.

    Both are in 0..1, on any grid over the whole image. The heat map is not rescaled, so a faint one stays
    faint. `size` stretches the picture to a square. `lungs` are outlined in blue.
    """
    picture = Image.fromarray(image)
    if size:
        picture = picture.resize((size, size), Image.Resampling.BICUBIC)
    picture = picture.convert("RGB")
    if heatmap is not None:
        heat = _stretched(heatmap, picture.size)
        green = heat.point(lambda level: max(0, 2 * level - 255))
        colour = Image.merge("RGB", [Image.new("L", heat.size, 255), green, Image.new("L", heat.size, 0)])
        picture.paste(colour, mask=heat.point(lambda level: round(level * _HEAT_OPACITY)))
    for area, line_colour in ((lungs, _LUNG_COLOUR), (region, _REGION_COLOUR)):
        if area is not None and area.any():
            # Half of its own peak, so that a lesion smaller than a cell is still drawn.
            inside = _stretched(area / area.max(), picture.size).point(lambda level: 255 * (level > 127))
            rim = ImageChops.subtract(inside.filter(ImageFilter.MaxFilter(3)), inside)
            picture.paste(line_colour, mask=rim)
    return picture


def write_sheet(target: Path, tiles: Sequence[Image.Image], captions: Sequence[str], columns: int) -> None:
    """Lay out tiles of `TILE` pixels in rows, each over its caption."""
    columns = min(columns, len(tiles))
    width, height = TILE + _GAP, TILE + _CAPTION + _GAP
    sheet = Image.new("RGB", (columns * width - _GAP, -(-len(tiles) // columns) * height - _GAP))
    font = ImageFont.load_default(13)
    for number, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        cell = Image.new("RGB", (TILE, TILE + _CAPTION))
        cell.paste(tile)
        ImageDraw.Draw(cell).text((2, TILE + 1), one_line(caption)[:40], fill="white", font=font)
        sheet.paste(cell, (number % columns * width, number // columns * height))
    with replacing(target) as draft:
        sheet.save(draft, quality=90, subsampling=0)


def _stretched(values: np.ndarray, size: tuple[int, int]) -> Image.Image:
    levels = np.rint(np.nan_to_num(values.astype(np.float32)).clip(0, 1) * 255).astype(np.uint8)
    return Image.fromarray(levels).resize(size, Image.Resampling.BILINEAR)
