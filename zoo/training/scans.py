"""How a method for images runs on scans: it trains on sampled slices, and its predictions are averaged."""

import numpy as np

from zoo.contract.examples import Inputs, Prediction


def spread_slices(inputs: Inputs, most: int, seed: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """(scan, position) pairs: a slice from each of `most` equal bands of each scan, or all of a short one.

    With a seed it is a random slice of the band, and otherwise the middle one.
    """
    counts = np.minimum(inputs.lengths, most).astype(np.int64)
    owners = np.repeat(np.arange(len(inputs)), counts)
    band = np.arange(len(owners)) - np.repeat(counts.cumsum() - counts, counts)
    first, end = (
        (band + step) * inputs.lengths[owners].astype(np.int64) // counts[owners] for step in (0, 1)
    )
    return owners, (first + end) // 2 if seed is None else np.random.default_rng(seed).integers(first, end)


def average_slices(slices: Prediction, owners: np.ndarray) -> Prediction:
    """Scores are averaged. A method that gives only decisions gets the share of its slices' votes."""
    values = slices.scores if slices.scores is not None else slices.decisions
    if values is None:
        return Prediction()
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    means = np.add.reduceat(values.astype(np.float64), starts) / np.bincount(owners)[:, None]
    return Prediction(means, slices.probabilities)
