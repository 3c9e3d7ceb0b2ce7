"""Lungs in an axial CT slice, by rule: the outline of the air inside the body, filled."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

_SMALLEST_LUNG = 0.006
"""As a share of the slice. The trachea is smaller."""


def two_levels(image: np.ndarray) -> tuple[int, float]:
    """Otsu's threshold of a uint8 image, and the share of the variance that its two sides explain."""
    shares, levels = np.bincount(image.ravel(), minlength=256) / image.size, np.arange(256)
    below, moment = shares.cumsum(), (shares * levels).cumsum()
    explained = (moment[-1] * below - moment) ** 2 / (below * (1 - below)).clip(1e-9)
    return int(explained.argmax()), float(explained.max() / max(image.var(), 1e-9))


def ct_lungs(image: np.ndarray) -> np.ndarray:
    """Of a uint8 square, in any window."""
    air = _air_in_body(image)
    lungs = np.zeros_like(air)
    if not air.any():
        return lungs
    side = len(image)
    heights = ndimage.uniform_filter1d(air.sum(axis=0, dtype=float), side // 8)
    middle = 3 * side // 8 + int(heights[3 * side // 8 : 5 * side // 8].argmin())
    lungs[:, :middle] = _filled(air[:, :middle])
    lungs[:, middle:] = _filled(air[:, middle:][:, ::-1])[:, ::-1]
    return lungs


def _air_in_body(image: np.ndarray) -> np.ndarray:
    is_dark = image <= two_levels(image)[0]
    # The opening removes the table, lettering and a figure's frame.
    solids, count = ndimage.label(ndimage.grey_opening(~is_dark, 5))
    if not count:
        return np.zeros_like(is_dark)
    areas = np.bincount(solids.ravel())[1:]
    # A hull, because a tight crop cuts through the chest wall.
    body = _hull(np.isin(solids, 1 + np.flatnonzero(areas > areas.max() / 8)))
    pockets, _ = ndimage.label(is_dark)
    areas = np.bincount(pockets.ravel())
    y, x = np.ogrid[-1 : 1 : len(image) * 1j, -1 : 1 : len(image) * 1j]
    in_body, in_circle = (np.bincount(pockets.ravel(), part.ravel()) for part in (body, x**2 + y**2 < 1))
    # Where the body touches a figure's frame, the air in the corners lies within the hull too.
    is_lung = (in_body > 0.8 * areas) & (in_circle > 0.7 * areas) & (areas > _SMALLEST_LUNG * image.size)
    is_lung[0] = False
    return is_lung[pockets]


def _filled(air: np.ndarray) -> np.ndarray:
    """Of a lung with the chest wall on its left. That side is convex; the other bends round the heart."""
    if not air.any():
        return air
    reach = np.where(air, np.arange(air.shape[1]), -1).max(axis=1)
    reach = ndimage.grey_closing(reach, len(air) // 12)
    return _hull(air) & (np.arange(air.shape[1]) <= reach[:, None])


def _hull(mask: np.ndarray) -> np.ndarray:
    points = np.argwhere(mask & ~ndimage.binary_erosion(mask))[:, ::-1]
    # Three more points beside the first give even a line an area.
    points = np.concatenate([points, points[0] + [[0.1, 0], [0, 0.1], [0.1, 0.1]]])
    canvas = Image.new("1", mask.shape[::-1])
    ImageDraw.Draw(canvas).polygon(points[ConvexHull(points).vertices].ravel().tolist(), fill=1)
    return np.asarray(canvas)
