"""Published networks by name: a timm model, `torchvision/NAME`, `hf-hub:ID` (timm's) or `hf:ID`."""

import difflib
import json
import re
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import timm
import torchvision
from torch import Tensor, nn

from zoo.contract.errors import ContractError, InputError
from zoo.training.hf_backbones import build_hf_backbone
from zoo.training.state_dicts import read_state, without_prefix
from zoo.training.weights import CONFIG_FILES, HF, TIMM_HUB, fetch_description

_TORCHVISION = "torchvision/"
_WITHHELD = "[withheld]"
"""What a shared model has in place of a folder's path. Its saved description then says what it is."""


def backbone_weights(name: str) -> str | None:
    """What `fetch_weights` needs for the weights that the name stands for."""
    if (name := _full_name(name)) == _WITHHELD:
        return None
    if name.startswith(HF) and not find_spec("transformers"):
        raise InputError(f"{name} needs transformers: pip install transformers, or '.[hf]' in a checkout")
    if name.startswith((HF, TIMM_HUB)):
        return HF + name.partition(":")[2]
    if name.startswith(_TORCHVISION):
        known = torchvision.models.list_models(torchvision.models)
        if (architecture := name.removeprefix(_TORCHVISION)) not in known:
            raise InputError(f"torchvision has no model '{architecture}'.{_near(architecture, known)}")
        return torchvision.models.get_model_weights(architecture)["DEFAULT"].url
    if not timm.is_model(name):
        hint = (
            f" For that folder, write hf:./{name}" if Path(name).is_dir() else _near(name, timm.list_models())
        )
        raise InputError(f"timm has no model '{name}'.{hint}")
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        tags = timm.list_pretrained(name.partition(".")[0])
        raise InputError(f"timm has no weights '{name}'.{_near(name, tags)}") from error
    source = config and (config.hf_hub_id or config.url)
    return source if source and isinstance(source, str) else None


def backbone_description(name: str, weights: Path | None) -> Path | None:
    """The folder with the configuration files of a backbone that only its repository describes."""
    if not _full_name(name).startswith((HF, TIMM_HUB)):
        return None
    has_own = weights is not None and any(weights.glob("*config.json"))
    return weights if has_own else fetch_description(name.partition(":")[2])


def build_backbone(
    name: str,
    outputs: int,
    size: int,
    weights: Path | None,
    source: str = "",
    description: Path | None = None,
    **options: Any,
) -> nn.Module:
    """The network, with `weights` loaded if given. A head of another width starts fresh.

    `source` is where the weights came from: other timm weights bring their own normalisation.
    The network's `has_loaded_head` says whether the head came from the file too.
    """
    name, state = _full_name(name), None if weights is None else read_state(weights)
    description = description or backbone_description(name, weights)
    network: Any
    is_transformers = description is not None and "model_type" in _stated(description)
    if description and is_transformers:
        network = build_hf_backbone(description, outputs, size, state)
    elif name.startswith(_TORCHVISION):
        network = _torchvision_network(name.removeprefix(_TORCHVISION), outputs, state)
    else:
        network = _timm_network(name, outputs, size, state, source, description, options)
    loaded = _loaded_layers(network, state) if state else [False]
    # timm loads leniently when it swaps the head, so another network's file would leave this one random.
    if state and not is_transformers and sum(loaded) < 0.8 * len(loaded):
        raise _other_network(state)
    network.has_loaded_head = outputs > 0 and loaded[-1]
    return network


def _full_name(name: str) -> str:
    """timm knows its own repositories' networks. Any other bare hub id or path is for transformers."""
    short = name.removeprefix(TIMM_HUB).removeprefix("timm/")
    if short != name and short in timm.list_pretrained(short.partition(".")[0]):
        return short
    is_bare = re.search(r"[/\\]", name) and not name.startswith((HF, TIMM_HUB, _TORCHVISION))
    return HF + name if is_bare else name


def _near(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), known, n=4, cutoff=0.4)
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""


def _timm_network(
    name: str,
    outputs: int,
    size: int,
    state: dict[str, Tensor] | None,
    source: str,
    description: Path | None,
    options: dict[str, Any],
) -> nn.Module:
    overlay: dict[str, Any] = {}
    if description:
        name, overlay, config = _described(description)
    else:
        tagged = _full_name(source.partition("@")[0])
        name = tagged if tagged in timm.list_pretrained(name.partition(".")[0]) else name
        config = _timm_config(name)
    if config.get("fixed_input_size"):
        options["img_size"] = size
    if state is not None:
        state = without_prefix(state, f"{_first(config.get('first_conv'))}.weight")
        head = state.get(f"{_first(config.get('classifier'))}.weight")
        # Without a head in the file, any width but ours makes timm start a fresh one.
        overlay |= {
            "source": "",
            "state_dict": state,
            "num_classes": outputs + 1 if head is None else len(head),
        }
    try:
        network: Any = timm.create_model(
            name, pretrained=state is not None, num_classes=outputs, pretrained_cfg_overlay=overlay, **options
        )
    except RuntimeError as error:
        if state and "loading state_dict" in str(error):
            raise _other_network(state) from error
        raise
    network.pretrained_cfg.pop("state_dict", None)  # A second copy of every weight.
    is_vit = isinstance(network, timm.models.VisionTransformer)
    if is_vit and size % (patch := network.patch_embed.patch_size[0]):
        raise ContractError(
            f"size must be a multiple of its {patch}-pixel patches, or the image's edge is lost"
        )
    return network


def _stated(folder: Path) -> dict[str, Any]:
    if not (files := [folder / name for name in CONFIG_FILES if (folder / name).is_file()]):
        raise ContractError(f"the backbone's folder holds no {CONFIG_FILES[0]}")
    return json.loads(files[0].read_text("utf-8"))


def _described(folder: Path) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The name to give timm, what to lay over its configuration, and that configuration."""
    stated = _stated(folder)
    if "architecture" in stated:
        return f"local-dir:{folder}", {}, stated.get("pretrained_cfg", stated)
    # An open_clip model whose image tower is a timm model, as BiomedCLIP's is.
    tower = stated.get("model_cfg", {}).get("vision_cfg", {}).get("timm_model_name", "")
    scaling = {
        key: value for key, value in stated.get("preprocess_cfg", {}).items() if key in ("mean", "std")
    }
    if not timm.is_model(tower) or len(scaling) < 2:
        raise ContractError("its repository describes neither a timm model nor a transformers one")
    return tower, scaling, _timm_config(tower)


def _timm_config(name: str) -> dict[str, Any]:
    return (timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()).to_dict()


def _first(names: Any) -> str:
    return names if isinstance(names, str) else (names or [""])[0]


def _torchvision_network(architecture: str, outputs: int, state: dict[str, Tensor] | None) -> nn.Module:
    # Their published weights expect `transform_input`, and the auxiliary heads only served ImageNet training.
    inception = {"aux_logits": False, "transform_input": True, "init_weights": state is None}
    options = inception if architecture in ("googlenet", "inception_v3") else {}
    network = torchvision.models.get_model(architecture, num_classes=outputs, **options)
    if state is not None:
        own = network.state_dict()
        given = {
            re.sub(r"(denselayer\d+\.(?:norm|conv))\.([12])", r"\1\2", key): value  # DenseNet's old names.
            for key, value in without_prefix(state, next(iter(own))).items()
            if not key.startswith(("aux1.", "aux2.", "AuxLogits."))
        }
        head = list(own)[-2:]
        fresh = {key: own[key] for key in head if key not in given or given[key].shape != own[key].shape}
        try:
            network.load_state_dict(given | fresh)
        except RuntimeError as error:
            raise _other_network(state) from error
    return network


def _loaded_layers(network: nn.Module, state: dict[str, Tensor]) -> list[bool]:
    """For each weight matrix, whether the file has its values. Names cannot tell: loaders change them."""
    offered = {tensor.flatten()[:8].float().numpy().tobytes() for tensor in state.values()}
    starts = [tensor.detach().flatten()[:8] for tensor in network.parameters() if tensor.ndim > 1]
    return [start.numpy().tobytes() in offered for start in starts]


def _other_network(state: dict[str, Tensor]) -> ContractError:
    return ContractError(
        f"the weights are for another network; their names begin {', '.join(list(state)[:3])}. "
        "For a transformers model, the backbone is hf:ID"
    )
