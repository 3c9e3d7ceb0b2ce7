import numpy as np
import pytest

import zoo
from tests.training.builders import inputs_of
from zoo.training.scans import average_slices, spread_slices

SCANS = inputs_of(np.zeros((15, 2, 2), np.uint8), [12, 1, 2])


def test_prediction_takes_the_middle_of_each_band_and_all_of_a_short_scan():
    owners, positions = spread_slices(SCANS, 3)
    assert owners.tolist() == [0, 0, 0, 1, 2, 2]
    assert positions.tolist() == [2, 6, 10, 0, 0, 1]


def test_training_takes_any_slice_of_each_band():
    drawn = np.array([spread_slices(SCANS, 3, seed)[1] for seed in range(60)])
    assert [sorted(set(band)) for band in drawn.T] == [
        [0, 1, 2, 3],
        [4, 5, 6, 7],
        [8, 9, 10, 11],
        [0],
        [0],
        [1],
    ]


def test_slices_are_averaged_for_each_scan():
    slices = zoo.Prediction(np.array([[0.2, 0.8], [0.6, 0.4], [1, 0]]))
    assert average_slices(slices, np.array([0, 0, 1])).scores == pytest.approx(np.array([[0.4, 0.6], [1, 0]]))
