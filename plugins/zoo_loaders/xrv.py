"""torchxrayvision's published classifiers (Cohen et al., 2022), run as its README does."""

import math
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import zoo
from zoo_loaders import XRV
from zoo_loaders.fingerprints import fingerprint
from zoo_loaders.preprocessing import View, centre_square
from zoo_loaders.torch_model import TorchModel

with warnings.catch_warnings():  # It turns off every warning of the process.
    import torchxrayvision as xrv


def describe(source: str) -> zoo.MethodSpec:
    name = source.removeprefix(XRV)
    names = [each for each in xrv.models.model_urls if each.startswith(("densenet", "resnet"))]
    if name not in names:
        listed = "".join(f"\n  {XRV}{each}" for each in names)
        raise zoo.InputError(f"torchxrayvision has no classifier '{name}'. It has:{listed}")
    published = xrv.models.model_urls[name]
    classes = tuple(published["labels"][output] for output in _trained_outputs(published))
    weights = zoo.weights_digest(_fetch(name, published["weights_url"]))
    return zoo.MethodSpec(
        source,
        method=f"{__name__}:XrvModel",
        received=zoo.Received(classes, fingerprint(weights, published), multilabel=True),
        settings={"size": published["input_resolution"]},
    )


class XrvModel(TorchModel):
    def build(self, source: str) -> nn.Module:
        name = source.removeprefix(XRV)
        network = xrv.models.get_model(name)
        self._outputs = _trained_outputs(xrv.models.model_urls[name])
        self._side = network.input_resolution
        # Without its operating points the network gives logits, which Grad-CAM needs. `scores` applies them.
        self._operating_points, network.op_threshs = network.op_threshs, None
        return network

    def prepare(self, grey: np.ndarray) -> Tensor:
        square = xrv.datasets.XRayCenterCrop()(xrv.datasets.normalize(grey, 255)[None])
        return torch.from_numpy(xrv.datasets.XRayResizer(self._side)(square))

    def view(self, height: int, width: int) -> View:
        return centre_square(min(height, width), height, width)

    def scores(self, logits: Tensor) -> Tensor:
        return xrv.models.op_norm(logits.float().sigmoid(), self._operating_points)[:, self._outputs]

    def lesion_outputs(self) -> list[int]:
        return [self._outputs[column] for column in self.task.lesion_columns]


def _trained_outputs(published: dict[str, Any]) -> list[int]:
    """The others have no name or no operating point, and always score 0.5."""
    pairs = enumerate(zip(published["labels"], published["op_threshs"], strict=True))
    return [output for output, (label, point) in pairs if label and not math.isnan(point)]


def _fetch(name: str, url: str) -> Path:
    try:
        with redirect_stdout(sys.stderr):
            return Path(xrv.models.get_weights(name))
    except OSError as error:
        raise zoo.InputError(
            f"The weights of {XRV}{name} could not be downloaded ({type(error).__name__}). "
            f"Save {url} into {xrv.utils.get_cache_dir()}"
        ) from error
