"""One image's lungs in another's chest. All arrays are (images, height, width), and masks are bool."""

import numpy as np
from PIL import Image, ImageFilter

FEATHER = 0.04
"""The width of the seam, as a share of the side."""


def swap_lungs(
    images: np.ndarray, masks: np.ndarray, chests: np.ndarray, chest_masks: np.ndarray
) -> np.ndarray:
    """The uint8 `chests`, each with the lungs of the matching uint8 image in place of its own.

    The paste goes through the union of the two masks, so that only the seam keeps any of the chest's lungs.
    """
    lungs = onto_chests(images, masks, chest_masks)
    unions = onto_chests(masks, masks, chest_masks) | chest_masks
    # Pillow's box is 2 x radius + 1 pixels wide.
    blur = ImageFilter.BoxBlur([max(0, FEATHER * side - 1) / 2 for side in chests.shape[:0:-1]])
    swapped = np.empty_like(chests)
    for index, (lung, union, chest) in enumerate(zip(lungs, unions, chests, strict=True)):
        opacity = Image.fromarray(union * np.uint8(255)).filter(blur)
        swapped[index] = Image.composite(Image.fromarray(lung), Image.fromarray(chest), opacity)
    return swapped


def onto_chests(maps: np.ndarray, masks: np.ndarray, chest_masks: np.ndarray) -> np.ndarray:
    """Shift and stretch `maps`, so that the box round each of `masks` lands on that of its chest's mask.

    The maps are uint8 or bool: images, or lung or lesion masks that must go where their image goes.
    """
    is_mask = maps.dtype == bool
    moved = np.empty(chest_masks.shape, np.uint8)
    size = chest_masks.shape[:0:-1]
    for index, (one, mask, chest_mask) in enumerate(zip(maps, masks, chest_masks, strict=True)):
        (corner, extent), (chest_corner, chest_extent) = _box(mask), _box(chest_mask)
        scale = extent / chest_extent
        start = corner - scale * chest_corner
        end = start + scale * size
        margin = 1 + int(max(0, *-start, *(end - one.shape[::-1])))
        padded = Image.fromarray(
            np.pad(one * np.uint8(255), margin) if is_mask else np.pad(one, margin, "edge")
        )
        moved[index] = padded.resize(size, Image.Resampling.BICUBIC, (*(start + margin), *(end + margin)))
    return moved > 127 if is_mask else moved


def _box(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its corner and its extent, each as x and y."""
    if not (box := Image.fromarray(mask).getbbox()):
        raise ValueError("An empty lung mask cannot be swapped. Leave out those that are not plausible.")
    return np.array(box[:2]), np.subtract(box[2:], box[:2])
