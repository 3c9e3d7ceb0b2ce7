"""A timm or torchvision network's weights, alone or inside a checkpoint."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import zoo
from zoo_loaders.fingerprints import fingerprint
from zoo_loaders.preprocessing import View, prepare, stated_view
from zoo_loaders.sidecar import PREPROCESSING, Stated, existing_file, read_sidecar, sidecar_of
from zoo_loaders.torch_model import TorchModel

_KEYS = ("network", "classes", "multilabel", *PREPROCESSING)
_WITH_TRANSFORM_INPUT = ("torchvision/googlenet", "torchvision/inception_v3")
"""These may scale their input once more, and their weights do not show whether they did."""


def describe(source: str) -> zoo.MethodSpec:
    file = existing_file(source)
    stated = _read(file)
    _build(file, stated)  # So that a wrong line in the TOML is refused before anything runs.
    return zoo.MethodSpec(
        file.name,
        method=f"{__name__}:StateDictModel",
        received=zoo.Received(
            tuple(stated.classes), fingerprint(zoo.weights_digest(file), stated), stated.multilabel
        ),
        settings={"network": stated.network, "size": stated.size},
    )


class StateDictModel(TorchModel):
    def build(self, source: str) -> nn.Module:
        file = existing_file(source)
        self._stated = _read(file)
        return _build(file, self._stated)

    def prepare(self, grey: np.ndarray) -> Tensor:
        pixels = torch.from_numpy(prepare(grey, self._stated))
        return pixels.expand(3, -1, -1) if self._stated.network.startswith("torchvision/") else pixels

    def view(self, height: int, width: int) -> View:
        return stated_view(height, width, self._stated)


def _read(file: Path) -> Stated:
    keys = (*_KEYS, "transform_input")
    stated = read_sidecar(file, keys, transform_input=False)
    return read_sidecar(file, keys) if stated.network in _WITH_TRANSFORM_INPUT else stated


def _build(file: Path, stated: Stated) -> nn.Module:
    name, count = stated.network, len(stated.classes)
    zoo.backbone_weights(name)  # Refuses an unknown name, and offers near ones.
    # Asked for one channel, timm adds up the weights of three, which gives the same for a grey image.
    network: Any = zoo.build_backbone(name, count, stated.size, file, in_chans=len(stated.mean))
    if not network.has_loaded_head:
        raise zoo.InputError(
            f"{file} holds no head of {name}'s with {count} outputs. Check the classes in "
            f"{sidecar_of(file)}. A network with a head of its own design can be given as an ONNX file."
        )
    if name in _WITH_TRANSFORM_INPUT:
        network.transform_input = stated.transform_input
    return network
