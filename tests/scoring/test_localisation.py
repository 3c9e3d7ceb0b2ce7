from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from zoo.contract.regions import RegionSet
from zoo.scoring.localisation import Lesions, flat_maps, score_maps
from zoo.scoring.ranking import areas
from zoo.scoring.resamples import Resamples
from zoo.scoring.thresholds import decide


def boxed(boxes, grid):
    regions = replace(
        RegionSet.unannotated(len(boxes)), annotated=np.ones(len(boxes), bool), boxes=np.array(boxes)
    )
    return Lesions.on_grid(regions, grid)


def values(lesions, maps, threshold):
    scores = score_maps(lesions, maps, decide(maps, threshold), Resamples.draw(np.arange(len(maps)), 0))
    return {name: draws.value for name, draws in scores.items()}


def test_scores_by_hand():
    # On a 2 x 2 grid: a box over the first patch and a quarter of the second; one over the last; and none.
    lesions = boxed([[(0, 0, 0.625, 0.5)], [(0.5, 0.5, 1, 1)], [(0, 0, 0, 0)]], 2)
    maps = np.array([[0.9, 0.6, 0, 0], [0.4, 0, 0, 0.3], [0.7, 0, 0, 0]])
    assert values(lesions, maps, 0.5) == pytest.approx(
        {
            "f1": 2 * 1 / (3 + 2),
            "auroc": (10 + 7) / 20,
            "aupr": (1 + 2 / 5) / 2,
            "jaccard": 1.25 / (2 + 1 + 1),
            "mean_jaccard": (1.25 / 2 + 0) / 2,
            "peak_inside": 1 / 2,
        }
    )


def test_a_flat_map_finds_the_lesion_only_by_chance():
    lesions = boxed([[(0, 0, 0.5, 0.5)]], 14)
    assert values(lesions, flat_maps(np.ones((1, 16, 16)), 14), 0.5)["peak_inside"] == 0.25


def test_without_a_threshold_only_the_ranking_is_scored():
    scores = values(boxed([[(0, 0, 0.5, 0.5)]], 2), np.array([[3.0, 0, 0, 0]]), np.nan)
    assert {name for name, value in scores.items() if np.isnan(value)} == {"f1", "jaccard", "mean_jaccard"}


def test_many_patches_keep_the_exact_score_and_standard_error():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 0.6, (80, 1, 2))
    lesions = boxed(np.concatenate([corners, corners + 0.4], axis=2), 14)
    maps = lesions.patches * random.uniform(0, 3, (80, 1)) + random.normal(size=lesions.patches.shape)
    resamples, truth = Resamples.draw(np.arange(80), 250), lesions.patches.ravel()
    scores = score_maps(lesions, maps, decide(maps, 1), resamples)
    exact = areas(truth, maps.ravel(), np.repeat(np.arange(80), 196), resamples)
    for name, metric, draws in zip(
        ("auroc", "aupr"), (roc_auc_score, average_precision_score), exact, strict=True
    ):
        assert scores[name].value == pytest.approx(metric(truth, maps.ravel()), abs=1e-9)
        assert scores[name].errors.std() == pytest.approx(draws[1:].std(), rel=0.01)
