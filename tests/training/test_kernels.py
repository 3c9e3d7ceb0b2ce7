"""The swapped kernels against torch's own."""

import pytest
import torch
import torch.nn.functional as F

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
