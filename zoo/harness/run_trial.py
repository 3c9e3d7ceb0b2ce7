"""Run one trial. The same function serves this process, a worker and a SLURM job."""

import errno
import logging
import shutil
import statistics
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from filelock import FileLock

from zoo.contract.class_names import is_negative
from zoo.contract.errors import ContractError
from zoo.contract.examples import Examples, Prediction, Task
from zoo.contract.method import Context
from zoo.contract.progress import Progress
from zoo.data.cache import CachedPixels
from zoo.harness.decisions import positive_of, two_class_threshold
from zoo.harness.ensemble import Ensemble, choose_weights, open_model, save_ensemble
from zoo.harness.method_code import plugin_digest, versions_in_use
from zoo.harness.model import Model, ModelInfo, decided_by
from zoo.harness.observers import Observers
from zoo.harness.predictions import load_parts, save_parts
from zoo.harness.received import ReceivedModel
from zoo.harness.records import GroundTruth, SplitPredictions, TrialResult
from zoo.harness.samples import DataFiles, Samples
from zoo.harness.stored import read_json, write_json
from zoo.harness.swaps import SwappedSamples, load_swaps, save_swap_prediction
from zoo.harness.trial import MODEL_FOLDER, RECORD_FILE, Failure, Trial, external_folder, logged, swaps_folder
from zoo.harness.truth import load_fold, load_truth
from zoo.registry.discovery import Registry
from zoo.scoring.thresholds import best_f1_thresholds
from zoo.storage.files import build_once, move
from zoo.storage.names import printable

type AnyModel = Model | Ensemble | ReceivedModel

LATENCY_REPEATS = 3
_OUT_OF_MEMORY = (
    *("out of memory", "can't allocate memory", "not enough memory"),  # CUDA and MPS; Linux; Windows.
    *("invalid buffer size", "status_alloc_failed"),  # MPS; cuBLAS and cuDNN.
)


def run_trial(
    trial: Trial,
    registry: Registry,
    device: str,
    progress: Progress,
    logging_to: Callable[[Path], AbstractContextManager[object]] = nullcontext,
) -> Failure | None:
    """Do what is missing of the trial, its external data and its swaps, or wait for the process that is."""
    try:
        trial.folder.parent.mkdir(parents=True, exist_ok=True)
        entry = registry.find(trial.method)
        if entry.spec.control:
            device = "cpu"  # So that controls need no torch.
        else:
            from zoo.training.devices import use_device

            use_device(device)
        if plugin_digest(entry) != trial.code:
            raise ContractError("its plugin was edited while it waited to run; give the command again")
        with FileLock(trial.folder.with_name(f"{trial.folder.name}.lock")):
            work = _Work(trial, registry, device, progress)
            if not trial.folder.is_dir():
                trial.draft.mkdir(exist_ok=True)
                with logging_to(trial.log):
                    work.fit_and_test()
                shutil.rmtree(trial.draft / "checkpoints", ignore_errors=True)
                move(trial.draft, trial.folder)
                for complaint in work.observers.complaints():  # Here, so that it reaches the terminal.
                    logging.getLogger(__name__).warning(printable(complaint))
            with logging_to(trial.log):
                for data in trial.externals:
                    build_once(
                        external_folder(trial.folder, data.truth.stem), partial(work.test_abroad, data)
                    )
                if trial.swaps:
                    build_once(
                        swaps_folder(trial.folder, trial.swaps.stem), partial(work.swap_test, trial.swaps)
                    )
    except (Exception, SystemExit) as error:
        failure = Failure(_public_reason(error), f"{type(error).__name__}: {error}")
        return logged(trial, failure, traceback.format_exc())
    return None


class _Work:
    def __init__(self, trial: Trial, registry: Registry, device: str, progress: Progress) -> None:
        self._trial, self._registry, self._device, self._progress = trial, registry, device, progress
        self._spec, self._truth = registry.find(trial.method).spec, load_truth(trial.data.truth)
        self._samples, self._fold = Samples.open(trial.data, self._truth), load_fold(trial.data.roles)
        self._train, self._val, self._test = (
            np.flatnonzero(self._fold["roles"] == role) for role in ("train", "val", "test")
        )
        self._model: AnyModel | None = None
        self.observers = Observers(trial, () if self._spec.control else registry.observers)

    def fit_and_test(self) -> None:
        trial, spec = self._trial, self._spec
        shutil.rmtree(trial.draft / MODEL_FOLDER, ignore_errors=True)
        result, parts = (
            self._receive() if spec.received else self._combine() if trial.members else self._fit()
        )
        save_parts(trial.draft, self._truth, parts)
        if spec.received or trial.members:
            result = _with_cost(result, self._saved_model())
        if not spec.control:
            from zoo.training.devices import describe_hardware

            result = replace(
                result,
                latency=_latency(self._saved_model(), self._samples.take(self._test[:1])),
                hardware=describe_hardware(self._device),
            )
        about = {"fold": trial.fold, "seed": trial.seed, "method": trial.method, "settings": trial.settings}
        code = {"versions": versions_in_use(), "code": trial.code, "hash": trial.folder.name}
        write_json(trial.draft / RECORD_FILE, replace(result, finished=time.time(), **about, **code))  # type: ignore[arg-type]

    def test_abroad(self, data: DataFiles, draft: Path) -> None:
        truth, test = load_truth(data.truth), np.flatnonzero(load_fold(data.roles)["roles"] == "test")
        prediction = self._saved_model().predict_samples(Samples.open(data, truth).take(test))
        save_parts(draft, truth, {"test": SplitPredictions(test, prediction)})

    def swap_test(self, file: Path, draft: Path) -> None:
        self._progress("swap test", 0, 1)
        swapped = SwappedSamples(self._samples, load_swaps(file))
        save_swap_prediction(
            draft, swapped.swaps, self._saved_model().predict_samples(swapped, heatmaps=False)
        )

    # The three ways to a trial's predictions.

    def _fit(self) -> tuple[TrialResult, dict[str, SplitPredictions]]:
        trial, truth, pool = self._trial, self._truth, None
        model = Model(self._spec, self._info(), self._device)
        examples = Examples(self._samples.inputs(model.wants), truth.labels, truth.regions)
        if trial.data.pool and self._spec.uses_pool:
            unlabelled = Samples(CachedPixels(trial.data.pool), self._fold["pool"], {}, trial.data.window)
            pool = unlabelled.inputs(model.wants)
        lent = trial.seed, trial.draft / "checkpoints", trial.weights, pool, self._progress, trial.scope
        context = Context(*lent, observe=self.observers.epoch)
        context.checkpoints.mkdir(exist_ok=True)

        start = context.clock()
        with self.observers:
            model.fit(examples.take(self._train), examples.take(self._val), context)
        seconds = context.clock() - start - self.observers.seconds

        val, test = (model.undecided(examples.inputs.take(part)) for part in (self._val, self._test))
        model.info, parts = self._decided(model.info, val, test)
        model.save(trial.draft / MODEL_FOLDER)
        result = TrialResult(
            seconds=seconds,
            history=tuple(context.history),
            notes=tuple(context.notes),
            decisions_stand=val.decisions is not None or val.scores is None,
        )
        return _with_cost(result, model), parts

    def _combine(self) -> tuple[TrialResult, dict[str, SplitPredictions]]:
        truth, members = self._truth, self._trial.members
        stored = {name: load_parts(folder, truth) for name, folder in members.items()}
        scores = {name: parts["val"].prediction.scores for name, parts in stored.items()}
        weights = choose_weights(scores, truth.labels[self._val], truth.multilabel)
        chosen = {
            role: [stored[name][role].prediction.scores for name in weights] for role in ("val", "test")
        }
        val, test = (Prediction(np.average(each, 0, list(weights.values()))) for each in chosen.values())
        info, parts = self._decided(self._info(), val, test)
        models = [members[name] / MODEL_FOLDER for name in weights]
        save_ensemble(self._trial.draft / MODEL_FOLDER, info, models, list(weights.values()))
        seconds = sum(read_json(members[name] / RECORD_FILE, TrialResult).seconds or 0 for name in weights)
        shares = ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
        note = f"Its weights{f' in fold {self._trial.fold}' * (self._trial.fold > 1)}: {shares}."
        return TrialResult(seconds=seconds, notes=(note,), decisions_stand=False), parts

    def _receive(self) -> tuple[TrialResult, dict[str, SplitPredictions]]:
        self._progress("predicting", 0, 1)
        prediction = self._saved_model().predict_samples(self._samples.take(self._test))
        return TrialResult(), {"test": SplitPredictions(self._test, prediction)}

    def _decided(
        self, info: ModelInfo, val: Prediction, test: Prediction
    ) -> tuple[ModelInfo, dict[str, SplitPredictions]]:
        """Choose the thresholds on the validation data, unless the method decides for itself."""
        truth, options = self._truth, self._trial.options
        if val.decisions is None and val.scores is not None:
            if truth.multilabel:
                thresholds = best_f1_thresholds(truth.labels[self._val], val.scores)
                info = replace(info, thresholds=tuple(thresholds.tolist()))
            elif positive := positive_of(truth, options):
                on_val = SplitPredictions(self._val, val)
                cut = two_class_threshold(
                    on_val, truth, self._fold["roles"], positive.index, options.threshold
                )
                info = replace(info, positive=positive.name, threshold=cut.value, threshold_rule=cut.rule)
        parts = {"val": (self._val, val), "test": (self._test, test)}
        return info, {
            role: SplitPredictions(rows, decided_by(info, said)) for role, (rows, said) in parts.items()
        }

    def _info(self) -> ModelInfo:
        trial, scans = self._trial, self._samples.pixels.has_scans
        task, keeps_data = _task_of(self._truth, self._train), self._spec.keeps_training_data
        return ModelInfo(
            trial.method, trial.settings, task, trial.data.window, scans, keeps_data, code=trial.code
        )

    def _saved_model(self) -> AnyModel:
        """Not the one that was trained, which may hold stored activations of the very samples to predict."""
        trial = self._trial
        if self._model is None and self._spec.received:
            given = trial.method, trial.settings, self._info().task, trial.meets
            self._model = ReceivedModel(*given, self._registry, self._device)
        elif self._model is None:
            folder = trial.folder if trial.folder.is_dir() else trial.draft
            self._model = open_model(folder / MODEL_FOLDER, self._registry, self._device)
        return self._model


def _task_of(truth: GroundTruth, train: np.ndarray) -> Task:
    marked = (truth.labels[train][truth.regions.marked[train]] == 1).any(axis=0)
    lesion = [name for name, has_regions in zip(truth.classes, marked, strict=True) if has_regions]
    lesion = lesion or [name for name in truth.classes if not is_negative(name)] or list(truth.classes)
    return Task(truth.classes, truth.multilabel, tuple(lesion))


def _latency(model: AnyModel, one: Samples) -> float:
    times, ready = [], _Ready(one)
    for _ in range(1 + LATENCY_REPEATS):
        start = time.perf_counter()
        model.predict_samples(ready, heatmaps=False)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


class _Ready:
    """Reads the sample from the cache only once, so that the time is the model's own."""

    def __init__(self, samples: Samples) -> None:
        self.inputs = cache(samples.inputs)


def _with_cost(result: TrialResult, model: AnyModel) -> TrialResult:
    """A method whose cost cannot be counted still deserves its scores."""
    try:
        cost = model.cost()
        uncounted = "MACs" if cost and cost.macs_failure else ""
    except Exception:
        traceback.print_exc()
        cost, uncounted = None, "cost"
    notes = [f"Its {uncounted} could not be counted; `zoo info` says why."] if uncounted else []
    return replace(result, cost=cost, notes=(*result.notes, *notes))


def _public_reason(error: BaseException) -> str:
    if isinstance(error, ContractError):
        return str(error)
    text = str(error).lower()
    if isinstance(error, MemoryError) or any(words in text for words in _OUT_OF_MEMORY):
        return "it ran out of memory; try a smaller batch_size or size"
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "no space left" in text:
        return "the disk is full; make room, and the same command carries on"
    return f"it raised {type(error).__name__}"
