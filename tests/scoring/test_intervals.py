import numpy as np
import pytest
from scipy import stats

from tests.scoring.simulation import draw_patients, shift, true_average_precision
from zoo.scoring.classification import PooledPredictions, ScoredLabels, score_labels
from zoo.scoring.intervals import Draws, Estimate, estimate, over_seeds
from zoo.scoring.resamples import Resamples


def coverage(samples, positives, auroc, runs, resamples, folds=1):
    """The share of intervals that hold the truth, for each metric."""
    random = np.random.default_rng([samples, positives, runs])
    rate = stats.norm.cdf(shift(auroc) / 2)
    truths = {"auroc": auroc, "aupr": true_average_precision(auroc, positives / samples)}
    truths |= dict.fromkeys(("accuracy", "sensitivity", "specificity"), rate)
    covered = dict.fromkeys(truths, 0)
    for run in range(runs):
        patients = draw_patients(samples, positives, random)
        scores = patients.scores(auroc, random)[:, None] * [1, -1]
        labels = np.stack([patients.positive, ~patients.positive], axis=1).astype(np.int8)
        weights, fold = Resamples.draw(patients.groups, resamples, run), patients.folds(folds)
        truth = ScoredLabels(labels, False, weights, positive=0, folds=fold)
        draws = score_labels(truth, PooledPredictions(scores + 2 * fold[:, None], scores > 0)).overall
        for name, value in truths.items():
            interval = estimate(draws[name])
            covered[name] += interval.low <= value <= interval.high
    return {name: round(float(hits / runs), 3) for name, hits in covered.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("samples", "positives", "auroc", "folds", "least", "most"),
    [
        (200, 60, 0.85, 1, 0.92, 0.98),
        (600, 180, 0.85, 1, 0.92, 0.98),
        (600, 180, 0.85, 5, 0.92, 0.98),
        (4000, 80, 0.85, 1, 0.92, 0.98),
        (4000, 80, 0.85, 5, 0.92, 0.98),
        (200, 10, 0.85, 1, 0.90, 1),
        (600, 10, 0.85, 1, 0.90, 1),
        (200, 60, 0.98, 1, 0.90, 1),
        (600, 180, 0.98, 1, 0.90, 1),
    ],
)
def test_intervals_cover_the_truth(samples, positives, auroc, folds, least, most):
    shares = coverage(samples, positives, auroc, runs=1000, resamples=1000, folds=folds)
    print(samples, positives, auroc, folds, shares)
    assert all(least <= share <= most for share in shares.values()), shares


@pytest.mark.parametrize(("positives", "auroc", "most"), [(60, 0.85, 0.99), (10, 0.85, 1), (60, 0.98, 1)])
def test_intervals_cover_the_truth_in_short(positives, auroc, most):
    shares = coverage(200, positives, auroc, runs=300, resamples=250)
    assert all(0.89 <= share <= most for share in shares.values()), shares


@pytest.mark.parametrize("rarest", [1, 2, 4])
def test_one_very_rare_label_among_many_leaves_a_useful_interval(rarest):
    random, intervals = np.random.default_rng(rarest), []
    positives = np.array([rarest] + [20] * 11)
    resamples = Resamples.draw(np.arange(200), 250)
    for _ in range(100):
        labels = random.permuted(np.arange(200)[:, None] < positives, axis=0).astype(np.int8)
        scores = shift(0.8) * labels + random.normal(size=labels.shape)
        intervals.append(
            estimate(
                score_labels(ScoredLabels(labels, True, resamples), PooledPredictions(scores)).overall[
                    "auroc"
                ]
            )
        )
    assert np.mean([each.low <= 0.8 <= each.high for each in intervals]) >= 0.92
    assert np.mean([each.high - each.low for each in intervals]) < 0.4


def test_a_perfect_score_has_an_interval():
    # Wilson's lower limit for n successes in n is n / (n + t²), and t is 2.045 for 30 patients.
    assert estimate(Draws(np.ones(1001), 30)) == Estimate(1, pytest.approx(30 / (30 + 2.045**2), abs=1e-4), 1)
    assert estimate(Draws(np.zeros(1001), 30)).high == pytest.approx(0.122, abs=1e-3)


@pytest.mark.parametrize("copies", [1, 5])
def test_the_interval_is_wilsons_over_patients_however_many_images_each_has(copies):
    groups = np.repeat(np.arange(400), copies)
    resamples = Resamples.draw(groups, 4000)
    interval = estimate(Draws(resamples.sums(groups < 320) / len(groups), 400))
    expected = stats.binomtest(320, 400).proportion_ci(method="wilson")
    assert (interval.low, interval.high) == pytest.approx(expected, abs=0.002)


def test_seeds_add_their_variance():
    noise = np.r_[0, np.random.default_rng(0).normal(0, 0.002, 1000)]
    interval = estimate(over_seeds([Draws(value + noise, 500) for value in (0.48, 0.5, 0.52)]))
    assert interval.value == pytest.approx(0.5)
    assert interval.high - 0.5 == pytest.approx(stats.t.ppf(0.975, 2) * 0.02 / np.sqrt(3), rel=0.1)


def test_undefined_is_none():
    assert estimate(Draws(np.full(1001, np.nan), 0)) == Estimate(None, None, None)
