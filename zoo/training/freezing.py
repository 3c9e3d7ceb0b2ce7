"""What `freeze` holds fixed, and what training really changed."""

from typing import Any

import timm.models
import torch
import xxhash
from torch import Tensor, nn

from zoo.contract.errors import ContractError
from zoo.training.stages import network_stages, run_stages


def freeze(network: Any, tuned_stages: int, example: Tensor) -> tuple[int, set[nn.Parameter]]:
    """Fix all but the head and `tuned_stages` stages before it.

    Returns how many of `network_stages` can be run once and stored, and the parameters that are now fixed.
    """
    stages = network_stages(network)
    if len(stages) > 2 or (len(stages) == 2 and not tuned_stages):
        count = max(len(stages) - 1 - tuned_stages, 0)
        network.eval()
        fixed = _parameters_behind(run_stages(stages[:count], example))
    elif hasattr(network, "group_matcher"):  # timm names each model's stages, but cannot run them apart.
        groups = timm.models.group_parameters(network, network.group_matcher(coarse=True), return_values=True)
        *body, last = groups.values()
        body += [] if _has_head(network, last) else [last]
        count, fixed = 0, [each for group in body[: max(len(body) - tuned_stages, 0)] for each in group]
    else:
        raise ContractError(
            "freeze cannot be honoured: the network's stages are unknown, so all of it would train. "
            "Give it a chain() method that lists them, or set freeze=false"
        )
    for parameter in fixed:
        parameter.requires_grad_(False)
    return count, set(fixed)


def _has_head(network: Any, group: list[nn.Parameter]) -> bool:
    head = {id(each) for each in network.get_classifier().parameters()}
    return any(id(each) in head for each in group)


def _parameters_behind(output: Tensor) -> list[nn.Parameter]:
    """The leaves of its autograd graph. A stage is any callable, so it cannot be asked."""
    seen: set[Any] = set()
    waiting: list[Any] = [output.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return [node.variable for node in seen if hasattr(node, "variable")]


def parameter_hashes(network: nn.Module) -> dict[nn.Parameter, bytes]:
    """To tell later which parameters changed, without holding a copy of them."""
    return {
        each: xxhash.xxh3_64_digest(each.detach().cpu().flatten().view(torch.uint8).numpy())
        for each in network.parameters()
        if not nn.parameter.is_lazy(each)
    }
