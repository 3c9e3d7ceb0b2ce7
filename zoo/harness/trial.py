"""One trial, and how it is run. The same function serves this process, a worker and a SLURM job."""

import errno
import shutil
import statistics
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock

from zoo.contract.class_names import is_negative
from zoo.contract.errors import ContractError
from zoo.contract.examples import Examples, Inputs, Task
from zoo.contract.method import Context, Cost
from zoo.contract.progress import Progress
from zoo.contract.spec import Setting
from zoo.data.cache import CachedPixels
from zoo.harness.decisions import positive_of, two_class_threshold
from zoo.harness.method_code import plugin_digest, versions_in_use
from zoo.harness.model import Model, ModelInfo
from zoo.harness.predictions import save_parts
from zoo.harness.records import BoardOptions, GroundTruth, SplitPredictions, TrialResult
from zoo.harness.stored import write_json
from zoo.harness.truth import load_fold, load_truth
from zoo.registry.discovery import Registry
from zoo.storage.files import build_once, move

RECORD_FILE, LOG_FILE, MODEL_FOLDER = "record.json", "log.txt", "model"
LATENCY_REPEATS = 3
_OUT_OF_MEMORY = (
    *("out of memory", "can't allocate memory", "not enough memory"),  # CUDA and MPS; Linux; Windows.
    *("invalid buffer size", "status_alloc_failed"),  # MPS; cuBLAS and cuDNN.
)


@dataclass(frozen=True)
class DataFiles:
    """One fold of a data set, as another process finds it."""

    truth: Path
    pixels: Path
    roles: Path
    digest: str = ""
    """Of the pixels, labels, regions and roles."""
    pool: Path | None = None
    pool_digest: str = ""


@dataclass(frozen=True)
class Trial:
    """One row, one fold and one seed: all that a process needs to run it. Trials share nothing but files."""

    row: str
    title: str
    """For the terminal: the row, and what tells this trial from its others."""
    fold: int
    seed: int
    folder: Path
    """Named by a hash of all that decides the trial."""
    method: str
    code: str
    settings: dict[str, Setting]
    weights: Path | None
    scope: str
    data: DataFiles
    window: str
    options: BoardOptions
    externals: tuple[DataFiles, ...] = ()

    @property
    def draft(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.partial")

    @property
    def log(self) -> Path:
        return (self.folder if self.folder.is_dir() else self.draft) / LOG_FILE

    @property
    def done(self) -> bool:
        return self.folder.is_dir() and all(
            external_folder(self.folder, each.truth.stem).is_dir() for each in self.externals
        )


@dataclass(frozen=True)
class Failure:
    reason: str
    """For the board, so it quotes nothing that might name a patient."""
    detail: str = ""
    """For the terminal."""


def external_folder(trial: Path, key: str) -> Path:
    return trial / "external" / key


def run_trial(
    trial: Trial,
    registry: Registry,
    device: str,
    progress: Progress,
    logging_to: Callable[[Path], AbstractContextManager[object]] = nullcontext,
) -> Failure | None:
    """Do what is missing of the trial and its external predictions, or wait for the process that is."""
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
            if not trial.folder.is_dir():
                trial.draft.mkdir(exist_ok=True)
                with logging_to(trial.log):
                    _train(trial, registry, device, progress)
                shutil.rmtree(trial.draft / "checkpoints")
                move(trial.draft, trial.folder)
            for data in trial.externals:
                predict = partial(_predict_external, trial, data, registry, device)
                build_once(external_folder(trial.folder, data.truth.stem), predict)
    except (Exception, SystemExit) as error:
        failure = Failure(_public_reason(error), f"{type(error).__name__}: {error}")
        return logged(trial, failure, traceback.format_exc())
    return None


def logged(trial: Trial, failure: Failure, evidence: str = "") -> Failure:
    with suppress(OSError):  # The disk may be full.
        trial.log.parent.mkdir(parents=True, exist_ok=True)
        with trial.log.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"{evidence}\nThe trial failed: {failure.detail or failure.reason}\n")
    return failure


def task_of(truth: GroundTruth, train: np.ndarray) -> Task:
    marked = (truth.labels[train][truth.regions.marked[train]] == 1).any(axis=0)
    lesion = [name for name, has_regions in zip(truth.classes, marked, strict=True) if has_regions]
    lesion = lesion or [name for name in truth.classes if not is_negative(name)] or list(truth.classes)
    return Task(truth.classes, truth.multilabel, tuple(lesion))


def examples_for(model: Model, truth: GroundTruth, pixels: CachedPixels) -> Examples:
    inputs = pixels.inputs(int(model.info.settings["size"]))
    return Examples(model.with_metadata(inputs, truth.columns), truth.labels, truth.regions)


def _train(trial: Trial, registry: Registry, device: str, progress: Progress) -> None:
    data, spec = trial.data, registry.find(trial.method).spec
    truth, pixels, fold = load_truth(data.truth), CachedPixels(data.pixels), load_fold(data.roles)
    train, val, test = (np.flatnonzero(fold["roles"] == role) for role in ("train", "val", "test"))
    scans = bool((pixels.file_properties["slices"] != "1").any())
    task, keeps_data = task_of(truth, train), spec.keeps_training_data
    info = ModelInfo(trial.method, trial.settings, task, trial.window, scans, keeps_data, code=trial.code)
    model = Model(spec, info, device)
    examples, pool = examples_for(model, truth, pixels), None
    if data.pool and spec.uses_pool:
        pool = CachedPixels(data.pool).inputs(examples.inputs.size).take(fold["pool"])
    context = Context(trial.seed, trial.draft / "checkpoints", trial.weights, pool, progress, trial.scope)
    context.checkpoints.mkdir(exist_ok=True)

    start = context.clock()
    model.fit(examples.take(train), examples.take(val), context)
    seconds = context.clock() - start

    on_val = SplitPredictions(val, model.choose_thresholds(examples.take(val)))
    decisions_stand = on_val.prediction.decisions is not None or on_val.prediction.scores is None
    if not decisions_stand and (positive := positive_of(truth, trial.options)):
        cut = two_class_threshold(on_val, truth, fold["roles"], positive.index, trial.options.threshold)
        model.info = replace(model.info, positive=positive.name, threshold=cut.value, threshold_rule=cut.rule)
    parts = {
        "val": SplitPredictions(val, model.decided(on_val.prediction)),
        "test": SplitPredictions(test, model.predict(examples.inputs.take(test))),
    }
    save_parts(trial.draft, truth, parts)
    shutil.rmtree(trial.draft / MODEL_FOLDER, ignore_errors=True)
    model.save(trial.draft / MODEL_FOLDER)

    latency, hardware = None, ""
    if not spec.control:
        from zoo.training.devices import describe_hardware

        # A fresh copy, because the trained one may hold stored activations of this very sample.
        fresh = Model.open(trial.draft / MODEL_FOLDER, registry, device)
        latency, hardware = _latency(fresh, examples.inputs.take(test[:1])), describe_hardware(device)
    cost = _cost(model, context.notes)
    result = TrialResult(
        trial.fold,
        trial.seed,
        seconds=seconds,
        latency=latency,
        cost=cost,
        history=tuple(context.history),
        notes=tuple(context.notes),
        hardware=hardware,
        decisions_stand=decisions_stand,
        versions=versions_in_use(),
        code=trial.code,
        finished=time.time(),
        hash=trial.folder.name,
        method=trial.method,
        settings=trial.settings,
    )
    write_json(trial.draft / RECORD_FILE, result)


def _predict_external(trial: Trial, data: DataFiles, registry: Registry, device: str, draft: Path) -> None:
    model, truth = Model.open(trial.folder / MODEL_FOLDER, registry, device), load_truth(data.truth)
    test = np.flatnonzero(load_fold(data.roles)["roles"] == "test")
    inputs = examples_for(model, truth, CachedPixels(data.pixels)).inputs.take(test)
    save_parts(draft, truth, {"test": SplitPredictions(test, model.predict(inputs))})


def _latency(model: Model, one: Inputs) -> float:
    times = []
    for _ in range(1 + LATENCY_REPEATS):
        start = time.perf_counter()
        model.predict(one, heatmaps=False)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def _cost(model: Model, notes: list[str]) -> Cost | None:
    """A method whose cost cannot be counted still deserves its scores."""
    try:
        cost = model.method.cost()
    except Exception:
        traceback.print_exc()
        notes.append("Its cost could not be counted; `zoo check` says why.")
        return None
    if cost and cost.macs_failure:
        notes.append("Its MACs could not be counted; `zoo info` says why.")
    return cost


def _public_reason(error: BaseException) -> str:
    if isinstance(error, ContractError):
        return str(error)
    text = str(error).lower()
    if isinstance(error, MemoryError) or any(words in text for words in _OUT_OF_MEMORY):
        return "it ran out of memory; try a smaller batch_size or size"
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "no space left" in text:
        return "the disk is full; make room, and the same command carries on"
    return f"it raised {type(error).__name__}"
