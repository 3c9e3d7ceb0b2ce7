"""Which slices are looked at, and how their outputs become a decision."""

import math

import numpy as np

DRAWS = 8
"""Slices in a training sample, and in a vote."""


def draw_slices(length: int, rng: np.random.Generator, sampling: str = "normal") -> np.ndarray:
    """The centre, and seven draws from a normal distribution over the central half of the scan.

    A draw that falls outside that half takes the centre.
    """
    if sampling == "uniform":
        return rng.integers(length, size=DRAWS)
    start = round(0.25 * length)
    width = round(0.75 * length) + 1 - start + 1
    mean = (width - 1) / 2
    offsets = np.trunc(rng.normal(mean, width / math.sqrt(12), DRAWS - 1) + 0.5)
    offsets = np.where((offsets >= 0) & (offsets <= width), offsets, math.floor(mean))
    return (start + np.append(offsets, math.floor(mean)).astype(int)).clip(0, length - 1)


def vote_on_signs(outputs: np.ndarray, tie_is_positive: bool) -> np.ndarray:
    """From (scans, votes, draws, outputs): a vote is the sign of its mean, and more than half must agree."""
    twice_positive = 2 * (outputs.mean(axis=2) > 0).sum(axis=1)
    return twice_positive >= outputs.shape[1] if tie_is_positive else twice_positive > outputs.shape[1]
