"""A model's folder, which a stranger may have written, opened with its own method's code."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.harness.ensemble import Ensemble, open_model
from zoo.harness.machine import find_machine
from zoo.harness.method_code import plugin_digest
from zoo.harness.model import MODEL_FILE, STATE_FOLDER, Model, ModelInfo
from zoo.harness.plan import resolve_one
from zoo.harness.public import HIDDEN
from zoo.harness.stored import read_json
from zoo.registry.discovery import Registered, Registry


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The model in {folder} cannot be loaded ({type(error).__name__}: {str(error)[:300]}). Copy the "
            "whole folder again, and install the version of its method that trained it."
        ) from error


def open_checked(folder: Path, registry: Registry, device: str) -> Model | Ensemble:
    from zoo.training.devices import use_device

    machine = find_machine(device)
    for sentence in machine.passed_over:
        logging.getLogger(__name__).warning(sentence)
    use_device(machine.devices[0])
    with loading(folder):
        for file in (*folder.glob(MODEL_FILE), *folder.glob(f"{STATE_FOLDER}/*/{MODEL_FILE}")):
            _check_info(file, registry)
        return open_model(folder, registry, machine.devices[0])


def _check_info(file: Path, registry: Registry) -> None:
    """Its settings pass the checks that a user's own would."""
    info = read_json(file, ModelInfo)
    if (entry := registry.find(info.method)).spec.received:
        raise InputError(f"{file} is damaged: it names no method. Copy it again.")
    # The initial weights are not read again, and may have been a file on another machine.
    settings = {
        key: "none" if key == "weights" else value for key, value in info.settings.items() if key != "sizes"
    }
    try:
        resolve_one(info.method, registry, settings)
    except InputError as error:
        raise InputError(f"{file} does not suit the installed method. {error}") from error
    warn_of_differences(file, info, entry, plugin_digest(entry))
    classes = info.task.classes
    if (
        not classes
        or len(set(classes)) < len(classes)
        or not set(info.task.lesion_classes) <= set(classes)
        or info.positive not in (None, *classes)
        or (info.thresholds is not None and len(info.thresholds) != len(classes))
    ):
        raise InputError(f"{file} is damaged: its classes and thresholds do not fit together. Copy it again.")


def warn_of_differences(file: Path, info: ModelInfo, entry: Registered, source_digest: str) -> None:
    if info.code and entry.module and info.code != source_digest:
        logging.getLogger(__name__).warning(
            f"The source of {entry.plugin} has changed since this model was trained. If the change touches "
            "its inputs or its network, the predictions will differ from those that its board scored."
        )
    if hidden := [key for key, value in info.settings.items() if value == HIDDEN and key != "backbone"]:
        logging.getLogger(__name__).warning(
            f"{file} is public, so it withholds the path in {', '.join(hidden)}. If the method needs that to "
            "predict, write it in."
        )
