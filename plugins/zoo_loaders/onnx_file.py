"""An ONNX file, with what its graph does not state taken from the TOML file beside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from scipy.special import expit, softmax

import zoo
from zoo_loaders import onnx_exported
from zoo_loaders.fingerprints import fingerprint
from zoo_loaders.onnx_session import BATCH, OnnxSession, graph_digest, load_graph
from zoo_loaders.preprocessing import prepare
from zoo_loaders.sidecar import PREPROCESSING, Stated, existing_file, read_sidecar, sidecar_of


@dataclass(frozen=True)
class _Input:
    name: str
    dtype: np.dtype
    batch: int
    channels: int
    size: int
    """This and `batch` are 0 where the file allows any."""
    channels_last: bool


def describe(source: str) -> zoo.MethodSpec:
    file = existing_file(source)
    model = load_graph(file)
    if model.producer_name == onnx_exported.PRODUCER:
        return onnx_exported.describe(file, model)
    stated = _stated(file, model)
    return zoo.MethodSpec(
        file.name,
        method=f"{__name__}:OnnxModel",
        received=zoo.Received(
            tuple(stated.classes), fingerprint(graph_digest(file, model), stated), stated.multilabel
        ),
        settings={"size": stated.size},
    )


class OnnxModel(OnnxSession):
    def read(self, file: Path, model: onnx.ModelProto) -> None:
        self._stated, self._input = _stated(file, model), _input(model)

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        images = (prepare(inputs.original(index), self._stated) for index in range(len(inputs)))
        batches = batched(images, self._input.batch or BATCH, strict=False)
        return zoo.Prediction(self._probabilities(np.concatenate([self._run(each) for each in batches])))

    def _run(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        wanted = self._input
        images = np.stack(prepared).repeat(wanted.channels // len(self._stated.mean), axis=1)
        images = np.resize(
            images, (wanted.batch or len(images), *images.shape[1:])
        )  # A fixed batch is filled.
        images = np.moveaxis(images, 1, -1) if wanted.channels_last else images
        images = np.ascontiguousarray(np.rint(images) if wanted.dtype == np.uint8 else images, wanted.dtype)
        return self.session.run([self._stated.output], {wanted.name: images})[0][: len(prepared)]

    def _probabilities(self, values: np.ndarray) -> np.ndarray:
        scores, stated = values.reshape(len(values), -1).astype(np.float64), self._stated
        if scores.shape[1] != len(stated.classes):
            raise zoo.ContractError(f"it has {scores.shape[1]} outputs, and {len(stated.classes)} classes")
        if stated.scores == "logits":
            return expit(scores) if stated.multilabel else softmax(scores, axis=1)
        if not np.allclose(scores, scores.clip(0, 1), atol=1e-4):
            raise zoo.ContractError('its outputs are not probabilities. Its TOML may need scores = "logits"')
        return scores


def _shape(value: onnx.ValueInfoProto) -> list[int]:
    """0 for a side that is not fixed."""
    return [max(side.dim_value, 0) for side in value.type.tensor_type.shape.dim]


def _input(model: onnx.ModelProto) -> _Input:
    constants = {tensor.name for tensor in model.graph.initializer}  # Old files list them as inputs.
    values = [value for value in model.graph.input if value.name not in constants]
    shape = _shape(values[0]) if len(values) == 1 else []
    if len(shape) != 4 or (shape[1] in (1, 3)) == (shape[3] in (1, 3)):
        found = ", ".join(f"{value.name} {[side or '?' for side in _shape(value)]}" for value in values)
        raise zoo.ContractError(f"it must take one batch of images with 1 or 3 channels, and takes: {found}")
    channels_last = shape[3] in (1, 3)
    channels = shape.pop(3 if channels_last else 1)
    batch, height, width = shape
    if height != width:
        raise zoo.ContractError(f"it takes images of {height} by {width} pixels; only squares can be given")
    dtype = onnx.helper.tensor_dtype_to_np_dtype(values[0].type.tensor_type.elem_type)
    return _Input(values[0].name, dtype, batch, channels, height, channels_last)


def _stated(file: Path, model: onnx.ModelProto) -> Stated:
    given = _input(model)
    shapes = {value.name: _shape(value) for value in model.graph.output}
    known: dict[str, Any] = {"size": given.size} if given.size else {}
    known |= {"output": next(iter(shapes))} if len(shapes) == 1 else {}
    stated = read_sidecar(file, ("output", "scores", "classes", "multilabel", *PREPROCESSING), **known)
    if fault := _mismatch(stated, given, shapes):
        raise zoo.InputError(f"{sidecar_of(file)}: {fault}.")
    return stated


def _mismatch(stated: Stated, given: _Input, shapes: dict[str, list[int]]) -> str:
    if stated.output not in shapes:
        return f"the model has no output '{stated.output}'. It has: {', '.join(shapes)}"
    if (shape := shapes[stated.output]) and (count := math.prod(shape[1:])) not in (0, len(stated.classes)):
        return f"classes needs a name for each of the model's outputs, and it has {count}"
    if given.size not in (0, stated.size):
        return f"the model takes only size {given.size}"
    if len(stated.mean) > given.channels:
        return "the model takes one channel, so mean and std need one value each"
    if given.dtype == np.uint8 and (any(stated.mean) or not np.allclose(stated.std, 1 / 255, rtol=1e-3)):
        return "the model takes bytes, so each mean is 0 and each std is 0.003921569, which is 1/255"
    return ""
