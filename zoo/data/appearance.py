"""Three descriptions of how an image looks as a whole, none of which depends on brightness or contrast.

Saved models hold statistics of them, so a change to what they give must raise `familiar.VERSION`.
"""

from typing import NamedTuple

import numpy as np

from zoo.data.copies.detail import shrink, warp
from zoo.data.copies.framing import frames_of

_SIZE, _CELLS = 64, 8
_DECILES = np.arange(0.05, 1, 0.1)
_BATCH = 32


class Appearance(NamedTuple):
    """Each is (images, features)."""

    layout: np.ndarray
    """The mean rank of the grey in each of 8 x 8 cells."""
    greys: np.ndarray
    """The quantiles of the middle part. CT has two humps, air and tissue, where an X-ray has a slope."""
    outlines: np.ndarray
    """The mean direction of the edges in each cell."""


def appearance_of(images: np.ndarray) -> Appearance:
    """Of 128 px uint8 images, without their padding."""
    batches = [_describe(images[start : start + _BATCH]) for start in range(0, len(images), _BATCH)]
    return Appearance(*(np.concatenate(part, dtype=float) for part in zip(*batches, strict=True)))


def _describe(images: np.ndarray) -> Appearance:
    owners, frames = frames_of(images)
    frames = frames[owners.searchsorted(np.arange(len(images)), "right") - 1]
    frames[:, 0, 1] = frames[:, 1, 0] = 0
    small = warp(shrink(images, _SIZE), frames)

    coarse = _cells(small, _SIZE // 2)
    # Equal greys share a rank, or a flat area would get a slope from the order of its pixels.
    ranks = np.array(
        [np.sort(row).searchsorted(row) + np.sort(row).searchsorted(row, "right") for row in coarse.round()]
    )
    layout = _cells(_standardised(ranks).reshape(len(images), _SIZE // 2, -1), _CELLS)

    rim = _SIZE // 8
    middle = _standardised(small[:, rim:-rim, rim:-rim].reshape(len(images), -1))
    greys = np.sort(middle)[:, (_DECILES * middle.shape[1]).astype(int)]

    down, across = np.gradient(small, axis=(1, 2))
    length = np.hypot(down, across) + 0.5  # Half a grey level, so that rounding has no direction.
    down, across = down / length, across / length
    directions = (down, across, down**2 - across**2, 2 * down * across)
    return Appearance(layout, greys, np.hstack([_cells(each, _CELLS) for each in directions]))


def _cells(images: np.ndarray, count: int) -> np.ndarray:
    side = images.shape[-1] // count
    averaging = np.eye(count, dtype=np.float32).repeat(side, axis=1) / side
    return (averaging @ images @ averaging.T).reshape(len(images), -1)


def _standardised(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + 0.5)
