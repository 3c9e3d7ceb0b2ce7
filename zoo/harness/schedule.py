"""Turn rows into trials, run those that are missing, and yield each row when it is complete."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zoo.contract.progress import Progress
from zoo.contract.regions import RegionSet, resample
from zoo.harness.executors.inline import Executor
from zoo.harness.folder import Origin, RunFolder, StoredRow, TrialLink
from zoo.harness.job import Failure, Job, StoredData
from zoo.harness.model import wanted_columns
from zoo.harness.predictions import load_parts
from zoo.harness.records import PATCH_AUPR
from zoo.harness.rows import Candidate, PlannedRow
from zoo.harness.services import Weights
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registered
from zoo.scoring import point_score
from zoo.storage.files import relative_path
from zoo.storage.names import digest


@dataclass(frozen=True)
class Fold:
    number: int
    data: StoredData
    digest: str
    """Of the pixels, labels, regions and roles."""
    pool: Path | None
    pool_digest: str


@dataclass(frozen=True)
class Stage:
    """What all the rows of one command share."""

    suite: Suite
    folder: RunFolder
    folds: tuple[Fold, ...]
    externals: tuple[StoredData, ...]
    weights: Mapping[str, Weights]


class RowWork:
    """One row's trials. With a grid, each fold first chooses a candidate; the other seeds follow."""

    def __init__(self, row: PlannedRow, entry: Registered, stage: Stage) -> None:
        self._row, self._entry, self._stage = row, entry, stage
        self._failures: dict[Path, Failure] = {}
        self._chosen: dict[int, Candidate] = {}
        truth = stage.folder.truth
        self._seeds = range(row.seed, row.seed + row.seeds)
        self._metadata = digest(*wanted_columns(entry.spec, truth.columns, len(truth.ids)).values())
        unavailable = [stage.weights[each.weights].failure for each in row.candidates if each.weights]
        self._obstacle = row.failure or next(filter(None, unavailable), "")

    def missing(self) -> list[Job]:
        """What can run now."""
        if self._row.skipped or self._obstacle:
            return []
        jobs = [job for fold in self._stage.folds for job in self._jobs(fold)]
        return [job for job in jobs if self._is_waiting(job)]

    def note(self, job: Job, failure: Failure | None) -> None:
        if failure or not job.done:
            self._failures[job.folder] = failure or Failure("it left no result")

    def result(self) -> StoredRow:
        row, spec = self._row, self._entry.spec
        stored = StoredRow(
            row.name,
            row.method,
            status="ok",
            family=self._entry.family,
            control=spec.control,
            recipe=row.recipe,
            changes=row.changes,
            settings=row.settings,
            weights="" if spec.control else row.weights_in_words,
            grid=row.grid,
            tuned_by=self._tuned_by,
            origin=self._origin(),
        )
        if row.skipped or self._obstacle:
            return replace(
                stored, status="skipped" if row.skipped else "failed", reason=row.skipped or self._obstacle
            )
        links = []
        for fold in self._stage.folds:
            for job in self._jobs(fold):
                if failure := self._failures.get(job.folder):
                    log = job.log.relative_to(self._stage.folder.private.parent).as_posix()
                    return replace(stored, status="failed", reason=f"{failure.reason} (log: {log})")
                links.append(
                    TrialLink(fold.number, job.seed, job.folder.name, self._chosen[fold.number].tuned)
                )
        return replace(stored, trials=tuple(links), failed_points=len(self._failures))

    def _origin(self) -> Origin:
        suite, here = self._stage.suite, self._stage.folder.path
        return Origin(
            plugins=tuple(relative_path(file, here) for file in suite.plugins),
            pool=relative_path(suite.pool, here) if suite.pool and self._entry.spec.uses_pool else None,
            seed=self._row.seed,
            seeds=self._row.seeds,
            in_script=self._entry.module is None,
        )

    def _jobs(self, fold: Fold) -> list[Job]:
        if fold.number not in self._chosen:
            candidates = self._row.candidates
            trials = [self._job(fold, candidate, self._seeds[0]) for candidate in candidates]
            if len(trials) > 1 and any(map(self._is_waiting, trials)):
                return trials
            best = np.argmax([self._validation_score(job) for job in trials]) if len(trials) > 1 else 0
            self._chosen[fold.number] = candidates[best]
        chosen, externals = self._chosen[fold.number], self._stage.externals
        return [replace(self._job(fold, chosen, seed), externals=externals) for seed in self._seeds]

    def _job(self, fold: Fold, candidate: Candidate, seed: int) -> Job:
        row, stage, spec = self._row, self._stage, self._entry.spec
        weights = stage.weights[candidate.weights] if candidate.weights else Weights()
        pool, pool_digest = (fold.pool, fold.pool_digest) if spec.uses_pool else (None, "")
        scope = digest(
            fold.digest, pool_digest, self._metadata, seed, weights.digest, row.code, stage.suite.window
        )
        # The weights count by content, so that moving their file repeats nothing.
        name = digest(scope, row.method, {**candidate.settings, "weights": candidate.published_weights})
        folder, settings = stage.folder.trial_folder(row.name, name), dict(candidate.settings)
        if candidate.weights != candidate.published_weights:
            settings["weights"] = candidate.weights_in_words  # A saved model names no local folder.
        return Job(
            row.name, fold.number, seed, folder, row.method, settings, weights.file, scope, fold.data,
            stage.suite.window, pool,
        )  # fmt: skip

    def _is_waiting(self, job: Job) -> bool:
        return not job.done and job.folder not in self._failures

    @property
    def _tuned_by(self) -> str:
        """The ranking's metric, if the method's outputs have it."""
        outputs, metric = self._entry.spec.outputs, self._stage.suite.rank_by
        if "scores" in outputs:
            return metric
        if "decisions" in outputs:
            return "balanced_accuracy" if metric in ("auroc", "aupr") else metric
        return PATCH_AUPR

    def _validation_score(self, job: Job) -> float:
        if not job.done:
            return -np.inf
        truth = self._stage.folder.truth
        val = load_parts(job.folder, truth)["val"]
        labels, predicted = truth.labels[val.indices], val.prediction
        if self._tuned_by == PATCH_AUPR:
            if predicted.heatmaps is None:
                return -np.inf
            score = _patch_aupr(truth.regions.take(val.indices), predicted.heatmaps, self._stage.suite.grid)
        else:
            score = point_score(
                self._tuned_by, labels, predicted.scores, predicted.decisions, truth.multilabel
            )
        return np.finfo(float).min if score is None else score


def run_rows(
    work: Mapping[str, RowWork],
    executor: Executor,
    devices: Sequence[str],
    progress: Callable[[Job], Progress],
    ended: Callable[[Job, Failure | None], None],
) -> Iterator[list[StoredRow]]:
    """Yield the rows that need nothing, and then each other row when its last trial ends."""
    waiting = dict(work)
    yield [waiting.pop(name).result() for name in work if not waiting[name].missing()]
    while waiting:
        jobs = [job for row in waiting.values() for job in row.missing()]
        for job, failure in executor.run(jobs, devices, progress):
            work[job.row].note(job, failure)
            ended(job, failure)
            if job.row in waiting and not work[job.row].missing():
                yield [waiting.pop(job.row).result()]
        # Another command on this folder may have finished a row meanwhile.
        if finished := [waiting.pop(name).result() for name in list(waiting) if not work[name].missing()]:
            yield finished


def _patch_aupr(regions: RegionSet, heatmaps: np.ndarray, grid: int) -> float | None:
    truth, heat = regions.patches(grid)[regions.annotated], resample(heatmaps[regions.annotated], grid)
    return point_score(
        "aupr", truth.reshape(-1, 1).astype(np.int8), heat.reshape(-1, 1), None, multilabel=True
    )
