"""One row's heat maps against the marked regions, and against knowing only where lesions usually lie."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from zoo.harness.records import Run, SplitPredictions, TrialResult
from zoo.report.pooling import estimates, fold_numbers, mean_over_seeds
from zoo.report.row_result import RowResult
from zoo.scoring.comparisons import paired_gap
from zoo.scoring.intervals import Draws, over_seeds
from zoo.scoring.localisation import (
    LOCALISATION_METRICS,
    Lesions,
    flat_maps,
    map_threshold,
    patch_areas,
    score_maps,
)
from zoo.scoring.resamples import Resamples
from zoo.scoring.thresholds import decide


class MapScorer:
    """Scores heat maps on the annotated test images."""

    def __init__(self, run: Run) -> None:
        self._truth, self._roles, self._grid = run.truth, run.roles, run.options.grid
        self._images = np.flatnonzero((run.roles == "test").any(axis=0) & run.truth.regions.annotated)
        self._folds = fold_numbers(run.roles, self._images)

    def with_localisation(self, row: RowResult, seeds: Sequence[Sequence[TrialResult]]) -> RowResult:
        mapped = [folds for folds in seeds if all(f.test.prediction.heatmaps is not None for f in folds)]
        if not mapped or not self._lesions.marked.any():
            return row
        pooled = [self._pooled(folds) for folds in mapped]
        models = np.ones_like(self._folds) if row.record.pretrained else self._folds

        def over(images: np.ndarray) -> dict[str, Draws]:
            lesions, resamples = self._lesions.take(images), self._resamples.take(images)
            return mean_over_seeds(
                [
                    score_maps(lesions, maps[images], calls[images], resamples, models[images])
                    for maps, calls, _ in pooled
                ]
            )

        overall = over(np.arange(len(self._images)))
        members = zip(self._truth.classes, self._truth.labels[self._images].T == 1, strict=True)
        row = replace(
            row,
            localisation=estimates(overall, LOCALISATION_METRICS),
            localisation_per_class={
                name: estimates(over(np.flatnonzero(has)), LOCALISATION_METRICS)
                for name, has in members
                if self._lesions.marked[has].any()
            },
        )
        if not (aupr := overall["aupr"]).defined:
            return row
        if row.record.control or not self._positions.any(axis=1).all():
            return replace(row, patch_aupr_draws=aupr)
        guesses = (patch_areas(self._lesions.patches, each, self._resamples, models) for *_, each in pooled)
        position = over_seeds([Draws(areas[1], aupr.patients) for areas in guesses])
        return replace(row, patch_aupr_draws=aupr, gap_to_position=paired_gap(aupr, position))

    @cached_property
    def _lesions(self) -> Lesions:
        return Lesions.on_grid(self._truth.regions.take(self._images), self._grid)

    @cached_property
    def _resamples(self) -> Resamples:
        return Resamples.draw(self._truth.groups[self._images])

    @cached_property
    def _patches(self) -> np.ndarray:
        """(all samples, patches)."""
        return self._truth.regions.patches(self._grid).reshape(len(self._truth.labels), -1)

    @cached_property
    def _positions(self) -> np.ndarray:
        """(folds, patches): how many of the fold's training images have a lesion there."""
        return np.stack([self._patches[fold == "train"].sum(axis=0) for fold in self._roles])

    def _pooled(self, folds: Sequence[TrialResult]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row's maps, what they call lesion, and position's maps; each (images, patches)."""
        maps, calls, guesses = np.zeros((3, *self._lesions.patches.shape))
        for fold in folds:
            test, threshold = self._annotated(fold.test), np.nan
            if test.prediction.heatmap_probabilities:
                threshold = 0.5
            elif fold.val and fold.val.prediction.heatmaps is not None:
                val = self._annotated(fold.val)
                threshold = map_threshold(self._patches[val.indices], self._flat(val))
            at, position = np.searchsorted(self._images, test.indices), self._positions[fold.fold - 1]
            maps[at] = self._flat(test)
            calls[at] = decide(maps[at], threshold)
            guesses[at] = np.outer(self._belief_in_a_lesion(test, fold.fold, maps[at]), position)
        return maps, calls, guesses

    def _belief_in_a_lesion(self, part: SplitPredictions, fold: int, maps: np.ndarray) -> np.ndarray:
        """Maps are scaled by this. Unless position is too, they can beat it by classifying alone."""
        scores = part.prediction.scores
        if scores is None or not part.prediction.probabilities:
            return maps.max(axis=1) - maps.min(initial=0)
        marked = (self._roles[fold - 1] == "train") & self._truth.regions.marked
        lesion = scores[:, (self._truth.labels[marked] == 1).any(axis=0)]
        return lesion.max(axis=1, initial=0) if self._truth.multilabel else lesion.sum(axis=1)

    def _annotated(self, part: SplitPredictions) -> SplitPredictions:
        kept = np.flatnonzero(self._truth.regions.annotated[part.indices])
        return SplitPredictions(part.indices[kept], part.prediction.take(kept))

    def _flat(self, part: SplitPredictions) -> np.ndarray:
        assert part.prediction.heatmaps is not None
        return flat_maps(part.prediction.heatmaps, self._grid)
