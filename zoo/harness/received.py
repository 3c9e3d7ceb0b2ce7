"""A model that was trained elsewhere, scored on this run's classes. Classes meet by name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo.contract.class_names import is_healthy, is_negative
from zoo.contract.examples import Prediction, Task
from zoo.contract.method import Cost
from zoo.contract.received import ReceivedMethod
from zoo.contract.spec import Received
from zoo.data.reading.words import class_key
from zoo.harness.decisions import decided
from zoo.harness.ensemble import Ensemble, open_model
from zoo.harness.model import MODEL_FILE, Model, ModelInfo, SampleSource
from zoo.registry.discovery import Registry

OTHER = "other"
"""Stands for all the model's other classes, where the data has only one."""


def meeting_classes(theirs: Sequence[str], ours: Sequence[str], rename: Mapping[str, str]) -> dict[str, str]:
    """Their name to ours, for the classes that meet: in any spelling, or through `rename`."""
    by_key = {class_key(name): name for name in ours}
    renamed = {class_key(old): new for old, new in rename.items()}
    wanted = {name: renamed.get(class_key(name), name) for name in theirs}
    found = {name: new if new in ours else by_key.get(class_key(new)) for name, new in wanted.items()}
    return {name: match for name, match in found.items() if match}


def classes_covered(
    model: Received, classes: Sequence[str], multilabel: bool, meets: Mapping[str, str]
) -> set[str]:
    """A model of findings has no output for health, which is the absence of them all."""
    implied = filter(is_healthy, classes) if meets and model.multilabel and not multilabel else ()
    return {*meets.values(), *implied}


class ReceivedModel:
    def __init__(
        self,
        source: str,
        settings: Mapping[str, Any],
        task: Task,
        meets: Mapping[str, str],
        registry: Registry,
        device: str,
    ) -> None:
        spec = registry.find(source).spec
        assert spec.received
        self._task, self._own, self._meets = task, spec.received, meets
        self._model: Model | Ensemble
        if (Path(source) / MODEL_FILE).is_file():
            self._model = open_model(Path(source), registry, device)
            return
        classes = self._own.classes
        lesions = [name for name in classes if meets.get(name) in task.lesion_classes]
        lesions = lesions or [name for name in classes if not is_negative(name)]
        own_task = Task(classes, self._own.multilabel, tuple(lesions or classes))
        self._model = Model(spec, ModelInfo(spec.name, dict(settings), own_task), device)
        assert isinstance(self._model.method, ReceivedMethod)
        self._model.method.open(source)

    def cost(self) -> Cost | None:
        return self._model.cost()

    def predict_samples(self, samples: SampleSource, heatmaps: bool = True) -> Prediction:
        own, task = self._model.predict_samples(samples, heatmaps), self._task
        # (their classes, ours): which of theirs count for each of ours.
        counts = np.array(
            [[self._meets.get(name) == each for each in task.classes] for name in self._own.classes]
        )
        rest = ~counts.any(axis=0)
        if not self._own.multilabel and OTHER in np.array(task.classes)[rest]:
            counts[~counts.any(axis=1), task.classes.index(OTHER)] = True
        scores = None if own.scores is None else self._scores(own, counts, rest)
        decisions = None if own.decisions is None else own.decisions @ counts
        if decisions is not None and not task.multilabel:
            decisions[:, rest] |= ~decisions.any(axis=1, keepdims=True) & self._own.multilabel
            # Where it names a class that is not here, or several, the highest of our scores decides.
            unclear = decisions.sum(axis=1) != 1
            fallback = np.zeros(len(decisions), int) if scores is None else scores.argmax(axis=1)
            decisions[unclear] = np.eye(len(task.classes), dtype=bool)[fallback[unclear]]
        return decided(replace(own, scores=scores, decisions=decisions))

    def _scores(self, own: Prediction, counts: np.ndarray, rest: np.ndarray) -> np.ndarray:
        assert own.scores is not None
        if own.probabilities and not self._own.multilabel:
            scores = own.scores @ counts
        else:
            scores = np.stack([own.scores[:, column].max(axis=1, initial=-np.inf) for column in counts.T], 1)
            if (empty := ~counts.any(axis=0)).any():
                scores[:, empty] = own.probabilities - scores[:, ~empty].max(axis=1, keepdims=True)
        if self._task.multilabel or not own.probabilities:
            return scores
        scores = scores + np.finfo(float).tiny
        return scores / scores.sum(axis=1, keepdims=True)
