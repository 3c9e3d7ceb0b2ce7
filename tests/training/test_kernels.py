"""The swapped kernels against torch's own."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from zoo.training.kernels import QuickerKernels


def with_gradients(function, *tensors):
    output = function()
    return output, *torch.autograd.grad(output.square().sum(), tensors)


@pytest.mark.parametrize("shape", [(2, 5, 8), (5, 8), (2, 3, 5, 8), (0, 5, 8)])
def test_a_linear_layer_is_unchanged(shape):
    torch.manual_seed(0)
    tensors = [torch.randn(each, requires_grad=True) for each in (shape, (6, 8), (6,))]
    expected = with_gradients(lambda: F.linear(*tensors), *tensors)
    with QuickerKernels(bfloat16=False):
        torch.testing.assert_close(with_gradients(lambda: F.linear(*tensors), *tensors), expected)


@pytest.mark.parametrize("shape", [(2, 5, 8), (1, 1, 8), (5, 8), (0, 5, 8)])
@pytest.mark.parametrize("trained", [(0, 1, 2), (0,), (1,), (2,)])
def test_a_linear_layer_is_unchanged_in_bfloat16(shape, trained):
    """Small whole numbers, whose sums bfloat16 holds exactly. The next layer may work in place."""
    torch.manual_seed(0)
    tensors = [torch.randint(-1, 2, each).float() for each in (shape, (6, 8), (6,))]
    sources = [tensors[place].requires_grad_() for place in trained]
    expected = with_gradients(lambda: F.linear(*tensors).relu_(), *sources)
    with torch.autocast("cpu", torch.bfloat16), QuickerKernels(bfloat16=True):
        found = with_gradients(lambda: F.linear(*tensors).relu_().float(), *sources)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"attn_mask": None, "dropout_p": 0.0, "is_causal": False},
        {"is_causal": True},
        {"scale": 2.0},
        {"scale": 0.0},
        {"attn_mask": torch.arange(25.0).view(5, 5)},
    ],
)
def test_attention_is_unchanged(options):
    torch.manual_seed(0)
    tensors = [torch.randn(2, 3, 5, 8, requires_grad=True) for _ in range(3)]

    def attend():
        return F.scaled_dot_product_attention(*tensors, **options)

    expected = with_gradients(attend, *tensors)
    with QuickerKernels(bfloat16=True):
        torch.testing.assert_close(with_gradients(attend, *tensors), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "is_swapped"),
    [
        ({"kernel_size": 3, "padding": 1}, True),
        ({"kernel_size": 3, "padding": 1, "stride": 2}, True),
        ({"kernel_size": 1}, True),
        ({"kernel_size": 1, "stride": 2}, True),
        ({"kernel_size": (2, 3), "padding": (0, 2), "stride": (2, 1)}, True),
        ({"kernel_size": 3, "padding": 1, "padding_mode": "circular"}, True),
        ({"kernel_size": 3, "padding": "same"}, False),
        ({"kernel_size": 3, "dilation": 2}, False),
        ({"kernel_size": 3, "groups": 2}, False),
        ({"kernel_size": 3, "bias": True}, False),
    ],
)
@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
def test_a_convolution_on_small_maps_is_unchanged(options, is_swapped, layout):
    """Small whole numbers, whose sums bfloat16 holds exactly."""
    torch.manual_seed(0)
    layer = nn.Conv2d(4, 256, **{"bias": False, **options}).to(memory_format=layout)
    for parameter in layer.parameters():
        parameter.data.random_(-1, 2)
    maps = torch.randint(-1, 2, (2, 4, 5, 6)).float().to(memory_format=layout).requires_grad_()
    expected = layer(maps)
    with torch.autocast("cpu", torch.bfloat16), QuickerKernels(bfloat16=True):
        output = layer(maps)

    assert (output.grad_fn.name() == "_ConvolutionBackward") == is_swapped
    assert torch.equal(output, expected)
    pull, sources = torch.randint_like(expected, -1, 2), (maps, layer.weight)
    torch.testing.assert_close(*(torch.autograd.grad(each, sources, pull) for each in (output, expected)))


@pytest.mark.parametrize("bfloat16", [True, False])
@pytest.mark.parametrize("reentrant", [True, False])
def test_a_network_may_checkpoint_its_activations(bfloat16, reentrant):
    """The backward pass then runs the layers again, with torch's own kernels."""
    torch.manual_seed(0)
    tokens, layer = torch.randn(2, 5, 8, requires_grad=True), nn.Linear(8, 8)

    def attend(tokens):
        return F.scaled_dot_product_attention(*[layer(tokens)[:, None]] * 3)

    _, expected = with_gradients(lambda: attend(tokens), tokens)
    with QuickerKernels(bfloat16):
        output = checkpoint(attend, tokens, use_reentrant=reentrant)
    output.square().sum().backward()
    torch.testing.assert_close(tokens.grad, expected, atol=1e-4, rtol=1e-4)
