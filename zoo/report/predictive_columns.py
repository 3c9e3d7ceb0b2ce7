"""Columns that give a label away, such as a view or a source."""

from collections.abc import Mapping

import numpy as np

from zoo.scoring import point_score
from zoo.scoring.comparisons import chance_auroc_spread
from zoo.scoring.subgroups import as_numbers

LEAST_AUROC = 0.7
LEAST_Z = 4.0
"""Standard errors above chance: enough that no column of a wide table passes by luck."""
_MOST_SAMPLES = 10_000
_BINS = 10


def columns_that_predict_labels[Name](
    columns: Mapping[Name, np.ndarray], labels: np.ndarray, groups: np.ndarray
) -> list[tuple[Name, int, float]]:
    """(column, the class that it predicts best, AU-ROC), strongest first.

    Each half of the groups is scored by the class rates of the other half, so a column that merely
    identifies the patient predicts nothing.
    """
    random = np.random.default_rng(0)
    rows = random.permutation(len(labels))[:_MOST_SAMPLES]
    halves = random.integers(2, size=groups.max() + 1)[groups[rows]]
    labels, groups = labels[rows], groups[rows]
    needed = [_least_auroc(column, groups) for column in labels.T]
    found = []
    for name, column in columns.items():
        values = _categories(column[rows])
        aurocs = {
            number: auroc
            for number, least in enumerate(needed)
            if least <= 1 and values.any() and (auroc := _auroc(values, labels[:, number], halves)) >= least
        }
        if aurocs:
            best = max(aurocs, key=aurocs.__getitem__)
            found.append((name, best, aurocs[best]))
    return sorted(found, key=lambda entry: -entry[2])


def _least_auroc(labels: np.ndarray, groups: np.ndarray) -> float:
    present, absent = (len(np.unique(groups[labels == value])) for value in (1, 0))
    return max(LEAST_AUROC, 0.5 + LEAST_Z * chance_auroc_spread(present, absent))


def _categories(column: np.ndarray) -> np.ndarray:
    """Values as small ints. Numbers with many values, such as ages, go by decile."""
    values, codes = np.unique(column, return_inverse=True)
    if len(values) <= _BINS or (numbers := as_numbers(column)) is None:
        return codes
    known = np.isfinite(numbers)
    edges = np.quantile(numbers[known], np.arange(1, _BINS) / _BINS)
    return np.where(known, np.searchsorted(edges, numbers), _BINS)


def _auroc(values: np.ndarray, labels: np.ndarray, halves: np.ndarray) -> float:
    scores = np.zeros(len(values))
    for half in (0, 1):
        learnt = (halves != half) & (labels >= 0)
        seen, positive = (
            np.bincount(values[rows], minlength=values.max() + 1) for rows in (learnt, learnt & (labels == 1))
        )
        excess = (positive - seen * positive.sum() / max(seen.sum(), 1)) / (seen + 1)
        scores[halves == half] = excess[values[halves == half]]
    return point_score("auroc", labels[:, None], scores[:, None], None, True) or 0.0
