"""From a row's trials to one prediction for each test sample and seed, and from seeds to one score."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from zoo.harness.records import GroundTruth, SplitPredictions, TrialResult
from zoo.scoring.classification import SPECIFICITIES, PooledPredictions
from zoo.scoring.intervals import Draws, Estimate, estimate, over_seeds
from zoo.scoring.thresholds import decide, specificity_thresholds


def by_seed(trials: Sequence[TrialResult]) -> list[list[TrialResult]]:
    seeds = sorted({trial.seed for trial in trials})
    return [[trial for trial in trials if trial.seed == seed] for seed in seeds]


def fold_numbers(roles: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """The fold that tests each of these samples, from 1."""
    return (roles[:, tested] == "test").argmax(axis=0) + 1


def joined(
    parts: Sequence[SplitPredictions], vals: Sequence[SplitPredictions | None], truth: GroundTruth
) -> PooledPredictions:
    """The folds' `parts` end to end. Each takes its operating points from its validation part of `truth`."""
    scores, decisions = (
        [getattr(part.prediction, name) for part in parts] for name in ("scores", "decisions")
    )
    at_specificity: dict[int, list[np.ndarray]] = {percent: [] for percent in SPECIFICITIES}
    for test_scores, val in zip(scores, vals, strict=True):
        if test_scores is not None and val is not None and val.prediction.scores is not None:
            for percent, calls in at_specificity.items():
                thresholds = specificity_thresholds(truth.labels[val.indices], val.prediction.scores, percent)
                calls.append(decide(test_scores, thresholds))
    return PooledPredictions(
        _end_to_end(scores),
        _end_to_end(decisions),
        all(part.prediction.probabilities for part in parts),
        {key: np.concatenate(calls) for key, calls in at_specificity.items() if len(calls) == len(parts)},
    )


def pooled_predictions(
    folds: Sequence[TrialResult], truth: GroundTruth, tested: np.ndarray
) -> PooledPredictions:
    """Aligned with `tested`, the samples of all the test parts."""
    indices = np.concatenate([fold.test.indices for fold in folds])
    order = np.argsort(indices)
    if not np.array_equal(indices[order], tested):
        raise ValueError("A seed's folds must predict each test sample exactly once")
    return joined([fold.test for fold in folds], [fold.val for fold in folds], truth).take(order)


def mean_over_seeds(seeds: Sequence[Mapping[str, Draws]]) -> dict[str, Draws]:
    names = {name for seed in seeds for name in seed}
    return {name: over_seeds([seed[name] for seed in seeds if name in seed]) for name in names}


def estimates(draws: Mapping[str, Draws], names: Iterable[str]) -> dict[str, Estimate]:
    return {name: estimate(draws[name]) if name in draws else Estimate() for name in names}


def _end_to_end(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if len(present) == len(parts) else None
