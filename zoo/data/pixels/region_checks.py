"""Boxes and masks, checked against their images."""

from collections.abc import Sequence

import numpy as np

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import Regions
from zoo.data.pixels.geometry import Turn

OVERHANG = 0.05
"""How far past an edge, as a share of the side, a box may be drawn. It is cut there."""
_ASPECT_TOLERANCE = 1.05


def unit_boxes(names: Sequence[str], regions: Sequence[Regions | None], images: np.ndarray) -> np.ndarray:
    """(samples, most boxes, 4), padded with zeros and turned as the `images`, a store's entries, were."""
    boxes = np.zeros((len(regions), max((len(one.boxes) for one in regions if one), default=0), 4))
    faults = []
    for index, one in enumerate(regions):
        if not one or not one.boxes:
            continue
        width, height = one.frame or (int(images["width"][index]), int(images["height"][index]))
        for number, box in enumerate(one.boxes):
            unit = (box.xmin / width, box.ymin / height, box.xmax / width, box.ymax / height)
            boxes[index, number] = Turn(int(images["turn"][index])).box(*unit)
            if fault := _fault(unit, in_pixels=bool(one.frame) or max(box) > 1):
                corners = f"({box.xmin:g}, {box.ymin:g}) to ({box.xmax:g}, {box.ymax:g})"
                faults.append(f"{names[index]} ({width} x {height}): the box from {corners} {fault}")
    if faults:
        raise InputError(
            f"{len(faults):,} box(es) do not fit their images:{listing(faults)}\n"
            "Give boxes in pixels of the upright image as it is on disk, and check that the columns' names "
            "say what they hold: x,y,width,height or xmin,ymin,xmax,ymax."
        )
    return boxes.clip(0, 1)


def check_masks(names: Sequence[str], images: np.ndarray, masks: np.ndarray) -> None:
    """Both are a store's entries."""
    has_mask = np.flatnonzero(masks["fingerprint"])
    image, mask = (one["width"][has_mask] / one["height"][has_mask] for one in (images, masks))
    faults = [
        f"{names[index]}: the image is {images['width'][index]} x {images['height'][index]}, "
        f"its mask {masks['width'][index]} x {masks['height'][index]}"
        for index in has_mask[differ_in_shape(image, mask)]
    ]
    if faults:
        raise InputError(
            f"{len(faults):,} mask(s) differ in shape from their images:{listing(faults)}\n"
            "Check that each is the right file, and neither turned nor cropped."
        )


def differ_in_shape(image: np.ndarray, mask: np.ndarray | float) -> np.ndarray:
    """Each is width over height. A mask may be a resized copy, and either may be squashed to a square."""
    return (np.maximum(image / mask, mask / image) > _ASPECT_TOLERANCE) & (image != 1) & (mask != 1)


def _fault(unit: tuple[float, float, float, float], in_pixels: bool) -> str | None:
    xmin, ymin, xmax, ymax = unit
    if not (xmin < xmax and ymin < ymax):
        return "has no area"
    if min(unit) < -OVERHANG or max(unit) > 1 + OVERHANG or max(xmin, ymin) >= 1 or min(xmax, ymax) <= 0:
        return "reaches outside it"
    return None if in_pixels else "is in fractions of the image, not in pixels"
