import pytest
import torch

import zoo
from tests.training.builders import spots
from zoo.training.augment import AUGMENTATIONS, mixup


def top_left_batch():
    plane = torch.zeros(1, 1, 8, 8)
    plane[..., :4, :4] = 1
    return zoo.Batch(plane.clone(), torch.zeros(1, 2), plane, torch.ones(1, dtype=torch.bool))


@pytest.mark.parametrize(
    ("degrees", "zoom_x", "expected"),
    [(0, -1, [0, 1, 0, 0]), (90, 1, [0, 0, 1, 0]), (180, 1, [0, 0, 0, 1]), (-90, 1, [0, 1, 0, 0])],
)
def test_regions_follow_flips_and_rotations(degrees, zoom_x, expected):
    one = torch.ones(1)
    moved = top_left_batch().warped(zoo.affine_matrices(degrees * one, zoom_x * one, one, torch.zeros(1, 2)))
    assert moved.patch_labels(2)[0].int().tolist() == expected
    assert torch.equal(moved.images, moved.regions)


def test_a_rotated_box_keeps_its_area_and_is_not_replaced_by_its_hull():
    plane = torch.zeros(1, 1, 64, 64)
    plane[..., 16:48, 16:48] = 1
    one = torch.ones(1)
    moved = zoo.Batch(plane, one, plane).warped(zoo.affine_matrices(45 * one, one, one, torch.zeros(1, 2)))
    assert moved.regions.sum().item() == pytest.approx(32 * 32, rel=0.01)


@pytest.mark.parametrize("name", ["flip", "affine", "crop"])
def test_random_augmentation_keeps_the_region_on_the_spot(name):
    torch.manual_seed(0)
    before = zoo.Batch.load(spots(32, 64), "cpu", with_regions=True)
    after = AUGMENTATIONS[name](before)
    assert not torch.allclose(before.regions, after.regions)
    assert after.images[after.regions > 0.99].min() > 0.45
    assert after.images[after.regions < 0.01].max() < 0.55


def test_mixup_blends_labels_as_images_and_keeps_unknown_ones_unknown():
    torch.manual_seed(0)
    mixed = mixup(
        zoo.Batch(torch.tensor([1.0, 0.0]).view(2, 1, 1, 1), torch.tensor([[1.0, -1], [0, 1]])), 0.8
    )
    assert mixed.labels[:, 0].tolist() == pytest.approx(mixed.images.flatten().tolist())
    assert mixed.labels[:, 1].tolist() == [-1, -1]
