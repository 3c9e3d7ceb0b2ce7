import numpy as np
import pytest
import torch
from torch import nn

import zoo
from tests.training.builders import Tiny, fitted, spots
from zoo.training.gradcam import grad_cam
from zoo_mvc.method import MVC


def peaks_inside(heatmaps, regions):
    grid = heatmaps.shape[-1]
    marked = np.flatnonzero(regions.marked)
    return np.mean([regions.union(index, grid).flat[heatmaps[index].argmax()] > 0.5 for index in marked])


def test_grad_cam_by_hand():
    features = torch.tensor([[[[4.0, 0], [0, 2]], [[0, 4], [0, 0]]]], requires_grad=True)
    means = features.mean(dim=(2, 3))
    logits = torch.stack([0 * means[:, 0], means[:, 0] - means[:, 1]], dim=1)  # 0 and 0.5
    heat = grad_cam(nn.Identity(), features, logits, [1], multilabel=False)
    chance = 1 / (1 + np.exp(-0.5))
    assert heat.flatten().tolist() == pytest.approx([chance, 0, 0, chance / 2])


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Tiny, {"lr": 0.03}),
        (zoo.BackboneMethod, {"backbone": "test_vit", "size": 64}),
        (MVC, {"backbone": "test_vit", "size": 64}),
    ],
    ids=["cnn", "vit", "mvc"],
)
def test_the_peak_is_on_the_lesion_and_healthy_images_stay_dark(tmp_path, kind, settings):
    size = settings.get("size", 32)
    method, _ = fitted(
        kind, tmp_path, spots(64, size), epochs=12, augment="none", checkpoint="last", **settings
    )
    test = spots(40, size, seed=5)
    heatmaps = method.predict(test.inputs).heatmaps
    assert peaks_inside(heatmaps, test.regions) >= 0.9
    assert heatmaps[::2].max() < heatmaps[1::2].max(axis=(1, 2)).min()


def test_a_network_without_a_feature_map_still_predicts(tmp_path):
    class Flat(Tiny):
        def build(self, weights):
            return nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 2))

    prediction = fitted(Flat, tmp_path)[0].predict(spots(3).inputs)
    assert prediction.scores.shape == (3, 2) and prediction.heatmaps is None
