"""P(patch is lesion) = P(the image has a lesion) x P(this patch is part of it), with a head for each."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch.nn.functional as F
from timm.models import VisionTransformer
from torch import Tensor, nn

import zoo
from zoo_dino_heads.network import DinoHeadsNetwork, Output

PATCH = 14


class DinoHeads(zoo.BackboneMethod):
    defaults: ClassVar = {
        **zoo.BackboneMethod.defaults,
        "backbone": "vit_small_patch14_dinov2.lvd142m",
        "layers": 4,
        "patch_weight": 2.0,
        "patch_lr": 2e-3,
    }
    uses_regions = True
    seen_share = 1.0
    """The side of what the ViT is given, as a share of `size`."""
    _localises = True
    """Whether the patch head had regions to learn from. If not, the heat map is Grad-CAM."""

    @classmethod
    def check(cls, settings: Mapping[str, Any]) -> None:
        super().check(settings)
        if settings["layers"] < 1 or settings["patch_lr"] <= 0 or settings["patch_weight"] < 0:
            raise zoo.InputError("layers must be 1 or more, patch_lr above 0 and patch_weight 0 or more.")

    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        self._localises = bool(train.regions.marked.any())
        super().fit(train, val, context)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._localises = bool(self.network.localises)

    def build(self, weights: Path | None) -> nn.Module:
        vit = self.backbone(0, weights, img_size=self._side, patch_size=PATCH)
        if not hasattr(vit, "num_prefix_tokens") or len(zoo.network_stages(vit)) < 3:
            raise zoo.ContractError(
                f"the backbone must be a plain ViT, and {self.settings['backbone']} is not"
            )
        return DinoHeadsNetwork(vit, len(self.task.classes), self.settings["layers"], self._localises)

    def normalise(self, images: Tensor) -> Tensor:
        # An hf: backbone keeps its own patch size, and resizes images to whole patches itself.
        if isinstance(self.network.vit, VisionTransformer) and images.shape[-1] != self._side:
            images = F.interpolate(images, self._side, mode="bilinear")
        return super().normalise(images)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The patch head starts from random weights, so it has a higher learning rate."""
        named = list(self.network.named_parameters())
        return [
            {"params": [each for name, each in named if not name.startswith("patch_")]},
            {
                "params": [each for name, each in named if name.startswith("patch_")],
                "lr": self.settings["patch_lr"],
            },
        ]

    def logits(self, output: Output) -> Tensor:
        return output.image_logits

    def loss(self, output: Output, batch: zoo.Batch) -> Tensor:
        loss = super().loss(output, batch)
        if not self._localises:
            return loss
        assert batch.regions is not None
        affected = batch.patch_labels(output.patch_logits.shape[1]).float()
        each = F.binary_cross_entropy_with_logits(output.patch_logits.flatten(1), affected, reduction="none")
        marked = batch.regions.flatten(1).any(dim=1)
        patch_loss = (each.mean(dim=1) * marked).sum() / marked.sum().clamp(min=1)
        return loss + self.settings["patch_weight"] * patch_loss

    def heatmaps(self, output: Output) -> Tensor | None:
        if not self._localises:
            return None
        return output.patch_logits.sigmoid() * self.lesion_probability(output)[:, None, None]

    @property
    def _side(self) -> int:
        """A whole number of patches, so that one `size` can serve every method of a run."""
        return PATCH * max(2, round(self.settings["size"] * self.seen_share / PATCH))
