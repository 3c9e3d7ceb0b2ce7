"""Linear layers on tokens, as 1 x 1 convolutions."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def linear_by_onednn(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
    """A convolution goes to oneDNN, and takes half the time of MKL's matrix product in float32."""
    return _convolved(input, weight, bias) if _is_on_tokens(input, weight) else None


def linear_with_fused_bias(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
    """In bfloat16 the convolution is quicker only forwards, where it adds the bias as it goes."""
    if bias is None or not _is_on_tokens(input, weight) or not torch.is_autocast_enabled("cpu"):
        return None
    return _Linear.apply(input.bfloat16(), weight.bfloat16(), bias.bfloat16())


def _is_on_tokens(input: Tensor, weight: Tensor) -> bool:
    return input.ndim == 3 and weight.ndim == 2 and input.numel() > 0


def _convolved(tokens: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    maps = tokens.contiguous()[:, None].permute(0, 3, 1, 2)
    return F.conv2d(maps, weight[:, :, None, None], bias).permute(0, 2, 3, 1).squeeze(1).contiguous()


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tokens: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(tokens, weight)
        return _convolved(tokens, weight, bias).detach()  # A view could not be changed in place.

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (tokens, weight), rows = context.saved_tensors, gradient.flatten(0, 1)
        for_tokens, for_weight, for_bias = context.needs_input_grad
        return (
            (rows @ weight).view(tokens.shape) if for_tokens else None,
            rows.T @ tokens.flatten(0, 1) if for_weight else None,
            rows.sum(dim=0) if for_bias else None,
        )
