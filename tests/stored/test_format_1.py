"""What a released version wrote still opens. These tests use only what the manual shows, and never change."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import zoo

# The plugin registers its backbones with timm each time that it is loaded.
pytestmark = [pytest.mark.usefixtures("released"), pytest.mark.filterwarnings("ignore:Overwriting speck_")]

WITH_OWN_MAPS = ["models/mvc", "models/dino-heads"]
WITH_CNN_MAPS = ["models/prt", "models/multi-label", "run/models/resnet18", "run/models/speck"]
OTHERS = ["models/deit-t", "models/covt-t", "models/pvt-cov19d", "models/slice-mean"]
QUICK_SHAPES = ["resnet18", "deit-t", "mvc", "dino-heads", "covt-t", "pvt-cov19d", "cs230-c", "squeezenet1_1"]
SLOW_SHAPES = [
    *("alexnet", "densenet121", "resnet50", "vgg11_bn", "vgg16", "vit-s16", "vit-s8", "covt-s", "prt"),
    *("cs230-baseline", "cs230-a", "cs230-b", "mvc-8", "mvc-image", "mvc-patch"),
]


def read_json(file):
    return json.loads(Path(file).read_text("utf-8"))


def read_rows(file):
    with Path(file).open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize("folder", [*WITH_OWN_MAPS, *WITH_CNN_MAPS, *OTHERS])
def test_a_model_predicts_as_it_did(folder):
    expected = read_json("expected.json")[folder]
    model = zoo.load_model(folder, plugins=["specks.py"], device="cpu")
    prediction = model.predict(expected["inputs"]).prediction
    # PRT's dictionary solves a nearly singular system, which magnifies each processor's float32 rounding.
    tolerance = 1e-3 if folder == "models/prt" else 1e-5
    np.testing.assert_allclose(prediction.scores, expected["scores"], rtol=0, atol=tolerance)
    assert prediction.decisions.tolist() == expected["decisions"]
    if folder not in OTHERS:
        np.testing.assert_allclose(prediction.heatmaps, expected["heatmaps"], rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "method", [*QUICK_SHAPES, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_SHAPES)]
)
def test_a_full_size_model_has_the_tensors_that_it_had(method):
    pinned, folder = read_json("shapes.json")[method], Path("full-size")
    for name, shapes in pinned["files"].items():
        (file := folder / "state" / name).parent.mkdir(parents=True)
        save_file({key: torch.zeros(shape, dtype=torch.uint8) for key, shape in shapes.items()}, file)
    if method == "prt":
        shutil.copy("models/prt/state/dictionary.safetensors", folder / "state")
    task = {"classes": ["a", "b", "c"], "multilabel": False, "lesion_classes": ["c"]}
    info = {"method": method, "settings": pinned["settings"], "task": task, "format": 1}
    (folder / "model.json").write_text(json.dumps(info))
    # Loading is strict: a tensor that is missing, unknown or of another shape is refused.
    assert zoo.load_model(folder, device="cpu").classes == ("a", "b", "c")


def test_a_run_is_scored_again_without_its_data():
    before = {row["name"]: row for row in read_json("run/results.json")["rows"]}
    shutil.rmtree("data")
    shutil.rmtree("hospital")
    results = zoo.leaderboard("run")
    after = {row["name"]: row for row in json.loads(results.to_json())["rows"]}
    assert {name: row["status"] for name, row in after.items()} == dict.fromkeys(before, "ok")
    for name, row in before.items():
        for key in (
            "method",
            "submitted",
            "control",
            "recipe",
            "changes",
            "tuned",
            "params",
            "macs",
            "seconds",
        ):
            assert after[name][key] == row[key], (name, key)
        assert after[name]["external"].keys() == row["external"].keys()
        # Decisions are stored, so the scores that count them cannot move.
        for metric in row["metrics"].keys() & {"accuracy", "balanced_accuracy", "f1", "jaccard"}:
            assert results[name].metrics[metric].value == pytest.approx(row["metrics"][metric]["value"])
    assert "hospital" in after["speck"]["external"]
    assert len(results["speck"].record.trials) == 2


def test_a_run_repeats_from_its_suite_on_the_same_split():
    split = read_rows("run/private/splits.csv")
    settings = read_json("run/models/speck/model.json")["settings"]
    results = zoo.bench(suite="run/suite.toml", out="run", on="inline", device="cpu", quiet=True)
    assert {"resnet18", "speck", "theirs"} <= {row.name for row in results.scored}
    assert read_rows("run/private/splits.csv") == split
    repeated = read_json("run/models/speck/model.json")["settings"]
    assert all(repeated[key] == settings[key] for key in ("size", "epochs", "lr", "augment", "optimiser"))


def test_a_command_finds_the_folder_that_it_made():
    (folder,) = Path("runs").iterdir()
    split = read_rows(folder / "private/splits.csv")
    assert zoo.audit("data/manifest.csv", quiet=True).results.folder == folder
    assert read_rows(folder / "private/splits.csv") == split
