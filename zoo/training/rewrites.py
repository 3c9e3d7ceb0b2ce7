"""Parts of timm's networks, rearranged to give the same result with less work."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from timm.layers import Attention, Mlp
from timm.models.densenet import DenseBlock, DenseLayer, DenseNet
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

MOST_FOLDED_WEIGHTS = 300_000
"""Larger filters work on small maps, so scaling the filter would cost more than normalising the map."""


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
    elif type(network) is ResNet:
        for convolution, norm, *callers in _normalised_convolutions(network):
            if _can_fold(convolution, norm):
                affected = [convolution, norm, *callers]
                yield _Rewrite(convolution, partial(_folded_convolution, norm), affected)
                yield _Rewrite(norm, lambda _, maps: maps, affected)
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


def _normalised_convolutions(network: ResNet) -> Iterator[tuple[Any, ...]]:
    """Each convolution, the norm that its output goes straight into, and the modules that call them."""
    yield network.conv1, network.bn1, network
    for stage in (each for each in network.children() if type(each) is nn.Sequential):
        for block in (each for each in stage if type(each) in (BasicBlock, Bottleneck)):
            layers, callers = dict(block.named_children()), (network, stage, block)
            yield from ((layers.get(f"conv{n}"), layers.get(f"bn{n}"), *callers) for n in (1, 2, 3))
            if type(shortcut := layers.get("downsample")) is nn.Sequential and len(shortcut) > 1:
                yield shortcut[-2], shortcut[-1], shortcut, *callers


def _can_fold(convolution: Any, norm: Any) -> bool:
    return (
        type(norm) is nn.BatchNorm2d
        and not norm.training
        and norm.affine
        and norm.track_running_stats
        and type(convolution) is nn.Conv2d
        and convolution.bias is None
        and convolution.padding_mode == "zeros"
        and convolution.weight.numel() <= MOST_FOLDED_WEIGHTS
        and not (convolution.weight.requires_grad and torch.is_grad_enabled())
    )


def _folded_convolution(norm: Any, layer: Any, maps: Tensor) -> Tensor:
    """With fixed statistics, a batch norm only scales each filter and adds a bias."""
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    weight, bias = layer.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale
    return F.conv2d(maps, weight, bias, layer.stride, layer.padding, layer.dilation, layer.groups)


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
