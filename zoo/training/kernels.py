"""Which kernels run: channels-last convolutions, and two swaps for AMD's Zen 4 and later."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

LEAST_IMAGES = 16
"""On one thread, torch gives a smaller batch to a convolution that is slower than the linear layer."""
MOST_TOKENS = 512
"""Past this, the memory that fused attention saves matters more than its time."""


def use_channels_last(layer: nn.Conv2d) -> None:
    """Not for a narrow, strided 1 x 1 filter: with AVX2, oneDNN then crashes or gives it wrong gradients."""
    if layer.kernel_size == (1, 1) and layer.stride != (1, 1) and layer.in_channels < 8:
        layer.register_forward_pre_hook(lambda _, given: (given[0].contiguous(), *given[1:]))
    else:
        layer.to(memory_format=torch.channels_last)


def is_zen(device: str) -> bool:
    """Intel's CPUs with bfloat16 have AMX, which torch's own kernels use well."""
    has = torch.cpu.get_capabilities()
    return device == "cpu" and bool(has.get("avx512_bf16")) and not has.get("amx_tile")


class LinearAsConvolution(TorchFunctionMode):
    """In float32, a 1 x 1 convolution on tokens (oneDNN) is quicker than the same linear layer (MKL)."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_linear if function is F.linear else function)(*args, **kwargs or {})


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # Activation checkpointing repeats a layer outside this mode, and expects the same backward pass.
    has_gradient = torch.is_grad_enabled() and (input.requires_grad or weight.requires_grad)
    if has_gradient or (input.ndim, weight.ndim) != (3, 2) or len(input) < LEAST_IMAGES:
        return F.linear(input, weight, bias)
    maps = input.contiguous()[:, None].permute(0, 3, 1, 2)
    return F.conv2d(maps, weight[:, :, None, None], bias).permute(0, 2, 3, 1).squeeze(1).contiguous()


def unfuse_attention(network: nn.Module) -> None:
    """Turn timm's `fused_attn` switch off for calls in bfloat16, where two matrix products are quicker."""
    for layer in network.modules():
        if getattr(layer, "fused_attn", False):
            layer.register_forward_pre_hook(_choose_attention)


def _choose_attention(layer: Any, given: tuple[Tensor, ...]) -> None:
    is_short = bool(given) and given[0].shape[1:-1].numel() <= MOST_TOKENS
    layer.fused_attn = not (is_short and torch.is_autocast_enabled("cpu"))
