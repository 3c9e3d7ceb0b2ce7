"""Published networks by name: any timm model, or `torchvision/NAME`."""

from pathlib import Path
from typing import Any

import timm
import torchvision
from torch import nn

from zoo.contract.errors import ContractError, InputError, suggestion

_TORCHVISION = "torchvision/"


def backbone_weights(name: str) -> str | None:
    """The hub id or URL of the weights that the name stands for."""
    if name.startswith(_TORCHVISION):
        known = torchvision.models.list_models(torchvision.models)
        if (architecture := name.removeprefix(_TORCHVISION)) not in known:
            raise InputError(f"torchvision has no model '{architecture}'. {suggestion(architecture, known)}")
        return torchvision.models.get_model_weights(architecture)["DEFAULT"].url
    if not timm.is_model(name):
        raise InputError(f"timm has no model '{name}'. {suggestion(name, timm.list_models())}")
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        tags = timm.list_pretrained(name.partition(".")[0])
        raise InputError(f"timm has no weights '{name}'. {suggestion(name, tags)}") from error
    source = config and (config.hf_hub_id or config.url)
    return source if source and isinstance(source, str) else None


def build_backbone(
    name: str, outputs: int, size: int, weights: Path | None, source: str = "", **options: Any
) -> nn.Module:
    """The network, with `weights` loaded if given. A head of another width starts fresh.

    `source` is where the weights came from: other timm weights bring their own normalisation.
    """
    state = None if weights is None else timm.models.load_state_dict(str(weights))
    if name.startswith(_TORCHVISION):
        network = torchvision.models.get_model(name.removeprefix(_TORCHVISION), num_classes=outputs)
        if state is not None:
            _load_all_but_head(network, state)
        return network

    architecture = name.partition(".")[0]
    if source.startswith(f"timm/{architecture}.") and source[5:] in timm.list_pretrained(architecture):
        name = source[5:]
    if _takes_size(architecture):
        options["img_size"] = size
    overlay: dict[str, Any] = {}
    if state is not None:
        overlay = {"state_dict": state, "num_classes": _head_width(name, state)}
    network = timm.create_model(
        name, pretrained=state is not None, num_classes=outputs, pretrained_cfg_overlay=overlay, **options
    )
    if isinstance(network, timm.models.VisionTransformer) and size % (
        patch := network.patch_embed.patch_size[0]
    ):
        raise ContractError(
            f"size must be a multiple of its {patch}-pixel patches, or the image's edge is lost"
        )
    if state is not None:
        _check_loaded(network, state)
    return network


def _takes_size(architecture: str) -> bool:
    config = timm.get_pretrained_cfg(architecture)
    return bool(config and config.fixed_input_size)


def _head_width(name: str, state: dict[str, Any]) -> int:
    config = timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    head = config.classifier if isinstance(config.classifier, str) else (config.classifier or [""])[0]
    return len(state[f"{head}.weight"]) if f"{head}.weight" in state else config.num_classes


def _check_loaded(network: nn.Module, state: dict[str, Any]) -> None:
    """timm loads leniently when it swaps the head, so another network's file would leave this one random."""
    offered = {tensor.flatten()[:8].float().numpy().tobytes() for tensor in state.values()}
    layers = [tensor.detach().flatten()[:8] for tensor in network.parameters() if tensor.ndim > 1]
    if sum(start.numpy().tobytes() in offered for start in layers) < 0.8 * len(layers):
        raise ContractError("the weights are for another network: most of its layers are not in the file")


def _load_all_but_head(network: nn.Module, state: dict[str, Any]) -> None:
    own = network.state_dict()
    head = list(own)[-2:]
    fresh = {key: own[key] for key in head if key not in state or state[key].shape != own[key].shape}
    network.load_state_dict({**state, **fresh})
