"""From scores to decisions. Test labels never choose a threshold."""

from dataclasses import replace

import numpy as np

from zoo.contract.examples import Prediction
from zoo.harness.records import BoardOptions, GroundTruth, SplitPredictions, Swaps, TrialResult
from zoo.scoring.options import PositiveClass, positive_class
from zoo.scoring.thresholds import Threshold, choose_threshold


def decided(prediction: Prediction, thresholds: tuple[float, ...] | None = None) -> Prediction:
    """With decisions: the method's own, or else by multi-label thresholds, or else the highest score."""
    if (scores := prediction.scores) is None or prediction.decisions is not None:
        return prediction
    if thresholds is not None:
        return replace(prediction, decisions=scores >= np.array(thresholds))
    return replace(prediction, decisions=np.eye(scores.shape[1], dtype=bool)[scores.argmax(axis=1)])


def at_threshold(prediction: Prediction, positive: int, threshold: float | None) -> Prediction:
    """Of two classes, call `positive` from this score on. Without a threshold, the higher score wins."""
    if prediction.scores is None or threshold is None:
        return decided(replace(prediction, decisions=None))
    called = prediction.scores[:, positive] >= threshold
    return replace(prediction, decisions=called[:, None] == (np.arange(2) == positive))


def positive_of(truth: GroundTruth, options: BoardOptions) -> PositiveClass | None:
    return positive_class(truth.classes, truth.labels, truth.multilabel, options.positive)


def two_class_threshold(
    val: SplitPredictions, truth: GroundTruth, roles: np.ndarray, positive: int, rule: str
) -> Threshold:
    """`roles` are the fold's."""
    assert val.prediction.scores is not None
    labels, scores = truth.labels[:, positive], val.prediction.scores[:, positive]
    prevalence = float(labels[roles == "train"].mean())
    return choose_threshold(rule, labels[val.indices], scores, prevalence, val.prediction.probabilities)


def by_the_boards_rule(
    trial: TrialResult, truth: GroundTruth, roles: np.ndarray, options: BoardOptions
) -> TrialResult:
    """Decided afresh from the stored scores, so that another rule needs no training."""
    if trial.decisions_stand or not (positive := positive_of(truth, options)):
        return trial
    nothing, column = np.zeros(0, int), positive.index
    val = trial.val or SplitPredictions(nothing, trial.test.prediction.take(nothing))
    threshold = two_class_threshold(val, truth, roles, column, options.threshold)

    def again[Part: (SplitPredictions, Swaps)](part: Part) -> Part:
        return replace(part, prediction=at_threshold(part.prediction, column, threshold.value))

    return replace(
        trial,
        test=again(trial.test),
        val=trial.val and again(trial.val),
        external={name: again(part) for name, part in trial.external.items()},
        swaps=trial.swaps and again(trial.swaps),
        threshold=threshold.value,
        threshold_rule=threshold.rule,
    )
