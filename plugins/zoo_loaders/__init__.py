"""Models that were trained elsewhere. Each kind's module is imported only when a model of it is named."""

import re
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import zoo

XRV = "xrv:"
_STATE_DICT_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".pth.tar")
_HUB_ID = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*(@[\w./-]+)?")


@zoo.hookimpl
def zoo_loaders() -> list[zoo.LoaderSpec]:
    """The first that detects a name takes it, so files come before hub ids, which look like paths."""
    return [
        zoo.LoaderSpec(
            "torchxrayvision",
            lambda source: source.startswith(XRV),
            partial(_describe, "xrv", ["torchxrayvision"]),
            "xrv:NAME, one of torchxrayvision's published classifiers",
        ),
        zoo.LoaderSpec(
            "onnx",
            lambda source: source.lower().endswith(".onnx"),
            partial(_describe, "onnx_file", ["onnx", "onnxruntime"]),
            "An ONNX file",
        ),
        zoo.LoaderSpec(
            "state dict",
            lambda source: source.lower().endswith(_STATE_DICT_SUFFIXES),
            partial(_describe, "state_dict", []),
            "A timm or torchvision network's weights, also inside a Lightning or DDP checkpoint",
        ),
        zoo.LoaderSpec(
            "hugging face",
            _is_hugging_face,
            partial(_describe, "hugging_face", ["transformers"]),
            "A transformers image classifier, by hub id or folder",
        ),
    ]


def _is_hugging_face(source: str) -> bool:
    if (folder := Path(source).expanduser()).is_dir():
        return (folder / "config.json").is_file() and not (folder / "model.json").exists()
    hub_id = _HUB_ID.fullmatch(source)
    # What starts with a folder that is here is a mistyped path, and is not to be sent to the hub.
    return hub_id is not None and not Path(hub_id["owner"]).is_dir()


def _describe(module: str, libraries: list[str], source: str) -> zoo.MethodSpec:
    if missing := [name for name in libraries if not find_spec(name)]:
        advice = f"pip install {' '.join(missing)}"
        if "onnxruntime" in missing and sys.version_info >= (3, 15):
            advice += ". If pip finds no onnxruntime for this Python, install chestzoo on Python 3.14"
        raise zoo.InputError(f"{source} needs {' and '.join(missing)}: {advice}")
    try:
        return import_module(f"{__name__}.{module}").describe(source)
    except zoo.ContractError as error:
        raise zoo.InputError(f"{source}: {error}.") from error
