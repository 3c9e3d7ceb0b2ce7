"""Convolutions with many filters on small maps, as in a network's last stage."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

LEAST_FILTERS = 256
MOST_TAPS = 600
"""An output map's pixels times a filter's. Past this, copying out the windows costs more than it saves."""


def small_map_convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor | None:
    """As one matrix product, the weights' gradient takes half to two thirds of oneDNN's time in bfloat16."""
    trains = weight.requires_grad and torch.is_grad_enabled() and torch.is_autocast_enabled("cpu")
    # `nn.Conv2d` gives pairs.
    is_plain = dilation == (1, 1) and groups == 1 and type(stride) is type(padding) is tuple
    if not (trains and is_plain) or bias is not None or input.ndim != 4 or len(weight) < LEAST_FILTERS:
        return None
    if input.shape[2:].numel() * weight.shape[2:].numel() > MOST_TAPS * stride[0] * stride[-1]:
        return None
    return _Convolution.apply(input.bfloat16(), weight.bfloat16(), stride, padding)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, stride: Any, padding: Any) -> Tensor:
        context.save_for_backward(maps, weight)
        context.geometry = stride, padding
        return F.conv2d(maps, weight, None, stride, padding)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (maps, weight), (stride, padding) = context.saved_tensors, context.geometry
        wanted = context.needs_input_grad[0], False, False
        for_maps, _, _ = torch.ops.aten.convolution_backward(
            gradient, maps, weight, None, stride, padding, (1, 1), False, (0, 0), 1, wanted
        )
        filters, channels, height, width = weight.shape
        padded = F.pad(maps, (padding[-1], padding[-1], padding[0], padding[0])) if any(padding) else maps
        windows = padded.unfold(2, height, stride[0]).unfold(3, width, stride[-1]).permute(0, 2, 3, 4, 5, 1)
        product = gradient.permute(0, 2, 3, 1).flatten(0, 2).T @ windows.reshape(-1, weight[0].numel())
        return for_maps, product.view(filters, height, width, channels).permute(0, 3, 1, 2), None, None
