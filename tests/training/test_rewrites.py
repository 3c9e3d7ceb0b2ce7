"""The rearranged networks against timm's own."""

from contextlib import nullcontext

import pytest
import torch
from timm.models import DenseNet, VisionTransformer
from timm.models.deit import VisionTransformerDistilled
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from zoo.training.divided import Divided
from zoo.training.rewrites import rewritten


def vit(kind=VisionTransformer, **options):
    return kind(**{"img_size": 32, "patch_size": 8, "embed_dim": 12, "depth": 2, "num_heads": 3, **options})


def densenet(**options):
    return DenseNet(growth_rate=4, block_config=(3, 2), **options)


def outcome(network, context):
    """The output, each gradient and each running statistic, from random weights in float64."""
    torch.manual_seed(0)
    network = network().double()
    for parameter in network.parameters():
        parameter.data.normal_(std=0.5)
    with context(network):
        output = network(torch.randn(3, 3, 32, 32).double())
    output.square().mean().backward()
    return output, [each.grad for each in network.parameters()], list(network.buffers())


def assert_unchanged(network):
    torch.testing.assert_close(outcome(network, rewritten), outcome(network, nullcontext))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"depth": 1},
        {"qkv_bias": False},
        {"init_values": 0.1, "reg_tokens": 2},
        {"drop_path_rate": 0.5},
        {"scale_attn_norm": True, "scale_mlp_norm": True},
        {"fc_norm": True},
        {"qk_norm": True},
        {"attn_drop_rate": 0.5},
        {"global_pool": "avg"},
        {"global_pool": "map"},
        {"kind": VisionTransformerDistilled},
    ],
)
def test_a_vit_is_unchanged(options):
    assert_unchanged(lambda: vit(**options))


@pytest.mark.parametrize("options", [{}, {"proj_drop_rate": 0.3}, {"memory_efficient": True}])
def test_a_densenet_is_unchanged(options):
    assert_unchanged(lambda: densenet(**options))


def test_a_vit_that_checkpoints_its_activations_is_unchanged():
    def network():
        made = vit()
        made.set_grad_checkpointing()
        return made

    assert_unchanged(network)


def test_a_vit_whose_pooling_was_replaced_is_unchanged():
    def network():
        made = vit()
        made.pool = lambda tokens: tokens.mean(dim=1)
        return made

    assert_unchanged(network)


@pytest.mark.parametrize("name", ["blocks", "blocks.1", "blocks.1.attn.qkv", "blocks.1.mlp.fc2", "norm"])
def test_a_hook_sees_every_token(name):
    network, seen = vit(), []
    network.get_submodule(name).register_forward_hook(lambda _, __, output: seen.append(output.shape[1]))
    with rewritten(network):
        network(torch.rand(1, 3, 32, 32))
    assert seen == [17]


def test_a_hook_on_a_dense_layer_is_called():
    network, seen = densenet(), []
    network.features.denseblock2.denselayer1.register_forward_hook(lambda *_: seen.append(1))
    with rewritten(network):
        network(torch.rand(2, 3, 32, 32))
    assert seen == [1]


def test_the_network_is_restored_after_an_error():
    network = vit()
    with pytest.raises(AssertionError), rewritten(network):
        network(torch.rand(1, 3, 8, 8))
    assert network.forward_features(torch.rand(1, 3, 32, 32)).shape == (1, 17, 12)


def test_a_method_is_spared_nearly_all_of_the_last_block():
    images = torch.rand(1, 3, 32, 32)

    def operations(run):
        with FlopCounterMode(display=False) as counter:
            run(images)
        return counter.get_total_flops()

    one, two = (operations(vit(depth=depth)) for depth in (1, 2))
    ours = operations(Divided(vit(depth=2), nn.Identity(), 0, "cpu", bfloat16=False).run)
    assert one < ours < one + 0.2 * (two - one)
