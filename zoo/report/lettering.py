"""Burned-in lettering near the edge of the images, which a thumbnail is too small to show."""

import numpy as np

MOST_IMAGES = 1000
_LEAST_DETAIL = 40
"""In grey levels at 128 pixels, which ribs and vessels seldom reach."""
_ROWS = ("top",) * 2 + ("",) * 4 + ("bottom",) * 2
_COLUMNS = ("left",) * 2 + ("",) * 4 + ("right",) * 2
"""What a reader would call each of 8 x 8 cells. The middle, which has no name, is left out."""


def strokes_by_cell(images: np.ndarray) -> dict[tuple[str, int, int], np.ndarray]:
    """By place, row and column: how many pixels of each image's cell are as finely detailed as letters."""
    detail = np.pad(images, ((0, 0), (1, 1), (1, 1)), mode="edge").astype(np.int16)
    # Curvature in both directions at once: an edge or a bone is smooth along its length, and gives none.
    strokes = np.abs(np.diff(np.diff(detail, 2, axis=1), 2, axis=2)) > _LEAST_DETAIL
    cells = len(_ROWS)
    counts = strokes.reshape(len(images), cells, -1, cells, images.shape[-1] // cells).sum(axis=(2, 4))
    return {
        (f"{height} {side}".strip(), row, column): counts[:, row, column]
        for row, height in enumerate(_ROWS)
        for column, side in enumerate(_COLUMNS)
        if height or side
    }
