"""COVT's two changes to DeiT. The paper gives no widths; those here are ours."""

import torch
from torch import Tensor, nn

STEM_WIDTH = 64
DILATIONS = (1, 2, 3, 4)


def conv_bn_relu(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Stem(nn.Module):
    """The paper's CNN block (section 3.2): a 7 x 7 convolution, then four dilated ones side by side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv_bn_relu(3, STEM_WIDTH, 7, stride=2)
        self.branches = nn.ModuleList(
            conv_bn_relu(STEM_WIDTH, STEM_WIDTH // len(DILATIONS), 3, dilation=dilation)
            for dilation in DILATIONS
        )
        self.embed = nn.Conv2d(
            STEM_WIDTH, width, 8, stride=8
        )  # With the first stride, DeiT's 16-pixel patches.

    def forward(self, images: Tensor) -> Tensor:
        return self.embed(self.features(images)).flatten(2).transpose(1, 2)

    def features(self, images: Tensor) -> Tensor:
        features = self.first(images)
        return torch.cat([branch(features) for branch in self.branches], dim=1)


class PooledMlp(nn.Module):
    """Its improved MLP (section 3.3): MLP(x) + G(the mean of x over tokens), where G is a second MLP."""

    def __init__(self, mlp: nn.Module, width: int, zero_init: bool) -> None:
        super().__init__()
        self.mlp = mlp
        last = nn.Linear(4 * width, width)
        self.pooled = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), last)
        if zero_init:  # G then adds nothing at first, so a pretrained block starts as it was.
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.mlp(tokens) + self.pooled(tokens.mean(dim=1, keepdim=True))
