"""Scores and heat maps from a trained network, in float32."""

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contract.examples import Inputs, Prediction
from zoo.contract.progress import Progress
from zoo.training.batch import chunks
from zoo.training.gradcam import candidate_layers, find_feature_layer, grad_cam, watching
from zoo.training.steps import EVALUATION_BATCH, NetworkSteps, joined


class Predictor:
    """Made once for a trained network, because finding Grad-CAM's layer takes a few passes."""

    def __init__(self, method: NetworkSteps) -> None:
        self._method = method
        self._has_searched = False
        self._layer: nn.Module | None = None
        method.split_at(method.split.frozen)

    def __call__(self, inputs: Inputs, progress: Progress, with_grad_cam: bool) -> Prediction:
        method, task = self._method, self._method.task
        if with_grad_cam and not self._has_searched:
            self._layer, self._has_searched = self._find_layer(inputs.take(np.arange(1))), True
        layer = self._layer if with_grad_cam else None
        method.store_stages(inputs, progress)
        scores, heatmaps = [], []
        for chunk in chunks(len(inputs), EVALUATION_BATCH):
            progress("predicting", int(chunk[0]), len(inputs))
            seen: list[tuple[nn.Module, Tensor]] = []
            with torch.set_grad_enabled(layer is not None), ExitStack() as watch:
                if layer is not None:
                    watch.enter_context(watching(layer, seen))
                # The backbone may run again on a second view, whose maps are not the ones to draw.
                with method.split.exit.register_forward_hook(lambda *_, watch=watch: watch.close()):
                    output = method.output(method.batch(inputs.take(chunk)))
                maps = method.heatmaps(output)
                if seen:
                    maps = grad_cam(*seen[-1], method.logits(output), task.lesion_columns, task.multilabel)
            scores.append(method.scores(output))
            heatmaps.append(None if maps is None else maps.cpu().numpy())
        return Prediction(joined(scores), heatmaps=joined(heatmaps), heatmap_probabilities=layer is None)

    def _find_layer(self, example: Inputs) -> nn.Module | None:
        """`None` if the network draws its own maps, or has no feature map."""
        method = self._method

        def output() -> object:
            return method.output(method.batch(example))

        if method.heatmaps(output()) is not None:
            return None
        for frozen in range(method.split.frozen, -1, -1):  # The layer must come after the stored stages.
            method.split_at(frozen)
            layers = candidate_layers(method.split.network, method.split.entry)
            with torch.enable_grad():
                if (layer := find_feature_layer(layers, lambda: method.logits(output()))) is not None:
                    return layer
        return None
