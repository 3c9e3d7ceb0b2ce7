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
    # A checkpoint may keep its network under any name, such as 'model_state_dict', beside its last loss.
    found = {name: tensors for name, part in {"": state, **state}.items() if (tensors := _network_in(part))}
    if not found:
        raise ContractError(f"{weights.name} holds no network's tensors")
    if "" not in found and len(found) > 1:
        raise _several_networks(list(found))
    return timm.models.clean_state_dict(next(iter(found.values())))


def _network_in(part: object) -> dict[str, Tensor]:
    items = part.items() if isinstance(part, dict) else []
    tensors = {key: value for key, value in items if isinstance(value, Tensor)}
    return tensors if any(each.ndim > 1 for each in tensors.values()) else {}


def _several_networks(names: list[str]) -> ContractError:
    listed = ", ".join(name.rstrip(".") for name in names[:4])
    return ContractError(f"the weights hold several networks ({listed}). Save the one that you mean alone")


def without_prefix(state: dict[str, Tensor], first_key: str) -> dict[str, Tensor]:
    """The network inside a checkpoint, as under Lightning's `model.`, found by its first tensor's name."""
    prefixes = [key.removesuffix(first_key) for key in state if f".{key}".endswith(f".{first_key}")]
    if not prefixes:
        return state
    depth = min(prefix.count(".") for prefix in prefixes)
    prefix, *rivals = (prefix for prefix in prefixes if prefix.count(".") == depth)
    if rivals:
        raise _several_networks([prefix, *rivals])
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
