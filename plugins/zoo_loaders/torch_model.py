"""A received model that is a torch network: its batches, heat maps and cost."""

from abc import abstractmethod
from itertools import batched, groupby

import numpy as np
import torch
from torch import Tensor, nn

import zoo
from zoo_loaders.preprocessing import View, on_whole_image

BATCH = 8


class TorchModel(zoo.ReceivedMethod):
    network: nn.Module
    """From a batch of prepared images to logits."""
    _grad_cam: zoo.GradCam | None = None

    @abstractmethod
    def build(self, source: str) -> nn.Module: ...

    @abstractmethod
    def prepare(self, grey: np.ndarray) -> Tensor:
        """From (height, width) uint8 to the network's (channels, height, width)."""

    @abstractmethod
    def view(self, height: int, width: int) -> View:
        """The part of such an image that `prepare` keeps."""

    def scores(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.task.multilabel else logits.softmax(dim=1)

    def lesion_outputs(self) -> list[int]:
        return self.task.lesion_columns

    def open(self, source: str) -> None:
        self.network = self.build(source).eval().requires_grad_(False).to(self.device)

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        return self._predict(inputs, with_maps=bool(self.task.lesion_classes))

    def predict_scores(self, inputs: zoo.Inputs) -> zoo.Prediction:
        return self._predict(inputs, with_maps=False)

    def cost(self) -> zoo.Cost | None:
        if not hasattr(self, "network"):
            return None
        blank = self.prepare(np.zeros((self.settings["size"],) * 2, np.uint8))[None].to(self.device)
        return zoo.count_cost(self.network, lambda: self.network(blank))

    def _predict(self, inputs: zoo.Inputs, with_maps: bool) -> zoo.Prediction:
        scores: list[np.ndarray] = []
        heatmaps: list[np.ndarray] = []
        prepared = ((self.prepare(grey), grey.shape) for grey in map(inputs.original, range(len(inputs))))
        # Some models keep each image's proportions, and only equal shapes make a batch.
        for _, alike in groupby(prepared, lambda pair: pair[0].shape):
            for batch in batched(alike, BATCH, strict=False):
                images, shapes = zip(*batch, strict=True)
                logits, maps = self._run(torch.stack(images).to(self.device), with_maps)
                scores.append(self.scores(logits.cpu().double()).numpy())
                if maps is not None:
                    views = (self.view(*shape) for shape in shapes)
                    heatmaps += map(on_whole_image, maps.cpu().numpy(), views, strict=True)
        has_all = len(heatmaps) == len(inputs)
        return zoo.Prediction(np.concatenate(scores), heatmaps=np.stack(heatmaps) if has_all else None)

    def _run(self, images: Tensor, with_maps: bool) -> tuple[Tensor, Tensor | None]:
        if not with_maps or images.shape[-1] != images.shape[-2]:
            with torch.no_grad():
                return self.network(images), None
        self._grad_cam = self._grad_cam or zoo.GradCam(self.network, images[:1])
        return self._grad_cam(images, self.lesion_outputs(), self.task.multilabel)
