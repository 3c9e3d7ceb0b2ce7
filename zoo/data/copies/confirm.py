"""Chests all look alike, so a pair is a copy only if, once aligned, it agrees in ever finer detail."""

from dataclasses import dataclass

import numpy as np

from zoo.contract.examples import Inputs
from zoo.data.copies.detail import centres, detail, shrink, unit, warp

_LARGEST_MOVE = 0.35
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

    def details(self, images: np.ndarray) -> np.ndarray:
        return detail(shrink(images, self.size), self.finest, self.coarsest, self.floor)


COARSE = Level(32, 0.7, 2.5, 0.1, (0.45, 0.65, 0.75, 0.8))
FINER = (Level(64, 0.6, 1.2, 0.03, (0.6, 0.76)), Level(128, 0.8, 1.3, 0.02, (0.7,)))


def thumbnails(images: np.ndarray) -> np.ndarray:
    """The coarse level's details, small enough to keep for every image."""
    return np.rint(COARSE.details(images) * _INT8_SCALE).clip(-127, 127).astype(np.int8)


def confirm(
    thumbnails: tuple[np.ndarray, np.ndarray], images: tuple[Inputs, Inputs], mirrored: np.ndarray
) -> np.ndarray:
    """For each pair, the correlation of its finest detail if it is a copy, and otherwise 0."""
    pairs, frames = np.arange(len(mirrored)), np.zeros((len(mirrored), 4), np.float32)
    likeness = np.zeros(len(mirrored), np.float32)
    for level in (COARSE, *FINER):
        if level is COARSE:
            fixed, moving = (side.astype(np.float32) for side in thumbnails)
        else:
            fixed, moving = (level.details(side.images(pairs)) for side in images)
        moving[mirrored[pairs]] = moving[mirrored[pairs], :, ::-1]
        alive, frames, correlations = align(fixed, moving, frames, level.least)
        if not len(pairs := pairs[alive]):
            break
    likeness[pairs] = correlations
    return likeness


def align(
    fixed: np.ndarray, moving: np.ndarray, frames: np.ndarray, least: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Refine frames by Gauss-Newton steps. Returns the pairs that last, their frames and correlations."""
    size = fixed.shape[-1]
    margin = size * 3 // 32  # What a crop may have cut from either image.
    inner = slice(margin, -margin)
    down = (fixed[:, margin + 1 : 1 - margin, inner] - fixed[:, margin - 1 : -1 - margin, inner]) * (size / 4)
    across = (fixed[:, inner, margin + 1 : 1 - margin] - fixed[:, inner, margin - 1 : -1 - margin]) * (
        size / 4
    )
    positions = centres(size, margin)
    # The slopes of the image against the frame's four numbers, and the image itself for a change of contrast.
    terms = np.stack([down, down * positions[:, None], across, across * positions, fixed[:, inner, inner]], 1)
    terms = terms.reshape(len(fixed), 5, -1)
    normal = terms @ terms.transpose(0, 2, 1) + 1e-3 * np.eye(5, dtype=np.float32)
    alive = np.arange(len(fixed))

    def project(frames: np.ndarray) -> np.ndarray:
        return terms @ unit(warp(moving, frames, margin))[:, :, None]

    products = project(frames)
    for needed in least:
        fit = np.linalg.solve(normal, products)[:, :, 0]
        step = fit[:, :4] / np.maximum(fit[:, 4:], 1e-6)
        frames = (frames - step.clip(-3 / size, 3 / size)).clip(-_LARGEST_MOVE, _LARGEST_MOVE)
        products = project(frames)
        correlations = products[:, 4, 0] / np.sqrt(normal[:, 4, 4])
        if not (good := correlations >= needed).all():
            alive, frames, correlations = alive[good], frames[good], correlations[good]
            moving, terms, normal, products = moving[good], terms[good], normal[good], products[good]
        if not len(alive):
            break
    return alive, frames, correlations
