"""A network as a chain of stages, so that the first ones can be frozen and computed once."""

from collections.abc import Callable, Sequence
from typing import Any

import timm.models
import torch
import torchvision.models
from torch import nn

Stage = Callable[[Any], Any]


def run_stages(stages: Sequence[Stage], value: Any) -> Any:
    for stage in stages:
        value = stage(value)
    return value


def network_stages(network: Any) -> list[Stage]:
    """Callables whose chain is the network; the last is the head. A network may offer its own `chain()`."""
    kind = type(network)
    if hasattr(network, "chain"):
        return list(network.chain())
    if kind is timm.models.VisionTransformer:
        embed = [network.patch_embed, network._pos_embed, network.patch_drop, network.norm_pre]
        return [_joined(embed), *network.blocks, _joined([network.norm, network.forward_head])]
    if kind is timm.models.ResNet:
        stem = _joined([network.conv1, network.bn1, network.act1, network.maxpool])
        return [stem, network.layer1, network.layer2, network.layer3, network.layer4, network.forward_head]
    if kind is timm.models.PyramidVisionTransformerV2:
        return [network.patch_embed, *network.stages, network.forward_head]
    if kind in (timm.models.DenseNet, timm.models.VGG):
        return [*_by_resolution(network.features), network.forward_head]
    if kind in (torchvision.models.AlexNet, torchvision.models.VGG):
        return [*_by_resolution(network.features), _joined([network.avgpool, _flat, network.classifier])]
    if kind is torchvision.models.SqueezeNet:
        return [*_by_resolution(network.features), _joined([network.classifier, _flat])]
    if kind is torchvision.models.ResNet:
        stem = _joined([network.conv1, network.bn1, network.relu, network.maxpool])
        head = _joined([network.avgpool, _flat, network.fc])
        return [stem, network.layer1, network.layer2, network.layer3, network.layer4, head]
    if kind is torchvision.models.DenseNet:
        head = _joined([torch.relu, nn.AdaptiveAvgPool2d(1), _flat, network.classifier])
        return [*_by_resolution(network.features), head]
    if kind.__module__.startswith("timm.") and hasattr(network, "forward_head"):
        return [network.forward_features, network.forward_head]
    return [network]


def _joined(stages: Sequence[Stage]) -> Stage:
    return lambda value: run_stages(stages, value)


def _flat(features: torch.Tensor) -> torch.Tensor:
    return features.flatten(1)


def _by_resolution(layers: nn.Sequential) -> list[Stage]:
    """End a stage at each layer that pools."""
    stages: list[list[Stage]] = [[]]
    for layer in layers:
        stages[-1].append(layer)
        if any(isinstance(part, nn.MaxPool2d | nn.AvgPool2d) for part in layer.modules()):
            stages.append([])
    return [_joined(stage) for stage in stages if stage]
