"""The lesions of many samples, in the unit square that their images are stretched to."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

MASK_SIZE = 112
"""Grids of 7, 14, 16 and 28 divide it, so their cells' coverage is exact."""

MORE_THAN_HALF = 0.5 + 1e-5
"""The share of a patch that one region must cover; the margin keeps exactly half out despite rounding."""


def overlaps(starts: np.ndarray, ends: np.ndarray, cells: int) -> np.ndarray:
    """The share of each of `cells` equal cells of 0..1 that each interval covers: (intervals, cells)."""
    edges = np.arange(cells)
    covered = np.minimum(ends[:, None] * cells, edges + 1) - np.maximum(starts[:, None] * cells, edges)
    return covered.clip(0)


def resample(maps: np.ndarray, size: int) -> np.ndarray:
    """Bring (..., height, width) maps to (..., size, size) by exact area averaging."""
    down, across = (_area_weights(side, size) for side in maps.shape[-2:])
    return down.T @ maps.astype(np.float32) @ across


@lru_cache(8)
def _area_weights(side: int, size: int) -> np.ndarray:
    edges = np.arange(side + 1) / side
    return overlaps(edges[:-1], edges[1:], size).astype(np.float32)


@dataclass(frozen=True)
class RegionSet:
    annotated: np.ndarray
    """(samples,) bool. An annotated sample with no region is known to have none."""
    boxes: np.ndarray
    """(samples, most boxes, 4) as xmin, ymin, xmax, ymax in 0..1, padded with zeros."""
    mask_rows: np.ndarray
    """(samples,) rows of `masks`, or -1."""
    masks: np.ndarray
    """(rows, MASK_SIZE, MASK_SIZE) uint8: how much of each pixel is lesion, 0..255. No row is empty."""

    @classmethod
    def unannotated(cls, count: int) -> Self:
        no_masks = np.zeros((0, MASK_SIZE, MASK_SIZE), np.uint8)
        return cls(np.zeros(count, bool), np.zeros((count, 0, 4)), np.full(count, -1), no_masks)

    def __len__(self) -> int:
        return len(self.annotated)

    @property
    def marked(self) -> np.ndarray:
        """(samples,) bool: which have at least one region."""
        return (self.mask_rows >= 0) | self.boxes.any(axis=(1, 2))

    def take(self, indices: np.ndarray) -> Self:
        return replace(
            self,
            annotated=self.annotated[indices],
            boxes=self.boxes[indices],
            mask_rows=self.mask_rows[indices],
        )

    def planes(self, index: int, size: int) -> np.ndarray:
        """One sample's regions, a plane each, as the covered share of each cell: (regions, size, size)."""
        xmin, ymin, xmax, ymax = self.boxes[index][self.boxes[index].any(axis=1)].T
        planes = overlaps(ymin, ymax, size)[:, :, None] * overlaps(xmin, xmax, size)[:, None, :]
        if (row := self.mask_rows[index]) >= 0:
            planes = np.concatenate([planes, resample(self.masks[row][None], size) / 255])
        return planes.astype(np.float32)

    def union(self, index: int, size: int = MASK_SIZE) -> np.ndarray:
        """The share of each cell that lies in any of one sample's regions: (size, size)."""
        return resample(self.planes(index, MASK_SIZE).max(axis=0, initial=0), size)

    def patches(self, grid: int) -> np.ndarray:
        """Which patches one single region covers more than half of: (samples, grid, grid) bool."""
        patches = np.zeros((len(self), grid, grid), bool)
        for index in np.flatnonzero(self.marked).tolist():
            patches[index] = (self.planes(index, grid) > MORE_THAN_HALF).any(axis=0)
        return patches
