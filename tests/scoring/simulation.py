"""Test sets with known true metrics: normal scores, shifted for positives and correlated within a patient."""

from dataclasses import dataclass, replace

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

    def with_other_difficulty(self, random):
        return replace(self, difficulty=random.normal(size=self.groups.max() + 1)[self.groups])

    def folds(self, count):
        """The patients of each label, dealt in turn."""
        order = np.unique(self.groups + self.positive * (self.groups.max() + 1), return_inverse=True)[1]
        return order % count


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


def draw_cohort(samples, patients, random):
    """Exactly so many samples and patients, half of whom are positive."""
    groups = np.r_[np.arange(patients), random.integers(patients, size=samples - patients)]
    return Patients(groups, groups % 2 == 1, random.normal(size=patients)[groups])


def true_average_precision(auroc, prevalence):
    recall = (np.arange(20_000) + 0.5) / 20_000
    false = norm.sf(shift(auroc) + norm.isf(recall))
    return np.mean(prevalence * recall / (prevalence * recall + (1 - prevalence) * false))
