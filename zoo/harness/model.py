"""A method with what the harness adds to it: slices for scans, checks, thresholds and a folder."""

import random
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from zoo.contract.errors import ContractError, InputError
from zoo.contract.examples import Examples, Inputs, Prediction, Task
from zoo.contract.method import Context
from zoo.contract.spec import MethodSpec, Setting
from zoo.harness.guards import checked
from zoo.harness.loading import method_class
from zoo.harness.stored import FORMAT, read_json, write_json
from zoo.registry.discovery import Registry
from zoo.scoring.thresholds import best_f1_thresholds
from zoo.training.scans import average_slices, spread_slices

MODEL_FILE = "model.json"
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
    format: int = FORMAT


class Model:
    def __init__(self, spec: MethodSpec, info: ModelInfo, device: str) -> None:
        self.spec = spec
        self.info = info
        self.method = method_class(spec)(info.settings, info.task, device)

    @classmethod
    def open(cls, folder: Path, registry: Registry, device: str) -> Self:
        if not (folder / MODEL_FILE).is_file():
            raise InputError(
                f"{folder} holds no {MODEL_FILE}. Give a model's folder, such as RUN/models/resnet18."
            )
        info = read_json(folder / MODEL_FILE, ModelInfo)
        model = cls(registry.find(info.method).spec, info, device)
        model.method.load(folder / STATE_FOLDER)
        return model

    def save(self, folder: Path) -> None:
        (folder / STATE_FOLDER).mkdir(parents=True)
        self.method.save(folder / STATE_FOLDER)
        write_json(folder / MODEL_FILE, self.info)

    def fit(self, train: Examples, val: Examples, context: Context) -> None:
        _seed_everything(context.seed)
        train, val = (part.take(_key_order(part.inputs)) for part in (train, val))
        if self._needs_slices(train.inputs) or self._needs_slices(val.inputs):
            train = train.slices(*spread_slices(train.inputs, self._slices, context.seed))
            val = val.slices(*spread_slices(val.inputs, self._slices))
        self.method.fit(train, val, context)

    def choose_thresholds(self, val: Examples) -> Prediction:
        """Fix the multi-label thresholds on the validation data, and return its prediction."""
        prediction = self._undecided(val.inputs)
        if self.info.task.multilabel and prediction.decisions is None and prediction.scores is not None:
            thresholds = best_f1_thresholds(val.labels, prediction.scores)
            self.info = replace(self.info, thresholds=tuple(thresholds.tolist()))
        return decided(prediction, self.info.thresholds)

    def predict(self, inputs: Inputs) -> Prediction:
        return decided(self._undecided(inputs), self.info.thresholds)

    def with_metadata(self, inputs: Inputs, columns: Mapping[str, np.ndarray]) -> Inputs:
        return replace(inputs, metadata=wanted_columns(self.spec, columns, len(inputs)))

    def _undecided(self, inputs: Inputs) -> Prediction:
        order = _key_order(inputs)  # Files are usually listed class by class; keys tell nothing.
        ordered = inputs.take(order)
        if self._needs_slices(inputs):
            owners, positions = spread_slices(ordered, self._slices)
            prediction = average_slices(self._checked(ordered.slices(owners, positions)), owners)
        else:
            prediction = self._checked(ordered)
        return prediction.take(np.argsort(order))

    def _checked(self, inputs: Inputs) -> Prediction:
        prediction = checked(self.method.predict(inputs), len(inputs), self.info.task)
        for output in {"scores", "decisions"}.intersection(self.spec.outputs):
            if getattr(prediction, output) is None:
                raise ContractError(f"predict returned no {output}, though the spec's outputs name them")
        return prediction

    def _needs_slices(self, inputs: Inputs) -> bool:
        return "scans" not in self.spec.handles and bool((inputs.lengths > 1).any())

    @property
    def _slices(self) -> Any:
        return self.info.settings["slices"]


def decided(prediction: Prediction, thresholds: tuple[float, ...] | None) -> Prediction:
    """With decisions: the method's own, or else by the thresholds, or else the highest score."""
    if (scores := prediction.scores) is None or prediction.decisions is not None:
        return prediction
    if thresholds is not None:
        return replace(prediction, decisions=scores >= np.array(thresholds))
    return replace(prediction, decisions=np.eye(scores.shape[1], dtype=bool)[scores.argmax(axis=1)])


def wanted_columns(spec: MethodSpec, columns: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
    return {name: columns.get(name, np.full(count, "")) for name in spec.metadata}


def _key_order(inputs: Inputs) -> np.ndarray:
    return np.argsort(inputs.keys, kind="stable")


def _seed_everything(seed: int) -> None:
    """For methods that draw from the global generators."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
