"""Ours, not the paper's: more than two classes, or several labels, with one ±1 output for each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

import zoo
from zoo_pvt_cov19d.method import PVTCov19D
from zoo_pvt_cov19d.voting import vote_on_signs


class AnyTaskPVT(PVTCov19D):
    """With two classes it is the paper's method."""

    def __init__(self, settings: Mapping[str, Any], task: zoo.Task, device: str = "cpu") -> None:
        super().__init__(settings, task, device)
        self._binary = len(task.classes) == 2 and not task.multilabel
        self.outputs = 1 if self._binary else len(task.classes)

    def strata(self, train: zoo.Examples) -> list[np.ndarray]:
        """A scan with several labels is of no one class, so those steps are not balanced."""
        return [np.arange(len(train))] if self.task.multilabel else super().strata(train)

    def logits(self, output: Tensor) -> Tensor:
        return super().logits(output) if self._binary else output

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        if self.task.multilabel:
            return vote_on_signs(outputs, self.settings["tie"] == "positive")
        return super().decide(outputs) if self._binary else vote_on_classes(outputs)


def vote_on_classes(outputs: np.ndarray) -> np.ndarray:
    """Each vote names its highest class; the most votes win, and a tie goes to the higher mean output."""
    classes = np.arange(outputs.shape[-1])
    counts = (outputs.mean(axis=2).argmax(axis=2)[..., None] == classes).sum(axis=1)
    leaders = np.where(counts == counts.max(axis=1, keepdims=True), outputs.mean(axis=(1, 2)), -np.inf)
    return leaders.argmax(axis=1)[:, None] == classes
