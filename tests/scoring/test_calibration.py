import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve as sklearn_curve
from sklearn.linear_model import LogisticRegression

from tests.scoring.test_thresholds import calibrated
from zoo.scoring.calibration import calibration_curve, calibration_error, score_risks
from zoo.scoring.intervals import estimate
from zoo.scoring.resamples import Resamples


@pytest.mark.parametrize(("stretch", "shift"), [(1, 0), (1, -np.log(3.5)), (3, 2), (0.2, 0), (-1, 0)])
def test_slope_and_intercept_are_those_of_logistic_regression(stretch, shift):
    labels, risks = calibrated(np.random.default_rng(0), 2000, 0.1)
    logits = (stretch * logit(risks) + shift).clip(-13, 13)
    unknown = np.full(50, -1)
    found = score_risks(
        np.r_[labels, unknown], expit(np.r_[logits, unknown]), Resamples.draw(np.arange(2050), 0)
    )
    fit = LogisticRegression(alpha=0, tol=1e-10, solver="newton-cholesky").fit(logits[:, None], labels)
    assert found["calibration_slope"].value == pytest.approx(fit.coef_[0, 0], abs=1e-5)
    intercept = brentq(lambda guess: expit(logits + guess).sum() - labels.sum(), -20, 20)
    assert found["calibration_intercept"].value == pytest.approx(intercept, abs=1e-6)


def test_intervals_hold_perfect_calibration_and_catch_risks_that_are_too_low():
    random, resamples, held, caught = np.random.default_rng(0), Resamples.draw(np.arange(4000), 250), [], []
    for _ in range(100):
        labels, risks = calibrated(random, 4000)
        found = {name: estimate(draws) for name, draws in score_risks(labels, risks, resamples).items()}
        found["ece"] = estimate(calibration_error(labels, risks, labels >= 0, resamples))
        truths = {"calibration_slope": 1, "calibration_intercept": 0, "ece": 0}
        held.append([found[name].low <= truth <= found[name].high for name, truth in truths.items()])
        caught.append(estimate(score_risks(labels, risks / 3.5, resamples)["calibration_intercept"]).low > 0)
    assert (np.mean(held, axis=0) >= 0.9).all()
    assert all(caught)


def test_net_benefit_by_hand_and_no_slope_for_constant_or_perfect_risks():
    labels, resamples = np.array([1, 1, 0, 0, 0]), Resamples.draw(np.arange(5), 0)
    found = score_risks(labels, np.array([0.9, 0.1, 0.3, 0.2, 0.01]), resamples)
    assert found["net_benefit_at_20"].value == pytest.approx(1 / 5 - 2 / 5 * 0.2 / 0.8)
    for risks in (np.full(5, 0.4), labels * 1.0):
        assert "calibration_slope" not in score_risks(labels, risks, resamples)


def test_the_curve_is_scikit_learns_by_quantile():
    labels, risks = calibrated(np.random.default_rng(0), 1000)
    expected = sklearn_curve(labels, risks, n_bins=10, strategy="quantile")[::-1]
    np.testing.assert_allclose(calibration_curve(labels, risks, 10), expected)
