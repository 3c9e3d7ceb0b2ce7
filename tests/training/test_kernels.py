"""The swapped kernels are really used, and give torch's own results."""

import copy

import pytest
import timm
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import zoo
from tests.training.builders import fitted, spots
from zoo.training.kernels import LinearAsConvolution, unfuse_attention, use_channels_last


def operations(function):
    with FlopCounterMode(display=False) as counter:
        result = function()
    return result, " ".join(map(str, counter.get_flop_counts()["Global"]))


@pytest.mark.parametrize(("shape", "is_swapped"), [((16, 5, 8), True), ((15, 5, 8), False), ((16, 8), False)])
def test_a_full_batch_of_tokens_goes_through_a_convolution(shape, is_swapped):
    torch.manual_seed(0)
    tensors = [torch.randn(each) for each in (shape, (6, 8), (6,))]
    with LinearAsConvolution():
        found, used = operations(lambda: F.linear(*tensors))
    assert ("convolution" in used) == is_swapped
    torch.testing.assert_close(found, F.linear(*tensors))


def test_a_network_may_checkpoint_its_activations():
    torch.manual_seed(0)
    tokens, layer = torch.randn(16, 5, 8, requires_grad=True), nn.Linear(8, 8)
    with LinearAsConvolution():
        output = checkpoint(layer, tokens, use_reentrant=False)
    gradients = [torch.autograd.grad(each.square().sum(), tokens) for each in (output, layer(tokens))]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    ("tokens", "bfloat16", "is_fused"), [(512, True, False), (513, True, True), (512, False, True)]
)
def test_attention_is_unfused_for_few_tokens_in_bfloat16(tokens, bfloat16, is_fused):
    unfuse_attention(layer := timm.layers.Attention(8, 2))
    with torch.autocast("cpu", enabled=bfloat16):
        _, used = operations(lambda: layer(torch.zeros(1, tokens, 8)))
    assert ("flash_attention" in used) == is_fused


@pytest.mark.parametrize("is_zen", [True, False])
def test_training_and_prediction_swap_on_zen_only(tmp_path, monkeypatch, is_zen):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True, "amx_tile": not is_zen})
    (method, _), used = operations(
        lambda: fitted(zoo.BackboneMethod, tmp_path, spots(8), backbone="test_vit", epochs=1)
    )
    assert ("flash_attention" in used) != is_zen
    with FlopCounterMode(display=False) as counter:
        method.predict_scores(spots(16).inputs)
    counts = counter.get_flop_counts()["Global"]
    assert (counts[torch.ops.aten.convolution] > counts[torch.ops.aten.addmm]) == is_zen


def test_a_narrow_strided_shortcut_gets_the_gradient_of_float64():
    layer = nn.Conv2d(4, 16, 1, stride=2)
    exact = copy.deepcopy(layer).double()
    use_channels_last(layer)
    images = torch.randn(16, 4, 32, 32).contiguous(memory_format=torch.channels_last)
    layer(images).square().sum().backward()
    exact(images.double()).square().sum().backward()
    assert (layer.weight.grad - exact.weight.grad).norm() < 1e-4 * exact.weight.grad.norm()
