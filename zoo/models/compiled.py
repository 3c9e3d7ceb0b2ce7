"""A saved network's scores from ONNX Runtime, which starts without torch. The graph is kept in `ZOO_HOME`."""

import json
import logging
import os
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from zoo.contract.examples import Examples, Inputs, Prediction
from zoo.contract.method import Context, Method
from zoo.harness.ensemble import Ensemble
from zoo.harness.method_code import TRAINING_VERSION, files_digest, plugin_files
from zoo.harness.model import Model, ModelInfo
from zoo.registry.discovery import Registered
from zoo.storage.checked_folder import build_checked, checksum, is_intact
from zoo.storage.files import private_cache, write_text, zoo_home
from zoo.storage.names import digest

FEWEST_IMAGES = 500
"""Making a graph takes 4 to 12 s, which a smaller job would mostly wait for."""
TOLERANCE = 1e-4
"""A graph whose scores differ from torch's by more is not used."""
_GRAPH, _SOURCE = "graph.onnx", "source.json"
_LIBRARIES = ("chestzoo", "onnxruntime", "timm", "torch", "torchvision")
_STEPS_OUTSIDE_THE_GRAPH = ("predict", "predict_scores", "batch", "output", "scores")


class CompiledNetwork(Method):
    """Gives scores alone. Each thread takes one image at a time, so no score depends on its neighbours."""

    def load(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It would otherwise report to Microsoft.
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(folder / _GRAPH, options, ["CPUExecutionProvider"])

    def predict(self, inputs: Inputs) -> Prediction:
        def scores(index: int) -> np.ndarray:
            images = inputs.images(slice(index, index + 1))[None].astype(np.float32) / 255
            return self._session.run(["scores"], {"images": images})[0]

        threads = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)
        with ThreadPoolExecutor(threads or os.process_cpu_count()) as pool:
            return Prediction(np.concatenate(list(pool.map(scores, range(len(inputs))))))

    def fit(self, train: Examples, val: Examples, context: Context) -> None:
        raise TypeError("a compiled network only predicts")

    def save(self, folder: Path) -> None:
        raise TypeError("a compiled network only predicts")


class GraphCache:
    """The place of one model's graph. It holds no graph if the model turned out not to suit one."""

    def __init__(self, model: Path, entry: Registered, device: str) -> None:
        """`device` is the user's choice. Whether it means the CPU is not known without torch."""
        self._model, self._checksum = model.absolute(), checksum(model)
        self._entry, self._folder = entry, None
        if entry.module and all(map(find_spec, ("onnxruntime", "onnxscript"))):
            machine = device, bool(shutil.which("nvidia-smi"))
            key = digest(self._checksum, machine, TRAINING_VERSION, *map(version, _LIBRARIES))
            self._folder = zoo_home() / "graphs" / key

    def is_of_the_same_files(self) -> bool:
        return checksum(self._model) == self._checksum

    def source_digest(self) -> str:
        """As `plugin_digest`, once `open` has given a model."""
        assert self._folder
        return json.loads((self._folder / _SOURCE).read_text("utf-8"))[1]

    def open(self, info: ModelInfo) -> Model | None:
        if not (self._folder and self._is_current(self._folder) and (self._folder / _GRAPH).exists()):
            return None
        model = Model(self._entry.spec, info, "cpu", CompiledNetwork)
        model.method.load(self._folder)
        return model

    def build(self, model: Model | Ensemble, examples: Inputs) -> Model | None:
        """Make the graph if that has not been tried, and check it on these examples."""
        if not self._folder or not isinstance(model, Model) or not _is_one_graph(model):
            return None

        def write(draft: Path) -> None:
            files = plugin_files(self._entry)
            write_text(draft / _SOURCE, json.dumps([sorted(map(str, files)), files_digest(files)]))
            try:
                _write_graph(model, examples, draft)
            except OSError:
                raise
            except Exception as error:  # Any plugin's network may come, and torch still runs it.
                logging.getLogger(__name__).info(f"{model.info.method} stays on torch: {error}")
                (draft / _GRAPH).unlink(missing_ok=True)

        with suppress(OSError):  # Predicting needs no cache.
            private_cache("graphs")
            if not self._is_current(self._folder):
                shutil.rmtree(self._folder, ignore_errors=True)
            build_checked(self._folder, write)
        return self.open(model.info)

    def _is_current(self, folder: Path) -> bool:
        """The plugin's files are listed with the graph, because finding them would import torch."""
        with suppress(OSError):
            if is_intact(folder):
                names, hashed = json.loads((folder / _SOURCE).read_text("utf-8"))
                is_installed = getattr(self._entry.module, "__file__", "") in names
                return is_installed and files_digest(map(Path, names)) == hashed
        return False


def _is_one_graph(model: Model) -> bool:
    if model.method.device != "cpu" or model.wants.columns or model.wants.images:
        return False
    from zoo.training.network_method import NetworkMethod

    kind = type(model.method)
    return all(getattr(kind, step, None) is getattr(NetworkMethod, step) for step in _STEPS_OUTSIDE_THE_GRAPH)


def _write_graph(model: Model, examples: Inputs, folder: Path) -> None:
    import torch

    from zoo.models.tracing import Graph
    from zoo.training.batch import load_images

    images = load_images(examples.take(np.arange(1)), "cpu")
    with warnings.catch_warnings(action="ignore"):
        proto = Graph(model.method, torch.float64).traced({"images": images})  # type: ignore[arg-type]
    (folder / _GRAPH).write_bytes(proto.SerializeToString())
    (compiled := CompiledNetwork({}, model.info.task)).load(folder)
    ours, torchs = (method.predict_scores(examples).scores for method in (compiled, model.method))
    if ours is None or torchs is None or not np.allclose(ours, torchs, rtol=0, atol=TOLERANCE):
        raise ValueError("its graph gives other scores")
