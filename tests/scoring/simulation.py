"""Test sets with known true metrics: normal scores, shifted for positives and correlated within a patient."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm


@dataclass(frozen=True)
class Patients:
    groups: np.ndarray
    positive: np.ndarray
    difficulty: np.ndarray
    """Half of the scores' variance. A patient's samples share it, and so do all methods."""

    def scores(self, auroc, random):
        noise = (self.difficulty + random.normal(size=len(self.groups))) / np.sqrt(2)
        return shift(auroc) * (self.positive - 0.5) + noise


def shift(auroc):
    return np.sqrt(2) * norm.ppf(auroc)


def draw_patients(samples, positives, random):
    """One to four samples a patient, all with one label.

    Patients are drawn at random, so `positives` is an expectation. Ten or fewer is exact, lest there be none.
    """
    visits = np.repeat(np.arange(samples), random.integers(1, 5, samples))[:samples]
    if positives <= 10:
        positive = np.arange(samples) < positives
    else:
        positive = (random.random(samples) < positives / samples)[visits]
    groups = 2 * visits + positive
    return Patients(groups, positive, random.normal(size=2 * samples)[groups])


def true_average_precision(auroc, prevalence):
    recall = (np.arange(20_000) + 0.5) / 20_000
    false = norm.sf(shift(auroc) + norm.isf(recall))
    return np.mean(prevalence * recall / (prevalence * recall + (1 - prevalence) * false))
