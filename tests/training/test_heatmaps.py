import numpy as np
import pytest
import timm
import torch
from torch import nn

import zoo
from tests.training.builders import Tiny, fitted, spots
from zoo.training.gradcam import candidate_layers, find_feature_layer, grad_cam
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
    probability = 1 / (1 + np.exp(-0.5))
    assert heat.flatten().tolist() == pytest.approx([probability, 0, 0, probability / 2])


def test_with_several_labels_the_one_map_follows_the_likely_ones():
    features = torch.tensor([[[[4.0, 0], [0, 0]], [[0, 4], [0, 0]]]], requires_grad=True)
    logits = features.mean(dim=(2, 3)) - 1 + torch.tensor([3.0, 1 / 9]).log()  # Probabilities 0.75 and 0.1.
    heat = grad_cam(nn.Identity(), features, logits, [0, 1], multilabel=True)
    assert heat.flatten().tolist() == pytest.approx([0.75, 0.1, 0, 0])


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("pool", "expected"), [("token", "blocks.5.norm1"), ("map", "norm")])
def test_a_vit_is_read_at_the_last_patch_tokens_that_count(pool, expected, fused):
    vit = timm.create_model("test_vit", img_size=64, global_pool=pool).eval()
    for block in vit.blocks:
        block.attn.fused_attn = fused
    layer = find_feature_layer(candidate_layers(vit, nn.Identity()), lambda: vit(torch.rand(1, 3, 64, 64)))
    assert layer is vit.get_submodule(expected)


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
