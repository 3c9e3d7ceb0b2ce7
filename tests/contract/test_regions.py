from dataclasses import replace

import numpy as np
import pytest

import zoo
from tests.training.builders import boxed, inputs_of
from zoo.contract.regions import MASK_SIZE, resample


def patches_both_ways(regions, grid):
    """The rule as scoring applies it, which must be what training sees."""
    images = np.zeros((len(regions), 8 * grid, 8 * grid), np.uint8)
    examples = zoo.Examples(inputs_of(images), np.zeros((len(regions), 1), np.int8), regions)
    trained = zoo.Batch.load(examples, "cpu", with_regions=True).patch_labels(grid).numpy()
    assert (trained == regions.patches(grid).reshape(len(regions), -1)).all()
    return trained[0].astype(int).tolist()


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ([(0, 0, 0.25, 0.5)], [0, 0, 0, 0]),  # Exactly half of the top left patch.
        ([(0, 0, 0.26, 0.5)], [1, 0, 0, 0]),
        ([(0, 0, 0.2, 0.5), (0.3, 0, 0.5, 0.5)], [0, 0, 0, 0]),  # 40% each: their union does not count.
        ([(0.5, 0, 1, 0.7)], [0, 1, 0, 0]),  # Row by row; 40% of the patch below.
        ([(0.1, 0.6, 0.9, 1)], [0, 0, 1, 1]),  # 0.8 x 0.8 of each.
        ([(0.15, 0.65, 0.85, 1)], [0, 0, 0, 0]),  # 0.7 x 0.7 = 0.49.
    ],
)
def test_one_box_must_cover_more_than_half_of_a_patch(boxes, expected):
    assert patches_both_ways(boxed(boxes), 2) == expected


def test_a_mask_follows_the_same_rule():
    mask = np.zeros((1, MASK_SIZE, MASK_SIZE), np.uint8)
    mask[0, :56, :28] = 255
    mask[0, 56:, 56:85] = 255
    regions = replace(boxed([]), mask_rows=np.array([0]), masks=mask)
    assert patches_both_ways(regions, 2) == [0, 0, 0, 1]


def test_images_without_regions_have_no_positive_patch():
    assert patches_both_ways(boxed([], []), 2) == [0, 0, 0, 0]


def test_resampling_averages_by_area():
    assert resample(np.array([[3, 6, 9]] * 3), 2) == pytest.approx(np.array([[4, 8], [4, 8]]))
