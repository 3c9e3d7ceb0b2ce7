import numpy as np
import pytest
import torch

from tests.training.builders import fitted, make, spots
from zoo_cs230.networks import CS230


def test_each_image_is_standardised_by_itself_and_a_blank_one_stays_finite():
    images = torch.tensor([[0.1, 0.1, 0.3, 0.3], [0, 1, 0, 1], [0.5] * 4]).view(3, 1, 2, 2)
    expected = [[-1, -1, 1, 1], [-1, 1, -1, 1], [0] * 4]
    assert make(CS230).normalise(images).flatten(1).numpy() == pytest.approx(np.array(expected), abs=1e-5)


def test_the_training_accuracy_is_noted_when_asked_for(tmp_path):
    settings = {"epochs": 8, "augment": "none", "checkpoint": "last", "lr": 3e-4}
    method, context = fitted(CS230, tmp_path, report_training_accuracy=True, **settings)
    right = np.sum(method.predict(spots(24).inputs).scores.argmax(axis=1) == np.arange(24) % 2)
    assert context.notes == [f"Seed 0: {100 * right / 24:.1f}% right on 24 training images."]
