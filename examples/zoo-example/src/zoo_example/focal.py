"""A method with its own loss: it overrides one step of the shared loop."""

from pathlib import Path
from typing import ClassVar

from torch import Tensor, nn

import zoo
from zoo_example.network import build


class Focal(zoo.NetworkMethod):
    defaults: ClassVar = {**zoo.NetworkMethod.defaults, "gamma": 2.0}

    def build(self, weights: Path | None) -> nn.Module:
        return build(len(self.task.classes))

    def loss(self, output: Tensor, batch: zoo.Batch) -> Tensor:
        log_p = output.float().log_softmax(dim=1)
        weights = (1 - log_p.exp()) ** self.settings["gamma"]
        return -(batch.labels * weights * log_p).sum(dim=1).mean()
