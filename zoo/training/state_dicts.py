"""Other people's files of weights, read without running any code in them."""

from pathlib import Path

import timm.models
from safetensors.torch import load_file
from torch import Tensor

from zoo.contract.errors import ContractError
from zoo.training.downloads import is_safetensors
from zoo.training.weights import weight_files


def read_state(weights: Path) -> dict[str, Tensor]:
    """The tensors of a file or of a folder's shards, also from inside a Lightning, DDP or timm checkpoint."""
    state: dict[str, Tensor] = {}
    for file in weight_files(weights):
        try:
            if is_safetensors(file):
                state |= timm.models.clean_state_dict(load_file(file))
            else:
                state |= timm.models.load_state_dict(str(file), weights_only=True)
        except Exception as error:
            raise ContractError(
                f"{file.name} is damaged, or holds objects that only running its code could rebuild. "
                "Download it again, or save the tensors alone: torch.save(network.state_dict(), FILE)"
            ) from error
    state = {key: value for key, value in state.items() if isinstance(value, Tensor)}
    if not state:
        raise ContractError(f"{weights.name} has no tensors at its top, or under 'state_dict' or 'model'")
    return state


def without_prefix(state: dict[str, Tensor], first_key: str) -> dict[str, Tensor]:
    """The network inside a checkpoint, as under Lightning's `model.`, found by its first tensor's name."""
    prefixes = [key.removesuffix(first_key) for key in state if f".{key}".endswith(f".{first_key}")]
    if not prefixes:
        return state
    depth = min(prefix.count(".") for prefix in prefixes)
    prefix, *rivals = (prefix for prefix in prefixes if prefix.count(".") == depth)
    if rivals:
        names = ", ".join(each.rstrip(".") for each in [prefix, *rivals][:4])
        raise ContractError(f"the weights hold several networks ({names}). Save the one that you mean alone")
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
