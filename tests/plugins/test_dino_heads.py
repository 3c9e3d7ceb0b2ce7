import math
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import zoo
from tests.training.builders import fitted, make, spots
from zoo.registry.discovery import discover
from zoo_dino_heads.method import DinoHeads
from zoo_dino_heads.network import Output

SMALL = {"backbone": "test_vit", "size": 56, "layers": 3, "augment": "none"}


def test_it_is_a_default_method():
    assert "dino-heads" in discover().one_of_each_family()


def test_the_heads_read_the_last_layers_as_timm_gives_them():
    network, images = make(DinoHeads, **SMALL).build(None).eval(), torch.rand(2, 3, 56, 56)
    layers = network.vit.get_intermediate_layers(images, 3, return_prefix_tokens=True, norm=True)
    summary = [prefix[:, 0] for _, prefix in layers] + [patches.mean(dim=1) for patches, _ in layers]
    torch.testing.assert_close(network(images).image_logits, network.image_head(torch.cat(summary, dim=1)))


def test_a_patchs_probability_is_its_own_times_the_images():
    method = make(DinoHeads, **SMALL)
    method.network = method.build(None)
    output = Output(torch.tensor([[0, math.log(3)]]), torch.tensor([[[0, math.log(4)]]]))
    assert method.heatmaps(output).flatten().tolist() == pytest.approx([0.75 * 0.5, 0.75 * 0.8])


def test_only_marked_images_teach_the_patch_head():
    batch = zoo.Batch.load(spots(2, 56), "cpu", with_regions=True)
    patch_logits = torch.zeros(2, 4, 4, requires_grad=True)
    loss = make(DinoHeads, patch_weight=2.0, **SMALL).loss(Output(torch.zeros(2, 2), patch_logits), batch)
    loss.backward()
    assert loss.item() == pytest.approx(3 * math.log(2))
    assert not patch_logits.grad[0].any() and (patch_logits.grad[1] < 0).sum() == 1


def test_frozen_stages_may_end_among_the_layers_that_the_heads_read(tmp_path):
    save_file(timm.create_model("test_vit", patch_size=14).state_dict(), file := tmp_path / "vit.safetensors")
    method, _ = fitted(
        DinoHeads, tmp_path, weights_file=file, freeze=True, probe=True, tuned_stages=1, **SMALL
    )
    test = spots(8, 56, seed=2)
    whole = method.network(method.normalise(zoo.Batch.load(test, "cpu", False).images))
    np.testing.assert_allclose(method.predict(test.inputs).scores, method.scores(whole), atol=1e-5)


def test_without_regions_a_saved_model_gives_grad_cam_at_any_size(tmp_path):
    settings = {**SMALL, "size": 64}
    train = replace(spots(16, 64), regions=zoo.RegionSet.unannotated(16))
    fitted(DinoHeads, tmp_path, train, **settings)[0].save(tmp_path)
    loaded = make(DinoHeads, **settings)
    loaded.load(tmp_path)
    prediction = loaded.predict(train.inputs)
    assert prediction.heatmaps.shape == (16, 5, 5) and not prediction.heatmap_probabilities
