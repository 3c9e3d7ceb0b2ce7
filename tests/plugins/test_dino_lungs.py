from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import zoo
from tests.training.builders import boxed, fitted, inputs_of, make
from zoo.registry.discovery import discover
from zoo_dino_heads.lung_box import cropped, lung_box, uncropped
from zoo_dino_heads.lungs import DinoLungs

SIZE = 72
SMALL = {"backbone": "test_vit", "size": SIZE, "layers": 2, "augment": "none"}


def chests(count, seed=0, shift=None, outside=30):
    """Square "lungs" of half the side, anywhere. Every second has a bright spot in one of their quarters."""
    rng = np.random.default_rng(seed)
    images = np.full((count, SIZE, SIZE), outside, np.uint8)
    masks, boxes = np.zeros_like(images), [[] for _ in range(count)]
    for index in range(count):
        x, y = rng.integers(37, size=2) * (shift is None) + (shift or 0)
        images[index, y : y + 36, x : x + 36] = rng.integers(40, 100, (36, 36))
        masks[index, y : y + 36, x : x + 36] = 255
        if index % 2:
            x, y = (x, y) + 18 * rng.integers(2, size=2)
            images[index, y : y + 18, x : x + 18] += 140
            boxes[index] = [np.array([x, y, x + 18, y + 18]) / SIZE]
    inputs = replace(inputs_of(images), extra={"lungs": inputs_of(masks)})
    return zoo.Examples(inputs, np.eye(2, dtype=np.int8)[np.arange(count) % 2], boxed(*boxes))


def test_it_is_a_default_method():
    assert "dino-lungs" in discover().one_of_each_family()


def test_the_crop_is_torchs_resize_of_the_box_and_can_be_undone():
    images = torch.zeros(1, 1, 16, 16)
    images[..., 2:10, 4:8] = 1 + torch.rand(8, 4)
    start, extent = lung_box(images)
    assert (start.tolist(), extent.tolist()) == ([[2 / 16, 4 / 16]], [[8 / 16, 4 / 16]])
    crop = cropped(images[:, 0], start, extent, 12)
    expected = F.interpolate(images[..., 2:10, 4:8], 12, mode="bilinear")[:, 0]
    # At the edge, ours blends with the black beyond the box.
    torch.testing.assert_close(crop[:, 2:-2, 2:-2], expected[:, 2:-2, 2:-2])
    torch.testing.assert_close(uncropped(torch.ones(1, 3, 3), start, extent, 16), (images[:, 0] > 0).float())


def test_the_chest_and_the_lungs_place_and_exposure_change_no_score(tmp_path):
    method, _ = fitted(DinoLungs, tmp_path, chests(16), chests(4, seed=1), swap=0.5, **SMALL)
    here, there = chests(4, seed=2, shift=4).inputs, chests(4, seed=2, shift=30, outside=200).inputs
    brighter = replace(inputs_of(here.images() + 15), extra=here.extra)
    expected = method.predict(here).scores
    assert np.ptp(expected[:, 0]) > 0.01
    for other in (there, brighter):
        assert method.predict(other).scores == pytest.approx(expected, abs=1e-4)


def test_a_map_is_where_the_lesion_is_in_the_whole_image(tmp_path):
    settings, test = {**SMALL, "epochs": 8, "checkpoint": "last"}, chests(20, seed=2)
    maps = (
        fitted(DinoLungs, tmp_path, chests(48), chests(4, seed=1), **settings)[0]
        .predict(test.inputs)
        .heatmaps
    )
    assert np.mean([test.regions.union(at, 8).flat[maps[at].argmax()] > 0.5 for at in range(1, 20, 2)]) >= 0.9


def test_without_regions_grad_cam_goes_back_into_the_lungs_box(tmp_path):
    train = replace(chests(16), regions=zoo.RegionSet.unannotated(16))
    method, _ = fitted(DinoLungs, tmp_path, train, chests(4, seed=1), **SMALL)
    prediction = method.predict(chests(4, shift=36).inputs)
    maps = prediction.heatmaps
    assert maps.shape == (4, 8, 8) and not prediction.heatmap_probabilities
    assert maps[:, 4:, 4:].any() and not maps[:, :4].any() and not maps[:, :, :4].any()


def test_a_black_image_gives_finite_scores():
    (method := make(DinoLungs, **SMALL)).cost()
    output = method.forward(method.batch_of(torch.zeros(1, 1, SIZE, SIZE), torch.ones(1, 1, SIZE, SIZE)))
    assert all(part.isfinite().all() for part in output)


def test_it_takes_a_transformers_backbone(tmp_path):
    from tests.training.test_hf_backbones import repository  # Skips without transformers.

    repository(folder := tmp_path / "repository", "siglip")
    settings = {**SMALL, "backbone": f"hf:{folder}", "freeze": True, "probe": True, "swap": 0.5}
    method, _ = fitted(
        DinoLungs, tmp_path / "fit", chests(8), chests(4, seed=1), weights_file=folder, **settings
    )
    assert method.predict(chests(2).inputs).heatmaps.shape == (2, 14, 14)
