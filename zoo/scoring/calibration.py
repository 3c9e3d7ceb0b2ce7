"""Whether probabilities mean what they say, and what acting on them would gain."""

import numpy as np

from zoo.scoring.intervals import UNBOUNDED, Draws
from zoo.scoring.resamples import Resamples, ratio

BINS = 10
RISK_THRESHOLDS = (2, 5, 10, 20, 50)
"""In percent: the risks from which a clinician might act."""
NET_BENEFITS = tuple(f"net_benefit_at_{percent}" for percent in RISK_THRESHOLDS)
RISK_METRICS = ("calibration_slope", "calibration_intercept", *NET_BENEFITS)
_SUREST = 1e-6
"""Probabilities are kept this far from 0 and 1, whose logits are infinite."""


def top_label(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each sample's likeliest class is right, and the probability given to it."""
    return labels[np.arange(len(labels)), scores.argmax(axis=1)] == 1, scores.max(axis=1)


def calibration_error(
    happened: np.ndarray, probabilities: np.ndarray, known: np.ndarray, resamples: Resamples
) -> Draws:
    """ECE: the gap between probability and frequency in each bin, weighted by the bin's size."""
    # Equal bins that hold their upper edge, as scikit-learn's `calibration_curve` has them.
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], probabilities)
    residuals = np.zeros((len(probabilities), BINS))
    residuals[np.arange(len(probabilities)), bins] = (happened - probabilities) * known
    gaps = ratio(resamples.sums(residuals), resamples.sums(known))
    # Noise in the gaps never cancels, so even perfect probabilities have an ECE of about this size.
    noise = np.nan_to_num(np.abs(gaps[:, 1:] - gaps[:, :1]).sum(axis=0))
    return Draws(
        np.abs(gaps).sum(axis=0),
        int(resamples.patients(known)),
        inflation=float(np.quantile(noise, 0.975)) if len(noise) else 0.0,
    )


def calibration_curve(happened: np.ndarray, risks: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean risk and frequency in bins of equal count, which follow a rare disease's small risks."""
    edges = np.quantile(risks, np.arange(1, bins) / bins)
    _, which, sizes = np.unique(np.searchsorted(edges, risks), return_inverse=True, return_counts=True)
    return np.bincount(which, risks) / sizes, np.bincount(which, happened) / sizes


def net_benefit(happened: np.ndarray, risks: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """(samples, thresholds): each sample's part in Vickers and Elkin's net benefit, which is their mean."""
    worth = np.where(happened[:, None], 1, -thresholds / (1 - thresholds))
    return worth * (risks[:, None] >= thresholds)


def score_risks(labels: np.ndarray, risks: np.ndarray, resamples: Resamples) -> dict[str, Draws]:
    """`RISK_METRICS` of one class, from its labels and probabilities; none if it has only one outcome."""
    happened, known = labels == 1, labels >= 0
    patients = int(min(resamples.patients(happened), resamples.patients(labels == 0)))
    if not patients:
        return {}
    risks = np.asarray(risks, np.float64)
    worth = net_benefit(happened, risks, np.divide(RISK_THRESHOLDS, 100)) * known[:, None]
    values = dict(zip(NET_BENEFITS, ratio(resamples.sums(worth), resamples.sums(known)), strict=True))
    logits = np.log(risks.clip(_SUREST, 1 - _SUREST) / (1 - risks).clip(_SUREST, 1 - _SUREST))
    ones = np.ones((len(risks), 1))
    values["calibration_intercept"] = _logistic_fit(ones, logits, labels, resamples)[0]
    # If the risks are all equal, or part the outcomes perfectly, no finite slope fits best.
    ill, well = logits[happened], logits[labels == 0]
    if ill.min() < well.max() and well.min() < ill.max():
        inputs = np.c_[ones, (logits - logits.mean()) / logits.std()]
        values["calibration_slope"] = _logistic_fit(inputs, 0 * logits, labels, resamples)[1] / logits.std()
    return {name: Draws(each, patients, UNBOUNDED) for name, each in values.items()}


def _logistic_fit(
    inputs: np.ndarray, offset: np.ndarray, labels: np.ndarray, resamples: Resamples
) -> np.ndarray:
    """(coefficients, draws) by Newton's method. A resample takes one step from the observed fit."""
    inputs, happened = inputs * (labels >= 0)[:, None], labels == 1

    def loss(coefficients: np.ndarray) -> float:
        return float(np.logaddexp(0, np.where(happened, -1, 1) * (inputs @ coefficients + offset)).sum())

    coefficients = np.zeros(inputs.shape[1])
    for _ in range(100):
        fitted = np.exp(-np.logaddexp(0, -(inputs @ coefficients + offset)))
        curvature = inputs.T * (fitted * (1 - fitted)) @ inputs
        influence = inputs * (happened - fitted)[:, None] @ np.linalg.pinv(curvature)
        step, before = influence.sum(axis=0), loss(coefficients)
        while np.abs(step).max() > 1e-9 and loss(coefficients + step) > before:
            step /= 2
        if np.abs(step).max() <= 1e-9:
            break
        coefficients += step
    return coefficients[:, None] + resamples.sums(influence - influence.mean(axis=0))
