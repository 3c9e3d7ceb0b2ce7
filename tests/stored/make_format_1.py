"""How format-1.tar.xz was made. Run it with commit 162c582 installed, and no other."""

import csv
import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import torch

import zoo
from zoo.data.phantoms import write_phantom_scans, write_phantoms
from zoo.harness.loading import method_class, recipe_settings
from zoo.registry.discovery import discover

HERE = Path(__file__).parent.absolute()
SMALL = {"size": 32, "weights": "none", "epochs": 6, "lr": 0.01}
COMMON = {"plugins": ["specks.py"], "on": "inline", "device": "cpu", "quiet": True}


def row(method, backbone, name=None, **changes):
    return {"method": method, "name": name, "set": {"backbone": f"speck_{backbone}", **changes}}


def make_runs():
    """`run` has two classes, folds, a grid, external data and a submitted row. `runs/` has a default name."""
    methods = [row("resnet18", "resnet"), {"method": "speck", "tune": {"weight_decay": [0.01, 0.1]}}]
    options = {
        "classes": ["normal", "mass"],
        "folds": 2,
        "external": ["hospital/manifest.csv"],
        "by": ["sex"],
    }
    zoo.bench("data/manifest.csv", methods, "run", set=SMALL, against="resnet18", **options, **COMMON)
    with Path("run/private/splits.csv").open(newline="") as file:
        tested = [line for line in csv.DictReader(file) if line["role"] == "test"]
    lines = [
        f"{line['id']},{(at % 7 + 3 * (line['label'] == 'mass')) / 10}" for at, line in enumerate(tested)
    ]
    Path("theirs.csv").write_text("\n".join(["id,p:mass", *lines]))
    zoo.submit("run", "theirs.csv", "theirs")
    zoo.audit("data/manifest.csv", quiet=True)


def make_models():
    studies = {
        "data": [
            row("deit-t", "vit"),
            row("mvc", "vit"),
            row("dino-heads", "vit"),
            row("covt-t", "vit"),
            row("prt", "resnet", sparsity=5),
        ],
        "findings": [row("resnet18", "resnet", "multi-label")],
        "scans": [row("pvt-cov19d", "pvt"), row("resnet18", "resnet", "slice-mean", slices=4)],
    }
    for data, methods in studies.items():
        unit = "scan" if data == "scans" else None
        assert zoo.bench(f"{data}/manifest.csv", methods, "scratch", set=SMALL, unit=unit, **COMMON).complete
        shutil.copytree("scratch/models", "models", dirs_exist_ok=True)
        shutil.rmtree("scratch")
    shutil.rmtree("findings")
    for scan in sorted(Path("scans").glob("**/p0*/"))[2:]:
        shutil.rmtree(scan)
    Path("scans/manifest.csv").unlink()


def record_predictions():
    expected = {}
    for folder in [*sorted(Path("models").iterdir()), *sorted(Path("run/models").iterdir())]:
        scans = json.loads((folder / "model.json").read_text())["scans"]
        inputs = ["scans"] if scans else [str(file) for file in sorted(Path("hospital/images").iterdir())[:8]]
        predicted = zoo.load_model(folder, plugins=["specks.py"], device="cpu").predict(inputs)
        parts = {key: getattr(predicted.prediction, key) for key in ("scores", "decisions", "heatmaps")}
        arrays = {key: part.tolist() for key, part in parts.items() if part is not None}
        expected[folder.as_posix()] = {"inputs": inputs, **arrays}
    Path("expected.json").write_text(json.dumps(expected))


def tensor_shapes():
    """Of every built-in network with its own backbone, which is too large to commit."""
    shapes = {}
    for spec in (entry.spec for entry in discover().methods):
        if spec.control or spec.name.endswith(":"):
            continue
        kind = method_class(spec)
        settings = recipe_settings(spec, kind, "fast")
        method = kind(settings, zoo.Task(("a", "b", "c"), lesion_classes=("c",)))
        with torch.device("meta"):
            parts = {"m1/": method.m1, "m2/": method.m2} if spec.name == "prt" else {"": method}
            networks = {place: part.build(None) for place, part in parts.items()}
        files = {
            f"{place}network.safetensors": {
                name: list(each.shape) for name, each in built.state_dict().items()
            }
            for place, built in networks.items()
        }
        shapes[spec.name] = {"settings": settings, "files": files}
    return shapes


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 0
    return None if "__pycache__" in member.name else member


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as work:
        os.environ["ZOO_HOME"] = home
        os.chdir(work)
        shutil.copy(HERE / "specks.py", ".")
        write_phantoms("data", patients=27, size=32)
        write_phantoms("hospital", patients=9, size=32, seed=1)
        write_phantoms("findings", patients=24, size=32, seed=2, multilabel=True)
        write_phantom_scans("scans", patients=16, size=32)
        make_runs()
        make_models()
        record_predictions()
        Path("shapes.json").write_text(json.dumps(tensor_shapes()))
        for plots in Path().glob("**/plots/"):
            shutil.rmtree(plots)  # Drawn again from the predictions, and larger than all else.
        for picture in Path().glob("**/private/**/*.jpg"):
            picture.unlink()
        with tarfile.open(HERE / "format-1.tar.xz", "w:xz", preset=9) as archive:
            archive.add(".", filter=anonymous)
