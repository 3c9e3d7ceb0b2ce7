import numpy as np
import pytest
import torch

from tests.training.builders import make
from zoo_cs230.networks import CS230


def test_each_image_is_standardised_by_itself_and_a_blank_one_stays_finite():
    images = torch.tensor([[0.1, 0.1, 0.3, 0.3], [0, 1, 0, 1], [0.5] * 4]).view(3, 1, 2, 2)
    expected = [[-1, -1, 1, 1], [-1, 1, -1, 1], [0] * 4]
    assert make(CS230).normalise(images).flatten(1).numpy() == pytest.approx(np.array(expected), abs=1e-5)
