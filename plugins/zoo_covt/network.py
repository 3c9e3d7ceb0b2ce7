"""COVT's two changes to DeiT. The paper gives no widths; those here are ours."""

from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor, nn

import zoo

STEM_WIDTH = 64
DILATIONS = (1, 2, 3, 4)


def conv_bn_relu(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Stem(nn.Module):
    """A 7 x 7 convolution and four dilated ones side by side, embedded as DeiT's usual tokens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv_bn_relu(3, STEM_WIDTH, 7, stride=2)
        each = STEM_WIDTH // len(DILATIONS)
        self.branches = nn.ModuleList(conv_bn_relu(STEM_WIDTH, each, 3, dilation=rate) for rate in DILATIONS)
        self.embed = nn.Conv2d(STEM_WIDTH, width, 8, stride=8)

    def forward(self, images: Tensor) -> Tensor:
        features = self.first(images)
        features = torch.cat([branch(features) for branch in self.branches], dim=1)
        return self.embed(features).flatten(2).transpose(1, 2)


class PooledMlp(nn.Module):
    """MLP(x) + G(the mean of x over tokens), where G is a second MLP of the same shape."""

    def __init__(self, mlp: nn.Module, width: int, silent_start: bool) -> None:
        super().__init__()
        self.mlp = mlp
        last = nn.Linear(4 * width, width)
        self.pooled = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), last)
        if silent_start:  # A pretrained block then starts as it was.
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.mlp(tokens) + self.pooled(tokens.mean(dim=1, keepdim=True))


class COVT(zoo.BackboneMethod):
    defaults: ClassVar = {**zoo.BackboneMethod.defaults, "stem": True, "pooled_branch": True}

    def build(self, weights: Path | None) -> nn.Module:
        deit = self.backbone(len(self.task.classes), weights, dynamic_img_size=False)
        if self.settings["stem"]:
            deit.patch_embed = Stem(deit.embed_dim)
        if self.settings["pooled_branch"]:
            for block in deit.blocks:
                block.mlp = PooledMlp(block.mlp, deit.embed_dim, silent_start=weights is not None)
        return deit
