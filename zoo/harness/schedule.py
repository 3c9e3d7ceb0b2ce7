"""Turn rows into trials, run those that are missing, and yield each row when it is complete."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zoo.contract.progress import Progress
from zoo.contract.regions import resample
from zoo.contract.spec import MethodSpec
from zoo.harness.decisions import positive_of
from zoo.harness.events import Notice, RowsFinished, TrialEnded
from zoo.harness.executors.inline import Executor
from zoo.harness.folder import RunFolder
from zoo.harness.machine import Weights
from zoo.harness.method_code import CORE_VERSIONS
from zoo.harness.public import public_settings, weights_in_words
from zoo.harness.records import PATCH_AUPR, GridPoint, Row, TrialResult
from zoo.harness.samples import DataFiles, columns_for, wanted_columns
from zoo.harness.suite import Suite
from zoo.harness.trial import Failure, Trial
from zoo.registry.discovery import ENSEMBLE, Registry
from zoo.scoring import point_score
from zoo.storage.files import relative_path
from zoo.storage.names import digest


class RowTrials:
    """One row's trials. With a tuning grid, each fold first chooses a point; the other seeds follow."""

    def __init__(
        self,
        row: Row,
        spec: MethodSpec,
        folder: RunFolder,
        folds: Sequence[DataFiles],
        externals: Sequence[DataFiles],
        weights: Mapping[str | None, Weights],
        members: Sequence[Row] = (),
    ) -> None:
        """`members` are the finished rows that an ensemble may draw on."""
        self._spec, self._folder, self._run, self._members = spec, folder, folder.stored_run(), members
        self._folds, self._externals, self._weights = folds, tuple(externals), weights
        self._seeds = range(row.origin.seed, row.origin.seed + row.origin.seeds)
        self._columns = digest(
            *wanted_columns(columns_for(spec, row.settings), self._run.truth.columns, 0).values()
        )
        self._failures: dict[str, Failure] = {}
        self._chosen: dict[int, GridPoint] = {}
        self._row = self._without_unavailable_weights(row) if row.status == "ok" else row

    def missing(self) -> list[Trial]:
        """What can run now."""
        return list(filter(self._is_waiting, self._trials()))

    def note(self, trial: Trial, failure: Failure | None) -> None:
        if failure or not trial.done:
            self._failures[trial.folder.name] = failure or Failure("it left no result")

    def discard_damaged(self) -> None:
        for fold in range(1, len(self._folds) + 1):
            for trial in (
                self._trial(fold, point, seed) for point in self._row.points for seed in self._seeds
            ):
                self._folder.discard_if_damaged(trial.row, self._link(trial))

    def result_of(self, trial: Trial) -> TrialResult:
        return self._folder.read_trial(trial.row, self._link(trial), self._run)

    def finished(self) -> Row:
        row, trials = replace(self._row, tuned_by=self._tuned_by), self._trials()
        for trial in trials:
            if failure := self._failures.get(trial.folder.name):
                return replace(row, status="failed", reason=failure.reason)
        failed_points = row.failed_points + len(self._failures)
        return replace(row, trials=tuple(map(self._link, trials)), failed_points=failed_points)

    def _without_unavailable_weights(self, row: Row) -> Row:
        points = tuple(point for point in row.points if not self._weights[point.weights].failure)
        if points:
            return replace(
                row, points=points, failed_points=(len(row.points) - len(points)) * len(self._folds)
            )
        source = str(row.points[0].weights)
        reason = f"its initial weights ({weights_in_words(source)}) cannot be had; weights=none needs none"
        return replace(row, status="failed", reason=reason, points=())

    def _trials(self) -> list[Trial]:
        """The tuning grid of each fold that has not chosen yet, and every seed of the others."""
        trials = []
        for fold in range(1, len(self._folds) + 1) if self._row.status == "ok" else ():
            if fold not in self._chosen:
                grid = [self._trial(fold, point, self._seeds[0]) for point in self._row.points]
                if len(grid) > 1 and any(map(self._is_waiting, grid)):
                    trials += grid
                    continue
                best = np.argmax(list(map(self._validation_score, grid))) if len(grid) > 1 else 0
                self._chosen[fold] = self._row.points[best]
            winners = (self._trial(fold, self._chosen[fold], seed) for seed in self._seeds)
            swaps = None if self._spec.outputs == ("heatmaps",) else self._folds[fold - 1].swaps
            trials += [replace(trial, externals=self._externals, swaps=swaps) for trial in winners]
        return trials

    def _trial(self, fold: int, point: GridPoint, seed: int) -> Trial:
        row, data, weights = self._row, self._folds[fold - 1], self._weights[point.weights]
        pool = data.pool_digest if self._spec.uses_pool else ""
        images = [data.image_digests.get(name) for name in row.images]
        given = data.digest, data.window, pool, self._columns, images, seed, weights.digest
        scope = digest(*given, row.code, CORE_VERSIONS)
        # The weights count by content, so that moving their file repeats nothing.
        source = point.weights and weights_in_words(point.weights)
        settings = dict(point.settings)
        if source and settings["weights"] != "default":
            settings["weights"] = source  # A saved model names no local folder.
        members = {each.name: self._members_trial(each, fold, seed) for each in self._members}
        method = [self._spec.received.fingerprint, row.meets] if self._spec.received else row.method
        name = digest(
            scope, method, {**settings, "weights": source}, [each.name for each in members.values()]
        )
        title = [row.name, *(f"{key}={value}" for key, value in public_settings(point.tuned).items())]
        title += [f"fold {fold}"] * (len(self._folds) > 1) + [f"seed {seed}"] * (len(self._seeds) > 1)
        return Trial(
            row.name, ", ".join(title), fold, seed, self._folder.trial_folder(row.name, name), row.method,
            row.code, settings, weights.file, scope, data, self._run.options, meets=dict(row.meets),
            members=members,
        )  # fmt: skip

    def _members_trial(self, member: Row, fold: int, seed: int) -> Path:
        """Of the same seed if it has that, and else of its first."""
        trials = [trial for trial in member.trials if trial.fold == fold]
        return self._folder.trial_folder(member.name, min(trials, key=lambda each: each.seed != seed).hash)

    def _link(self, trial: Trial) -> TrialResult:
        tuned = self._chosen[trial.fold].tuned if trial.fold in self._chosen else {}
        return TrialResult(trial.fold, trial.seed, hash=trial.folder.name, tuned=tuned)

    def _is_waiting(self, trial: Trial) -> bool:
        return not trial.done and trial.folder.name not in self._failures

    @property
    def _tuned_by(self) -> str:
        """The ranking's metric, if the method's outputs have it."""
        outputs, metric = self._spec.outputs, self._run.options.rank_by
        metric = "auroc" if metric == "follows_lungs" else metric  # Only test images are swapped.
        if "scores" in outputs:
            return metric
        if "decisions" in outputs:
            return "balanced_accuracy" if metric in ("auroc", "aupr") else metric
        return PATCH_AUPR

    def _validation_score(self, trial: Trial) -> float:
        if not trial.done or not (val := self.result_of(trial).val):
            return -np.inf
        truth, options, predicted = self._run.truth, self._run.options, val.prediction
        if self._tuned_by != PATCH_AUPR:
            positive = positive_of(truth, options)
            given = truth.labels[val.indices], predicted.scores, predicted.decisions, truth.multilabel
            score = point_score(self._tuned_by, *given, positive=positive.index if positive else None)
        elif predicted.heatmaps is None:
            return -np.inf
        else:
            regions = truth.regions.take(val.indices)
            patches = regions.patches(options.grid)[regions.annotated].reshape(-1, 1).astype(np.int8)
            heat = resample(predicted.heatmaps[regions.annotated], options.grid).reshape(-1, 1)
            score = point_score("aupr", patches, heat, None, multilabel=True)
        return np.finfo(float).min if score is None else score


@dataclass(frozen=True)
class Scheduler:
    """What all the rows of one command share."""

    folder: RunFolder
    folds: Sequence[DataFiles]
    externals: Sequence[DataFiles]
    weights: Mapping[str | None, Weights]
    suite: Suite
    registry: Registry

    def run(
        self,
        rows: Sequence[Row],
        executor: Executor,
        devices: Sequence[str],
        progress_of: Callable[[str], Progress],
    ) -> Iterator[TrialEnded | RowsFinished | Notice]:
        """Yield each trial as it ends, and each row when it is saved. Ensembles wait for the other rows."""
        left = len(rows)

        def save_complete(names: Sequence[str]) -> Iterator[RowsFinished | Notice]:
            nonlocal left
            names = [name for name in names if name in waiting and not waiting[name].missing()]
            finished = tuple(waiting.pop(name).finished() for name in names)
            for row in finished:
                if not self.folder.save_row(row) and row.status != "ok":
                    yield Notice(f"{row.name}: {row.reason}. Its earlier result stays on the board.")
            left -= len(finished)
            yield from [RowsFinished(finished, more_follow=left > 0)] if finished else []

        for ensembles in (False, True):
            work = {
                row.name: self._trials_of(row) for row in rows if (row.method == ENSEMBLE.name) == ensembles
            }
            waiting = dict(work)
            # Asked of all rows before each round, since another command may be finishing them too.
            yield from save_complete(list(waiting))
            while waiting:
                trials = [trial for row in waiting.values() for trial in row.missing()]
                trained_before = {trial.folder for trial in trials if trial.folder.is_dir()}
                for trial, failure in executor.run(trials, devices, progress_of):
                    work[trial.row].note(trial, failure)
                    is_new = trial.done and trial.folder not in trained_before
                    yield TrialEnded(trial, failure, work[trial.row].result_of(trial) if is_new else None)
                    yield from save_complete([trial.row])
                yield from save_complete(list(waiting))

    def _trials_of(self, row: Row) -> RowTrials:
        spec, here = self.registry.find(row.method).spec, self.folder.path
        # So that the run's suite can repeat this row after later commands with other plugins or pools.
        plugins = tuple(relative_path(file, here) for file in self.suite.plugins)
        pool = relative_path(self.suite.pool, here) if self.suite.pool and spec.uses_pool else None
        row = replace(row, origin=replace(row.origin, plugins=plugins, pool=pool))
        members = list(filter(_can_be_averaged, self.folder.finished_rows())) if spec is ENSEMBLE else []
        members, absent = (
            [each for each in members if self._is_installed(each) == want] for want in (True, False)
        )
        if absent:
            names = ", ".join(each.name for each in absent)
            row = replace(
                row, status="failed", reason=f"it cannot open the models of {names}; give their --plugin"
            )
        elif spec is ENSEMBLE and len(members) < 2:
            row = replace(row, status="skipped", reason="it needs two trained rows that give probabilities")
        trials = RowTrials(row, spec, self.folder, self.folds, self.externals, self.weights, members)
        trials.discard_damaged()
        return trials

    def _is_installed(self, row: Row) -> bool:
        return "".join(row.method.partition(":")[:2]) in {entry.spec.name for entry in self.registry.methods}


def _can_be_averaged(row: Row) -> bool:
    """A submitted or received row has no model here for the ensemble to hold a copy of."""
    is_ours = not (row.control or row.submitted or row.pretrained or row.method == ENSEMBLE.name)
    prediction = row.trials[0].test.prediction
    return is_ours and prediction.scores is not None and prediction.probabilities
