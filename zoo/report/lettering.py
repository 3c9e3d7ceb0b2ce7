"""Burned-in lettering near the edge of the images, which a thumbnail is too small to show."""

import numpy as np

MOST_IMAGES = 1000
_REACH = 3
"""Pixels at the audit's size, 128. A stroke or a line of small text is thinner than twice this."""
_LEAST_CONTRAST = 30
"""Grey levels by which a stroke outshines both of its sides. Ribs and vessels seldom do."""
_PLACES = ("top left", "top", "top right", "left", "", "right", "bottom left", "bottom", "bottom right")


def strokes_by_place(images: np.ndarray) -> dict[str, np.ndarray]:
    """For each corner and side of the outer quarter, how much thin and bright detail each image has there."""
    padded = np.pad(images, ((0, 0), (_REACH, _REACH), (_REACH, _REACH)), mode="edge").astype(np.int16)
    middle, before, after = slice(_REACH, -_REACH), slice(-2 * _REACH), slice(2 * _REACH, None)
    across = np.maximum(padded[:, middle, before], padded[:, middle, after])
    down = np.maximum(padded[:, before, middle], padded[:, after, middle])
    strokes = images - np.minimum(across, down) > _LEAST_CONTRAST
    side = images.shape[-1]
    bands = slice(side // 4), slice(side // 4, -side // 4), slice(-side // 4, None)
    counts = [strokes[:, rows, columns].sum(axis=(1, 2)) for rows in bands for columns in bands]
    return {place: count for place, count in zip(_PLACES, counts, strict=True) if place}
