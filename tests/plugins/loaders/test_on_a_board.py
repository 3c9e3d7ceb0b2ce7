"""The loaders as a user meets them: through `zoo.evaluate`."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from markdown_it import MarkdownIt
from PIL import Image

import zoo
import zoo_controls
from tests.api.use.trained import PLUGIN, scores_of, stored, train
from tests.plugins.loaders.received import assert_same, describe, oblongs, state_beside
from tests.plugins.loaders.test_state_dict import STATED, logits_of
from zoo.models.export import export_onnx
from zoo.report import plots
from zoo.storage.csv_text import read_csv

OTHER_EXPORTS = [{"multilabel": True}, {"set": {"sees": "lungs"}}]


@pytest.fixture(autouse=True)
def one_quick_control(monkeypatch):
    majority = zoo_controls.zoo_methods()[:1]
    monkeypatch.setattr(zoo_controls, "zoo_methods", zoo.hookimpl(lambda: majority))
    monkeypatch.setattr(plots, "write_plots", lambda results, folder: {})


def evaluate(data, model, out):
    zoo.evaluate(data, model, out, on="inline", device="cpu", quiet=True)
    folds = (out / "private/trials" / model.name).glob("*/predictions.csv")
    return {row["id"]: row for file in folds for row in read_csv(file)}


def test_scores_are_timms_on_oblong_files_with_the_classes_in_another_order(tmp_path):
    images = oblongs([(90 + 7 * at, 200 - 9 * at) for at in range(12)])
    names = [f"{('covid', 'normal', 'pneumonia')[at % 3]}/{at}.png" for at in range(12)]
    for name, grey in zip(names, images, strict=True):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(grey).save(tmp_path / "data" / name)
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=3)
    transform = timm.data.create_transform(64, crop_pct=0.875, interpolation="bicubic")
    batch = torch.stack([transform(Image.fromarray(grey).convert("RGB")) for grey in images])
    expected = logits_of(network, batch).softmax(dim=1)
    torch.save(network.state_dict(), file := tmp_path / "theirs.pt")
    state_beside(file, **STATED)

    rows = evaluate(tmp_path / "data", file, tmp_path / "run")
    scores = [[float(rows[name][f"p:{each.lower()}"]) for each in STATED["classes"]] for name in names]
    assert_same(scores, expected)


@pytest.mark.skipif(not find_spec("onnxruntime"), reason="onnxruntime has no build for Python 3.15")
@pytest.mark.parametrize(
    "options", [{}, *(pytest.param(each, marks=pytest.mark.slow) for each in OTHER_EXPORTS)], ids=str
)
def test_an_exported_model_needs_no_toml_and_predicts_as_on_its_board(options, tmp_path):
    run = train(tmp_path, ["tiny"], **options)
    export_onnx(run / "models/tiny", file := tmp_path / "tiny.onnx", [PLUGIN])
    before = [row for row in stored(run, "tiny") if row["role"] == "test"]
    rows = evaluate(tmp_path / "data", file, tmp_path / "scored")
    after = [rows[row["id"]] for row in before]
    np.testing.assert_allclose(scores_of(after), scores_of(before), atol=1e-4)
    assert [row["predicted"] for row in after] == [row["predicted"] for row in before]


def manuals_file(name):
    docs = Path(__file__).parents[3] / "docs"
    page = "".join((docs / each).read_text("utf-8") for each in ("evaluating.md", "loaders.md"))
    (fence,) = (each for each in MarkdownIt().parse(page) if each.info.endswith(f" {name}"))
    Path(name).write_text(fence.content, "utf-8")


def test_the_manuals_toml_and_loader_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manuals_file("theirs.ckpt.toml")
    torch.save(timm.create_model("resnet18", num_classes=3).state_dict(), "theirs.ckpt")
    assert describe("theirs.ckpt").received.classes == ("Normal", "COVID", "Pneumonia")

    manuals_file("linear.py")
    for name, grey in (("dark", 40), ("bright", 200)):
        Path("data", name).mkdir(parents=True)
        Image.new("L", (40, 30), grey).save(f"data/{name}/a.png")
    np.savez("a.npz", classes=["bright", "dark"], weights=np.tile([0.01, 0], (64, 1)))
    results = zoo.evaluate("data", "a.npz", "run", plugins=["linear.py"], on="inline", quiet=True)
    assert results["a.npz"].metrics["auroc"].value == 1
