"""Scores and heat maps from a trained network, in float32."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contract.examples import Inputs, Prediction, Task
from zoo.contract.progress import Progress
from zoo.training.batch import chunks
from zoo.training.divided import Divided
from zoo.training.gradcam import candidate_layers, find_feature_layer, grad_cam, watching

EVALUATION_BATCH = 16


class Trained(Protocol):
    task: Task
    device: str
    network: nn.Module

    def normalise(self, images: Tensor) -> Tensor: ...
    def logits(self, output: Any) -> Tensor: ...
    def scores(self, output: Any) -> np.ndarray | None: ...
    def heatmaps(self, output: Any) -> Tensor | None: ...


class Predictor:
    """Made once for a trained network, because finding its feature map takes a few passes."""

    def __init__(self, method: Trained, frozen: int, example: Inputs) -> None:
        self._method = method
        self._layer: nn.Module | None = None
        for cut in range(frozen, -1, -1):  # Grad-CAM's layer must come after the stored stages.
            self._divided = Divided(method.network, method.normalise, cut, method.device, bfloat16=False)
            if method.heatmaps(self._divided.run(example)) is not None:
                return
            layers = candidate_layers(method.network, self._divided.entry)
            with torch.enable_grad():
                self._layer = find_feature_layer(layers, lambda: method.logits(self._divided.run(example)))
            if self._layer is not None:
                return

    def __call__(self, inputs: Inputs, progress: Progress) -> Prediction:
        method, task = self._method, self._method.task
        self._divided.store(inputs, progress)
        scores, heatmaps = [], []
        for chunk in chunks(len(inputs), EVALUATION_BATCH):
            progress("predicting", int(chunk[0]), len(inputs))
            seen: list[tuple[nn.Module, Tensor]] = []
            with torch.enable_grad(), nullcontext() if self._layer is None else watching(self._layer, seen):
                output = self._divided.run(inputs.take(chunk))
                if seen:
                    heat = grad_cam(*seen[-1], method.logits(output), task.lesion_columns, task.multilabel)
            maps = heat if seen else method.heatmaps(output)
            scores.append(method.scores(output))
            heatmaps.append(None if maps is None else maps.cpu().numpy())
        return Prediction(
            joined(scores), heatmaps=joined(heatmaps), heatmap_probabilities=self._layer is None
        )


def joined(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if present else None
