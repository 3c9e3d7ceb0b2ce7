import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from tests.data.pixels.files import noise
from zoo.data.lungs import onto_chests, swap_lungs


def lungs(side, left, top, right, bottom):
    """Two upright bars, the outer thirds of this box in the unit square."""
    y, x = (np.mgrid[:side, :side] + 0.5) / side
    across = (x - left) / (right - left)
    return ((top < y) & (y < bottom) & (abs(abs(across - 0.5) - 1 / 3) < 1 / 6))[None]


def test_the_lungs_box_lands_on_the_chest_s():
    ramp = np.tile(np.arange(100, dtype=np.uint8) * 2, (1, 100, 1))
    mask, chest_mask = lungs(100, 0.1, 0.1, 0.4, 0.5), lungs(100, 0.3, 0.1, 0.9, 0.9)
    moved = onto_chests(ramp, mask, chest_mask)
    # Column 30 starts at the image's column 10, and each is half as wide.
    assert_allclose(moved[0, 50, 30:90], 2 * (10 + (np.arange(60) + 0.5) / 2 - 0.5), atol=1)
    assert (onto_chests(mask, mask, chest_mask) != chest_mask).mean() < 0.002


@pytest.mark.parametrize("side", [24, 100, 224])
def test_only_the_seam_mixes_the_two(side):
    mask, chest_mask = lungs(side, 0, 0, 0.9, 0.7), lungs(side, 0.2, 0.2, 0.8, 0.9)
    chest_mask[0, side // 2 :, : side // 2] = False  # the image's lung is the longer here
    chest_mask[0, side // 4 : side // 2, side // 4 : 3 * side // 4] = (
        True  # and the chest's are the wider here
    )
    image, chest = np.full((1, side, side), 200, np.uint8), noise(0, (1, side, side)) // 2
    (swapped,) = swap_lungs(image, mask, chest, chest_mask)
    union, reach = (chest_mask | lungs(side, 0.2, 0.2, 0.8, 0.9))[0], 3 + 2 * (side // 40)
    inside, outside = (ndimage.minimum_filter(part, reach) for part in (union, ~union))
    assert inside.any() and (swapped[inside] == 200).all()
    assert_array_equal(swapped[outside], chest[0][outside])


def test_an_image_in_its_own_chest_is_unchanged():
    images, masks = (
        noise(0, (2, 64, 64)),
        np.concatenate([lungs(64, 0.1, 0.1, 0.9, 0.8), lungs(64, 0, 0, 1, 1)]),
    )
    assert_array_equal(swap_lungs(images, masks, images, masks), images)
    with pytest.raises(ValueError, match="empty lung mask"):
        swap_lungs(images, masks, images, masks & False)
