"""MVC's network, with the paper's symbols.

z is a patch's token, p the probability that the patch is affected, a its attention, and Z the pooled vector.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

import zoo

HIDDEN = 500
"""The width of the three MLPs (Table II)."""


class Output(NamedTuple):
    image_logits: Tensor
    """(batch, classes)"""
    patch_logits: Tensor
    """(batch, patches, 2): unaffected, affected."""


def mlp(width: int, last: nn.Module, bias: bool = True) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, HIDDEN, bias), nn.ReLU(), last)


class PerPosition(nn.Module):
    """Eq. 3 as written: each patch position has its own vector, and no bias."""

    def __init__(self, patches: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(patches, HIDDEN).uniform_(-1, 1) / HIDDEN**0.5)

    def forward(self, hidden: Tensor) -> Tensor:
        return (hidden * self.weight).sum(dim=2, keepdim=True)


def pool(z: Tensor, a: Tensor, p: Tensor) -> Tensor:
    """Eqs. 4 and 5: Z = sum of a p z. The weights are not renormalised: Z shrinks if no patch is affected."""
    return ((a * p)[:, None] @ z)[:, 0]


class MVCNetwork(nn.Module):
    def __init__(self, vit: Any, classes: int, per_position: bool, uses_p: bool) -> None:
        super().__init__()
        self.vit = vit
        self.pretrained_cfg = vit.pretrained_cfg
        self.uses_p = uses_p
        width, patches = vit.num_features, vit.patch_embed.num_patches
        self.patch_head = mlp(width, nn.Linear(HIDDEN, 2))
        attention = PerPosition(patches) if per_position else nn.Linear(HIDDEN, 1)
        self.attention_head = mlp(width, attention, bias=not per_position)
        self.image_head = mlp(width, nn.Linear(HIDDEN, classes))

    def forward(self, images: Tensor) -> Output:
        return self.heads(self.vit.forward_features(images))

    def chain(self) -> list[Callable[[Any], Any]]:
        *encoder, _ = zoo.network_stages(self.vit)
        if len(encoder) == 1:  # A ViT whose blocks cannot be run apart: this one stage ends with its norm.
            return [*encoder, self.heads]
        return [*encoder, lambda tokens: self.heads(self.vit.norm(tokens))]

    def heads(self, tokens: Tensor) -> Output:
        z = tokens[:, self.vit.num_prefix_tokens :]  # Eq. 1, without the class token.
        patch_logits = self.patch_head(z).float()  # Eq. 2
        a = self.attention_head(z)[..., 0].float().softmax(dim=1)  # Eq. 3
        p = patch_logits.softmax(dim=2)[..., 1] if self.uses_p else torch.ones_like(a)
        return Output(self.image_head(pool(z, a, p)), patch_logits)  # Eq. 6
