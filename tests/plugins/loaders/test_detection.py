import subprocess
import sys

import pytest

import zoo
import zoo_loaders
from tests.plugins.loaders.received import describe, loader_of


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("xrv:densenet121-res224-all", "torchxrayvision"),
        ("models/Theirs.ONNX", "onnx"),
        ("elsewhere/epoch=3-step=40.ckpt", "state dict"),
        ("model_best.pth.tar", "state dict"),
        ("microsoft/resnet-50", "hugging face"),
        ("microsoft/resnet-50@refs/pr/1", "hugging face"),
        ("theirs", "hugging face"),
        ("resnet81", None),
        ("prob:resnet18", None),
        ("hg:microsoft/resnet-50", None),
        ("ours", None),
        ("ours/mistyped", None),
        ("runs/a/models/mistyped", None),
        ("./mistyped", None),
    ],
)
def test_a_name_goes_to_its_kind(source, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("theirs/config.json", "ours/config.json", "ours/model.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert getattr(loader_of(source), "name", None) == kind


def test_a_missing_library_is_named_with_its_command(monkeypatch):
    monkeypatch.setattr(zoo_loaders, "find_spec", lambda name: None)
    with pytest.raises(zoo.InputError, match="pip install onnx onnxruntime"):
        describe("theirs.onnx")


def test_detecting_imports_no_heavy_library():
    code = (
        "import sys, zoo_loaders; [each.detect('a/b') for each in zoo_loaders.zoo_loaders()];"
        "sys.exit(bool({'torch', 'numpy'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
