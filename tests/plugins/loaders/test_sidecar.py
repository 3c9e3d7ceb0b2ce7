import pytest

import zoo
from tests.plugins.loaders.received import state_beside
from zoo_loaders.sidecar import PREPROCESSING, read_sidecar

KEYS = ("network", "classes", "multilabel", *PREPROCESSING)
GOOD = {
    "network": "resnet18",
    "classes": ["Normal", "Ödem"],
    "multilabel": False,
    "resize": 256,
    "interpolation": "bilinear",
    "size": 224,
    "mean": [0],
    "std": [1],
}


def test_the_refusal_prints_a_file_that_works_once_it_is_filled_in(tmp_path):
    with pytest.raises(zoo.InputError, match=r"a\.pt\.toml") as refusal:
        read_sidecar(tmp_path / "a.pt", KEYS)
    lines = str(refusal.value).splitlines()[2:]
    file = tmp_path / "a.pt.toml"
    file.write_text("\n".join(lines), "utf-8")
    with pytest.raises(zoo.InputError, match="line 1"):
        read_sidecar(tmp_path / "a.pt", KEYS)

    filled = [line.replace("?", repr(GOOD[line.split()[0]]).replace("False", "false")) for line in lines]
    file.write_bytes("\r\n".join(filled).encode("utf-8-sig"))  # As Notepad may save it.
    assert read_sidecar(tmp_path / "a.pt", KEYS).model_dump(exclude_unset=True) == GOOD


@pytest.mark.parametrize("key", KEYS)
def test_nothing_is_guessed(key, tmp_path):
    state_beside(tmp_path / "a.pt", **{name: value for name, value in GOOD.items() if name != key})
    with pytest.raises(zoo.InputError, match=rf"Add these lines.*\n\n{key} = \?.*$"):
        read_sidecar(tmp_path / "a.pt", KEYS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stdev": [1]}, "takes no 'stdev'"),
        ({"classes": ["Normal", "normal"]}, "twice"),
        ({"classes": ["Pneumonia"]}, "multilabel = true"),
        ({"classes": "Normal, COVID"}, "classes cannot be"),
        ({"classes": []}, "classes cannot be"),
        ({"multilabel": "no"}, "multilabel cannot be"),
        ({"network": "hf-hub:someone/model"}, "network cannot be"),
        ({"std": [0]}, "std cannot be"),
        ({"mean": [float("nan")]}, "mean cannot be"),
        ({"mean": [0.5, 0.5, 0.5]}, "three each"),
        ({"mean": [123.7, 116.3, 103.5], "std": [58.4, 57.1, 57.4]}, "by 255"),
        ({"resize": [256]}, "height, width"),
        ({"resize": 200}, "cannot be cut"),
        ({"resize": 10**6}, "resize cannot be"),
    ],
)
def test_a_wrong_value_is_named(change, message, tmp_path):
    state_beside(tmp_path / "a.pt", **GOOD | change)
    with pytest.raises(zoo.InputError, match=message):
        read_sidecar(tmp_path / "a.pt", KEYS)
