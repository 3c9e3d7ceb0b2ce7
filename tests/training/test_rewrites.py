"""The rearranged networks against timm's own."""

from contextlib import nullcontext
from functools import partial

import pytest
import torch
from timm.models import DenseNet, ResNet, VisionTransformer
from timm.models.deit import VisionTransformerDistilled
from timm.models.resnet import BasicBlock, Bottleneck
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from zoo.training.divided import Divided
from zoo.training.rewrites import rewritten


def vit(kind=VisionTransformer, **options):
    return kind(**{"img_size": 32, "patch_size": 8, "embed_dim": 12, "depth": 2, "num_heads": 3, **options})


def densenet(**options):
    return DenseNet(growth_rate=4, block_config=(3, 2), **options)


def resnet(block=Bottleneck, **options):
    """With statistics of its own, as after training."""
    network = ResNet(block, (1, 2, 1, 1), channels=(16, 16, 16, 16), **options)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.running_mean.normal_()
            layer.running_var.uniform_(5, 20)
    return network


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


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"block": BasicBlock},
        {"stem_type": "deep", "avg_down": True},
        {"cardinality": 2, "base_width": 16},
        {"output_stride": 8},
        {"block_args": {"attn_layer": "se"}},
        {"norm_layer": "groupnorm1"},
    ],
)
@pytest.mark.parametrize("training", [False, True])
def test_a_resnet_with_frozen_filters_is_unchanged(options, training):
    def network():
        made = resnet(**options).train(training)
        for layer in made.modules():
            if isinstance(layer, nn.Conv2d):
                layer.requires_grad_(False)
        return made

    assert_unchanged(network)


def test_a_frozen_resnet_stage_may_checkpoint_its_activations():
    def network():
        made = resnet().eval()
        made.layer2.requires_grad_(False)
        made.layer2.forward = partial(checkpoint, made.layer2.forward, use_reentrant=False)
        return made

    assert_unchanged(network)


def test_a_resnet_that_predicts_runs_a_batch_norm_only_where_it_is_watched():
    network = resnet().eval()
    network.layer1[0].conv2.register_forward_hook(lambda *_: None)
    with torch.no_grad(), rewritten(network), torch.profiler.profile() as profile:
        network(torch.rand(1, 3, 32, 32))
    assert [event.name for event in profile.events()].count("aten::batch_norm") == 1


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
