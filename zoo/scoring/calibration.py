"""Whether probabilities mean what they say."""

import numpy as np

from zoo.scoring.resamples import Resamples, ratio

BINS = 10


def confidence_bins(chances: np.ndarray) -> np.ndarray:
    """Equal bins that hold their upper edge, as scikit-learn's `calibration_curve` has them."""
    return np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], chances)


def top_label(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each sample's likeliest class is right, and the chance given to it."""
    return labels[np.arange(len(labels)), scores.argmax(axis=1)] == 1, scores.max(axis=1)


def calibration_error(
    happened: np.ndarray, chances: np.ndarray, known: np.ndarray, resamples: Resamples
) -> np.ndarray:
    """ECE: the gap between chance and frequency in each bin, weighted by the bin's size."""
    gaps = np.zeros((len(chances), BINS))
    gaps[np.arange(len(chances)), confidence_bins(chances)] = (happened - chances) * known
    return ratio(np.abs(resamples.sums(gaps)).sum(axis=0), resamples.sums(known))


def reliability(happened: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each bin's mean chance, frequency and size."""
    bins = confidence_bins(chances)
    sizes = np.bincount(bins, minlength=BINS)
    chance, frequency = (ratio(np.bincount(bins, part, BINS), sizes) for part in (chances, happened))
    return chance, frequency, sizes
