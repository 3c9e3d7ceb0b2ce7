"""A transformers image classifier, run as its `image-classification` pipeline does."""

import json
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

import zoo
from zoo_loaders.fingerprints import fingerprint
from zoo_loaders.preprocessing import Span, View
from zoo_loaders.sidecar import Stated, read_sidecar, sidecar_of
from zoo_loaders.torch_model import TorchModel

# transformers would otherwise offer to run a repository's code.
_NO_CODE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


def describe(source: str) -> zoo.MethodSpec:
    folder = zoo.fetch_weights(f"hf:{source}")
    is_local = Path(source).expanduser().is_dir()
    config, processor = _read(folder)
    stated = _stated(source, folder.resolve() if is_local else None, config)
    return zoo.MethodSpec(
        folder.resolve().name if is_local else source,
        method=f"{__name__}:HuggingFaceModel",
        received=zoo.Received(
            tuple(stated.classes), fingerprint(zoo.weights_digest(folder), stated), stated.multilabel
        ),
        settings={"size": _prepare(processor, config, np.zeros((256, 256), np.uint8)).shape[-1]},
    )


class _Logits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return self.model(pixel_values=images).logits


class HuggingFaceModel(TorchModel):
    def build(self, source: str) -> nn.Module:
        from transformers import AutoModelForImageClassification, logging

        folder = zoo.fetch_weights(f"hf:{source}")
        self._config, self._processor = _read(folder)
        self._views: dict[tuple[int, int], View] = {}
        with ExitStack() as afterwards:
            if logging.is_progress_bar_enabled():  # A bar, even a hidden one, leaks a worker's semaphore.
                logging.disable_progress_bar()
                afterwards.callback(logging.enable_progress_bar)
            model, report = AutoModelForImageClassification.from_pretrained(
                folder,
                dtype=torch.float32,
                weights_only=True,
                use_kernels=False,
                attn_implementation="eager",  # config.json may name a kernel on the hub here.
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                **_NO_CODE,
            )
        unfilled = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        if lost := sorted(key for key in unfilled if not key.endswith("num_batches_tracked")):
            raise zoo.ContractError(f"its weights have no {lost[0]} that fits its config.json")
        return _Logits(model)

    def prepare(self, grey: np.ndarray) -> Tensor:
        return _prepare(self._processor, self._config, grey)

    def view(self, height: int, width: int) -> View:
        """Each processor crops in its own way, so it is shown black, white, and two ramps between them."""
        if (height, width) not in self._views:
            down, across = (np.arange(side) * 256 // side for side in (height, width))
            black, white, rows, columns = (
                self.prepare(np.full((height, width), grey, np.uint8))[0].numpy()
                for grey in (0, 255, down[:, None], across)
            )
            self._views[height, width] = _span(rows, black, white), _span(columns.T, black.T, white.T)
        return self._views[height, width]


def _span(ramp: np.ndarray, black: np.ndarray, white: np.ndarray) -> Span:
    """A line through the ramp's middle column, without any padding, gives the positions of its two ends."""
    ramp, black, white = (each[:, each.shape[1] // 2] for each in (ramp, black, white))
    shown = np.flatnonzero(white != black)
    slope, start = np.polyfit((shown + 0.5) / len(ramp), (ramp - black)[shown] / (white - black)[shown], 1)
    return start, start + slope


def _prepare(processor: Any, config: Any, grey: np.ndarray) -> Tensor:
    image = Image.fromarray(grey).convert("L" if getattr(config, "num_channels", 3) == 1 else "RGB")
    return processor(images=image, return_tensors="pt")["pixel_values"][0].float()


def _read(folder: Path) -> tuple[Any, Any]:
    """The configuration and the image processor."""
    import transformers

    try:
        # With such an entry transformers would run its own class of the same name, which may differ.
        if any("auto_map" in json.loads(file.read_bytes()) for file in folder.glob("*config.json")):
            raise zoo.ContractError("it comes with code of its own, which is never run. Export it to ONNX")
        config = transformers.AutoConfig.from_pretrained(folder, **_NO_CODE)
        is_timm = config.model_type == "timm_wrapper"
        if not (is_timm or any("ForImageClassification" in name for name in config.architectures or ())):
            raise zoo.ContractError(
                "it is not an image classifier. `zoo bench` trains a head on a backbone, as probe:hf:ID"
            )
        if getattr(config, "quantization_config", None):
            raise zoo.ContractError("it is quantised. Give the model that it was made from")
        return config, transformers.AutoImageProcessor.from_pretrained(folder, **_NO_CODE)
    except (KeyError, OSError, TypeError, ValueError) as error:
        raise zoo.ContractError(
            "transformers cannot read its config.json, or finds no preprocessor_config.json beside it. "
            "The `save_pretrained` of the model and of its image processor write those"
        ) from error


def _stated(source: str, folder: Path | None, config: Any) -> Stated:
    """`folder` is `None` for a hub id, which has no place for a TOML file."""
    if config.problem_type == "regression" or not config.num_labels:
        raise zoo.ContractError("it predicts no classes")
    names = [str(config.id2label[output]) for output in range(config.num_labels)]
    # ImageNet has two classes called "crane".
    counts = Counter(name.casefold() for name in names)
    names = [name if counts[name.casefold()] == 1 else f"{name} ({at})" for at, name in enumerate(names)]
    known: dict[str, Any] = {
        "multilabel": config.problem_type == "multi_label_classification" or len(names) == 1
    }
    if names[0] != "LABEL_0":
        known["classes"] = names
    if folder is None:
        if "classes" not in known:
            repository, _, revision = source.partition("@")
            raise zoo.InputError(
                f"{source} does not name its classes. Copy it to a folder, beside which you can name them: "
                f"hf download {repository} --revision {revision or 'main'} --local-dir theirs"
            )
        return Stated(**known)
    stated = read_sidecar(folder, ("classes", "multilabel"), **known)
    if len(stated.classes) != len(names):
        raise zoo.InputError(f"{sidecar_of(folder)}: classes needs a name for each of {len(names)} outputs.")
    return stated
