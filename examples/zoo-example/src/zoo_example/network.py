"""A network is all that a method needs."""

from torch import nn


def build(outputs: int) -> nn.Module:
    """From normalised images, (batch, 3, size, size), to logits, (batch, outputs)."""
    layers: list[nn.Module] = []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, outputs))
