"""A row made from other rows: the mean of their probabilities, with weights chosen on validation data."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.contract.examples import UNKNOWN, Prediction
from zoo.contract.method import Cost
from zoo.harness.model import (
    MODEL_FILE,
    STATE_FOLDER,
    Model,
    ModelInfo,
    SampleSource,
    decided_by,
    read_model_info,
)
from zoo.harness.stored import read_json, reading, write_json
from zoo.registry.discovery import ENSEMBLE, Registry
from zoo.scoring import point_score
from zoo.storage.files import write_text

MOST_VOTES = 10
_WEIGHTS_FILE = "weights.json"


class Ensemble:
    def __init__(self, folder: Path, registry: Registry, device: str) -> None:
        self.info, state = read_json(folder / MODEL_FILE, ModelInfo), folder / STATE_FOLDER
        with reading(state / _WEIGHTS_FILE):
            self._weights = [float(each) for each in json.loads((state / _WEIGHTS_FILE).read_text("utf-8"))]
        self.members = [Model.open(state / str(at), registry, device) for at in range(len(self._weights))]

    def predict_samples(self, samples: SampleSource, heatmaps: bool = True) -> Prediction:
        scores = [member.predict_samples(samples, heatmaps=False).scores for member in self.members]
        return decided_by(self.info, Prediction(np.average(scores, axis=0, weights=self._weights)))

    def cost(self) -> Cost | None:
        costs = [cost for member in self.members if (cost := member.cost()) and cost.macs is not None]
        if len(costs) < len(self.members):
            return None
        return Cost(sum(cost.params for cost in costs), sum(cost.macs or 0 for cost in costs))


def open_model(folder: Path, registry: Registry, device: str) -> Model | Ensemble:
    is_ensemble = read_model_info(folder).method == ENSEMBLE.name
    return Ensemble(folder, registry, device) if is_ensemble else Model.open(folder, registry, device)


def choose_weights(
    scores: Mapping[str, np.ndarray], labels: np.ndarray, multilabel: bool
) -> dict[str, float]:
    """Greedy selection with replacement (Caruana et al. 2004), by AU-ROC and then by the Brier score."""

    def merit(votes: Sequence[str]) -> tuple[float, float]:
        mean = np.mean([scores[name] for name in votes], axis=0)
        brier = float(np.square(mean - labels)[labels != UNKNOWN].mean())
        return point_score("auroc", labels, mean, None, multilabel) or 0, -brier

    steps: list[list[str]] = [[]]
    for _ in range(MOST_VOTES):
        steps.append(max(([*steps[-1], name] for name in scores), key=merit))
    best = max(steps[1:], key=merit)
    return {name: best.count(name) / len(best) for name in dict.fromkeys(best)}


def save_ensemble(folder: Path, info: ModelInfo, members: Sequence[Path], weights: Sequence[float]) -> None:
    """`members` are the folders of their models. Each is copied, so that this one can travel alone."""
    infos = [read_json(member / MODEL_FILE, ModelInfo) for member in members]
    for number, member in enumerate(members):
        shutil.copytree(member, folder / STATE_FOLDER / str(number))
    write_text(folder / STATE_FOLDER / _WEIGHTS_FILE, json.dumps(list(weights)))
    sizes = sorted({int(each.settings["size"]) for each in infos})
    settings = {**info.settings, "size": sizes[-1], "sizes": " ".join(map(str, sizes))}
    keeps_data = any(each.keeps_training_data for each in infos)
    write_json(folder / MODEL_FILE, replace(info, settings=settings, keeps_training_data=keeps_data))
