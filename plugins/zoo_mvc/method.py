"""MVC's loss and outputs."""

import math
from pathlib import Path
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import zoo
from zoo_mvc.network import MVCNetwork, Output


def patch_loss(patch_logits: Tensor, affected: Tensor, counted: Tensor) -> Tensor:
    """The mean over each counted image's patches, then over the batch. Other images add nothing."""
    each = F.cross_entropy(patch_logits.transpose(1, 2), affected.long(), reduction="none")
    return (each.mean(dim=1) * counted).mean()


class MVC(zoo.BackboneMethod):
    defaults: ClassVar = {
        **zoo.BackboneMethod.defaults,
        "backbone": "vit_small_patch16_224.augreg_in21k_ft_in1k",
        "tasks": "both",
        "attention": "shared",
        "unmarked_disease": "clear",
        "head_lr_factor": 1.0,
    }
    choices: ClassVar = {
        **zoo.BackboneMethod.choices,
        "tasks": ("both", "image", "patch"),
        "attention": ("shared", "per-position"),
        "unmarked_disease": ("clear", "unknown"),
    }
    uses_regions = True

    def build(self, weights: Path | None) -> nn.Module:
        per_position, gated = self.settings["attention"] == "per-position", self.settings["tasks"] != "image"
        return MVCNetwork(self.backbone(0, weights), len(self.task.classes), per_position, gated)

    def parameter_groups(self) -> list[dict[str, Any]]:
        named = list(self.network.named_parameters())
        encoder = [each for name, each in named if name.startswith("vit.")]
        heads = [each for name, each in named if not name.startswith("vit.")]
        return [
            {"params": encoder},
            {"params": heads, "lr": self.settings["lr"] * self.settings["head_lr_factor"]},
        ]

    def logits(self, output: Output) -> Tensor:
        return output.image_logits

    def loss(self, output: Output, batch: zoo.Batch) -> Tensor:
        if self.settings["tasks"] == "image":
            return super().loss(output, batch)
        affected = batch.patch_labels(math.isqrt(output.patch_logits.shape[1]))
        loss = patch_loss(output.patch_logits, affected, self._counted(batch))
        return loss if self.settings["tasks"] == "patch" else loss + super().loss(output, batch)

    def score_tensor(self, output: Output, dtype: torch.dtype = torch.float32) -> Tensor | None:
        return None if self.settings["tasks"] == "patch" else super().score_tensor(output, dtype)

    def heatmaps(self, output: Output) -> Tensor | None:
        if self.settings["tasks"] == "image":
            return None
        p = output.patch_logits.softmax(dim=2)[..., 1]
        return p.unflatten(1, (math.isqrt(p.shape[1]), -1))

    def _counted(self, batch: zoo.Batch) -> Tensor:
        """The images whose patch labels are believed."""
        assert batch.annotated is not None and batch.regions is not None
        if self.settings["unmarked_disease"] == "clear":
            return batch.annotated
        # A sick image with no region may just lack marks. Teaching p = 0 there would shrink Z as for health.
        counted = batch.annotated
        clear = ~batch.regions.flatten(1).any(dim=1)
        for name, label in zip(self.task.classes, batch.labels.T, strict=True):
            if not zoo.is_healthy(name):
                counted = counted & ~(clear & (label > 0))
        return counted
