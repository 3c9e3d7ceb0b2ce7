import warnings

import numpy as np
import pytest
import torch
import torchvision

import zoo
from tests.plugins.loaders.received import assert_same, describe, oblongs, predict

with warnings.catch_warnings():  # It turns off every warning of the process.
    xrv = pytest.importorskip("torchxrayvision", reason="the extra `xrv` is not installed")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    def offline(url, file):
        raise ConnectionError

    monkeypatch.setattr(xrv.utils, "get_cache_dir", lambda: str(tmp_path))
    monkeypatch.setattr(xrv.utils, "download", offline)
    return tmp_path


@torch.no_grad()
def publish(name, cache):
    """Random weights, in the file and the form that the library's own have."""
    torch.manual_seed(0)
    file = cache / xrv.models.model_urls[name]["weights_url"].rpartition("/")[2]
    network = xrv.models.DenseNet() if "densenet" in name else torchvision.models.resnet50(num_classes=18)
    if "resnet" in name:
        network.conv1 = torch.nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    for layer in network.modules():
        layer.momentum = 1.0
    network(torch.from_numpy(xrv.datasets.normalize(np.stack(oblongs([(96, 96)] * 4)), 255))[:, None])
    torch.save(network if "densenet" in name else network.state_dict(), file)


@torch.no_grad()
def readme_scores(name, images, size):
    model = xrv.models.get_model(name)
    transform = torchvision.transforms.Compose(
        [xrv.datasets.XRayCenterCrop(), xrv.datasets.XRayResizer(size)]
    )
    prepared = (torch.from_numpy(transform(xrv.datasets.normalize(grey, 255)[None])) for grey in images)
    return [dict(zip(model.pathologies, model(image[None])[0].tolist(), strict=True)) for image in prepared]


@pytest.mark.parametrize(
    ("name", "size", "count"),
    [
        ("densenet121-res224-chex", 224, 11),
        pytest.param("resnet50-res512-all", 512, 16, marks=pytest.mark.slow),
    ],
)
def test_scores_are_the_readmes(name, size, count, cache):
    publish(name, cache)
    images = oblongs([(300, 600), (341, 250)])
    received = describe(f"xrv:{name}").received
    assert received.multilabel
    assert len(received.classes) == count  # Of 18 outputs; the rest were not trained.
    prediction = predict(f"xrv:{name}", images, lesions=["Effusion"])
    expected = [[scores[each] for each in received.classes] for scores in readme_scores(name, images, size)]
    assert_same(prediction.scores, expected)
    wide = prediction.heatmaps[0]
    assert wide.any()
    assert not wide[:, : len(wide) // 4].any()


def test_an_unknown_name_gets_the_known_ones():
    with pytest.raises(zoo.InputError, match="xrv:densenet121-res224-nih"):
        describe("xrv:densenet")


def test_a_failed_download_says_what_to_save_where(cache):
    with pytest.raises(zoo.InputError, match="Save https://") as refusal:
        describe("xrv:densenet121-res224-all")
    assert str(cache) in str(refusal.value)
