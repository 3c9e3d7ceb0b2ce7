"""Chests all look alike, so a pair is a copy only if, once aligned, it agrees in ever finer detail."""

from dataclasses import dataclass

import numpy as np

from zoo.data.copies.detail import detail, disc, points, sample, shrink, unit, warp

_RADIUS = 0.85
"""Of the disc that is compared: what neither a turn nor a crop has cut from either image."""
_LARGEST_STEP = 1.5
"""In pixels."""
_INT8_SCALE = 24


@dataclass(frozen=True)
class Level:
    size: int
    finest: float
    coarsest: float
    """The band of detail, as two blurs in pixels."""
    floor: float
    least: tuple[float, ...]
    """The correlation that a pair needs after each step of alignment."""

    def details(self, images: np.ndarray, frames: np.ndarray) -> np.ndarray:
        small = shrink(images, self.size)
        if (moved := (frames != np.eye(3)).any(axis=(1, 2))).any():
            small[moved] = warp(small[moved], frames[moved])
        return detail(small, self.finest, self.coarsest, self.floor)

    def thumbnails(self, images: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The details, small enough to keep for every image."""
        return np.rint(self.details(images, frames) * _INT8_SCALE).clip(-127, 127).astype(np.int8)


OUTLINE = Level(16, 0.6, 1.5, 0.1, (0, 0.6, 0.8))
"""It tells few chests apart, but finds its way from as far off as a deep crop."""
COARSE = Level(32, 0.5, 1.0, 0.05, (0.6, 0.77))
FINER = (Level(64, 0.6, 1.2, 0.03, (0.76,)), Level(128, 0.8, 1.3, 0.02, (0.7,)))


def confirm(
    images: tuple[np.ndarray, np.ndarray], frames: tuple[np.ndarray, np.ndarray], signs: np.ndarray
) -> np.ndarray:
    """For each roughly aligned pair, the correlation of its finest detail if it is a copy, or else 0."""
    pairs, likeness = np.arange(len(signs)), np.zeros(len(signs), np.float32)
    fixed_frames, moving_frames = frames
    for level in FINER:
        fixed = level.details(images[0][pairs], fixed_frames[pairs])
        moving = level.details(images[1][pairs], moving_frames) * signs[pairs, None, None]
        unmoved = np.tile(np.eye(3, dtype=np.float32), (len(pairs), 1, 1))
        alive, corrections, correlations = align(fixed, moving, unmoved, level.least)
        moving_frames = moving_frames[alive] @ corrections
        if not len(pairs := pairs[alive]):
            break
    likeness[pairs] = correlations
    return likeness


def align(
    fixed: np.ndarray, moving: np.ndarray, frames: np.ndarray, least: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Refine frames by Gauss-Newton steps. Returns the pairs that last, their frames and correlations."""
    size, flat = fixed.shape[-1], fixed.reshape(-1, fixed.shape[-1] ** 2)
    inside, at = disc(size, _RADIUS), points(size, _RADIUS)
    # The slopes of the image against the frame's six numbers, and the image itself for a change of contrast.
    terms = np.empty((len(fixed), 7, len(inside)), np.float32)
    for row, stride in ((0, size), (3, 1)):
        slope = (flat.take(inside + stride, axis=1) - flat.take(inside - stride, axis=1)) * (size / 4)
        np.multiply(slope[:, None], at, out=terms[:, row : row + 3])
    terms[:, 6] = flat.take(inside, axis=1)
    normal = terms @ terms.mT + 1e-3 * np.eye(7, dtype=np.float32)
    alive = np.arange(len(fixed))

    def project(frames: np.ndarray) -> np.ndarray:
        return terms @ unit(sample(moving, frames, at))[:, :, None]

    products, largest = project(frames), _LARGEST_STEP * 2 / size
    for needed in least:
        fit = np.linalg.solve(normal, products)[:, :, 0]
        step = (fit[:, :6] / np.maximum(fit[:, 6:], 1e-6)).clip(-largest, largest)
        frames = frames - frames[:, :, :2] @ step.reshape(-1, 2, 3)
        products = project(frames)
        correlations = products[:, 6, 0] / np.sqrt(normal[:, 6, 6])
        if not (good := correlations >= needed).all():
            alive, frames, correlations = alive[good], frames[good], correlations[good]
            moving, terms, normal, products = moving[good], terms[good], normal[good], products[good]
        if not len(alive):
            break
    return alive, frames, correlations
