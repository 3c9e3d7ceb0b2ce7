"""Filters and warps on stacks of square images. Each acts on rows and columns apart, as matrix products."""

from functools import cache

import numpy as np

_STEPS = 32
"""Positions between two pixels that a warp tells apart."""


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
    energy += floor * energy.mean(axis=(1, 2), keepdims=True) + 1e-3
    return band / np.sqrt(energy, out=energy)


def centres(size: int, margin: int = 0) -> np.ndarray:
    """Pixel centres on a side that runs from -1 to 1."""
    return (np.arange(margin, size - margin, dtype=np.float32) + 0.5) * (2 / size) - 1


def warp(images: np.ndarray, frames: np.ndarray, margin: int = 0) -> np.ndarray:
    """Sample each image at `zoom * centre + shift`, leaving out `margin` pixels on each side.

    `frames` is (images, 4): the vertical shift and zoom less one, then the horizontal ones.
    """
    size = images.shape[-1]
    positions = frames[:, 0::2, None] + (1 + frames[:, 1::2, None]) * centres(size, margin)
    steps = np.rint(((positions + 1) * (size / 2) - 0.5).clip(0, size - 1) * _STEPS).astype(np.intp)
    weights = _interpolation(size)
    return weights[steps[:, 0]] @ images @ weights[steps[:, 1]].transpose(0, 2, 1)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each image or vector flattened and scaled to length one; zeros stay zeros."""
    flat = vectors.reshape(len(vectors), -1)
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


@cache
def _interpolation(size: int) -> np.ndarray:
    """Catmull-Rom weights of a row's pixels, for every step along it."""
    x = abs(np.subtract.outer(np.arange((size - 1) * _STEPS + 1) / _STEPS, np.arange(size)))
    weights = np.select([x < 1, x < 2], [(1.5 * x - 2.5) * x**2 + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2])
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
