import math

import pytest
import torch

import zoo
from tests.training.builders import fitted, make, spots
from zoo_mvc.method import MVC
from zoo_mvc.network import Output, pool
from zoo_mvc.tuned import ImageOnlyMVC, TunedMVC

TASK = zoo.Task(("normal", "covid", "other"))


def test_the_pooled_vector_is_not_renormalised():
    z, a, p = torch.tensor([[[4.0, 0], [0, 8]]]), torch.tensor([[0.75, 0.25]]), torch.tensor([[0.5, 0.1]])
    assert pool(z, a, p)[0].tolist() == pytest.approx([1.5, 0.2])


def loss_of(annotated=True, marked=True, label=1, kind=TunedMVC, **settings):
    """One image of four patches. Each has p = 3/4, the first may be affected, and each class has 1/3."""
    regions = torch.zeros(1, 1, 2, 2)
    regions[..., 0, 0] = marked
    batch = zoo.Batch(regions, torch.eye(3)[[label]], regions, torch.tensor([annotated]))
    output = Output(torch.zeros(1, 3), torch.tensor([0, math.log(3)]).expand(1, 4, 2))
    return make(kind, TASK, **settings).loss(output, batch).item()


def test_the_loss_adds_the_image_loss_and_the_mean_patch_loss():
    image, patches = math.log(3), (math.log(4 / 3) + 3 * math.log(4)) / 4
    assert loss_of(kind=MVC) == loss_of() == pytest.approx(image + patches)
    assert loss_of(tasks="image") == pytest.approx(image)
    assert loss_of(tasks="patch") == pytest.approx(patches)


def test_none_there_adds_patch_loss_and_not_annotated_does_not():
    assert loss_of(marked=False) == pytest.approx(math.log(3) + math.log(4))
    assert loss_of(marked=False, annotated=False) == pytest.approx(math.log(3))


def test_unmarked_disease_can_be_left_out_of_the_patch_loss():
    assert loss_of(marked=False, label=2, unmarked_weight=0) == pytest.approx(math.log(3))
    assert loss_of(marked=False, label=0, unmarked_weight=0) == pytest.approx(math.log(12))


def test_the_image_loss_reaches_the_patch_head_unless_p_is_fixed():
    for tasks, reached in (("both", True), ("image", False)):
        network = make(MVC, backbone="test_vit", tasks=tasks).build(None)
        network(torch.rand(2, 3, 32, 32)).image_logits.sum().backward()
        assert (network.patch_head[0].weight.grad is not None) == reached


def test_the_image_variant_trains_without_regions_and_says_what_is_ours(tmp_path):
    settings = {"backbone": "test_vit", "tasks": "image", "z_gain": 8.0, "patch_weight": 10.0}
    method, context = fitted(ImageOnlyMVC, tmp_path, **settings)
    assert not method.uses_regions
    assert context.notes == ["It trained with z_gain=8, where the paper has 1."]


@pytest.mark.parametrize("backbone", ["test_vit", "vit_pe_core_tiny_patch16_384"])
def test_its_stages_give_what_the_whole_network_does(backbone):
    network = make(MVC, backbone=backbone, size=112).build(None).eval()
    torch.nn.init.normal_(network.vit.norm.weight)
    value = images = torch.rand(1, 3, 112, 112)
    for stage in network.chain():
        value = stage(value)
    torch.testing.assert_close(value, network(images))


def test_per_position_attention_has_the_papers_parameters():
    network = make(MVC, zoo.Task(tuple("abcd")), size=224, attention="per-position").build(None)
    assert sum(each.numel() for each in network.parameters()) == 22_343_670


def test_the_patch_variant_gives_a_map_and_no_scores(tmp_path):
    prediction = fitted(MVC, tmp_path, backbone="test_vit", tasks="patch")[0].predict(spots(3).inputs)
    assert prediction.scores is None and prediction.heatmap_probabilities
    assert prediction.heatmaps.shape == (3, 2, 2)
