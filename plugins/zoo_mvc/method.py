"""MVC's loss and outputs."""

import math
from pathlib import Path
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import zoo
from zoo_mvc.network import MVCNetwork, Output


def patch_loss(patch_logits: Tensor, affected: Tensor, weights: Tensor) -> Tensor:
    """The mean over each image's patches, weighted by image, and averaged over the batch."""
    each = F.cross_entropy(patch_logits.transpose(1, 2), affected.long(), reduction="none")
    return (each.mean(dim=1) * weights).mean()


class MVC(zoo.BackboneMethod):
    defaults: ClassVar = {
        **zoo.BackboneMethod.defaults,
        "backbone": "vit_small_patch16_224.augreg_in21k_ft_in1k",
        "tasks": "both",
        "attention": "shared",
        "patch_weight": 1.0,
        "unmarked_weight": 1.0,
        "z_gain": 1.0,
        "head_lr_factor": 1.0,
    }
    choices: ClassVar = {
        **zoo.BackboneMethod.choices,
        "tasks": ("both", "image", "patch"),
        "attention": ("shared", "per-position"),
    }
    uses_regions = True

    def build(self, weights: Path | None) -> nn.Module:
        per_position, gated = self.settings["attention"] == "per-position", self.settings["tasks"] != "image"
        network = MVCNetwork(self.backbone(0, weights), len(self.task.classes), per_position, gated)
        network.reads_z.data *= self.settings["z_gain"]
        return network

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Z is small where p is, so the weights that read it may start larger and move faster."""
        network: Any = self.network
        heads = [each for name, each in network.named_parameters() if not name.startswith("vit.")]
        rate = self.settings["lr"] * self.settings["head_lr_factor"]
        return [
            {"params": list(network.vit.parameters())},
            {"params": [each for each in heads if each is not network.reads_z], "lr": rate},
            {"params": [network.reads_z], "lr": rate * self.settings["z_gain"]},
        ]

    def logits(self, output: Output) -> Tensor:
        return output.image_logits

    def loss(self, output: Output, batch: zoo.Batch) -> Tensor:
        if self.settings["tasks"] == "image":
            return super().loss(output, batch)
        affected = batch.patch_labels(math.isqrt(output.patch_logits.shape[1]))
        loss = patch_loss(output.patch_logits, affected, self._patch_weights(batch))
        return loss if self.settings["tasks"] == "patch" else loss + super().loss(output, batch)

    def score_tensor(self, output: Output, dtype: torch.dtype = torch.float32) -> Tensor | None:
        return None if self.settings["tasks"] == "patch" else super().score_tensor(output, dtype)

    def heatmaps(self, output: Output) -> Tensor | None:
        if self.settings["tasks"] == "image":
            return None
        p = output.patch_logits.softmax(dim=2)[..., 1]
        return p.unflatten(1, (math.isqrt(p.shape[1]), -1))

    def _patch_weights(self, batch: zoo.Batch) -> Tensor:
        """A sick image with no region may just lack marks, and p = 0 there shrinks its Z as for health."""
        assert batch.annotated is not None and batch.regions is not None
        sick = torch.zeros_like(batch.annotated)
        for name, label in zip(self.task.classes, batch.labels.T, strict=True):
            if not zoo.is_healthy(name):
                sick |= label > 0
        unmarked = sick & ~batch.regions.flatten(1).any(dim=1)
        weights = torch.where(unmarked, self.settings["unmarked_weight"], 1.0)
        return batch.annotated * weights * self.settings["patch_weight"]
