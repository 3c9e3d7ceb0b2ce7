"""A step of each method's paper recipe at batch 16, from random weights: loading, augmenting and updating."""

import os
import statistics
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measuring import Options, Table, phantoms, say

import zoo
from zoo.data.cache import prepare
from zoo.data.reading import read_data
from zoo.harness.model import Model, ModelInfo
from zoo.harness.plan import resolve_one
from zoo.registry.discovery import Registry, discover
from zoo.training.devices import describe_hardware

BATCH_SIZE = 16
WARM_UP = 1


class EnoughError(Exception):
    pass


def time_steps(model: Model, examples: zoo.Examples, wanted: int, folder: Path, device: str) -> list[float]:
    """The loop reports before each step, so a step is the time between two reports of one epoch."""
    seconds: list[float] = []
    last_label, last_time = "", 0.0

    def progress(label: str, done: int, total: int) -> None:
        nonlocal last_label, last_time
        if device.startswith("cuda"):
            torch.cuda.synchronize()
        if "epoch" in label and label == last_label:
            seconds.append(time.perf_counter() - last_time)
        if len(seconds) == WARM_UP + wanted:
            raise EnoughError
        last_label, last_time = label, time.perf_counter()

    folder.mkdir()
    with suppress(EnoughError):
        val = examples.take(np.arange(BATCH_SIZE))
        model.fit(examples, val, zoo.Context(0, folder, progress=progress, scope=folder.name))
    return seconds[WARM_UP:]


def settings_of(name: str, registry: Registry, options: Options) -> dict[str, Any]:
    settings = dict(resolve_one(name, registry, recipe="paper").settings)
    changes = {
        "batch_size": BATCH_SIZE,
        "weights": "none",
        **({"size": options.size} if options.small else {}),
    }
    return settings | {key: value for key, value in changes.items() if key in settings}


def run(options: Options, scratch: Path) -> None:
    os.environ["ZOO_HOME"] = str(scratch / "home")
    registry, wanted = discover(), 1 if options.small else 4
    dataset = read_data([zoo.Source(phantoms(scratch, BATCH_SIZE * (WARM_UP + wanted + 3)))], [])
    labels = np.array(
        [[name in each.labels for name in dataset.classes] for each in dataset.samples], np.int8
    )
    task = zoo.Task(dataset.classes, False, tuple(name for name in dataset.classes if name != "normal"))
    say(f"{describe_hardware(options.device)}. The median of {wanted} step(s), after {WARM_UP} to warm up.")
    table, first = Table("Method", "Size", "Seconds a step", "Time / first row"), 0.0
    names = options.networks or dict.fromkeys(["resnet18", *registry.names(lambda spec: not spec.control)])
    for number, name in enumerate(names):
        spec, settings = registry.find(name).spec, settings_of(name, registry, options)
        size = int(settings["size"])
        prepared = prepare(dataset.samples, [size])
        model = Model(spec, ModelInfo(name, settings, task, "lung", False, False), options.device)
        examples = zoo.Examples(prepared.inputs(size), labels, prepared.regions)
        if seconds := time_steps(model, examples, wanted, scratch / f"trial-{number}", options.device):
            step = statistics.median(seconds)
            first = first or step
            table.row(name, size, f"{step:.3f}", f"{step / first:.2f}")
        else:
            table.row(name, size, "it reports no steps", "")
