"""Parameters and multiply-accumulates."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from zoo.contract.method import Cost


def count_cost(network: nn.Module, predict_one: Callable[[], object]) -> Cost:
    """The MACs are those of convolutions and matrix products, attention's included."""
    params = sum(parameter.numel() for parameter in network.parameters())
    network.eval()
    # The counter has no formula for some fused kernels: attention on a Mac, and torch's own transformer.
    was_fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            predict_one()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        return Cost(params, None, macs_failure=f"{type(error).__name__}: {cause}")
    finally:
        torch.backends.mha.set_fastpath_enabled(was_fused)
    return Cost(params, counter.get_total_flops() // 2)
