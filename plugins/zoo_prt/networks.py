"""PRT's two networks: M1, trained on cluster numbers, and M2, a copy of it trained on the labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

import zoo

SOURCE_CLASSES = 1000
"""ImageNet's: the paper makes as many clusters as the pretrained head has outputs."""
SOURCE_TASK = zoo.Task(tuple(map(str, range(SOURCE_CLASSES))))


def head_name(network: nn.Module) -> str:
    """The head is the last linear layer."""
    return [name for name, layer in network.named_modules() if isinstance(layer, nn.Linear)][-1]


class Pretext(zoo.BackboneMethod):
    """M1. Its ImageNet head passes gradients on but never changes, so the body has to adapt to it."""

    stage = "pre-text"

    def __init__(self, settings: Mapping[str, Any], device: str, epochs: int) -> None:
        own = {"epochs": epochs, "lr": settings["pretext_lr"], "probe": False, "checkpoint": "last"}
        super().__init__({**settings, **own}, SOURCE_TASK, device)

    def build(self, weights: Path | None) -> nn.Module:
        network = super().build(weights)
        network.get_submodule(head_name(network)).requires_grad_(False)
        return network

    def features(self, inputs: zoo.Inputs) -> np.ndarray:
        self.store_stages(inputs, lambda *_: None)
        return self.head_inputs(inputs).numpy()


class Transfer(zoo.BackboneMethod):
    """M2. Its new head has a higher learning rate than its body."""

    stage = "transfer"
    source: nn.Module | None = None
    """M1, to start from."""

    def build(self, weights: Path | None) -> nn.Module:
        network = super().build(weights)
        if self.source is not None:
            head = f"{head_name(network)}."
            body = {
                name: value for name, value in self.source.state_dict().items() if not name.startswith(head)
            }
            network.load_state_dict(body, strict=False)
        return network

    def parameter_groups(self) -> list[dict[str, Any]]:
        head = list(self.network.get_submodule(head_name(self.network)).parameters())
        body = [each for each in self.network.parameters() if all(each is not own for own in head)]
        return [
            {"params": body},
            {"params": head, "lr": self.settings["lr"] * self.settings["head_lr_factor"]},
        ]
