"""An ONNX file from `zoo export`, whose metadata state everything."""

import json
from itertools import batched
from pathlib import Path

import numpy as np
import onnx

import zoo
from zoo_loaders.onnx_session import BATCH, OnnxSession, graph_digest

PRODUCER = "chestzoo"


def describe(file: Path, model: onnx.ModelProto) -> zoo.MethodSpec:
    about = _metadata(model)
    classes, multilabel = tuple(json.loads(about["classes"])), json.loads(about["multilabel"])
    return zoo.MethodSpec(
        file.name,
        method=f"{__name__}:ExportedModel",
        received=zoo.Received(classes, graph_digest(file, model), multilabel, about["window"]),
        settings={"size": int(about["size"])},
        outputs=tuple(output.name for output in model.graph.output),
        images=("lungs",) if "lungs" in about else (),
    )


class ExportedModel(OnnxSession):
    def read(self, file: Path, model: onnx.ModelProto) -> None:
        self._about = _metadata(model)

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        names = [output.name for output in self.session.get_outputs()]
        batches = (inputs.take(np.array(each)) for each in batched(range(len(inputs)), BATCH, strict=False))
        results = [self.session.run(names, _squares(batch)) for batch in batches]
        outputs = dict(zip(names, map(np.concatenate, zip(*results, strict=True)), strict=True))
        scores = outputs.get("scores")
        return zoo.Prediction(
            scores,
            probabilities=json.loads(self._about["probabilities"]),
            decisions=None if scores is None else self._decisions(scores),
            heatmaps=outputs.get("heatmaps"),
            heatmap_probabilities=True,
        )

    def _decisions(self, scores: np.ndarray) -> np.ndarray | None:
        """By the thresholds that its own run chose, if there are any."""
        keys = ("thresholds", "threshold", "positive")
        thresholds, threshold, positive = (json.loads(self._about.get(key, "null")) for key in keys)
        if threshold is not None:
            is_positive = np.array(self.task.classes) == positive
            return (scores[:, is_positive] >= threshold) == is_positive
        return None if thresholds is None else scores >= np.array(thresholds)


def _squares(inputs: zoo.Inputs) -> dict[str, np.ndarray]:
    """Not the originals: it was trained on these very squares."""
    given = {"images": inputs, **inputs.extra}
    return {name: each.images()[:, None] / np.float32(255) for name, each in given.items()}


def _metadata(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}
