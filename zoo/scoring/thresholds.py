"""Operating points. They are chosen on validation data, and then applied to other data."""

import math
from dataclasses import dataclass

import numpy as np

from zoo.contract.errors import InputError
from zoo.contract.examples import UNKNOWN

NEVER = float(np.finfo(np.float32).max)
"""A threshold that no score reaches, and that JSON can hold."""
FEWEST_TO_CHOOSE = 20
"""Validation samples of each class. With fewer, the best threshold on them is mostly noise."""


@dataclass(frozen=True)
class Threshold:
    value: float | None
    """The positive class is called where its score is at least this. `None`: take the higher score."""
    rule: str
    """How it was chosen, in words that follow "Threshold: "."""


def check_threshold_rule(rule: str) -> None:
    """Raise `InputError` unless `choose_threshold` knows the rule."""
    _parsed(rule)


def choose_threshold(
    rule: str, labels: np.ndarray, scores: np.ndarray, prevalence: float, probabilities: bool
) -> Threshold:
    """For two classes. `labels` and `scores` are the positive class's, on validation data.

    `prevalence` is that class's share of the training data. For calibrated probabilities it is the very cut
    that Youden's rule estimates, so it stands in when the validation data is too thin.
    """
    name, number = _parsed(rule)
    if name == "fixed":
        return Threshold(number, "fixed by the user")
    known = labels != UNKNOWN
    positive = labels[known] == 1
    positives, negatives = np.count_nonzero(positive), np.count_nonzero(~positive)
    if probabilities and min(positives, negatives) < FEWEST_TO_CHOOSE and 0 < prevalence < 1:
        why = f"validation has under {FEWEST_TO_CHOOSE} samples of a class"
        return Threshold(float(prevalence), f"the training prevalence, as {why}")
    if not (positives and negatives):
        return Threshold(None, "the higher score, as validation lacks a class")
    steps, true, false = sweep(positive, np.asarray(scores, np.float64)[known])
    match name:
        case "youden":
            best = np.argmax(true * negatives - false * positives)
            words = "the highest sensitivity + specificity (Youden)"
        case "f1":
            best, words = np.argmax(true / (true + false + positives)), "the highest F1"
        case "sensitivity":
            best, words = np.argmax(100 * true >= number * positives), f"{number:g}% sensitivity"
        case _:
            best = np.sum(100 * (negatives - false) >= number * negatives) - 1
            words = f"{number:g}% specificity"
    return Threshold(_just_below(steps, int(best)), f"{words} on validation data")


def _parsed(rule: str) -> tuple[str, float]:
    name, _, amount = (part.strip() for part in rule.lower().partition("="))
    if name in ("youden", "f1") and not amount:
        return name, math.nan
    try:
        number = float(amount.removesuffix("%") if name in ("sensitivity", "specificity") else rule)
    except ValueError:
        number = math.nan
    if not amount and math.isfinite(number):
        return "fixed", number
    if 1 < number <= 100:
        return name, number
    raise InputError(
        f"--threshold cannot be '{rule}'. Give youden, f1, a target in percent such as sensitivity=90 or "
        "specificity=95, or a fixed score such as 0.5."
    )


def _just_below(steps: np.ndarray, last: int) -> float:
    """A threshold that calls the descending `steps` up to `last`, or none of them for -1.

    It lies midway between two scores, so that rounding on another machine changes no decision.
    """
    if last < 0:
        return NEVER
    below = steps[min(last + 1, len(steps) - 1)]
    midway = (steps[last] + below) / 2
    return float(midway if midway > below else steps[last])


def sweep(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores, descending, with the true and the false positives at or above each."""
    order = np.argsort(-scores)
    ordered = scores[order]
    last = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    true = positive[order].cumsum()[last]
    return ordered[last], true, last + 1 - true


def best_f1_thresholds(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each class, the threshold at which `score >= threshold` has the highest F1.

    A class with no positive here gets 0.5 if its scores could be probabilities, and otherwise is never
    predicted.
    """
    thresholds = np.empty(labels.shape[1])
    for index, (truth, column) in enumerate(zip(labels.T, np.asarray(scores, np.float64).T, strict=True)):
        known = truth != UNKNOWN
        if not (truth == 1).any():
            thresholds[index] = 0.5 if ((column >= 0) & (column <= 1)).all() else NEVER
            continue
        steps, true, false = sweep(truth[known] == 1, column[known])
        thresholds[index] = _just_below(steps, int(np.argmax(true / (true + false + true[-1]))))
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
