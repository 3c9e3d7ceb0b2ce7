"""Ours, not the paper's: four multipliers that let MVC learn in a few epochs. At 1 they change nothing."""

from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

import zoo
from zoo_mvc.method import MVC

MULTIPLIERS = ("patch_weight", "unmarked_weight", "z_gain", "head_lr_factor")
READS_Z = "image_head.0.weight"
"""The weights that take the pooled vector Z. Most p are near 0, so Z is small, and they learn slowly."""


class TunedMVC(MVC):
    defaults: ClassVar = {**MVC.defaults, **dict.fromkeys(MULTIPLIERS, 1.0)}

    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        used = MULTIPLIERS[2:] if self.settings["tasks"] == "image" else MULTIPLIERS
        if changed := [f"{name}={self.settings[name]:g}" for name in used if self.settings[name] != 1]:
            context.notes.append(f"It trained with {', '.join(changed)}, where the paper has 1.")
        super().fit(train, val, context)

    def build(self, weights: Path | None) -> nn.Module:
        network = super().build(weights)
        network.get_parameter(READS_Z).data *= self.settings["z_gain"]
        return network

    def parameter_groups(self) -> list[dict[str, Any]]:
        heads = {name: each for name, each in self.network.named_parameters() if not name.startswith("vit.")}
        reads_z = heads.pop(READS_Z)
        head_lr = self.settings["lr"] * self.settings["head_lr_factor"]
        return [
            {"params": list(self.network.get_submodule("vit").parameters())},
            {"params": list(heads.values()), "lr": head_lr},
            {"params": [reads_z], "lr": head_lr * self.settings["z_gain"]},
        ]

    def patch_loss_weights(self, batch: zoo.Batch) -> Tensor:
        """`unmarked_weight` is for images of a disease that have no region.

        Their patch loss drives every p to 0, and so Z to 0, which is also how a healthy image looks to the
        image head. Where a data set marks one disease only, the others then cannot be told from health.
        """
        assert batch.regions is not None
        has_region = batch.regions.flatten(1).any(dim=1)
        diseased = torch.zeros_like(has_region)
        for name, label in zip(self.task.classes, batch.labels.T, strict=True):
            if not zoo.is_healthy(name):
                diseased |= label > 0
        weights = torch.where(diseased & ~has_region, self.settings["unmarked_weight"], 1.0)
        return super().patch_loss_weights(batch) * weights * self.settings["patch_weight"]


class ImageOnlyMVC(TunedMVC):
    """A class of its own, so that a board does not mark it as trained on regions."""

    uses_regions = False

    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        # Not in `check`: as mvc's fallback it is checked with mvc's settings, also when it will not run.
        if self.settings["tasks"] != "image":
            raise zoo.ContractError("it has no patch task; use mvc or mvc-patch")
        super().fit(train, val, context)
