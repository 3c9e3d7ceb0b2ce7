"""Turn rows into trials, run those that are missing, and yield each row when it is complete."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from zoo.contract.progress import Progress
from zoo.contract.regions import resample
from zoo.contract.spec import MethodSpec
from zoo.harness.decisions import positive_of
from zoo.harness.events import RowsFinished, TrialEnded
from zoo.harness.executors.inline import Executor
from zoo.harness.folder import RunFolder
from zoo.harness.machine import Weights
from zoo.harness.method_code import CORE_VERSIONS
from zoo.harness.model import wanted_columns
from zoo.harness.public import public_settings, weights_in_words
from zoo.harness.records import PATCH_AUPR, GridPoint, Row, TrialResult
from zoo.harness.trial import DataFiles, Failure, Trial
from zoo.scoring import point_score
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
        window: str,
    ) -> None:
        self._spec, self._folder, self._run, self._window = spec, folder, folder.stored_run(), window
        self._folds, self._externals, self._weights = folds, tuple(externals), weights
        self._seeds = range(row.origin.seed, row.origin.seed + row.origin.seeds)
        self._columns = digest(*wanted_columns(spec, self._run.truth.columns, 0).values())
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
            trials += [replace(trial, externals=self._externals) for trial in winners]
        return trials

    def _trial(self, fold: int, point: GridPoint, seed: int) -> Trial:
        row, data, weights = self._row, self._folds[fold - 1], self._weights[point.weights]
        pool = data.pool_digest if self._spec.uses_pool else ""
        given = data.digest, self._window, pool, self._columns, seed, weights.digest
        scope = digest(*given, row.code, CORE_VERSIONS)
        # The weights count by content, so that moving their file repeats nothing.
        source = point.weights and weights_in_words(point.weights)
        settings = dict(point.settings)
        if source and settings["weights"] != "default":
            settings["weights"] = source  # A saved model names no local folder.
        name = digest(scope, row.method, {**settings, "weights": source})
        title = [row.name, *(f"{key}={value}" for key, value in public_settings(point.tuned).items())]
        title += [f"fold {fold}"] * (len(self._folds) > 1) + [f"seed {seed}"] * (len(self._seeds) > 1)
        return Trial(
            row.name, ", ".join(title), fold, seed, self._folder.trial_folder(row.name, name), row.method,
            row.code, settings, weights.file, scope, data, self._window, self._run.options,
        )  # fmt: skip

    def _link(self, trial: Trial) -> TrialResult:
        tuned = self._chosen[trial.fold].tuned if trial.fold in self._chosen else {}
        return TrialResult(trial.fold, trial.seed, hash=trial.folder.name, tuned=tuned)

    def _is_waiting(self, trial: Trial) -> bool:
        return not trial.done and trial.folder.name not in self._failures

    @property
    def _tuned_by(self) -> str:
        """The ranking's metric, if the method's outputs have it."""
        outputs, metric = self._spec.outputs, self._run.options.rank_by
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


def run_rows(
    work: Mapping[str, RowTrials],
    executor: Executor,
    devices: Sequence[str],
    progress: Callable[[str], Progress],
) -> Iterator[TrialEnded | RowsFinished]:
    """Yield each trial as it ends, and each row when it needs no more."""
    waiting = dict(work)

    def complete(names: Sequence[str]) -> Iterator[RowsFinished]:
        names = [name for name in names if name in waiting and not waiting[name].missing()]
        if rows := tuple(waiting.pop(name).finished() for name in names):
            yield RowsFinished(rows, more_follow=bool(waiting))

    # Asked of all rows before each round, since another command may be finishing them too.
    yield from complete(list(waiting))
    while waiting:
        trials = [trial for row in waiting.values() for trial in row.missing()]
        trained_before = {trial.folder for trial in trials if trial.folder.is_dir()}
        for trial, failure in executor.run(trials, devices, progress):
            work[trial.row].note(trial, failure)
            trained_now = trial.done and trial.folder not in trained_before
            yield TrialEnded(
                trial, failure, work[trial.row].result_of(trial).seconds if trained_now else None
            )
            yield from complete([trial.row])
        yield from complete(list(waiting))
