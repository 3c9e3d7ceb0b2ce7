"""Stored trials are reused while TRAINING_VERSION stands, so it must rise whenever their predictions move.

To record the predictions of a new version: `python -m tests.harness.test_training_version`.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import zoo
from tests.api.bench.builders import read_rows, write_rows
from zoo.data.phantoms import write_phantoms
from zoo.harness.method_code import TRAINING_VERSION

STORED = Path(__file__).with_name("training_version.json")
SHARED = {"size": 32, "epochs": 2, "precision": "float32", "optimiser": "sgd", "checkpoint": "last"}
CASES = {
    # Augmentation, patch labels and the two-class threshold.
    "from scratch": ("mvc", {"backbone": "test_vit", "weights": "none", "lr": 0.05}),
    # Frozen stages, the probe, Grad-CAM and the multi-label thresholds.
    "fine-tuned": ("resnet18", {"backbone": "test_resnet", "lr": 1e-4}),
}
TOLERANCES = {"from scratch": 2e-5, "fine-tuned": 2e-3}
"""The probe's optimiser magnifies each processor's rounding."""


def predictions(case, folder):
    (method, settings), multilabel = CASES[case], case == "fine-tuned"
    data = write_phantoms(folder / "data", patients=36, size=32, multilabel=multilabel)
    roles = ("train", "val", "train", "test")
    write_rows(data, [row | {"split": roles[int(row["patient"][1:]) % 4]} for row in read_rows(data)])
    if multilabel:
        torch.manual_seed(0)
        save_file(timm.create_model("test_resnet").state_dict(), weights := folder / "start.safetensors")
        settings = settings | {"weights": weights}
    options = {"classes": [] if multilabel else ["normal", "mass"], "swap_test": False, "on": "inline"}
    results = zoo.bench(
        data, method, folder / "run", set=SHARED | settings, device="cpu", quiet=True, **options
    )
    (trial,), info = (
        results[method].record.trials,
        json.loads(next(folder.glob("run/models/*/model.json")).read_text()),
    )
    return {
        "scores": trial.test.prediction.scores[:8, 0].tolist(),
        "maps": trial.test.prediction.heatmaps[:8].mean(axis=(1, 2)).tolist(),
        "losses": [epoch.val_loss for epoch in trial.history],
        "thresholds": info["thresholds"] or [info["threshold"]],
    }


@pytest.mark.parametrize("case", CASES)
def test_predictions_move_only_with_the_version(case, tmp_path):
    stored = json.loads(STORED.read_text())
    assert stored["version"] == TRAINING_VERSION, "Record the new version's predictions; see above."
    for name, values in predictions(case, tmp_path).items():
        advice = f"The {name} have moved. If that is meant, raise TRAINING_VERSION and record them again."
        np.testing.assert_allclose(values, stored[case][name], rtol=0, atol=TOLERANCES[case], err_msg=advice)


if __name__ == "__main__":
    recorded = {}
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            recorded[case] = predictions(case, Path(folder))
    STORED.write_text(json.dumps({"version": TRAINING_VERSION, **recorded}, indent=1) + "\n")
