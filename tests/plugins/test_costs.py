"""Parameters and MACs at each paper's size, against independently computed figures."""

import pytest
import torch
from torch import nn

from zoo.api.info import method_info
from zoo.training.cost import count_cost


@pytest.mark.parametrize(
    ("method", "classes", "params", "million_macs"),
    [
        ("alexnet", 4, 57_020_228, 710),
        ("densenet121", 4, 6_957_956, 2833),
        ("resnet18", 4, 11_178_564, 1814),
        ("squeezenet1_1", 4, 724_548, 263),
        ("vgg11_bn", 4, 128_788_228, 7605),
        ("vit-s16", 4, 21_667_204, 4599),
        ("mvc", 4, 22_246_671, 4674),
        pytest.param("mvc-8", 4, 22_251_279, 22708, marks=pytest.mark.slow),
        ("covt-t", 1000, 9_953_384, 1963),
        ("covt-s", 1000, 37_553_960, 5444),
        ("pvt-cov19d", 2, 24_850_369, 4026),
        ("cs230-baseline", 3, 68_267_139, 455),
        ("cs230-a", 3, 8_455_092, 650),
        ("cs230-b", 3, 67_531_523, 4019),
        ("cs230-c", 3, 16_887_843, 278),
    ],
)
def test_cost(method, classes, params, million_macs):
    info = method_info(method, classes, [])
    assert info.params == params
    assert info.macs == pytest.approx(million_macs * 1e6, rel=0.02)


def test_fused_attention_is_counted():
    """Six 8 x 8 products for each of 5 tokens, and two of 5 x 5 x 8 for attention."""
    layer = nn.TransformerEncoderLayer(8, 2, dim_feedforward=8, batch_first=True)
    assert count_cost(layer, lambda: layer(torch.zeros(1, 5, 8))).macs == 6 * 5 * 8 * 8 + 2 * 5 * 5 * 8


def test_a_failed_count_keeps_the_parameters_and_says_why():
    layer = nn.Linear(3, 2)
    cost = count_cost(layer, lambda: layer(torch.zeros(1, 4)))
    assert (cost.params, cost.macs) == (8, None)
    assert cost.macs_failure.startswith("RuntimeError: ")
