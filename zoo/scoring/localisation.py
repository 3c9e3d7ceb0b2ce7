"""Heat maps against marked regions, on one grid whatever the method's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.contract.regions import MASK_SIZE, RegionSet, resample
from zoo.scoring.intervals import Draws
from zoo.scoring.ranking import areas, areas_over_folds
from zoo.scoring.resamples import Resamples, ratio
from zoo.scoring.thresholds import best_f1_thresholds

LOCALISATION_METRICS = ("f1", "auroc", "aupr", "jaccard", "mean_jaccard", "peak_inside")
_LEVELS = 256
"""Resamples rank the patches on this many levels. They give only the interval's width; the score is exact."""


@dataclass(frozen=True)
class Lesions:
    """Annotated images on the grid, (images, patches) each."""

    patches: np.ndarray
    """Whether one region covers more than half of the patch."""
    coverage: np.ndarray
    """The share of the patch's pixels that lie in any region."""
    centres: np.ndarray
    """Whether the patch's centre lies in a region."""

    @classmethod
    def on_grid(cls, regions: RegionSet, grid: int) -> Self:
        coverage = np.zeros((len(regions), grid * grid), np.float32)
        centres = np.zeros(coverage.shape, bool)
        middles = ((np.arange(grid) + 0.5) * MASK_SIZE / grid).astype(int)
        for index in np.flatnonzero(regions.marked).tolist():
            pixels = regions.planes(index, MASK_SIZE).max(axis=0)
            coverage[index] = resample(pixels, grid).ravel()
            centres[index] = pixels[np.ix_(middles, middles)].ravel() >= 0.5
        return cls(regions.patches(grid).reshape(coverage.shape), coverage, centres)

    def take(self, indices: np.ndarray) -> Self:
        return type(self)(self.patches[indices], self.coverage[indices], self.centres[indices])

    @property
    def marked(self) -> np.ndarray:
        return np.asarray(self.coverage.any(axis=1))


def flat_maps(maps: np.ndarray, grid: int) -> np.ndarray:
    """(images, height, width) to (images, patches) on the common grid."""
    on_grid = maps if maps.shape[1:] == (grid, grid) else resample(maps, grid)
    return on_grid.reshape(len(maps), grid * grid).astype(np.float64)


def map_threshold(patches: np.ndarray, maps: np.ndarray) -> float:
    """The threshold with the best patch F1 on these validation images; NaN if they have no lesion."""
    if not patches.any():
        return np.nan
    return float(best_f1_thresholds(patches.reshape(-1, 1).astype(np.int8), maps.reshape(-1, 1))[0])


def score_maps(
    lesions: Lesions,
    maps: np.ndarray,
    calls: np.ndarray,
    resamples: Resamples,
    folds: np.ndarray | None = None,
) -> dict[str, Draws]:
    """`calls` is 1 for the patches called lesion, and NaN for a map with no threshold."""
    marked, called = lesions.marked, calls.sum(axis=1)
    overlap = (calls * lesions.coverage).sum(axis=1, dtype=np.float64)
    union = called + lesions.coverage.sum(axis=1, dtype=np.float64) - overlap
    # A coarse map peaks on several patches at once, and a flat one on all: each gets an equal share.
    peaks = np.isclose(maps, maps.max(axis=1, keepdims=True), rtol=1e-6, atol=0)
    fractions = {
        "f1": (2 * (calls * lesions.patches).sum(axis=1), called + lesions.patches.sum(axis=1)),
        "jaccard": (overlap, union),
        "mean_jaccard": (np.where(marked, ratio(overlap, union), 0), marked),
        "peak_inside": ((peaks & lesions.centres).sum(axis=1) / peaks.sum(axis=1), marked),
    }
    values = {name: ratio(*map(resamples.sums, parts)) for name, parts in fractions.items()}
    values["auroc"], values["aupr"] = patch_areas(lesions.patches, maps, resamples, folds)
    patients = int(resamples.patients(marked))
    return {name: Draws(values[name], patients) for name in LOCALISATION_METRICS}


def patch_areas(
    patches: np.ndarray, maps: np.ndarray, resamples: Resamples, folds: np.ndarray | None = None
) -> np.ndarray:
    """Patch AU-ROC and AU-PR as (2, draws)."""
    images = np.repeat(np.arange(len(patches)), patches.shape[1])
    return areas_over_folds(patches.ravel(), maps.ravel(), images, resamples, folds, _coarsely_resampled)


def _coarsely_resampled(
    positive: np.ndarray, scores: np.ndarray, images: np.ndarray, resamples: Resamples
) -> np.ndarray:
    if positive.sum() <= _LEVELS:
        return areas(positive, scores, images, resamples)
    exact = areas(positive, scores, images, Resamples.draw(resamples.patient, 0))
    edges = np.quantile(scores[positive], np.arange(_LEVELS) / _LEVELS, method="lower")
    coarse = areas(positive, np.searchsorted(edges, scores, side="right"), images, resamples)
    return exact + (coarse - coarse[:, :1])
