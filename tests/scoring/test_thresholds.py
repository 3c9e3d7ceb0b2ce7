import numpy as np
import pytest
from sklearn.metrics import f1_score

from zoo.scoring.thresholds import best_f1_thresholds, specificity_thresholds


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_has_a_better_f1(seed):
    random = np.random.default_rng(seed)
    labels, scores = random.integers(-1, 2, (40, 1)), random.integers(8, size=(40, 1)) / 8
    truth, known_scores = labels[labels >= 0], scores[labels >= 0]
    best = max(f1_score(truth, known_scores >= cut) for cut in np.unique(scores))
    assert f1_score(truth, known_scores >= best_f1_thresholds(labels, scores)[0]) == pytest.approx(best)


def test_the_threshold_lies_between_scores_and_needs_no_positive():
    labels = np.array([[0, 0, 0], [0, 0, 0], [1, 0, -1]])
    scores = np.array([[0.1, 0.1, -4], [0.2, 0.3, 7], [0.6, 0.2, 9]])
    between, probability, unbounded = best_f1_thresholds(labels, scores)
    assert (between, probability) == (pytest.approx(0.4), 0.5)
    assert 9 < unbounded < np.inf


def test_specificity_thresholds_spare_at_least_the_share_asked():
    scores = np.stack([np.arange(20.0), np.zeros(20), np.arange(20.0)], axis=1)
    labels = np.tile([0, 0, 1], (20, 1))
    thresholds = specificity_thresholds(labels, scores, 90)
    assert (scores >= thresholds).sum(axis=0)[:2].tolist() == [2, 0]
    assert np.isnan(thresholds[2])
