"""A transformers vision model, or a CLIP-like model's image tower, behind the names that timm's have."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.contract.errors import ContractError
from zoo.training.stages import Stage, run_stages


class Block(nn.Module):
    """One of the model's layers, from a tensor to a tensor."""

    def __init__(self, layer: nn.Module, **arguments: Any) -> None:
        super().__init__()
        self.layer = layer
        accepted = inspect.signature(layer.forward).parameters
        self._arguments = {name: value for name, value in arguments.items() if name in accepted}

    def forward(self, value: Tensor) -> Tensor:
        output = self.layer(value, **self._arguments)
        return output if isinstance(output, Tensor) else output[0]


class Embedding(Block):
    """The first layer. Images are resized to a whole number of patches, so that no edge is lost."""

    num_patches: int

    def __init__(self, layer: nn.Module, patch: int | None) -> None:
        super().__init__(layer, interpolate_pos_encoding=True)
        self.patch = patch

    def forward(self, value: Tensor) -> Tensor:
        if self.patch and value.shape[-1] % self.patch:
            side = self.patch * max(1, round(value.shape[-1] / self.patch))
            value = F.interpolate(value, side, mode="bilinear")
        return super().forward(value)


class HFBackbone(nn.Module):
    """The whole model as one stage, for a kind that cannot be taken apart. Its features are averaged."""

    head: nn.Module
    num_features: int
    pretrained_cfg: dict[str, Any]

    def __init__(self, model: nn.Module, patch: int | None) -> None:
        super().__init__()
        self.patch_embed = Embedding(model, patch)

    def body(self) -> list[Stage]:
        return [self.patch_embed]

    def chain(self) -> list[Stage]:
        return [*self.body(), self._pool_and_classify]

    def forward(self, images: Tensor) -> Tensor:
        return run_stages(self.chain(), images)

    def pool(self, features: Tensor) -> Tensor:
        return features.mean(dim=(2, 3) if features.ndim == 4 else 1)

    def group_matcher(self, coarse: bool) -> dict[str, str]:
        """As timm's: patterns that give `freeze` the stages' parameters in order."""
        layers = re.escape(_layers(self)[0])
        return {"stem": r"patch_embed\.layer\.(?:embed|patch_embed|stem)", "blocks": rf"{layers}\.(\d+)"}

    def get_classifier(self) -> nn.Module:
        return self.head

    def _pool_and_classify(self, features: Tensor) -> Tensor:
        return self.head(self.pool(features))


class StagedBackbone(HFBackbone):
    """The model taken apart into its embedding and its layers, whose outputs can then be stored."""

    def __init__(self, model: Any, patch: int | None) -> None:
        super().__init__(getattr(model, "embeddings", None) or model.embedder, patch)
        self.norm_pre = getattr(model, "pre_layrnorm", nn.Identity())  # CLIP's spelling.
        self.blocks = nn.ModuleList(Block(layer, attention_mask=None) for layer in _layers(model)[1])

    def body(self) -> list[Stage]:
        return [lambda images: self.norm_pre(self.patch_embed(images)), *self.blocks]


class TransformerBackbone(StagedBackbone):
    """It pools as the model does: by the class token, or by SigLIP's attention."""

    def __init__(self, model: Any, patch: int, size: int) -> None:
        super().__init__(model, patch)
        self.norm = getattr(model, "post_layernorm", None) or model.layernorm
        self.attention_pool = getattr(model, "head", None)
        self.patch_size = patch
        patches = self.patch_embed.num_patches = max(1, round(size / patch)) ** 2
        example = torch.zeros(1, getattr(model.config, "num_channels", 3), size, size)
        self.num_prefix_tokens = self.patch_embed(example).shape[1] - patches

    def forward_features(self, images: Tensor) -> Tensor:
        return self.norm(run_stages(self.body(), images))

    def pool(self, features: Tensor) -> Tensor:
        tokens = self.norm(features)
        if self.attention_pool is not None:
            return self.attention_pool(tokens)
        return tokens[:, 0] if self.num_prefix_tokens else tokens.mean(dim=1)


@torch.no_grad()
def build_hf_backbone(
    description: Path, outputs: int, size: int, state: dict[str, Tensor] | None
) -> HFBackbone:
    """From the folder's configuration files and, if given, the checkpoint's tensors. It uses no network."""
    model, scaling = _load(description, state)
    patch = getattr(model.config, "patch_size", None)
    patch = patch if isinstance(patch, int) else None
    noise = torch.rand(1, len(scaling["mean"]), size, size, generator=torch.Generator().manual_seed(0))
    network = HFBackbone(model.eval(), patch)
    expected = network.patch_embed(noise)
    if not _same(network.patch_embed(noise), expected):
        raise ContractError("this kind of model hides random patches, so it cannot be a backbone")
    # Models differ in their parts, so the pieces serve only if they give what the whole does.
    try:
        is_vit = patch is not None and expected.ndim == 3
        staged: Any = (
            TransformerBackbone(model, patch, size) if patch and is_vit else StagedBackbone(model, patch)
        )
        features = run_stages(staged.body(), noise)
        if _same(features, expected) or (is_vit and _same(staged.norm(features), expected)):
            network = staged
    except AttributeError, TypeError, ValueError, RuntimeError:
        pass
    network.head, network.pretrained_cfg = nn.Identity(), scaling
    network.num_features = network(noise).shape[1]
    if outputs:
        del network.head  # Registered again, and so last, which is where the probe looks for it.
        network.head = nn.Linear(network.num_features, outputs)
    return network.train()


def _load(description: Path, state: dict[str, Tensor] | None) -> tuple[Any, dict[str, Any]]:
    """The model in float32, and the mean and spread that it expects of images in 0..1."""
    import transformers

    # transformers would otherwise offer to run a repository's code, and fetch kernels from the hub.
    no_code: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    with _quiet(transformers.logging):
        try:
            config = transformers.AutoConfig.from_pretrained(description, **no_code)
            config = getattr(config, "vision_config", config)
            kind: Any = transformers.MODEL_MAPPING[type(config)]
            processor = transformers.AutoImageProcessor.from_pretrained(description, **no_code)
        except (KeyError, OSError, ValueError) as error:
            raise ContractError(
                "it is no vision model that transformers knows, with a config.json and a "
                "preprocessor_config.json; a repository's own code is never run"
            ) from error
        if kind.main_input_name != "pixel_values" or getattr(config, "quantization_config", None):
            raise ContractError(
                f"a {config.model_type} model that is quantised or not for images is no backbone"
            )
        options: dict[str, Any] = {
            "dtype": torch.float32,
            "attn_implementation": "sdpa" if kind._supports_sdpa else "eager",
        }
        if state is None:
            model = transformers.AutoModel.from_config(config, trust_remote_code=False, **options)
        else:
            options |= {"use_kernels": False, "output_loading_info": True, "ignore_mismatched_sizes": True}
            model, report = kind.from_pretrained(None, config=config, state_dict=state, **options)
            unfilled = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
            # Classifiers' checkpoints leave out these parts, which are not used here either.
            if lost := sorted(key for key in unfilled if not re.search("pooler|mask_token|num_batches", key)):
                raise ContractError(f"the weights are for another network: they lack {lost[0]}")
    channels = getattr(config, "num_channels", 3)
    scale = 255 * processor.rescale_factor if processor.do_rescale else 255
    pairs = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    mean, spread = (torch.tensor(each).flatten()[:channels].expand(channels) / scale for each in pairs)
    return model, {"mean": mean.tolist(), "std": spread.tolist()}


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """transformers would print a progress bar, and a table of the tensors that it left unused."""
    level, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bar:
            logging.enable_progress_bar()


def _layers(model: nn.Module) -> tuple[str, Any]:
    """The name and members of the outermost list of layers."""
    lists = (each for each in model.named_modules() if isinstance(each[1], nn.ModuleList))
    return next(lists, ("", []))


def _same(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-4, atol=1e-4)
