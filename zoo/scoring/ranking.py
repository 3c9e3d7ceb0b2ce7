"""AU-ROC and average precision for every resample, from one sort."""

from collections.abc import Callable

import numpy as np

from zoo.scoring.resamples import Resamples, ratio


def areas(positive: np.ndarray, scores: np.ndarray, samples: np.ndarray, resamples: Resamples) -> np.ndarray:
    """AU-ROC and AU-PR as (2, draws), of items that belong to `samples`: labels, or an image's patches.

    Both are sums over the positives' scores, so the negatives between two of those are only counted.
    """
    if positive.all() or not positive.any():
        return np.full((2, resamples.draws), np.nan)
    steps = np.unique(-scores[positive])
    count = len(steps)
    step = np.searchsorted(steps, -scores)
    tied = ~positive & (steps[np.minimum(step, count - 1)] == -scores)
    # Bins: positives at each step; negatives first reached at each step, or never; the tied ones again.
    tied_steps, tie = np.unique(step[tied], return_inverse=True)
    bins = np.concatenate([np.where(positive, step, count + step), 2 * count + 1 + tie])
    owners = np.concatenate([samples, samples[tied]])
    blocks = []
    for weights in resamples.histograms(owners, bins, 2 * count + 1 + len(tied_steps)):
        found, missed, ties = np.split(weights, [count, 2 * count + 1])
        true, false = found.cumsum(axis=0), missed.cumsum(axis=0)
        positives, negatives = true[-1].astype(np.float64), false[-1]
        misordered = _dot(found, false[:-1]) - _dot(found[tied_steps], ties) / 2
        precision = np.divide(true, np.maximum(true + false[:-1], 1), dtype=np.float64)
        blocks.append(
            [1 - ratio(misordered, positives * negatives), ratio(_dot(found, precision), positives)]
        )
    return np.concatenate(blocks, axis=1)


def areas_over_folds(
    positive: np.ndarray,
    scores: np.ndarray,
    samples: np.ndarray,
    resamples: Resamples,
    folds: np.ndarray | None,
    within: Callable[[np.ndarray, np.ndarray, np.ndarray, Resamples], np.ndarray] = areas,
) -> np.ndarray:
    """The mean of the areas of the folds that have both outcomes. `folds` has each sample's.

    Each fold has a model of its own, and two models' scores are on different scales, so they are never
    ranked together.
    """
    if folds is None or len(np.unique(folds)) < 2:
        return within(positive, scores, samples, resamples)
    total, weights = np.zeros((2, resamples.draws)), np.zeros(resamples.draws)
    for fold in np.unique(folds):
        items = folds[samples] == fold
        sides = [np.bincount(samples[items & side], minlength=len(folds)) for side in (positive, ~positive)]
        pairs = resamples.sums(np.stack(sides, axis=1)).prod(axis=0)
        if pairs[0]:
            # In a resample a fold counts as often as its patients were drawn. With equal weights, a fold
            # with one positive patient would seem to add no noise at all.
            weight = pairs / pairs[0]
            total += weight * np.nan_to_num(within(positive[items], scores[items], samples[items], resamples))
            weights += weight
    return ratio(total, weights)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right, dtype=np.float64)
