"""Filters and warps on stacks of square images.

A side runs from -1 to 1. A *frame* is a 3 x 3 affine matrix that takes a point (down, across, 1) to its
place in an image.
"""

import math
from functools import cache

import numpy as np


def shrink(images: np.ndarray, size: int) -> np.ndarray:
    """Average uint8 images down to a size that divides theirs."""
    factor = images.shape[-1] // size
    rows = images.reshape(len(images), size, factor, -1).sum(axis=2, dtype=np.uint16)
    return np.divide(sum(rows[:, :, offset::factor] for offset in range(factor)), np.float32(factor**2))


def detail(images: np.ndarray, finest: float, coarsest: float, floor: float) -> np.ndarray:
    """What lies between two blurs, with the contrast evened out, so that no outline or letter dominates.

    Detail under `floor` of an image's mean energy is not amplified: it is mostly compression noise.
    """
    band = _blur(images, finest) - _blur(images, coarsest)
    energy = _blur(band * band, 1.25 * coarsest)
    rim = images.shape[-1] // 5  # The hard edges of padding lie there, and would set the mean.
    energy += floor * energy[:, rim:-rim, rim:-rim].mean(axis=(1, 2), keepdims=True) + 1e-3
    return band / np.sqrt(energy, out=energy)


@cache
def points(size: int, radius: float = 2) -> np.ndarray:
    """(3, pixels): the centres of a square's pixels, row by row, as far as `radius` from its middle."""
    centres = (np.arange(size, dtype=np.float32) + 0.5) * (2 / size) - 1
    down, across = (each.ravel() for each in np.meshgrid(centres, centres, indexing="ij"))
    return np.stack([down, across, np.ones_like(down)])[:, np.hypot(down, across) < radius]


@cache
def disc(size: int, radius: float) -> np.ndarray:
    """The flat indices of `points(size, radius)`."""
    return np.flatnonzero(np.hypot(*points(size)[:2]) < radius)


def sample(images: np.ndarray, frames: np.ndarray, at: np.ndarray) -> np.ndarray:
    """(images, points): each image where its frame puts these points, bilinearly. Edges are repeated."""
    size, flat = images.shape[-1], images.ravel()
    places = (frames[:, :2].astype(np.float32) * (size / 2)) @ at + (size - 1) / 2
    corners = np.floor(places.clip(0, size - 1.001, out=places))
    down, across = (places - corners).transpose(1, 0, 2)
    index = (corners[:, 0] * size + corners[:, 1]).astype(np.intp) + size**2 * np.arange(len(images))[:, None]
    top, bottom = flat.take(index), flat[size:].take(index)
    top += (flat[1:].take(index) - top) * across
    bottom += (flat[size + 1 :].take(index) - bottom) * across
    return top + (bottom - top) * down


def warp(images: np.ndarray, frames: np.ndarray) -> np.ndarray:
    return sample(images, frames, points(images.shape[-1])).reshape(images.shape)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each image or vector flattened and scaled to length one; zeros stay zeros."""
    flat = vectors.reshape(len(vectors), math.prod(vectors.shape[1:]))
    return flat / (np.sqrt(np.vecdot(flat, flat))[:, None] + 1e-6)


def _blur(images: np.ndarray, sigma: float) -> np.ndarray:
    size = images.shape[-1]
    gaussian = _gaussian(size, sigma)
    return gaussian @ (images.reshape(-1, size) @ gaussian.T).reshape(images.shape)


@cache
def _gaussian(size: int, sigma: float) -> np.ndarray:
    distances = np.subtract.outer(np.arange(size), np.arange(size)) / sigma
    # Cutting the tails keeps denormal numbers, which are very slow, out of the products.
    weights = np.exp(-(distances**2) / 2) * (abs(distances) < 4)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
