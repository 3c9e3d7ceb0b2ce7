"""Our methods on transformers' own classes, tiny and with random weights."""

import shutil

import pytest

import zoo
from tests.training.builders import fitted, make, spots
from tests.training.test_hf_backbones import repository
from zoo_covt.network import COVT
from zoo_dino_heads.method import DinoHeads
from zoo_mvc.tuned import TunedMVC


@pytest.mark.parametrize("name", ["dinov2", "siglip"])
@pytest.mark.parametrize("kind", [DinoHeads, TunedMVC])
def test_patch_heads_train_on_a_frozen_transformer_and_open_without_it(tmp_path, kind, name):
    repository(folder := tmp_path / "repository", name)
    settings = {"backbone": f"hf:{folder}", "size": 48, "freeze": True, "augment": "none"}
    method, _ = fitted(kind, tmp_path / "fit", weights_file=folder, **settings)
    expected = method.predict(test := spots(4, 48, seed=2).inputs)
    assert expected.heatmaps.shape == (4, 6, 6) and expected.heatmap_probabilities

    (saved := tmp_path / "saved").mkdir()
    method.save(saved)
    shutil.rmtree(folder)
    (loaded := make(kind, **settings)).load(saved)
    assert loaded.predict(test).scores == pytest.approx(expected.scores, abs=1e-4)
    assert loaded.predict(test).heatmaps == pytest.approx(expected.heatmaps, abs=1e-4)


@pytest.mark.parametrize(("kind", "name"), [(DinoHeads, "resnet"), (TunedMVC, "swin"), (COVT, "dinov2")])
def test_a_backbone_that_does_not_suit_is_refused(tmp_path, kind, name):
    repository(tmp_path, name)
    with pytest.raises(zoo.ContractError, match="the backbone must be"):
        make(kind, backbone=f"hf:{tmp_path}").build(None)
