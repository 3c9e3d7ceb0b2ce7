"""Reading an ONNX file, and running it with onnxruntime on the CPU."""

import math
import os
from abc import abstractmethod
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

import zoo
from zoo_loaders.fingerprints import fingerprint
from zoo_loaders.sidecar import existing_file

BATCH = 8


def load_graph(file: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(file, format="protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        raise zoo.ContractError("it is damaged, or is not an ONNX file")
    return model


def graph_digest(file: Path, model: onnx.ModelProto) -> str:
    """Large tensors may lie in files beside the model."""
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    beside = sorted({entry.value for entry in entries if entry.key == "location"})
    parts = [file, *(existing_file(str(file.parent / name)) for name in beside)]
    return fingerprint(*map(zoo.weights_digest, parts))


class OnnxSession(zoo.ReceivedMethod):
    _cost: zoo.Cost | None = None

    @abstractmethod
    def read(self, file: Path, model: onnx.ModelProto) -> None:
        """Keep what `predict` needs to know of the model."""

    def open(self, source: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It would otherwise report to Microsoft.
        import onnxruntime

        file = existing_file(source)
        self.read(file, model := load_graph(file))
        params = sum(math.prod(tensor.dims) for tensor in model.graph.initializer)
        self._cost = zoo.Cost(params, None)
        options = onnxruntime.SessionOptions()
        # Unlike torch it ignores this variable, and would take every core of a cluster's node.
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)
        self.session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])

    def cost(self) -> zoo.Cost | None:
        return self._cost
