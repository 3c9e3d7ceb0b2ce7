"""A model that is one network, as an ONNX file that needs no chestzoo."""

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from torch import Tensor

from zoo.contract.errors import InputError
from zoo.contract.examples import Inputs
from zoo.harness.model import Model
from zoo.models.predict import load_model
from zoo.models.predicted import check_parents
from zoo.models.tracing import Graph
from zoo.report.card import NOT_A_DEVICE
from zoo.storage.files import replacing
from zoo.training.batch import load_images
from zoo.training.network_method import NetworkMethod

PRODUCER = "chestzoo"


def export_onnx(folder: Path, target: Path, plugins: Sequence[Path] = ()) -> None:
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise InputError("Export needs two more libraries: pip install onnx onnxscript")
    import onnx

    _check_target(target)
    model = load_model(folder, plugins=plugins, device="cpu").model
    if not isinstance(model, Model) or not isinstance(model.method, NetworkMethod):
        raise InputError(
            f"{model.info.method} cannot be exported: it is not one network, and ONNX would lack its other "
            "steps. Use `zoo predict`."
        )
    if model.wants.columns or "lateral" in model.wants.images:
        raise InputError(
            f"{model.info.method} cannot be exported: it takes columns or a second view beside the image. "
            "Use `zoo predict`."
        )
    graph, example = Graph(model.method), _example(model)
    given = {"images": example, **example.extra}
    tensors = {name: load_images(inputs, "cpu") for name, inputs in given.items()}
    outputs, prediction = graph.outputs(**tensors), model.predict(example)
    if not _same(outputs.get("scores"), prediction.scores):
        raise InputError(
            f"{model.info.method} cannot be exported: its `predict` does more than run its network, so ONNX "
            "would give other scores. Use `zoo predict`."
        )
    proto = graph.traced(tensors)
    proto.producer_name = PRODUCER
    onnx.helper.set_model_props(proto, _metadata(model, prediction.probabilities))
    with replacing(target) as draft:
        onnx.save(proto, draft, format="protobuf")


def _check_target(target: Path) -> None:
    import onnx
    from google.protobuf.message import DecodeError

    if target.suffix.lower() != ".onnx":
        raise InputError(f"{target} must end in .onnx.")
    check_parents(target)
    try:
        ours = onnx.load(target, format="protobuf", load_external_data=False).producer_name == PRODUCER
    except OSError, DecodeError:
        ours = False
    if target.exists() and not ours:
        raise InputError(f"{target} exists, and `zoo export` did not write it. Choose another name.")


def _example(model: Model) -> Inputs:
    """Two images, because the exporter takes a batch of one for a constant."""
    size = int(model.info.settings["size"])
    noise = np.random.default_rng(0).integers(0, 256, (2, size, size), np.uint8)
    example = Inputs(noise, np.arange(2), np.ones(2, int), np.arange(2, dtype=np.uint64))
    if not _takes_lungs(model):
        return example
    masks = np.pad(np.full((2, size - 4, size - 4), 255, np.uint8), ((0, 0), (2, 2), (2, 2)))
    return example.with_extra("lungs", replace(example, _store=masks), np.arange(2))


def _takes_lungs(model: Model) -> bool:
    """A model that only had its chests swapped in training needs no mask afterwards."""
    return "lungs" in model.spec.images or model.info.settings.get("sees", "whole") != "whole"


def _same(exported: Tensor | None, predicted: np.ndarray | None) -> bool:
    if exported is None or predicted is None:
        return exported is predicted
    return np.allclose(exported.detach().numpy(), predicted, atol=1e-4)


def _metadata(model: Model, probabilities: bool) -> dict[str, str]:
    info, size = model.info, model.info.settings["size"]
    if "scans" in model.spec.handles:
        scope = "Scores are for one slice. The method's choice of slices and its vote are not in this file."
    elif info.scans:
        scope = (
            f"Scores are for one slice. A scan's are their mean over {info.settings['slices']} spread slices."
        )
    else:
        scope = "Scores are for one image."
    lungs = "float32, shaped as `images`: 1 within the lungs and 0 outside, as from zoo.find_lungs."
    return ({"lungs": lungs} if _takes_lungs(model) else {}) | {
        "method": info.method,
        "classes": json.dumps(info.task.classes),
        "multilabel": json.dumps(info.task.multilabel),
        "probabilities": json.dumps(probabilities),
        "thresholds": json.dumps(info.thresholds),
        "positive": json.dumps(info.positive),
        "threshold": json.dumps(info.threshold),
        "size": str(size),
        "window": info.window,
        "input": f"float32 (batch, 1, {size}, {size}): upright grey 0..1, bone bright, stretched square.",
        "scope": scope,
        "notice": NOT_A_DEVICE,
    }
