"""Parameters and multiply-accumulates."""

import math
import warnings
from typing import Any

import torch
from torch import nn

from zoo.contract.method import Cost


def count_cost(network: nn.Module, example: torch.Tensor) -> Cost:
    """fvcore's count for one input, plus the fused attention that it would skip."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # fvcore traces with torch.jit, which warns at length.
        from fvcore.nn import FlopCountAnalysis

        analysis = FlopCountAnalysis(network.eval(), example)
        analysis.set_op_handle("aten::scaled_dot_product_attention", _attention_macs)
        macs = analysis.unsupported_ops_warnings(False).uncalled_modules_warnings(False).total()
    return Cost(sum(parameter.numel() for parameter in network.parameters()), int(macs))


def _attention_macs(inputs: list[Any], _: list[Any]) -> int:
    query, key, value = (tensor.type().sizes() for tensor in inputs[:3])
    pairs = math.prod(query[:-1]) * key[-2]
    return pairs * query[-1] + pairs * value[-1]
