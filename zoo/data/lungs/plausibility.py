"""Whether a mask could be a pair of lungs, seen from the front or in an axial slice."""

import numpy as np
from scipy import ndimage

_AREA = (0.04, 0.75)
"""As a share of the image."""
_LEAST_SIDE_SHARE = 0.15
"""Of the mask, on either side of the mediastinum. An effusion or a large heart may hide much of one lung."""
_LEAST_BOX_SHARE = 0.18
"""An infant's lungs are two thin crescents."""


def are_plausible(masks: np.ndarray) -> np.ndarray:
    """(masks,) bool, from (masks, height, width) bool. It judges the shape alone, not the fit to an image."""
    return np.array([_is_plausible(mask) for mask in masks], bool)


def _is_plausible(mask: np.ndarray) -> bool:
    if not _AREA[0] <= mask.mean() <= _AREA[1]:
        return False
    box = mask[ndimage.find_objects(mask.astype(np.uint8))[0]]
    height, width = box.shape
    areas = np.sort(np.bincount(ndimage.label(box)[0].ravel())[1:])
    if box.mean() < _LEAST_BOX_SHARE or areas[-2:].sum() < 0.9 * areas.sum() or not 0.35 < height / width < 2:
        return False
    heights = box.sum(axis=0)
    middle = width // 4 + int(heights[width // 4 : width - width // 4].argmin())
    return all(
        side.sum() >= _LEAST_SIDE_SHARE * areas.sum() and heights[middle] < 0.7 * side.max()
        for side in (heights[:middle], heights[middle:])
    )
