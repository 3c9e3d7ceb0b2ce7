"""All that can be said of one row without looking at the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from zoo.harness.records import External, Run, TrialResult
from zoo.report.options import column_named, positive_class
from zoo.report.pooling import answers_of, by_seed, pooled_answers, pooled_maps
from zoo.scoring.classification import CLASS_METRICS, METRICS, RANKABLE, Answers, Labels, score_labels
from zoo.scoring.comparisons import drop
from zoo.scoring.intervals import Draws, Estimate, average, estimate, over_seeds
from zoo.scoring.localisation import LOCALISATION_METRICS, Lesions, score_maps
from zoo.scoring.resamples import Resamples
from zoo.scoring.subgroups import Subgroup, may_be_ids, subgroups

Metrics = Mapping[str, Estimate]
"""By the metric's name. Every name is there; one that is undefined has the value `None`."""


@dataclass(frozen=True)
class ExternalScores:
    """All over the classes that both sets have."""

    metrics: Metrics
    internal: Metrics
    drop: Metrics


@dataclass(frozen=True)
class RowScores:
    metrics: Metrics
    per_class: Mapping[str, Metrics]
    localisation: Metrics | None = None
    localisation_per_class: Mapping[str, Metrics] = field(default_factory=dict)
    subgroups: Mapping[str, Mapping[str, Metrics]] = field(default_factory=dict)
    """By column, then by value."""
    external: Mapping[str, ExternalScores] = field(default_factory=dict)
    draws: Mapping[str, Draws] = field(default_factory=dict, repr=False, compare=False)
    """The resamples of the defined rankable metrics, to compare rows with."""
    answers: Answers = field(default_factory=Answers, repr=False, compare=False)
    """The first seed's test predictions, to draw curves from."""


class RowScorer:
    """Scores a run's rows on the same resamples, each once."""

    def __init__(self, run: Run) -> None:
        self.run, self.truth = replace(run, rows=()), run.truth
        self.tested = np.flatnonzero((run.roles == "test").any(axis=0))
        self.positive = positive_class(self.truth.classes, self.truth.multilabel, run.options.positive)
        self.labels = Labels(
            self.truth.labels[self.tested],
            self.truth.multilabel,
            Resamples.draw(self.truth.groups[self.tested]),
            positive=None if self.positive is None else self.truth.classes.index(self.positive),
        )
        self.annotated = np.flatnonzero(self.truth.regions.annotated[self.tested])
        """Positions among the tested."""
        columns = (column_named(name, self.truth.columns) for name in run.options.by)
        self.subgroups = {name: self._subgroups(name) for name in columns}
        self._scored: dict[tuple[int, ...], tuple[Sequence[TrialResult], RowScores]] = {}
        self._external_resamples: dict[tuple[str, bytes], Resamples] = {}

    def serves(self, run: Run) -> bool:
        return (
            run.truth is self.truth
            and (run.options, run.knows_every_patient) == (self.run.options, self.run.knows_every_patient)
            and list(map(id, run.externals)) == list(map(id, self.run.externals))
            and np.array_equal(run.roles, self.run.roles)
        )

    def score(self, trials: Sequence[TrialResult]) -> RowScores:
        # The trials are kept beside their scores, so that no other object can take their ids.
        key = tuple(map(id, trials))
        if key not in self._scored:
            self._scored[key] = trials, self._score(by_seed(trials))
        return self._scored[key][1]

    def _score(self, seeds: list[list[TrialResult]]) -> RowScores:
        answers = [pooled_answers(folds, self.truth, self.tested) for folds in seeds]
        scores = [score_labels(self.labels, each) for each in answers]
        overall = _over_seeds([each.overall for each in scores])
        per_class = {}
        for index, name in enumerate(self.truth.classes):
            mine = [{metric: draws[index] for metric, draws in each.per_class.items()} for each in scores]
            estimates = _estimates(_over_seeds(mine), CLASS_METRICS)
            per_class[name] = {"accuracy": estimates["recall"], **estimates}
        return RowScores(
            _estimates(overall, METRICS),
            per_class,
            *self._localisation(seeds),
            subgroups={
                column: {group.name: self._within(group, answers) for group in groups}
                for column, groups in self.subgroups.items()
            },
            external={
                external.truth.name: self._external(external, seeds, answers)
                for external in self.run.externals
                if seeds and all(external.truth.name in fold.external for folds in seeds for fold in folds)
            },
            draws={name: overall[name] for name in RANKABLE if name in overall and overall[name].defined},
            answers=answers[0] if answers else Answers(),
        )

    def _subgroups(self, name: str) -> list[Subgroup]:
        column = self.truth.columns[name]
        name_none = not self.run.knows_every_patient and may_be_ids(name, column)
        return subgroups(column[self.tested], self.truth.groups[self.tested], name_none=name_none)

    def _within(self, group: Subgroup, answers: Sequence[Answers]) -> Metrics:
        if not group.scorable:
            return _estimates({}, METRICS)
        return _estimates(_on_subset(self.labels, answers, group.members), METRICS)

    @cached_property
    def _lesions(self) -> Lesions:
        return Lesions.on_grid(self.truth.regions.take(self.tested[self.annotated]), self.run.options.grid)

    @cached_property
    def _validation_patches(self) -> np.ndarray:
        """(all samples, patches), filled in only for validation images."""
        grid, validated = self.run.options.grid, np.flatnonzero((self.run.roles == "val").any(axis=0))
        patches = np.zeros((len(self.truth.labels), grid, grid), bool)
        patches[validated] = self.truth.regions.take(validated).patches(grid)
        return patches.reshape(len(patches), -1)

    def _localisation(self, seeds: list[list[TrialResult]]) -> tuple[Metrics | None, dict[str, Metrics]]:
        mapped = any(fold.test.prediction.heatmaps is not None for folds in seeds for fold in folds)
        if not mapped or not self._lesions.marked.any():
            return None, {}
        grid = self.run.options.grid
        pooled = [pooled_maps(folds, self.truth, self._validation_patches, grid) for folds in seeds]
        if not (maps := [each for each in pooled if each]):
            return None, {}

        def over(images: np.ndarray) -> Metrics:
            lesions, resamples = (
                self._lesions.take(images),
                self.labels.resamples.take(self.annotated[images]),
            )
            draws = [score_maps(lesions, values[images], calls[images], resamples) for values, calls in maps]
            return _estimates(_over_seeds(draws), LOCALISATION_METRICS)

        members = zip(self.truth.classes, self.labels.values[self.annotated].T == 1, strict=True)
        by_class = {
            name: over(np.flatnonzero(has)) for name, has in members if self._lesions.marked[has].any()
        }
        return over(np.arange(len(self.annotated))), by_class

    def _external(
        self, external: External, seeds: list[list[TrialResult]], answers: Sequence[Answers]
    ) -> ExternalScores:
        shared = tuple(index for index, name in enumerate(self.truth.classes) if name in external.shared)
        multilabel = self.truth.multilabel or external.truth.multilabel
        home = replace(self.labels, counted=shared, multilabel=multilabel)
        indices = seeds[0][0].external[external.truth.name].indices
        key = external.truth.name, indices.tobytes()
        if key not in self._external_resamples:
            self._external_resamples[key] = Resamples.draw(external.truth.groups[indices], seed=1)
        away = replace(home, values=external.truth.labels[indices], resamples=self._external_resamples[key])
        members, inside, outside = _in_counted_classes(away), {}, {}
        if len(members):
            inside = _on_subset(home, answers, _in_counted_classes(home))
            away, by_seeds = away.take(members), []
            for folds in seeds:
                # Every fold's model sees all of the external set, so their scores are averaged, not pooled.
                parts = (
                    answers_of(fold.external[external.truth.name], fold.val, self.truth) for fold in folds
                )
                scores = [score_labels(away, part.take(members)).overall for part in parts]
                by_seeds.append({name: average([each[name] for each in scores]) for name in scores[0]})
            outside = _over_seeds(by_seeds)
        drops = {name: drop(inside[name], outside[name]) for name in inside.keys() & outside.keys()}
        return ExternalScores(
            _estimates(outside, METRICS),
            _estimates(inside, METRICS),
            {name: drops.get(name, Estimate()) for name in RANKABLE},
        )


def _in_counted_classes(labels: Labels) -> np.ndarray:
    counted = labels.values[:, list(labels.counted or ())]
    return np.flatnonzero((counted >= (0 if labels.multilabel else 1)).any(axis=1))


def _on_subset(labels: Labels, answers: Sequence[Answers], members: np.ndarray) -> dict[str, Draws]:
    labels = labels.take(members)
    return _over_seeds([score_labels(labels, each.take(members)).overall for each in answers])


def _over_seeds(seeds: Sequence[Mapping[str, Draws]]) -> dict[str, Draws]:
    names = {name for seed in seeds for name in seed}
    return {name: over_seeds([seed[name] for seed in seeds if name in seed]) for name in names}


def _estimates(draws: Mapping[str, Draws], names: Sequence[str]) -> dict[str, Estimate]:
    return {name: estimate(draws[name]) if name in draws else Estimate() for name in names}
