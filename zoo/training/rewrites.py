"""Parts of timm's networks, rearranged to give the same result with less work."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from timm.layers import Attention, Mlp
from timm.models.densenet import DenseBlock, DenseLayer, DenseNet
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn


class _Rewrite(NamedTuple):
    module: nn.Module
    forward: Callable[[Any, Tensor], Tensor]
    affected: Sequence[nn.Module]
    """The modules that are then skipped, or see other values."""


@contextmanager
def rewritten(network: nn.Module) -> Iterator[None]:
    """A part that a plugin or Grad-CAM watches, or has changed, runs as timm wrote it."""
    rewrites = [each for each in _rewrites(network) if all(map(_is_untouched, each.affected))]
    for each in rewrites:
        each.module.forward = partial(each.forward, each.module)
    try:
        yield
    finally:
        for each in rewrites:
            del each.module.forward


def _rewrites(network: Any) -> Iterator[_Rewrite]:
    if type(network) is DenseNet:
        for block in network.features:
            if type(block) is DenseBlock and all(type(layer) is DenseLayer for layer in block.values()):
                yield _Rewrite(block, _growing_dense_block, [block, *block.values()])
    elif _reads_only_its_class_token(network) and _is_plain(last := network.blocks[-1]):
        yield _Rewrite(last, _class_token_block, [network, network.blocks, *last.modules(), network.norm])


def _is_untouched(module: nn.Module) -> bool:
    """No hook, no method replaced, and no checkpointing, which runs it again in the backward pass."""
    own = vars(module)
    is_hooked = any(value for name, value in own.items() if name.endswith("_hooks"))
    is_patched = any(callable(value) and hasattr(type(module), name) for name, value in own.items())
    return not (is_hooked or is_patched or own.get("grad_checkpointing"))


def _growing_dense_block(block: Any, maps: Tensor) -> Tensor:
    """timm joins all earlier maps afresh for each layer, so its backward pass adds up hundreds of slices."""
    for layer in block.values():
        new = layer.conv2(layer.norm2(layer.conv1(layer.norm1(maps))))
        maps = torch.cat([maps, F.dropout(new, layer.drop_rate, layer.training)], dim=1)
    return maps


def _reads_only_its_class_token(network: Any) -> bool:
    return (
        type(network) is VisionTransformer
        and network.global_pool == "token"
        and network.attn_pool is None
        and isinstance(network.norm, nn.LayerNorm | nn.Identity)
        and len(network.blocks) > 0
    )


def _is_plain(block: Any) -> bool:
    """Whether tokens meet only in attention, and nothing lies between its projections and its products."""
    if type(block) is not Block or type(block.attn) is not Attention or type(block.mlp) is not Mlp:
        return False
    attention: Any = block.attn
    extras = attention.q_norm, attention.k_norm, getattr(attention, "gate", None)
    return (
        type(attention.qkv) is nn.Linear
        and isinstance(block.norm2, nn.LayerNorm)
        and not attention.attn_drop.p
        and all(isinstance(each, nn.Identity | None) for each in extras)
    )


def _class_token_block(block: Any, tokens: Tensor) -> Tensor:
    """The head reads the class token alone, so the last block need work out no other."""
    token = tokens[:, :1] + block.drop_path1(block.ls1(_class_attention(block.attn, block.norm1(tokens))))
    return token + block.drop_path2(block.ls2(block.mlp(block.norm2(token))))


def _class_attention(attention: Any, tokens: Tensor) -> Tensor:
    """The key's weights are applied to the one query, and the value's to the tokens' weighted mean."""
    heads, qkv = attention.num_heads, attention.qkv
    to_query, to_key, to_value = qkv.weight.unflatten(0, (3, heads, -1))
    # The key's bias adds the same to every token's score.
    query_bias, _, value_bias = (0, 0, 0) if qkv.bias is None else qkv.bias.view(3, heads, -1)
    query = torch.einsum("bc,hdc->bhd", tokens[:, 0], to_query) + query_bias
    shares = (torch.einsum("bhd,hdc->bhc", query * attention.scale, to_key) @ tokens.mT).softmax(dim=-1)
    value = torch.einsum("bhc,hdc->bhd", shares @ tokens, to_value) + value_bias
    return attention.proj_drop(attention.proj(attention.norm(value.flatten(1)[:, None])))
