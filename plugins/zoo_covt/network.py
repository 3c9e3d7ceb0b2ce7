"""COVT's two changes to DeiT. The paper gives no widths; those here are ours."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import zoo

STEM_WIDTH = 64
DILATIONS = (1, 2, 3, 4)
PIXELS_TO_IMITATE_ON = 64 * 224**2
RIDGE = 1e-3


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
        return self.embed(self.features(images)).flatten(2).transpose(1, 2)

    def features(self, images: Tensor) -> Tensor:
        features = self.first(images)
        return torch.cat([branch(features) for branch in self.branches], dim=1)

    @torch.no_grad()
    def imitate(self, images: Tensor, tokens: Tensor) -> None:
        """Set the batch norms from these images, and the embedding by ridge regression onto `tokens`."""
        torch.optim.swa_utils.update_bn([images], self)
        windows = F.unfold(self.eval().features(images), self.embed.kernel_size, stride=self.embed.stride)
        given, wanted = windows.transpose(1, 2).flatten(0, 1), tokens.flatten(0, 1)
        centred = given - given.mean(dim=0)
        gram = centred.T @ centred
        gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-6)
        weight = torch.linalg.solve(gram, centred.T @ wanted)
        self.embed.weight.copy_(weight.T.reshape(self.embed.weight.shape))
        assert self.embed.bias is not None
        self.embed.bias.copy_(wanted.mean(dim=0) - given.mean(dim=0) @ weight)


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
    defaults: ClassVar = {
        **zoo.BackboneMethod.defaults,
        "stem": True,
        "pooled_branch": True,
        "imitate": False,
    }

    def build(self, weights: Path | None) -> nn.Module:
        deit = self.backbone(len(self.task.classes), weights, dynamic_img_size=False)
        self._pretrained_embedding = deit.patch_embed if weights and self.settings["stem"] else None
        if self.settings["stem"]:
            deit.patch_embed = Stem(deit.embed_dim)
        if self.settings["pooled_branch"]:
            for block in deit.blocks:
                block.mlp = PooledMlp(block.mlp, deit.embed_dim, silent_start=weights is not None)
        return deit

    def start(self, train: zoo.Examples, val: zoo.Examples) -> bool:
        """A random stem gives a pretrained encoder tokens that it cannot read."""
        if self.settings["imitate"] and self._pretrained_embedding is not None:
            count = min(len(train), max(2, PIXELS_TO_IMITATE_ON // train.inputs.size**2))
            some = train.take(np.arange(count))
            images = self.normalise(zoo.Batch.load(some, self.device, with_regions=False).images)
            network: Any = self.network
            network.patch_embed.imitate(images, self._pretrained_embedding.to(self.device)(images).detach())
        return super().start(train, val)
