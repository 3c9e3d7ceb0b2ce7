"""Run one trial. The same function serves this process, a worker and a cluster job."""

import errno
import platform
import shutil
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock

from zoo.contract.class_names import is_negative
from zoo.contract.errors import ContractError
from zoo.contract.examples import Examples, Inputs, Task
from zoo.contract.method import Context, Cost
from zoo.contract.progress import Progress
from zoo.data.cache import CachedPixels
from zoo.harness.job import (
    FAILURE_FILE,
    MODEL_FOLDER,
    RECORD_FILE,
    Failure,
    Job,
    Record,
    StoredData,
    external_folder,
)
from zoo.harness.model import Model, ModelInfo
from zoo.harness.predictions import save_parts
from zoo.harness.records import GroundTruth, SplitPredictions
from zoo.harness.stored import write_json
from zoo.harness.truth import load_truth
from zoo.registry.discovery import Registry
from zoo.storage.files import build_once

LATENCY_REPEATS = 3


def run_job(
    job: Job,
    registry: Registry,
    device: str,
    progress: Progress,
    logging_to: Callable[[Path], AbstractContextManager[object]] = nullcontext,
) -> Failure | None:
    """Do what is missing of the trial and its external predictions, or wait for the process that is."""
    try:
        job.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(job.folder.with_name(f"{job.folder.name}.lock")):
            if not job.folder.is_dir():
                job.draft.mkdir(exist_ok=True)
                (job.draft / FAILURE_FILE).unlink(missing_ok=True)
                with logging_to(job.log):
                    _train(job, registry, device, progress)
                shutil.rmtree(job.draft / "checkpoints")
                job.draft.rename(job.folder)
            for data in job.externals:
                build_once(
                    external_folder(job.folder, data.truth), partial(_external, job, data, registry, device)
                )
    except (Exception, SystemExit) as error:
        failure = Failure(_public_reason(error), f"{type(error).__name__}: {error}")
        with suppress(OSError), job.log.open("a", encoding="utf-8") as log:  # The disk may be full.
            traceback.print_exc(file=log)
            write_json(job.log.with_name(FAILURE_FILE), failure)
        return failure
    return None


def task_of(truth: GroundTruth, train: np.ndarray) -> Task:
    marked = (truth.labels[train][truth.regions.marked[train]] == 1).any(axis=0)
    lesion = [name for name, has_regions in zip(truth.classes, marked, strict=True) if has_regions]
    lesion = lesion or [name for name in truth.classes if not is_negative(name)] or list(truth.classes)
    return Task(truth.classes, truth.multilabel, tuple(lesion))


def examples_for(model: Model, truth: GroundTruth, prepared: CachedPixels) -> Examples:
    inputs = prepared.inputs(int(model.info.settings["size"]))
    return Examples(model.with_metadata(inputs, truth.columns), truth.labels, truth.regions)


def _train(job: Job, registry: Registry, device: str, progress: Progress) -> None:
    truth, prepared = load_truth(job.data.truth), CachedPixels(job.data.pixels)
    with np.load(job.data.roles) as stored:
        fold = dict(stored)
    train, val, test = (np.flatnonzero(fold["roles"] == role) for role in ("train", "val", "test"))
    scans = bool((prepared.file_properties["slices"] != "1").any())
    spec = registry.find(job.method).spec
    info = ModelInfo(
        job.method, job.settings, task_of(truth, train), job.window, scans, spec.keeps_training_data
    )
    model = Model(spec, info, device)
    examples = examples_for(model, truth, prepared)
    pool = CachedPixels(job.pool).inputs(examples.inputs.size).take(fold["pool"]) if job.pool else None
    context = Context(job.seed, job.draft / "checkpoints", job.weights, pool, progress, job.scope)
    context.checkpoints.mkdir(exist_ok=True)

    start = context.clock()
    model.fit(examples.take(train), examples.take(val), context)
    seconds = context.clock() - start
    parts = {"val": SplitPredictions(val, model.choose_thresholds(examples.take(val)))}
    parts["test"] = SplitPredictions(test, model.predict(examples.inputs.take(test)))
    save_parts(job.draft, truth, parts)
    shutil.rmtree(job.draft / MODEL_FOLDER, ignore_errors=True)
    model.save(job.draft / MODEL_FOLDER)

    latency, hardware = None, ""
    if not model.spec.control:
        # A fresh copy, because the trained one may hold stored activations of this very sample.
        latency = _latency(
            Model.open(job.draft / MODEL_FOLDER, registry, device), examples.inputs.take(test[:1])
        )
        hardware = _hardware(device)
    cost = _cost(model, context)
    history, notes = tuple(context.history), tuple(context.notes)
    record = Record(
        job.method, job.settings, job.seed, _versions(), hardware, seconds, latency, cost, history, notes
    )
    write_json(job.draft / RECORD_FILE, record)


def _external(job: Job, data: StoredData, registry: Registry, device: str, draft: Path) -> None:
    model, truth = Model.open(job.folder / MODEL_FOLDER, registry, device), load_truth(data.truth)
    test = np.flatnonzero(np.load(data.roles)["roles"] == "test")
    inputs = examples_for(model, truth, CachedPixels(data.pixels)).inputs
    save_parts(draft, truth, {"test": SplitPredictions(test, model.predict(inputs.take(test)))})


def _latency(model: Model, one: Inputs) -> float:
    times = []
    for _ in range(1 + LATENCY_REPEATS):
        start = time.perf_counter()
        model.predict(one)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def _cost(model: Model, context: Context) -> Cost | None:
    """A network that cannot be traced still deserves its scores."""
    try:
        return model.method.cost()
    except Exception:
        traceback.print_exc()
        context.notes.append("Its cost could not be counted; `zoo check` says why.")
        return None


def _hardware(device: str) -> str:
    from zoo.training.devices import describe_hardware

    return describe_hardware(device)


def _versions() -> dict[str, str]:
    used = [name for name in ("numpy", "torch", "torchvision", "timm", "sklearn") if name in sys.modules]
    own = {"python": platform.python_version(), "chestzoo": version("chestzoo")}
    return own | {name: str(sys.modules[name].__version__) for name in used}


def _public_reason(error: BaseException) -> str:
    if isinstance(error, ContractError):
        return str(error)
    text = str(error).lower()
    if isinstance(error, MemoryError) or "out of memory" in text or "can't allocate memory" in text:
        return "it ran out of memory; try a smaller batch_size or size"
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "no space left" in text:
        return "the disk is full; make room, and the same command carries on"
    return f"it raised {type(error).__name__}"
