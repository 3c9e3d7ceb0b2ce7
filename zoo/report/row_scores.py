"""All that can be said of one row without looking at the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from zoo.contract.examples import UNKNOWN
from zoo.harness.records import External, Row, Run, TrialResult
from zoo.report.map_scores import MapScorer
from zoo.report.pooling import by_seed, estimates, fold_numbers, joined, mean_over_seeds, pooled_predictions
from zoo.report.row_result import ExternalScores, Metrics, RowResult
from zoo.report.swap_scores import SWAP_METRICS, SwapScorer
from zoo.report.units import Units
from zoo.scoring.calibration import RISK_METRICS, score_risks
from zoo.scoring.classification import (
    AREAS,
    CLASS_METRICS,
    DIAGNOSTIC,
    METRICS,
    RANKABLE,
    PooledPredictions,
    ScoredLabels,
    Scores,
    score_labels,
)
from zoo.scoring.comparisons import drop, is_nearly_perfect
from zoo.scoring.intervals import Draws, Estimate, estimate
from zoo.scoring.options import RANK_BY, column_named, positive_class
from zoo.scoring.resamples import Resamples
from zoo.scoring.subgroups import Subgroup, banded, may_be_ids, subgroups

_OVER_CLASSES = ("balanced_accuracy", "f1", "jaccard", "precision")


class RowScorer:
    """Scores a run's rows on the same resamples, each once."""

    def __init__(self, run: Run) -> None:
        self.run, options = replace(run, rows=()), run.options
        self.positive = positive_class(
            run.truth.classes, run.truth.labels, run.truth.multilabel, options.positive
        )
        self._units = Units(run.truth, options.score_by, run.roles)
        self._external_units = {
            each.truth.name: Units(each.truth, options.score_by) for each in run.externals
        }
        self._truth, roles = self._units.truth, run.roles[:, self._units.first]
        self._tested = np.flatnonzero((roles == "test").any(axis=0))
        self.labels = ScoredLabels(
            self._truth.labels[self._tested],
            self._truth.multilabel,
            Resamples.draw(self._truth.groups[self._tested]),
            positive=self.positive.index if self.positive else None,
            folds=fold_numbers(roles, self._tested) if len(roles) > 1 else None,
        )
        columns = (column_named(name, run.truth.columns) for name in options.by)
        self.subgroups = {name: self._subgroups(name) for name in columns}
        self._maps = MapScorer(run)
        samples = np.flatnonzero((run.roles == "test").any(axis=0))
        self._swaps = SwapScorer(run.truth, samples, options.swap_classes)
        self._scored: dict[tuple[int, ...], RowResult] = {}
        self._external_resamples: dict[tuple[str, bytes], Resamples] = {}

    def serves(self, run: Run) -> bool:
        return (
            run.truth is self.run.truth
            and (run.options, run.knows_every_patient) == (self.run.options, self.run.knows_every_patient)
            and list(map(id, run.externals)) == list(map(id, self.run.externals))
            and np.array_equal(run.roles, self.run.roles)
        )

    def score(self, row: Row) -> RowResult:
        # A result holds on to its trials, so no other object can take their ids.
        key = tuple(map(id, row.trials))
        if key not in self._scored:
            self._scored[key] = self._maps.with_localisation(self._score(row), by_seed(row.trials))
        return replace(self._scored[key], record=row)

    def _score(self, row: Row) -> RowResult:
        seeds = by_seed(list(map(self._by_unit, row.trials)))
        predictions = [pooled_predictions(folds, self._truth, self._tested) for folds in seeds]
        # A received model is the same in every fold, so its scores are all on one scale.
        labels = replace(self.labels, folds=None) if row.pretrained else self.labels
        scores = [score_labels(labels, each) for each in predictions]
        overall = _overall(scores) | self._swaps.score(by_seed(row.trials))
        within = {
            column: {group.name: self._within(labels, group, predictions) for group in groups}
            for column, groups in self.subgroups.items()
        }
        return RowResult(
            record=row,
            metrics=estimates(overall, (*METRICS, *SWAP_METRICS)),
            per_class={
                name: self._class_metrics(index, scores, predictions)
                for index, name in enumerate(self._truth.classes)
            },
            per_fold=self._per_fold(predictions),
            subgroups={
                column: {name: estimates(_overall(each), METRICS) for name, each in groups.items()}
                for column, groups in within.items()
            },
            subgroups_per_class={
                column: {name: self._class_rates(each) for name, each in groups.items()}
                for column, groups in within.items()
            },
            external={
                external.truth.name: self._external(labels, external, seeds, predictions)
                for external in self.run.externals
                if seeds and all(external.truth.name in fold.external for folds in seeds for fold in folds)
            },
            above_chance=self._is_above_chance(overall),
            draws=self._comparable(overall, predictions),
            predictions=predictions[0] if predictions else PooledPredictions(),
        )

    def _by_unit(self, trial: TrialResult) -> TrialResult:
        positive, units = self.labels.positive, self._external_units
        return replace(
            trial,
            test=self._units.merged(trial.test, positive),
            val=trial.val and self._units.merged(trial.val, positive),
            external={
                name: units[name].merged(part, positive)
                for name, part in trial.external.items()
                if name in units
            },
        )

    def _class_metrics(
        self, index: int, scores: Sequence[Scores], predictions: Sequence[PooledPredictions]
    ) -> Metrics:
        risks = [
            score_risks(self.labels.values[:, index], each.scores[:, index], self.labels.resamples)
            for each in predictions
            if each.scores is not None and each.probabilities
        ]
        metrics = estimates(
            _of_class(scores, index) | mean_over_seeds(risks), (*CLASS_METRICS, *RISK_METRICS)
        )
        return {"accuracy": metrics["recall"], **metrics}

    def _class_rates(self, scores: Sequence[Scores]) -> dict[str, Metrics]:
        return {
            name: estimates(_of_class(scores, index), ("recall", "specificity"))
            for index, name in enumerate(self._truth.classes)
        }

    def _per_fold(self, predictions: Sequence[PooledPredictions]) -> dict[int, Metrics]:
        if (folds := self.labels.folds) is None or not predictions:
            return {}
        return {
            fold: estimates(
                _overall(_scores_of_part(self.labels, predictions, np.flatnonzero(folds == fold))),
                (*RANKABLE, *DIAGNOSTIC),
            )
            for fold in np.unique(folds).tolist()
        }

    def _comparable(
        self, overall: Mapping[str, Draws], predictions: Sequence[PooledPredictions]
    ) -> dict[str, Draws]:
        draws = {name: overall[name] for name in RANK_BY if name in overall and overall[name].defined}
        decisions = [each.decisions for each in predictions if each.decisions is not None]
        if not decisions:
            return draws
        right = (np.stack(decisions) == self.labels.values).sum(axis=2).mean(axis=0)
        by_patient = np.bincount(self.labels.resamples.patient, right)
        return {
            name: replace(each, right_calls=by_patient) if name in RANKABLE and name not in AREAS else each
            for name, each in draws.items()
        }

    def _is_above_chance(self, overall: Mapping[str, Draws]) -> bool | None:
        """Most metrics have no fixed level of chance, so scores are judged by AU-ROC and decisions by MCC."""
        ranked_by = self.run.options.rank_by
        judge, chance, area = (
            ("auroc", 0.5, "auroc") if ranked_by in AREAS else ("mcc", 0, "balanced_accuracy")
        )
        if ranked_by not in overall or not overall[ranked_by].defined:
            return None
        # Two seeds that differ widen the interval enormously, though neither is anywhere near chance.
        low = estimate(replace(overall[judge], seeds=())).low
        return (low is not None and low > chance) or is_nearly_perfect(overall[area], self.labels.patients)

    def _subgroups(self, name: str) -> list[Subgroup]:
        column = banded(name, self.run.truth.columns[name])
        return subgroups(
            self._units.column(column)[self._tested],
            self._truth.groups[self._tested],
            self.labels.values,
            self.labels.multilabel,
            name_none=not self.run.knows_every_patient and may_be_ids(name, column),
        )

    def _within(
        self, labels: ScoredLabels, group: Subgroup, predictions: Sequence[PooledPredictions]
    ) -> list[Scores]:
        """For each seed. The classes that are withheld here are as if unknown."""
        if not group.scorable:
            return []
        withheld = np.array([count is None for count in group.positives])
        values, members = np.where(withheld, UNKNOWN, labels.values), group.members
        if not labels.multilabel:
            members = members[(values[members] == 1).any(axis=1)]
        return _scores_of_part(replace(labels, values=values), predictions, members)

    def _external(
        self,
        labels: ScoredLabels,
        external: External,
        seeds: list[list[TrialResult]],
        predictions: Sequence[PooledPredictions],
    ) -> ExternalScores:
        name = external.truth.name
        truth, indices = self._external_units[name].truth, seeds[0][0].external[name].indices
        shared = tuple(index for index, each in enumerate(self._truth.classes) if each in external.shared)
        home = replace(labels, counted=shared, multilabel=self._truth.multilabel or truth.multilabel)
        key = name, indices.tobytes()
        if key not in self._external_resamples:
            self._external_resamples[key] = Resamples.draw(truth.groups[indices], seed=1)
        away = replace(
            home, values=truth.labels[indices], resamples=self._external_resamples[key], folds=None
        )
        inside: dict[str, Draws] = {}
        outside: dict[str, Draws] = {}
        if len(members := _in_counted_classes(away)):
            inside = _overall(_scores(home, predictions, _in_counted_classes(home)))
            # Each fold's model sees the whole set. Laid end to end, they are scored as the folds at home.
            count = len(seeds[0])
            away = replace(
                away.take(np.tile(members, count)), folds=np.repeat(np.arange(count), len(members))
            )
            positions = (np.arange(count)[:, None] * len(indices) + members).ravel()
            theirs = (
                joined([fold.external[name] for fold in folds], [fold.val for fold in folds], self._truth)
                for folds in seeds
            )
            outside = _overall([score_labels(away, each.take(positions)) for each in theirs])
        drops = {metric: drop(inside[metric], outside[metric]) for metric in inside.keys() & outside.keys()}
        return ExternalScores(
            estimates(outside, METRICS),
            estimates(inside, METRICS),
            {metric: drops.get(metric, Estimate()) for metric in (*RANKABLE, *DIAGNOSTIC)},
        )


def _in_counted_classes(labels: ScoredLabels) -> np.ndarray:
    counted = labels.values[:, list(labels.counted or ())]
    return np.flatnonzero((counted >= (0 if labels.multilabel else 1)).any(axis=1))


def _scores(labels: ScoredLabels, seeds: Sequence[PooledPredictions], members: np.ndarray) -> list[Scores]:
    labels = labels.take(members)
    return [score_labels(labels, each.take(members)) for each in seeds]


def _scores_of_part(
    labels: ScoredLabels, seeds: Sequence[PooledPredictions], members: np.ndarray
) -> list[Scores]:
    """Of a subgroup or a fold. If it has one class, a mean over classes would pass for what it is not."""
    scores = _scores(labels, seeds, members)
    if labels.multilabel or (labels.values[members] == 1).any(axis=0).sum() > 1:
        return scores
    return [
        replace(each, overall={name: v for name, v in each.overall.items() if name not in _OVER_CLASSES})
        for each in scores
    ]


def _overall(seeds: Sequence[Scores]) -> dict[str, Draws]:
    return mean_over_seeds([each.overall for each in seeds])


def _of_class(seeds: Sequence[Scores], index: int) -> dict[str, Draws]:
    return mean_over_seeds([{name: draws[index] for name, draws in each.per_class.items()} for each in seeds])
