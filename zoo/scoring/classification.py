"""Scores over labels, for each class and overall."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from zoo.contract.examples import UNKNOWN
from zoo.scoring.calibration import calibration_error, top_label
from zoo.scoring.intervals import Draws, average, patients_behind_mean
from zoo.scoring.ranking import areas_over_folds
from zoo.scoring.resamples import Resamples, ratio
from zoo.scoring.thresholds import best_f1_thresholds

AREAS = ("auroc", "aupr")
"""The metrics of scores. The other rankable ones count decisions."""
RANKABLE = (*AREAS, "accuracy", "balanced_accuracy", "f1", "jaccard", "mcc")
"""Metrics where higher is better, which need nothing but labels and predictions."""
SPECIFICITIES = (90, 95)
TOP = (2, 3, 5)
OPERATING = tuple(
    f"{rate}_at_{percent}" for percent in SPECIFICITIES for rate in ("sensitivity", "specificity")
)
DIAGNOSTIC = ("sensitivity", "specificity", "ppv", "npv")
"""The positive class's, and so only for two classes."""
METRICS = (*RANKABLE, "precision", *DIAGNOSTIC, *(f"top_{k}" for k in TOP), "ece", "brier", *OPERATING)
CLASS_METRICS = ("recall", "precision", "specificity", "f1", "jaccard", "auroc", "aupr", *OPERATING)


@dataclass(frozen=True)
class ScoredLabels:
    """What predictions are scored against."""

    values: np.ndarray
    """(samples, classes): 1, 0 or `UNKNOWN`."""
    multilabel: bool
    resamples: Resamples
    counted: tuple[int, ...] | None = None
    """The classes that enter averages; by default all."""
    positive: int | None = None
    """Of two classes, the one whose AU-PR, calibration and operating points stand for both."""
    folds: np.ndarray | None = None
    """(samples,) which fold's model predicted each. `None` if one model predicted all."""

    @property
    def patients(self) -> int:
        return self.resamples.counts.shape[1]

    def take(self, indices: np.ndarray) -> Self:
        folds = None if self.folds is None else self.folds[indices]
        return replace(self, values=self.values[indices], resamples=self.resamples.take(indices), folds=folds)


@dataclass(frozen=True)
class PooledPredictions:
    """One seed's predictions over its folds, (samples, classes) each. Any may be absent."""

    scores: np.ndarray | None = None
    decisions: np.ndarray | None = None
    probabilities: bool = False
    at_specificity: Mapping[int, np.ndarray] = field(default_factory=dict)
    """Decisions at the thresholds that gave each specificity on validation data."""

    def take(self, indices: np.ndarray) -> Self:
        return replace(
            self,
            scores=None if self.scores is None else self.scores[indices],
            decisions=None if self.decisions is None else self.decisions[indices],
            at_specificity={percent: calls[indices] for percent, calls in self.at_specificity.items()},
        )


@dataclass(frozen=True)
class Scores:
    """By the metric's name. One that the predictions cannot give is left out."""

    overall: Mapping[str, Draws]
    per_class: Mapping[str, Sequence[Draws]]


def score_labels(labels: ScoredLabels, predictions: PooledPredictions) -> Scores:
    scorer = _Scorer(labels)
    if predictions.decisions is not None:
        scorer.add_decisions(predictions.decisions.astype(bool))
    if predictions.scores is not None:
        scores = np.asarray(predictions.scores, np.float64)
        scorer.add_areas(scores)
        if not labels.multilabel:
            scorer.add_top(scores)
        if predictions.probabilities:
            scorer.add_calibration(scores)
    for percent, calls in predictions.at_specificity.items():
        scorer.add_operating_point(percent, calls)
    return Scores(scorer.overall, scorer.per_class)


def point_score(
    metric: str,
    labels: np.ndarray,
    scores: np.ndarray | None,
    decisions: np.ndarray | None,
    multilabel: bool,
    positive: int | None = None,
) -> float | None:
    """One of `RANKABLE`, with no interval. Absent decisions are the best that the scores allow."""
    if metric not in RANKABLE:
        raise ValueError(f"'{metric}' is not one of {', '.join(RANKABLE)}")
    if scores is not None and not np.isfinite(scores).all():
        return None
    scorer = _Scorer(
        ScoredLabels(labels, multilabel, Resamples.draw(np.arange(len(labels)), 0), positive=positive)
    )
    if metric in AREAS:
        if scores is not None:
            scorer.add_areas(np.asarray(scores, np.float64))
    elif decisions is not None:
        scorer.add_decisions(decisions.astype(bool))
    elif scores is not None and multilabel:
        scorer.add_decisions(scores >= best_f1_thresholds(labels, scores))
    elif scores is not None:
        scorer.add_decisions(scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1]))
    draws = scorer.overall.get(metric)
    return draws.value if draws and draws.defined else None


class _Scorer:
    """Collects the metrics that each kind of prediction gives."""

    def __init__(self, labels: ScoredLabels) -> None:
        self.labels, self.resamples = labels, labels.resamples
        self.overall: dict[str, Draws] = {}
        self.per_class: dict[str, list[Draws]] = {}
        self.present, self.absent = labels.values == 1, labels.values == 0
        self.known = labels.values != UNKNOWN
        self.labelled = self.known.any(axis=1) if labels.multilabel else self.present.any(axis=1)
        self.counted = list(range(labels.values.shape[1]) if labels.counted is None else labels.counted)
        self.headline = self.counted if labels.positive is None else [labels.positive]
        self.positives, self.negatives = self.resamples.sums(self.present), self.resamples.sums(self.absent)
        self.with_class = self.resamples.patients(self.present)
        self.without_class = self.resamples.patients(self.absent)
        self.rarer_side = np.minimum(self.with_class, self.without_class)
        self.everyone = int(self.resamples.patients(self.labelled))
        self.rarest = patients_behind_mean(self.rarer_side[self.counted]) or self.everyone

    def add_decisions(self, decisions: np.ndarray) -> None:
        true, false = (
            self.resamples.sums(decisions & self.present),
            self.resamples.sums(decisions & self.absent),
        )
        positives, negatives, called = self.positives, self.negatives, true + false
        recall, specificity = ratio(true, positives), ratio(negatives - false, negatives)
        with_call = self.resamples.patients(decisions & self.known)
        with_either = np.where(self.with_class > 0, self.with_class, with_call)
        self._by_class("recall", recall, self.with_class)
        self._by_class("specificity", specificity, self.without_class)
        for name, values, patients in (
            ("precision", ratio(true, called), with_call),
            ("f1", ratio(2 * true, positives + called), with_either),
            ("jaccard", ratio(true, positives + false), with_either),
        ):
            self._by_class(name, values, patients)
            self.overall[name] = self._macro(_zero_if_undefined(values, positives > 0))
        if self.labels.multilabel:
            total = positives + negatives
            accuracy = self._macro(ratio(true + negatives - false, total)).values
            self.overall["balanced_accuracy"] = self._macro((recall + specificity) / 2)
            spread = np.sqrt(positives * negatives * called * (total - called))
            by_label = ratio(true * total - positives * called, spread)
            mcc = self._macro(_zero_if_undefined(by_label, positives * negatives > 0)).values
        else:
            total, right = positives.sum(axis=0), true.sum(axis=0)
            accuracy = ratio(right, total)
            self.overall["balanced_accuracy"] = self._macro(recall)
            variety = total**2 - (positives**2).sum(axis=0)
            spread = np.sqrt((total**2 - (called**2).sum(axis=0)) * variety)
            mcc = ratio(right * total - (called * positives).sum(axis=0), spread)
            mcc = _zero_if_undefined(mcc, variety > 0)
        if (index := self.labels.positive) is not None:
            cleared = (negatives - false)[index]
            npv = ratio(cleared, cleared + (positives - true)[index])
            self.overall |= {
                "sensitivity": self.per_class["recall"][index],
                "specificity": self.per_class["specificity"][index],
                "ppv": self.per_class["precision"][index],
                "npv": Draws(npv, int(self.resamples.patients((~decisions & self.known)[:, index]))),
            }
        self.overall["accuracy"] = Draws(accuracy, self.everyone)
        self.overall["mcc"] = Draws(mcc, self.rarest, (-1, 1))

    def add_areas(self, scores: np.ndarray) -> None:
        both = []
        for index, known in enumerate(self.known.T):
            samples = np.flatnonzero(known)
            column = self.present[samples, index], scores[samples, index]
            both.append(areas_over_folds(*column, samples, self.resamples, self.labels.folds))
        for name, values in zip(AREAS, np.stack(both, axis=1), strict=True):
            self._by_class(name, values, self.rarer_side)
            self.overall[name] = self._macro(values)
        if self.labels.folds is not None and len(np.unique(self.labels.folds)) > 1:
            # Average precision is too high on a fold's few positives, and a mean over folds keeps that error.
            self.per_class["aupr"] = [replace(each, runs_high=True) for each in self.per_class["aupr"]]
            self.overall["aupr"] = replace(self.overall["aupr"], runs_high=True)
        if self.labels.positive is not None:
            self.overall["aupr"] = self.per_class["aupr"][self.labels.positive]

    def add_top(self, scores: np.ndarray) -> None:
        # Of tied classes the later one comes first, as in scikit-learn.
        ranked = np.take_along_axis(self.present, np.argsort(scores, axis=1, kind="stable")[:, ::-1], axis=1)
        for k in TOP:
            if k < scores.shape[1]:
                hits = self.resamples.sums(ranked[:, :k].sum(axis=1))
                self.overall[f"top_{k}"] = Draws(ratio(hits, self.positives.sum(axis=0)), self.everyone)

    def add_calibration(self, probabilities: np.ndarray) -> None:
        squares = self.resamples.sums((probabilities - self.present) ** 2 * self.known)
        brier = ratio(squares, self.positives + self.negatives)
        if self.labels.multilabel or self.labels.positive is not None:
            columns = [(self.present[:, at], probabilities[:, at], self.known[:, at]) for at in self.headline]
        else:
            columns = [(*top_label(self.labels.values, probabilities), self.labelled)]
        self.overall["ece"] = average([calibration_error(*each, self.resamples) for each in columns])
        if self.labels.multilabel or len(brier) == 2:
            self.overall["brier"] = Draws(self._macro(brier).values, self.everyone)
        else:
            self.overall["brier"] = Draws(np.nansum(brier, axis=0), self.everyone, (0, 2))

    def add_operating_point(self, percent: int, calls: np.ndarray) -> None:
        sensitivity = ratio(self.resamples.sums(calls * self.present), self.positives)
        specificity = 1 - ratio(self.resamples.sums(calls * self.absent), self.negatives)
        for name, values, patients in (
            (f"sensitivity_at_{percent}", sensitivity, self.with_class),
            (f"specificity_at_{percent}", specificity, self.without_class),
        ):
            self._by_class(name, values, patients)
            self.overall[name] = average([self.per_class[name][index] for index in self.headline])

    def _by_class(self, name: str, values: np.ndarray, patients: np.ndarray) -> None:
        self.per_class[name] = [Draws(row, int(k)) for row, k in zip(values, patients, strict=True)]

    def _macro(self, values: np.ndarray) -> Draws:
        return average([Draws(row, self.rarest) for row in values[self.counted]])


def _zero_if_undefined(values: np.ndarray, defined: np.ndarray) -> np.ndarray:
    """Only the labels say where a score is `defined`, so never predicting a class cannot raise a mean."""
    return np.where(defined, np.nan_to_num(values), np.nan)
