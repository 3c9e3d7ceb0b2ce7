"""Grad-CAM (Selvaraju et al., 2017) on the last feature map that the output depends on."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from zoo.training.losses import probabilities, probability_of_any

MOST_PREFIX_TOKENS = 8
"""Class, distillation and register tokens come before the patches."""


def candidate_layers(network: nn.Module, entry: nn.Module) -> list[nn.Module]:
    """Not dropout or softmax: a matrix of attention weights passes through those, and looks like a map."""
    return [entry, *(layer for layer in network.modules() if not isinstance(layer, nn.Dropout | nn.Softmax))]


def as_map(features: Any, layer: nn.Module) -> Tensor | None:
    """A layer's output as (samples, channels, side, side), if it is a square map or a row of patches."""
    if not isinstance(features, Tensor) or not features.is_floating_point():
        return None
    if features.ndim == 4 and features.shape[2] == features.shape[3] > 1:
        return features
    if features.ndim == 4 and features.shape[1] == features.shape[2] > 1:
        return features.permute(0, 3, 1, 2)
    if features.ndim == 3 and isinstance(layer, nn.LayerNorm):
        side = math.isqrt(features.shape[1])
        if side > 1 and features.shape[1] - side**2 <= MOST_PREFIX_TOKENS:
            return features[:, -(side**2) :].transpose(1, 2).unflatten(2, (side, side))
    return None


def find_feature_layer(layers: Sequence[nn.Module], logits_of_one: Callable[[], Tensor]) -> nn.Module | None:
    """The last layer whose map gets a gradient.

    A ViT that reads only its class token gives the final patch tokens none, so there the search ends at
    the last block's first LayerNorm.
    """
    with ExitStack() as stack:
        seen: list[tuple[nn.Module, Tensor]] = []
        for layer in layers:
            stack.enter_context(watching(layer, seen))
        logits = logits_of_one()
    if not seen or not logits.requires_grad:
        return None
    gradients = torch.autograd.grad(logits[0, 0], [features for _, features in seen], allow_unused=True)
    for (layer, _), gradient in zip(reversed(seen), reversed(gradients), strict=True):
        if (reached := as_map(gradient, layer)) is not None and reached.any():
            return layer
    return None


@contextmanager
def watching(layer: nn.Module, seen: list[tuple[nn.Module, Tensor]]) -> Iterator[None]:
    """Append the layer's feature maps to `seen`, ready to take gradients for."""

    def keep(_layer: nn.Module, _inputs: Any, features: Any) -> Any:
        if as_map(features, layer) is None:
            return features
        features = features if features.requires_grad else features.detach().requires_grad_()
        seen.append((layer, features))
        return features.clone()  # The next layer may work in place.

    with layer.register_forward_hook(keep):
        yield


def grad_cam(
    layer: nn.Module, features: Tensor, logits: Tensor, lesion: list[int], multilabel: bool
) -> Tensor:
    """(samples, side, side), whose peak is the predicted probability of any of the `lesion` classes."""
    predicted = probabilities(logits.detach(), multilabel)[:, lesion]
    # Softmax ignores what all logits share, so that part is no evidence for a class.
    evidence = logits if multilabel else logits - logits.mean(dim=1, keepdim=True)
    # One map serves all lesion classes, each weighted by its probability.
    shares = predicted / predicted.sum(dim=1, keepdim=True).clamp(min=1e-30)
    (gradient,) = torch.autograd.grad((evidence[:, lesion] * shares).sum(), features)
    maps, gradients = as_map(features.detach(), layer), as_map(gradient, layer)
    assert maps is not None and gradients is not None
    channel_weights = gradients.mean(dim=(2, 3), keepdim=True)
    heat = (maps * channel_weights).sum(dim=1).relu()
    peak = probability_of_any(predicted, multilabel)
    return heat / heat.amax(dim=(1, 2), keepdim=True).clamp(min=1e-30) * peak[:, None, None]


class GradCam:
    """Logits and maps of any classifier. It keeps the layer that it finds with the `example` image."""

    def __init__(self, network: nn.Module, example: Tensor) -> None:
        self._network = network
        with torch.enable_grad():
            self._layer = find_feature_layer(candidate_layers(network, network), lambda: network(example))

    def __call__(self, images: Tensor, lesion: list[int], multilabel: bool) -> tuple[Tensor, Tensor | None]:
        """The maps are `None` for a network without a feature map."""
        if self._layer is None:
            return self._network(images).detach(), None
        seen: list[tuple[nn.Module, Tensor]] = []
        with torch.enable_grad(), watching(self._layer, seen):
            logits = self._network(images)
            return logits.detach(), grad_cam(*seen[-1], logits, lesion, multilabel)
