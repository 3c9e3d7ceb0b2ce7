"""Which pairs deserve a close look, and how one of each is turned against the other.

A thumbnail is expanded in circular harmonics. Turning it by an angle `a` multiplies those of order `m` by
`exp(i m a)`, a mirror conjugates them, and inversion negates them. So the products of one order's
coefficients with each other's conjugates survive all three, but for the sign of their imaginary parts.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Self

import numpy as np

from zoo.contract.progress import Progress
from zoo.data.copies.detail import points, unit, warp

_ORDERS, _RINGS = 16, 12
_KEPT_RINGS, _PAIRED_RINGS = 10, 8
"""The steadiest mixtures of rings are kept, and the very steadiest are multiplied in pairs."""
_DIMENSIONS = 64
_SHIFT, _ZOOM, _STRETCH = 0.03, 0.07, 0.045
"""Standard deviations of what crops, shears and an imperfect frame do to a thumbnail."""
_DISTORTIONS_EACH, _MOST_DISTORTIONS = 8, 3000
_RIDGE = 0.01
_ANGLES = 120
_QUERY_BLOCK = 256
SHORTLIST = 64


@dataclass(frozen=True)
class Describer:
    """Keeps the directions in which these images differ more from each other than from their distortions."""

    basis: np.ndarray
    """(pixels, orders * kept rings) complex."""
    centre: np.ndarray
    """The mean products: what all these images have in common."""
    projections: np.ndarray
    """(2, products, dimensions): for the real parts, which a mirror keeps, and the imaginary ones."""

    @classmethod
    def learn(cls, thumbnails: np.ndarray) -> Self:
        count = min(_DISTORTIONS_EACH * len(thumbnails), _MOST_DISTORTIONS)
        originals = thumbnails[np.arange(count) % len(thumbnails)].astype(np.float32)
        frames, turns = _distortions(count)
        distorted = _warp_all(originals, frames)
        rings = _ring_basis(thumbnails.shape[-1])
        both = (
            _expand(each, rings.reshape(len(rings), -1)).swapaxes(0, 1) for each in (originals, distorted)
        )
        before, after = (np.concatenate([each.real, each.imag], axis=1) for each in both)
        steady = _steady_directions(before, after, _KEPT_RINGS)
        basis = (rings.swapaxes(0, 1) @ steady).swapaxes(0, 1).reshape(len(rings), -1)
        # On square pixels a turn changes the products a little, and in the same way for every image. Unless
        # that is learnt too, the nearest neighbours of a turned copy are the other turned copies.
        turned = _warp_all(originals, frames @ turns)
        before, after = (_products(_expand(each, basis)) for each in (originals, turned))
        centre = after.mean(axis=1, keepdims=True)
        centre[1] = 0  # Mirror images are as likely as the images themselves.
        return cls(basis, centre, _steady_directions(before - centre, after - centre, _DIMENSIONS))

    def describe(self, thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (images, orders, kept rings) harmonics, and (images, 2, dimensions) that ignore the pose."""
        harmonics = _expand(thumbnails.astype(np.float32), self.basis)
        halves = ((_products(harmonics) - self.centre) @ self.projections).swapaxes(0, 1)
        return harmonics, unit(halves).reshape(halves.shape)


def _distortions(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Random frames that shift, zoom and shear, and as many that turn."""
    random = np.random.default_rng(0)
    zoom, stretch, shear = random.normal(0, [_ZOOM, _STRETCH, _STRETCH], (count, 3)).T
    down, across = random.normal(0, _SHIFT, (2, count))
    frames = np.array([[1 + zoom + stretch, shear, down], [shear, 1 + zoom - stretch, across]])
    return frames.transpose(2, 0, 1), _turns(random.uniform(-np.pi / 4, np.pi / 4, count))


def _turns(angles: np.ndarray) -> np.ndarray:
    frames = np.tile(np.eye(3, dtype=np.float32), (len(angles), 1, 1))
    frames[:, 0, 0], frames[:, 0, 1] = np.cos(angles), np.sin(angles)
    frames[:, 1, 0], frames[:, 1, 1] = -np.sin(angles), np.cos(angles)
    return frames


def _warp_all(images: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """A few at a time, which stay in the processor's cache."""
    return np.concatenate(
        [warp(images[at : at + 64], frames[at : at + 64]) for at in range(0, len(images), 64)]
    )


@cache
def _ring_basis(size: int) -> np.ndarray:
    """(pixels, orders, rings) complex, within the circle that no turn cuts."""
    down, across, _ = points(size)
    radius, angle = np.hypot(down, across)[:, None, None], np.arctan2(down, across)[:, None, None]
    orders, middles = np.arange(_ORDERS)[:, None], (np.arange(_RINGS) + 0.5) / _RINGS
    rings = np.exp(-(((radius - middles) * _RINGS) ** 2))
    resolved = (np.pi * radius * size / 2 > orders) & (radius < 1)  # Two pixels to a wave, or it aliases.
    return (rings * resolved * np.exp(1j * orders * angle) / np.sqrt(middles)).astype(np.complex64)


def _expand(thumbnails: np.ndarray, basis: np.ndarray) -> np.ndarray:
    coefficients = unit(thumbnails.reshape(len(thumbnails), -1) @ basis.view(np.float32))
    return coefficients.view(np.complex64).reshape(len(thumbnails), _ORDERS, -1)


def _products(harmonics: np.ndarray) -> np.ndarray:
    """(2, images, products): real parts, then imaginary ones."""
    leading = harmonics[:, :, -_PAIRED_RINGS:]
    # The low orders are the strongest, and would drown the rest.
    leading = leading / (np.linalg.norm(leading, axis=2, keepdims=True) + 1e-6) ** 0.75
    one, other = np.triu_indices(_PAIRED_RINGS)
    products = (leading[:, :, one] * leading[:, :, other].conj()).reshape(len(harmonics), -1)
    return np.stack([products.real, products.imag])


def _steady_directions(before: np.ndarray, after: np.ndarray, count: int) -> np.ndarray:
    """The leading generalised eigenvectors of spread against drift, steadiest last, for each stack."""
    spread, drift = _scatter(after), _scatter(after - before)
    whitening = np.linalg.inv(np.linalg.cholesky(drift)).mT
    ratios, directions = np.linalg.eigh(whitening.mT @ spread @ whitening)
    return (whitening @ directions[:, :, -count:] * ratios[:, None, -count:] ** -0.2).astype(np.float32)


def _scatter(rows: np.ndarray) -> np.ndarray:
    scatter = (rows.mT @ rows).astype(np.float64)
    typical = scatter.diagonal(axis1=1, axis2=2).mean(axis=1)[:, None, None]
    return scatter + (_RIDGE * typical + 1e-6) * np.eye(scatter.shape[-1])


def nearest(
    queries: np.ndarray, references: np.ndarray, barred: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest reference in each of `SHORTLIST` runs of them, and its similarity: -inf if it is barred.

    That finds about what sorting would, in one pass. `barred` is (queries, 2): the range of references that
    each may not match.
    """
    even, odd = np.ascontiguousarray(references.swapaxes(0, 1))
    matches = np.zeros((len(queries), SHORTLIST), int)
    similarities = np.full(matches.shape, -np.inf, np.float32)
    for top in range(0, len(queries), _QUERY_BLOCK):
        progress("Searching for copies", min(top + _QUERY_BLOCK, len(queries)), len(queries))
        rows = slice(top, top + _QUERY_BLOCK)
        starts, ends = barred[rows].T
        reach = starts.max() if ends.min() == len(references) else len(references)
        for run, (left, right) in enumerate(pairwise(np.arange(SHORTLIST + 1) * reach // SHORTLIST)):
            if left == right:
                continue
            block = queries[rows, 1] @ odd[left:right].T
            np.abs(block, out=block)
            block += queries[rows, 0] @ even[left:right].T
            if starts.min() < right and left < ends.max():
                columns = np.arange(left, right)
                block[(starts[:, None] <= columns) & (columns < ends[:, None])] = -np.inf
            best = block.argmax(axis=1)
            matches[rows, run], similarities[rows, run] = left + best, block[np.arange(len(best)), best]
    return matches, similarities


def best_poses(
    queries: np.ndarray, references: np.ndarray, matches: np.ndarray, similarities: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The `count` matches whose harmonics agree best with each query's, at their best angle.

    Returns (query, reference, the frame of the query within the reference, -1 if inverted and else 1).
    """
    theirs = references[matches].transpose(0, 2, 1, 3)
    agreement = theirs @ np.stack([queries.conj(), queries], axis=3)  # (queries, orders, matches, mirrored)
    agreement = np.ascontiguousarray(agreement.transpose(0, 2, 3, 1)).reshape(-1, _ORDERS)
    angles = np.arange(_ANGLES) * (2 * np.pi / _ANGLES)
    phases = np.arange(_ORDERS)[:, None] * angles
    waves = np.stack([np.cos(phases), np.sin(phases)], axis=1).reshape(-1, _ANGLES).astype(np.float32)
    curves = agreement.view(np.float32) @ waves
    turns = abs(curves).argmax(axis=1)
    peaks = curves[np.arange(len(curves)), turns].reshape(len(queries), -1)
    # The peak favours what all chests share, and the similarity what is this one's own.
    merits = abs(peaks) + similarities.repeat(2, axis=1)
    chosen = np.argsort(-merits, axis=1)[:, :count]
    query, rank = np.nonzero(np.take_along_axis(merits, chosen, axis=1) > -np.inf)
    chosen = chosen[query, rank]
    frames = _turns(angles[turns.reshape(peaks.shape)[query, chosen]])
    frames[chosen % 2 == 1, :, 0] *= -1
    return query, matches[query, chosen // 2], frames, np.sign(peaks[query, chosen])
