"""One seed's folds joined into one prediction for each test sample, each with its own fold's thresholds."""

from collections.abc import Sequence

import numpy as np

from zoo.harness.records import GroundTruth, SplitPredictions, TrialResult
from zoo.scoring.classification import SPECIFICITIES, Answers
from zoo.scoring.localisation import flat_maps, map_threshold
from zoo.scoring.thresholds import decide, specificity_thresholds


def by_seed(trials: Sequence[TrialResult]) -> list[list[TrialResult]]:
    seeds = sorted({trial.seed for trial in trials})
    return [[trial for trial in trials if trial.seed == seed] for seed in seeds]


def answers_of(part: SplitPredictions, val: SplitPredictions | None, truth: GroundTruth) -> Answers:
    """`val` is the same model's validation part, and `truth` is that part's."""
    prediction, at_specificity = part.prediction, {}
    if prediction.scores is not None and val is not None and val.prediction.scores is not None:
        for percent in SPECIFICITIES:
            thresholds = specificity_thresholds(truth.labels[val.indices], val.prediction.scores, percent)
            at_specificity[percent] = decide(prediction.scores, thresholds)
    return Answers(prediction.scores, prediction.decisions, prediction.probabilities, at_specificity)


def pooled_answers(folds: Sequence[TrialResult], truth: GroundTruth, tested: np.ndarray) -> Answers:
    """Aligned with `tested`, the samples of all the test parts."""
    indices = np.concatenate([fold.test.indices for fold in folds])
    order = np.argsort(indices)
    if not np.array_equal(indices[order], tested):
        raise ValueError("A seed's folds must predict each test sample exactly once")
    parts = [answers_of(fold.test, fold.val, truth) for fold in folds]
    percents = set.intersection(*(set(part.at_specificity) for part in parts))
    return Answers(
        _joined([part.scores for part in parts]),
        _joined([part.decisions for part in parts]),
        all(part.probabilities for part in parts),
        {percent: np.concatenate([part.at_specificity[percent] for part in parts]) for percent in percents},
    ).take(order)


def pooled_maps(
    folds: Sequence[TrialResult], truth: GroundTruth, patches: np.ndarray, grid: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The annotated test images' maps, and what they call lesion. `patches` is aligned with `truth`."""
    indices, maps, calls = [], [], []
    for fold in folds:
        if not (test := _annotated_maps(fold.test, truth, grid)):
            return None
        threshold = np.nan
        if fold.test.prediction.heatmap_probabilities:
            threshold = 0.5
        elif fold.val and (val := _annotated_maps(fold.val, truth, grid)):
            threshold = map_threshold(patches[val[0]], val[1])
        indices.append(test[0])
        maps.append(test[1])
        calls.append(decide(test[1], threshold))
    order = np.argsort(np.concatenate(indices))
    return np.concatenate(maps)[order], np.concatenate(calls)[order]


def _annotated_maps(
    part: SplitPredictions, truth: GroundTruth, grid: int
) -> tuple[np.ndarray, np.ndarray] | None:
    if part.prediction.heatmaps is None:
        return None
    annotated = truth.regions.annotated[part.indices]
    return part.indices[annotated], flat_maps(part.prediction.heatmaps[annotated], grid)


def _joined(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if len(present) == len(parts) else None
