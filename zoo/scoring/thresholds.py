"""Operating points. They are chosen on validation data, and then applied to other data."""

import numpy as np

from zoo.contract.examples import UNKNOWN

NEVER = float(np.finfo(np.float32).max)
"""A threshold that no score reaches, and that JSON can hold."""


def sweep(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores, descending, with the true and the false positives at or above each."""
    order = np.argsort(-scores)
    ordered = scores[order]
    last = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    true = positive[order].cumsum()[last]
    return ordered[last], true, last + 1 - true


def best_f1_thresholds(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each class, the threshold at which `score >= threshold` has the highest F1.

    It lies midway between two scores, so that rounding on another machine changes no decision. A class with
    no positive here gets 0.5 if its scores could be probabilities, and otherwise is never predicted.
    """
    thresholds = np.empty(labels.shape[1])
    for index, (truth, column) in enumerate(zip(labels.T, np.asarray(scores, np.float64).T, strict=True)):
        known = truth != UNKNOWN
        if not (truth == 1).any():
            thresholds[index] = 0.5 if ((column >= 0) & (column <= 1)).all() else NEVER
            continue
        steps, true, false = sweep(truth[known] == 1, column[known])
        best = int(np.argmax(true / (true + false + true[-1])))
        below = steps[min(best + 1, len(steps) - 1)]
        midway = (steps[best] + below) / 2
        thresholds[index] = midway if midway > below else steps[best]
    return thresholds


def specificity_thresholds(labels: np.ndarray, scores: np.ndarray, percent: int) -> np.ndarray:
    """For each class, the lowest threshold at which `score >= threshold` spares `percent` of the negatives.

    NaN for a class with no negative.
    """
    thresholds = np.full(labels.shape[1], np.nan)
    for index, (truth, column) in enumerate(zip(labels.T, np.asarray(scores, np.float64).T, strict=True)):
        negatives = np.sort(column[truth == 0])
        if len(negatives):
            spared = -(-len(negatives) * percent // 100)
            thresholds[index] = np.nextafter(negatives[spared - 1], np.inf)
    return thresholds


def decide(scores: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
    """1 or 0 for each score, and NaN where there is no threshold, so that what rests on it is undefined."""
    return np.where(np.isnan(thresholds), np.nan, scores >= np.asarray(thresholds)).astype(np.float32)
