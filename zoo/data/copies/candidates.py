"""Which pairs deserve a close look: nearest neighbours by a description that ignores crops and mirrors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.contract.progress import Progress
from zoo.data.copies.detail import centres, unit, warp

_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS, _PAIRS = 3, 8, 120_000
"""Three neighbours find slight crops. Small data sets can afford more, which also find some deep ones."""
_LARGEST_CROP = 0.06
"""Of a side."""
_FREQUENCIES = 20
_DIMENSIONS = 64
_CROPS = 2000
_RIDGE = 0.05
_QUERY_BLOCK, _REFERENCE_BLOCK = 256, 2048
"""A block of similarities stays in the processor's cache."""


@dataclass(frozen=True)
class Describer:
    """Projects the half of a spectrum that a mirror keeps, and the half that it negates."""

    projections: np.ndarray
    """(2, coefficients, dimensions)."""

    @classmethod
    def learn(cls, thumbnails: np.ndarray) -> Self:
        """Keep the directions in which these images differ more from each other than from their crops."""
        random = np.random.default_rng(0)
        originals = thumbnails[np.arange(_CROPS) % len(thumbnails)].astype(np.float32)
        before, after = random.uniform(0, _LARGEST_CROP, (2, _CROPS, 2))
        frames = np.stack([before - after, -before - after], axis=2).reshape(_CROPS, 4)
        spectra, cropped = _spectra(originals), _spectra(warp(originals, frames))
        return cls(np.stack([_steady_directions(*half) for half in zip(spectra, cropped, strict=True)]))

    def describe(self, thumbnails: np.ndarray) -> np.ndarray:
        """(images, 2, dimensions), each image of length one."""
        halves = (_spectra(thumbnails.astype(np.float32)) @ self.projections).transpose(1, 0, 2)
        return unit(halves).reshape(halves.shape)


def _spectra(thumbnails: np.ndarray) -> np.ndarray:
    """Low DCT coefficients, (2, images, coefficients): even horizontal frequencies, then odd ones."""
    positions = (centres(thumbnails.shape[-1]) + 1) / 2
    taper = np.sqrt(np.sin(np.pi * positions))  # A crop changes the edges most.
    basis = (np.cos(np.pi * np.arange(_FREQUENCIES)[:, None] * positions) * taper).astype(np.float32)
    spectra = unit(basis @ thumbnails @ basis.T)
    return np.stack([spectra[:, 0::2], spectra[:, 1::2]])


def _steady_directions(spectra: np.ndarray, cropped: np.ndarray) -> np.ndarray:
    """The leading generalised eigenvectors of the images' spread against their crops' drift."""
    spread, drift = (_scatter(rows) for rows in (cropped, cropped - spectra))
    whitening = np.linalg.inv(np.linalg.cholesky(drift)).T
    ratios, directions = np.linalg.eigh(whitening.T @ spread @ whitening)
    weights = ratios[-_DIMENSIONS:] ** -0.25
    return (whitening @ directions[:, -_DIMENSIONS:] * weights).astype(np.float32)


def _scatter(rows: np.ndarray) -> np.ndarray:
    scatter = (rows.T @ rows).astype(np.float64)
    return scatter + (_RIDGE * scatter.diagonal().mean() + 1e-6) * np.eye(len(scatter))


def nearest(
    queries: np.ndarray, references: np.ndarray, barred: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each query's nearest references, as (query, reference, mirrored).

    `barred` is (queries, 2): the range of references that each may not match.
    """
    even, odd = np.ascontiguousarray(references.transpose(1, 0, 2))
    neighbours = np.clip(_PAIRS // len(queries), _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS)
    best = np.zeros((len(queries), neighbours), np.float32)
    matches = np.full(best.shape, -1)
    for top in range(0, len(queries), _QUERY_BLOCK):
        progress("Searching for copies", min(top + _QUERY_BLOCK, len(queries)), len(queries))
        rows = slice(top, top + _QUERY_BLOCK)
        starts, ends = barred[rows].T
        for left in range(0, len(references), _REFERENCE_BLOCK):
            right = min(left + _REFERENCE_BLOCK, len(references))
            if starts.max() <= left and right <= ends.min():
                continue
            block = queries[rows, 1] @ odd[left:right].T
            np.abs(block, out=block)
            block += queries[rows, 0] @ even[left:right].T
            if starts.min() < right and left < ends.max():
                columns = np.arange(left, right)
                block[(starts[:, None] <= columns) & (columns < ends[:, None])] = 0
            _keep_best(block, left, best[rows], matches[rows])
    query, rank = np.nonzero(matches >= 0)
    reference = matches[query, rank]
    return query, reference, np.vecdot(queries[query, 1], odd[reference]) < 0


def _keep_best(block: np.ndarray, left: int, best: np.ndarray, matches: np.ndarray) -> None:
    """Update each row's best in place. Few rows gain from a late block, so most are read only once."""
    rows = np.arange(len(block))
    while len(rows):
        columns, worst = block.argmax(axis=1), best[rows].argmin(axis=1)
        values = block[np.arange(len(rows)), columns]
        gains = values > best[rows, worst]
        rows, block, columns, worst = rows[gains], block[gains], columns[gains], worst[gains]
        best[rows, worst], matches[rows, worst] = values[gains], left + columns
        block[np.arange(len(rows)), columns] = 0
