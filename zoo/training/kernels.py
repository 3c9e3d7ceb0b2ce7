"""Quicker ways to the same operations on AMD's Zen 4 and later, where torch's own choices are slow."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from zoo.training.linear import linear_by_onednn, linear_with_fused_bias
from zoo.training.small_maps import small_map_convolution

MOST_ATTENTION_PAIRS = 512**2
"""Past this, the memory that flash attention saves matters more."""


@cache
def suits_this_cpu() -> bool:
    """Intel's CPUs with bfloat16 have AMX, which torch's own kernels use."""
    return torch.cpu._is_avx512_bf16_supported() and not torch.cpu._is_amx_tile_supported()


class QuickerKernels(TorchFunctionMode):
    def __init__(self, bfloat16: bool) -> None:
        super().__init__()
        self._swaps: dict[Any, Callable[..., Tensor | None]] = (
            {
                F.scaled_dot_product_attention: _plain_attention,
                F.conv2d: small_map_convolution,
                F.linear: linear_with_fused_bias,
            }
            if bfloat16
            else {F.linear: linear_by_onednn}
        )

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        swap, kwargs = self._swaps.get(function), kwargs or {}
        result = swap(*args, **kwargs) if swap and not _may_run_again() else None
        return function(*args, **kwargs) if result is None else result


def _may_run_again() -> bool:
    """Checkpointing repeats a forward pass without our swaps, and expects the same tensors to be saved."""
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return False
    except RuntimeError:
        return True


def _plain_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    **others: Any,
) -> Tensor | None:
    """Two matrix products take a third of the time of the flash kernel in bfloat16."""
    is_plain = attn_mask is None and not (dropout_p or is_causal or others)
    if not is_plain or query.shape[-2] * key.shape[-2] > MOST_ATTENTION_PAIRS:
        return None
    return ((query * query.shape[-1] ** -0.5) @ key.mT).softmax(dim=-1) @ value
