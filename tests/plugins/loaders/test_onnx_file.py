import os
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, softmax
from torchvision import transforms

import zoo
from tests.plugins.loaders.received import CLASSES, assert_same, describe, oblongs, predict, state_beside

onnx = pytest.importorskip("onnx", reason="the extra `onnx` is not installed")
if not find_spec("onnxruntime"):
    pytest.skip("onnxruntime has no build for Python 3.15", allow_module_level=True)

STATED = {
    "scores": "logits",
    "classes": CLASSES,
    "multilabel": False,
    "resize": 20,
    "interpolation": "bilinear",
    "mean": [0.4, 0.5, 0.6],
    "std": [0.3, 0.2, 0.25],
}
WEIGHTS = np.random.default_rng(0).normal(0, 0.03, (3 * 16 * 16, 3)).astype(np.float32)


def linear(file, shape=("batch", 3, 16, 16), kind="float", outputs=("logits",), weights=WEIGHTS, **saving):
    """A model whose scores are easily worked out by hand."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 20]>
        linear ({kind}[{",".join(map(str, shape))}] pixels)
        => ({", ".join(f"float[{shape[0]},3] {name}" for name in outputs)}) {{
            floats = Cast <to = 1> (pixels)
            flat = Flatten (floats)
            logits = MatMul (flat, weights)
            each = Sigmoid (logits)
        }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(model, file, **saving)
    return file


def pixels(mean=STATED["mean"], std=STATED["std"]):
    steps = [transforms.Resize(20), transforms.CenterCrop(16), transforms.ToTensor()]
    transform = transforms.Compose([*steps, transforms.Normalize(mean, std)])
    return np.stack([transform(Image.fromarray(grey).convert("RGB")).numpy() for grey in oblongs()])


@pytest.mark.parametrize("batch", ["batch", 1, 3])
def test_scores_are_the_graphs_at_any_batch_size(batch, tmp_path):
    file = linear(tmp_path / "theirs.onnx", (batch, 3, 16, 16))
    state_beside(file, **STATED)
    assert_same(predict(file, oblongs()).scores, softmax(pixels().reshape(5, -1) @ WEIGHTS, axis=1))


def test_bytes_with_channels_last_and_a_chosen_output(tmp_path):
    shape, weights = ("batch", "height", "width", 3), WEIGHTS / 100
    file = linear(tmp_path / "theirs.onnx", shape, "uint8", ("logits", "each"), weights)
    changes = {"scores": "probabilities", "multilabel": True, "mean": [0], "std": [0.003921569]}
    state_beside(file, **STATED | changes)
    with pytest.raises(zoo.InputError, match=r"\n\noutput = \?.*\nsize = \?"):
        describe(file)
    state_beside(file, **STATED | changes, output="each", size=16)
    flat = np.moveaxis(pixels(0, 1 / 255), 1, -1).reshape(5, -1)
    assert_same(predict(file, oblongs()).scores, expit(flat @ weights))


def test_telemetry_is_off(tmp_path, monkeypatch):
    state_beside(file := linear(tmp_path / "theirs.onnx"), **STATED)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    predict(file, oblongs())
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_the_fingerprint_follows_weights_that_lie_beside_the_file(tmp_path):
    file = linear(tmp_path / "theirs.onnx", save_as_external_data=True, location="theirs.onnx.data")
    state_beside(file, **STATED)
    before = describe(file).received.fingerprint
    (tmp_path / "theirs.onnx.data").write_bytes((WEIGHTS * 2).tobytes())
    assert describe(file).received.fingerprint != before
    assert_same(predict(file, oblongs()).scores, softmax(pixels().reshape(5, -1) @ WEIGHTS * 2, axis=1))
    (tmp_path / "theirs.onnx.data").unlink()
    with pytest.raises(zoo.InputError, match=r"theirs\.onnx\.data"):
        describe(file)


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        ({}, {"classes": CLASSES[:2]}, "it has 3"),
        ({}, {"size": 18}, "only size 16"),
        ({"shape": (1, 1, 16, 16)}, {}, "one channel"),
        ({}, {"output": "scores"}, "It has: logits"),
        ({"kind": "uint8"}, {}, "takes bytes"),
        ({"shape": (1, 3, 8, 32)}, {}, "only squares"),
        ({"shape": (1, 768)}, {}, r"pixels \[1, 768\]"),
    ],
)
def test_what_the_graph_contradicts_is_refused(model, change, message, tmp_path):
    state_beside(file := linear(tmp_path / "theirs.onnx", **model), **STATED | change)
    with pytest.raises(zoo.InputError, match=message):
        describe(file)


def test_logits_are_not_taken_for_probabilities(tmp_path):
    state_beside(file := linear(tmp_path / "theirs.onnx"), **STATED | {"scores": "probabilities"})
    with pytest.raises(zoo.ContractError, match="logits"):
        predict(file, oblongs())


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_is_not_onnx_is_refused(content, tmp_path):
    (file := tmp_path / "theirs.onnx").write_bytes(content)
    with pytest.raises(zoo.InputError, match="not an ONNX file"):
        describe(file)
