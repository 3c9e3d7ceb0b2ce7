"""A copied model gives what the board was scored on, through `predict` and through ONNX."""

import json
import shutil

import numpy as np
import pytest

import zoo
from tests.api.use.trained import BUILT_IN, PLUGIN, cases, scores_of, smallest, stored, train
from zoo.data.cache import prepare
from zoo.data.lungs import lung_masks
from zoo.data.reading import read_unlabelled
from zoo.models.export import export_onnx

METHODS = [name for name, spec in BUILT_IN.items() if not spec.control]


def briefly(folder, name, **options):
    settings = {"epochs": 1, "weights": "none", **smallest(name)} if name in BUILT_IN else {}
    settings |= options.pop("set", {})
    run = train(folder, [name], set=settings, **options)
    rows = [row for row in stored(run, name) if row["role"] == "test"]
    model = shutil.copytree(run / "models" / name, folder / "elsewhere")
    (maps,) = list(run.glob(f"private/trials/{name}/*/heatmaps.npy")) or [None]
    heatmaps = None if maps is None else np.load(maps)[-len(rows) :]
    shutil.rmtree(run)
    shutil.rmtree(folder / "home")
    return model, rows, [folder / "data" / row["id"] for row in rows], heatmaps


@pytest.mark.parametrize("name", cases(METHODS, quick=["resnet18", "cs230-c"]))
def test_predict_gives_the_stored_predictions(tmp_path, name):
    model, rows, files, heatmaps = briefly(tmp_path, name, scans=name == "pvt-cov19d")
    predicted = zoo.load_model(model, device="cpu").predict(files)
    assert predicted.to_pandas()["predicted"].tolist() == [row["predicted"] for row in rows]
    if "scores" in BUILT_IN[name].outputs:
        np.testing.assert_allclose(predicted.prediction.scores, scores_of(rows), rtol=0, atol=1e-5)
    else:
        np.testing.assert_allclose(predicted.prediction.heatmaps, heatmaps, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "name", cases(["tiny", "resnet18", "deit-t", "mvc", "dino-heads", "covt-t", "pvt-cov19d"], ["tiny"])
)
def test_onnx_runtime_agrees(tmp_path, name):
    onnxruntime = pytest.importorskip("onnxruntime", reason="onnxruntime has no build for Python 3.15")
    model, rows, files, heatmaps = briefly(tmp_path, name)
    export_onnx(model, file := tmp_path / "model.onnx", [PLUGIN])
    session = onnxruntime.InferenceSession(file)
    about = session.get_modelmeta().custom_metadata_map
    size = int(about["size"])
    images = prepare(read_unlabelled(files).samples, [size]).inputs(size).images()[:, None] / np.float32(255)
    for count in (1, len(images)):
        scores, *maps = session.run(None, {"images": images[:count]})
        np.testing.assert_allclose(scores, scores_of(rows)[:count], rtol=0, atol=1e-4)
    if name == "mvc":
        np.testing.assert_allclose(maps[0], heatmaps, rtol=0, atol=1e-4)
    assert [f"p:{each}" for each in json.loads(about["classes"])] == list(rows[0])[3:]
    assert ("one slice" in about["scope"]) == (name == "pvt-cov19d")
    assert b".py" not in file.read_bytes()[:20_000]


def test_a_model_that_sees_only_the_lungs_predicts_and_exports_with_their_mask(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime", reason="onnxruntime has no build for Python 3.15")
    model, rows, files, _ = briefly(tmp_path, "tiny", set={"sees": "lungs"})
    predicted = zoo.load_model(model, plugins=[PLUGIN], device="cpu").predict(files)
    np.testing.assert_allclose(predicted.prediction.scores, scores_of(rows), rtol=0, atol=1e-5)
    export_onnx(model, file := tmp_path / "model.onnx", [PLUGIN])
    session = onnxruntime.InferenceSession(file)
    size = int(session.get_modelmeta().custom_metadata_map["size"])
    pixels = prepare(read_unlabelled(files).samples, [size])
    images, masks = pixels.inputs(size).images()[:, None] / np.float32(255), lung_masks(pixels)
    (scores,) = session.run(None, {"images": images, "lungs": masks.at(size)[:, None].astype(np.float32)})
    assert masks.plausible.any()
    np.testing.assert_allclose(scores[masks.plausible], scores_of(rows)[masks.plausible], rtol=0, atol=1e-4)
