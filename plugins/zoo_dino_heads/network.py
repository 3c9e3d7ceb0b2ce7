"""A ViT whose last few blocks all feed two heads: a linear one for the image, and an MLP for each patch."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

import zoo

HIDDEN = 256
INITIAL_PATCH_LOGIT = -2.0
"""A probability of 0.12, because lesions cover little of a chest."""


class Output(NamedTuple):
    image_logits: Tensor
    """(batch, classes)"""
    patch_logits: Tensor
    """(batch, side, side): whether a patch is lesion, given that its image has a lesion."""


class DinoHeadsNetwork(nn.Module):
    localises: Tensor

    def __init__(self, vit: Any, classes: int, layers: int, localises: bool) -> None:
        super().__init__()
        self.vit = vit
        self.pretrained_cfg = vit.pretrained_cfg
        self.layers = min(layers, len(vit.blocks))
        self.register_buffer("localises", torch.tensor(localises))
        width = vit.num_features * self.layers
        self.patch_reader = nn.Sequential(nn.Linear(width, HIDDEN), nn.GELU())
        self.patch_head = nn.Conv2d(HIDDEN, 1, 3, padding=1)
        nn.init.constant_(self.patch_head.get_parameter("bias"), INITIAL_PATCH_LOGIT)
        self.image_head = nn.Linear(2 * width, classes)  # The linear probe sets the last layer.

    def forward(self, images: Tensor) -> Output:
        *encoder, heads = self.chain()
        return heads(reduce(lambda value, stage: stage(value), encoder, images))

    def chain(self) -> list[Callable[[Any], Any]]:
        """The tokens of the layers that the heads read travel side by side, the newest last."""
        *encoder, _ = zoo.network_stages(self.vit)
        plain = len(encoder) - self.layers + 1
        return [*encoder[:plain], *(partial(self._appended, block) for block in encoder[plain:]), self.heads]

    def heads(self, tokens: Tensor) -> Output:
        # One layer at a time, so that Grad-CAM finds the last layer's tokens at the LayerNorm.
        tokens = torch.cat([self.vit.norm(layer) for layer in tokens.chunk(self.layers, dim=2)], dim=2)
        patches = tokens[:, self.vit.num_prefix_tokens :]
        side = math.isqrt(patches.shape[1])
        hidden = self.patch_reader(patches).unflatten(1, (side, side)).permute(0, 3, 1, 2)
        mean_patch = patches.mean(dim=1)
        class_token = tokens[:, 0] if self.vit.num_prefix_tokens else mean_patch  # SigLIP has none.
        summary = torch.cat([class_token, mean_patch], dim=1)
        return Output(self.image_head(summary), self.patch_head(hidden)[:, 0].float())

    def _appended(self, block: Callable[[Tensor], Tensor], tokens: Tensor) -> Tensor:
        return torch.cat([tokens, block(tokens[..., -self.vit.num_features :])], dim=2)
