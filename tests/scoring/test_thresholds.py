import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.metrics import f1_score, recall_score, roc_curve

from zoo.contract.errors import InputError
from zoo.scoring.thresholds import (
    best_f1_thresholds,
    check_threshold_rule,
    choose_threshold,
    specificity_thresholds,
)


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


def calibrated(random, size, prevalence=0.02, auroc=0.85):
    """Labels, and the true probabilities of two unit normals that lie as far apart as the AU-ROC needs."""
    gap, labels = np.sqrt(2) * norm.ppf(auroc), (random.random(size) < prevalence).astype(np.int8)
    return labels, expit(gap * random.normal(gap * labels) - gap**2 / 2 + logit(prevalence))


def test_a_rare_disease_is_found_at_the_default_threshold():
    random, rates = np.random.default_rng(0), []
    for _ in range(100):
        threshold = choose_threshold("youden", *calibrated(random, 5000), 0.02, True)
        labels, scores = calibrated(random, 4000)
        rates.append(recall_score(labels, scores >= threshold.value, average=None))
    print("specificity and sensitivity:", np.mean(rates, axis=0))
    assert (np.mean(rates, axis=0) > 0.65).all()


@pytest.mark.parametrize("seed", range(5))
def test_each_rule_picks_its_point_of_scikit_learns_roc_curve(seed):
    labels, scores = calibrated(np.random.default_rng(seed), 300, 0.3)
    scores = scores.round(2)
    false, true, cuts = roc_curve(labels, scores, drop_intermediate=False)

    def rates(rule):
        calls = scores >= choose_threshold(rule, labels, scores, 0.3, True).value
        return calls[labels == 1].mean(), calls[labels == 0].mean()

    assert np.subtract(*rates("youden")) == pytest.approx((true - false).max())
    assert rates("sensitivity=90")[0] == pytest.approx(true[true >= 0.9].min())
    assert rates("Specificity = 95%")[1] == pytest.approx(false[false <= 0.05].max())
    cut = choose_threshold("f1", labels, scores, 0.3, True).value
    assert f1_score(labels, scores >= cut) == max(f1_score(labels, scores >= each) for each in cuts[1:])


def test_thin_validation_data_is_cut_at_the_training_prevalence():
    labels, scores = np.repeat([0, 1], [100, 19]), np.repeat([0.25, 0.75], [100, 19])
    assert choose_threshold("youden", labels, scores, 0.02, True).value == 0.02
    assert choose_threshold("0.3", labels, scores, 0.02, True).value == 0.3
    assert choose_threshold("youden", labels, scores, 0.02, False).value == 0.5
    assert choose_threshold("youden", labels[:100], scores[:100], 0.02, False).value is None
    assert choose_threshold("youden", np.r_[labels, 1], np.r_[scores, 0.75], 0.02, True).value == 0.5


@pytest.mark.parametrize("rule", ["", "yuden", "nan", "sensitivity", "sensitivity=0.9", "f1=50", "5=5"])
def test_an_unknown_rule_is_refused(rule):
    with pytest.raises(InputError, match="--threshold cannot be"):
        check_threshold_rule(rule)
