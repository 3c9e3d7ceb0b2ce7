"""The swap test: whether a row's answer follows an image's lungs, or the chest that they were put in."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from zoo.contract.regions import resample
from zoo.harness.records import GroundTruth, Swaps, TrialResult
from zoo.report.pooling import mean_over_seeds
from zoo.scoring.intervals import Draws
from zoo.scoring.resamples import Resamples, ratio

SWAP_METRICS = ("follows_lungs", "follows_chest", "swap_accuracy", "unswapped_accuracy", "heat_in_lungs")

type Fraction = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Samples, and what each adds to a numerator and to its denominator."""


class SwapScorer:
    """Patients are resampled by their lungs. `classes` are those whose swaps count; none means all."""

    def __init__(self, truth: GroundTruth, tested: np.ndarray, classes: Collection[str]) -> None:
        self._truth, self._tested = truth, tested
        named = {name.casefold() for name in classes}
        self._counts = np.array([not named or name.casefold() in named for name in truth.classes])

    def score(self, seeds: Sequence[Sequence[TrialResult]]) -> dict[str, Draws]:
        return mean_over_seeds([self._over_folds(folds) for folds in seeds])

    @cached_property
    def _resamples(self) -> Resamples:
        return Resamples.draw(self._truth.groups[self._tested])

    def _over_folds(self, folds: Sequence[TrialResult]) -> dict[str, Draws]:
        sums: dict[str, np.ndarray] = {}
        for fold in folds:
            fractions = self._decisions(fold, fold.swaps) | _heat(fold, fold.swaps) if fold.swaps else {}
            for name, (samples, *parts) in fractions.items():
                totals = sums.setdefault(name, np.zeros((len(self._tested), 2)))
                np.add.at(totals, np.searchsorted(self._tested, samples), np.column_stack(parts))
        return {
            name: Draws(ratio(*self._resamples.sums(totals)), int(self._resamples.patients(totals[:, 1] > 0)))
            for name, totals in sums.items()
        }

    def _decisions(self, fold: TrialResult, swaps: Swaps) -> dict[str, Fraction]:
        decisions, tested = swaps.prediction.decisions, fold.test.prediction.decisions
        if decisions is None or tested is None:
            return {}
        plain = tested[np.searchsorted(fold.test.indices, swaps.lungs)]
        lungs, chests = (self._truth.labels[each] == 1 for each in (swaps.lungs, swaps.chests))
        if self._truth.multilabel:
            about = np.arange(len(lungs)), swaps.label
            said, plain, lungs, chests = (each[about] for each in (decisions, plain, lungs, chests))
            counts = self._counts[swaps.label]
        else:
            said, plain, lungs, chests = (each.argmax(axis=1) for each in (decisions, plain, lungs, chests))
            counts = self._counts[lungs] & self._counts[chests]
        across, within = counts & (lungs != chests), counts & (lungs == chests)
        return {
            "follows_lungs": (swaps.lungs, across & (said == lungs), across),
            "follows_chest": (swaps.lungs, across & (said == chests), across),
            "swap_accuracy": (swaps.lungs, within & (said == lungs), within),
            # Classes take turns in the swaps, so the whole test set's accuracy would be no fair comparison.
            "unswapped_accuracy": (swaps.lungs, within & (plain == lungs), within),
        }


def _heat(fold: TrialResult, swaps: Swaps) -> dict[str, Fraction]:
    """Of the unswapped images, since only for these are the lung masks kept."""
    if (maps := fold.test.prediction.heatmaps) is None:
        return {}
    images, first = np.unique(swaps.lungs, return_index=True)
    heat = resample(maps[np.searchsorted(fold.test.indices, images)], swaps.masks.shape[-1])
    heat -= heat.min(initial=0)
    return {"heat_in_lungs": (images, (heat * swaps.masks[first]).sum(axis=(1, 2)), heat.sum(axis=(1, 2)))}
