"""A method with what the harness adds to it: slices for scans, checks, thresholds and a folder."""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from zoo.contract.errors import ContractError, InputError
from zoo.contract.examples import Examples, Inputs, Prediction, Task
from zoo.contract.method import Context, Cost, Method
from zoo.contract.spec import MethodSpec, Setting, Settings
from zoo.harness.decisions import at_threshold, decided
from zoo.harness.method_code import method_class
from zoo.harness.prediction_checks import checked
from zoo.harness.samples import Wants, columns_for
from zoo.harness.stored import FORMAT, read_json, write_json
from zoo.registry.discovery import Registry
from zoo.storage.files import follow_umask
from zoo.training.scans import average_slices, spread_slices

MODEL_FILE = "model.json"
FAMILIAR_FILE = "familiar.json"
"""A summary of the training images, by which inputs that are far outside them are noticed."""
STATE_FOLDER = "state"


@dataclass(frozen=True)
class ModelInfo:
    method: str
    """A registered name, never an import string: opening a model runs no code from it."""
    settings: dict[str, Setting]
    task: Task
    window: str = "lung"
    scans: bool = False
    keeps_training_data: bool = False
    thresholds: tuple[float, ...] | None = None
    """For multi-label: the score from which each class is called present."""
    positive: str | None = None
    threshold: float | None = None
    """For two classes: the score of `positive` from which it is called. With none, the higher wins."""
    threshold_rule: str = ""
    code: str = ""
    """The hash of the plugin's source when it was trained."""
    format: int = FORMAT


class SampleSource(Protocol):
    """The run's samples, or the swap test's."""

    @property
    def inputs(self) -> Callable[[Wants], Inputs]: ...


class Model:
    def __init__(
        self, spec: MethodSpec, info: ModelInfo, device: str, kind: type[Method] | None = None
    ) -> None:
        """`kind` stands in for the spec's own class."""
        self.spec = spec
        self.info = info
        kind = kind or method_class(spec)
        # A setting that is newer than the model takes its class's default.
        settings = {**kind.defaults, **info.settings}
        self.method = kind(settings, info.task, device)
        columns, images = columns_for(spec, settings), images_for(spec, kind, settings)
        self.wants = Wants(int(settings["size"]), columns, images, originals=bool(spec.received))

    @classmethod
    def open(cls, folder: Path, registry: Registry, device: str) -> Self:
        info = read_model_info(folder)
        model = cls(registry.find(info.method).spec, info, device)
        model.method.load(folder / STATE_FOLDER)
        return model

    def save(self, folder: Path) -> None:
        (folder / STATE_FOLDER).mkdir(parents=True)
        self.method.save(folder / STATE_FOLDER)
        write_json(folder / MODEL_FILE, self.info)
        follow_umask(folder)

    def fit(self, train: Examples, val: Examples, context: Context) -> None:
        _seed_everything(context.seed)
        train, val = (part.take(_key_order(part.inputs)) for part in (train, val))
        if self._needs_slices(train.inputs) or self._needs_slices(val.inputs):
            train = train.slices(*spread_slices(train.inputs, self._slices, context.seed))
            val = val.slices(*spread_slices(val.inputs, self._slices))
        self.method.fit(train, val, context)

    def predict(self, inputs: Inputs, heatmaps: bool = True) -> Prediction:
        return decided_by(self.info, self.undecided(inputs, heatmaps))

    def predict_samples(self, samples: SampleSource, heatmaps: bool = True) -> Prediction:
        return self.predict(samples.inputs(self.wants), heatmaps)

    def cost(self) -> Cost | None:
        return self.method.cost()

    def undecided(self, inputs: Inputs, heatmaps: bool = True) -> Prediction:
        """With only such decisions as the method makes itself."""
        order = _key_order(inputs)  # Files are usually listed class by class; keys tell nothing.
        ordered = inputs.take(order)
        if self._needs_slices(inputs):
            owners, positions = spread_slices(ordered, self._slices)
            prediction = average_slices(self._checked(ordered.slices(owners, positions), heatmaps), owners)
        else:
            prediction = self._checked(ordered, heatmaps)
        return prediction.take(np.argsort(order))

    def _checked(self, inputs: Inputs, heatmaps: bool) -> Prediction:
        predict = self.method.predict if heatmaps else self.method.predict_scores
        prediction = checked(predict(inputs), len(inputs), self.info.task)
        for output in {"scores", "decisions"}.intersection(self.spec.outputs):
            if getattr(prediction, output) is None:
                raise ContractError(f"predict returned no {output}, though the spec's outputs name them")
        return prediction

    def _needs_slices(self, inputs: Inputs) -> bool:
        return "scans" not in self.spec.handles and bool((inputs.lengths > 1).any())

    @property
    def _slices(self) -> Any:
        return self.info.settings["slices"]


def read_model_info(folder: Path) -> ModelInfo:
    if not (folder / MODEL_FILE).is_file():
        raise InputError(
            f"{folder} holds no {MODEL_FILE}. Give a model's folder, such as RUN/models/resnet18."
        )
    return read_json(folder / MODEL_FILE, ModelInfo)


def decided_by(info: ModelInfo, prediction: Prediction) -> Prediction:
    """With decisions: the method's own, or else by the model's thresholds."""
    if info.positive is not None and prediction.decisions is None:
        return at_threshold(prediction, info.task.classes.index(info.positive), info.threshold)
    # Only a received model of findings has no thresholds of its own.
    halves = (0.5,) * len(info.task.classes) if info.task.multilabel else None
    return decided(prediction, info.thresholds or halves)


def images_for(spec: MethodSpec, kind: type[Method], settings: Settings) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*spec.images, *kind.extra_images(settings))))


def sizes_in(settings: Settings) -> set[int]:
    """An ensemble's members may each have their own."""
    return {int(size) for size in str(settings.get("sizes", settings["size"])).split()}


def _key_order(inputs: Inputs) -> np.ndarray:
    return np.argsort(inputs.keys, kind="stable")


def _seed_everything(seed: int) -> None:
    """For methods that draw from the global generators."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
