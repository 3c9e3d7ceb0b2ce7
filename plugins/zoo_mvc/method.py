"""MVC's loss and outputs, as in the paper. `tuned.py` has what we add."""

import math
from pathlib import Path
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import zoo
from zoo_mvc.network import MVCNetwork, Output


class MVC(zoo.BackboneMethod):
    defaults: ClassVar = {
        **zoo.BackboneMethod.defaults,
        "backbone": "vit_small_patch16_224.augreg_in21k_ft_in1k",
        "tasks": "both",
        "attention": "shared",
    }
    choices: ClassVar = {
        **zoo.BackboneMethod.choices,
        "tasks": ("both", "image", "patch"),
        "attention": ("shared", "per-position"),
    }
    uses_regions = True

    def build(self, weights: Path | None) -> nn.Module:
        vit = self.backbone(0, weights)
        if not hasattr(vit, "num_prefix_tokens"):
            raise zoo.ContractError(
                f"the backbone must be a plain ViT, and {self.settings['backbone']} is not"
            )
        return MVCNetwork(
            vit,
            len(self.task.classes),
            per_position=self.settings["attention"] == "per-position",
            uses_p=self.settings["tasks"] != "image",
        )

    def logits(self, output: Output) -> Tensor:
        return output.image_logits

    def loss(self, output: Output, batch: zoo.Batch) -> Tensor:
        """Eq. 9: the image loss (Eq. 7) plus the patch loss. Table VI's variants keep one of the two."""
        if self.settings["tasks"] == "image":
            return super().loss(output, batch)
        loss = self.patch_loss(output, batch)
        return loss if self.settings["tasks"] == "patch" else loss + super().loss(output, batch)

    def patch_loss(self, output: Output, batch: zoo.Batch) -> Tensor:
        """Eq. 8 divided by the number of patches, and averaged over the batch."""
        affected = batch.patch_labels(math.isqrt(output.patch_logits.shape[1]))
        each = F.cross_entropy(output.patch_logits.transpose(1, 2), affected.long(), reduction="none")
        return (each.mean(dim=1) * self.patch_loss_weights(batch)).mean()

    def patch_loss_weights(self, batch: zoo.Batch) -> Tensor:
        """(samples,): an image that nobody annotated adds no patch loss."""
        assert batch.annotated is not None
        return batch.annotated

    def score_tensor(self, output: Output, dtype: torch.dtype = torch.float32) -> Tensor | None:
        return None if self.settings["tasks"] == "patch" else super().score_tensor(output, dtype)

    def heatmaps(self, output: Output) -> Tensor | None:
        if self.settings["tasks"] == "image":
            return None
        p = output.patch_logits.softmax(dim=2)[..., 1]
        return p.unflatten(1, (math.isqrt(p.shape[1]), -1))
