import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from zoo.contract.examples import UNKNOWN
from zoo.scoring import RANKABLE, point_score
from zoo.scoring.classification import PooledPredictions, ScoredLabels, score_labels
from zoo.scoring.resamples import Resamples

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
cases = given(
    seed=st.integers(0, 2**32),
    samples=st.integers(1, 40),
    classes=st.integers(2, 7),
    levels=st.sampled_from([2, 4, 10**9]),
)
seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def observed(labels, scores, decisions, multilabel=False, positive=None):
    truth = ScoredLabels(
        np.asarray(labels, np.int8), multilabel, Resamples.draw(np.arange(len(labels)), 0), positive=positive
    )
    return score_labels(truth, PooledPredictions(scores, decisions, probabilities=True))


def same(draws, expected):
    assert draws.value == pytest.approx(expected, abs=1e-9, nan_ok=True)


def mean_of_defined(values):
    defined = [value for value in values if not np.isnan(value)]
    return np.mean(defined) if defined else np.nan


def one_against_rest(truth, scores, called):
    """scikit-learn's figures for one class, with NaN for what is undefined."""
    both, seen = len(set(truth)) == 2, truth.any() or called.any()
    return {
        "recall": sk.recall_score(truth, called) if truth.any() else np.nan,
        "specificity": sk.recall_score(~truth, ~called) if not truth.all() else np.nan,
        "precision": sk.precision_score(truth, called) if called.any() else np.nan,
        "f1": sk.f1_score(truth, called) if seen else np.nan,
        "jaccard": sk.jaccard_score(truth, called) if seen else np.nan,
        "auroc": sk.roc_auc_score(truth, scores) if both else np.nan,
        "aupr": sk.average_precision_score(truth, scores) if both else np.nan,
    }


def check_classes(result, columns):
    columns = list(columns)
    expected = [one_against_rest(*column) for column in columns]
    for name in expected[0]:
        for draws, figures in zip(result.per_class[name], expected, strict=True):
            same(draws, figures[name])
        if name in result.overall:
            # Only the labels decide which classes count; one that is never predicted counts as 0.
            present = [
                figures[name] for figures, (truth, *_) in zip(expected, columns, strict=True) if truth.any()
            ]
            same(
                result.overall[name],
                mean_of_defined(np.nan_to_num(present) if name == "precision" else present),
            )


@seeded
@cases
def test_single_label_metrics_equal_scikit_learn(seed, samples, classes, levels):
    random = np.random.default_rng(seed)
    truth = random.choice(classes, samples, p=random.dirichlet(np.full(classes, 0.7)))
    scores = 1.0 + random.integers(levels, size=(samples, classes))
    scores /= scores.sum(axis=1, keepdims=True)
    called, one_hot, names = scores.argmax(axis=1), np.eye(classes, dtype=bool), range(classes)
    result = observed(one_hot[truth], scores, one_hot[called])

    check_classes(result, zip(one_hot[truth].T, scores.T, one_hot[called].T, strict=True))
    same(result.overall["accuracy"], sk.accuracy_score(truth, called))
    same(result.overall["balanced_accuracy"], sk.balanced_accuracy_score(truth, called))
    macro = {"average": "macro", "labels": np.unique(truth), "zero_division": 0}
    for name, metric in (
        ("f1", sk.f1_score),
        ("jaccard", sk.jaccard_score),
        ("precision", sk.precision_score),
    ):
        same(result.overall[name], metric(truth, called, **macro))
    same(result.overall["brier"], sk.brier_score_loss(truth, scores, labels=names))
    varied = len(set(truth)) > 1
    same(result.overall["mcc"], sk.matthews_corrcoef(truth, called) if varied else np.nan)
    for k in (2, 3, 5):
        if k < classes:
            same(result.overall[f"top_{k}"], sk.top_k_accuracy_score(truth, scores, k=k, labels=names))
        else:
            assert f"top_{k}" not in result.overall


@seeded
@cases
def test_multilabel_metrics_equal_scikit_learn_on_the_known_labels(seed, samples, classes, levels):
    random = np.random.default_rng(seed)
    labels = (random.random((samples, classes)) < random.random(classes) ** 2).astype(np.int8)
    labels[1:][random.random((samples - 1, classes)) < 0.2] = UNKNOWN
    scores = random.integers(levels, size=labels.shape) / levels
    cuts = random.choice([0.4, 2], classes)  # Some classes are never predicted.
    result = observed(labels, scores, scores > cuts, multilabel=True)

    columns = [
        (y[y >= 0] == 1, s[y >= 0], s[y >= 0] > cut)
        for y, s, cut in zip(labels.T, scores.T, cuts, strict=True)
    ]
    check_classes(result, columns)
    same(result.overall["accuracy"], np.mean([sk.accuracy_score(y, called) for y, _, called in columns]))
    same(result.overall["brier"], np.mean([sk.mean_squared_error(y, s) for y, s, _ in columns]))
    both = [(y, called) for y, _, called in columns if len(set(y)) == 2]
    same(
        result.overall["balanced_accuracy"],
        mean_of_defined([sk.balanced_accuracy_score(*each) for each in both]),
    )
    mcc = [sk.matthews_corrcoef(y, called) for y, called in both]
    same(result.overall["mcc"], mean_of_defined(mcc))


@seeded
@cases
def test_two_class_metrics_are_the_positive_classes_as_in_scikit_learn(seed, samples, classes, levels):
    random = np.random.default_rng(seed)
    truth, risks = random.random(samples) < 1 / classes, random.integers(levels, size=samples) / levels
    called, positive = risks >= random.choice([0, 0.3, 2]), seed % 2
    order = slice(None, None, 1 if positive else -1)
    columns = (np.c_[1 - each, each][:, order] for each in (truth, risks, called))
    result = observed(*columns, positive=positive).overall

    ill, well = one_against_rest(truth, risks, called), one_against_rest(~truth, -risks, ~called)
    for name, expected in {
        "aupr": "aupr",
        "sensitivity": "recall",
        "specificity": "specificity",
        "ppv": "precision",
    }.items():
        same(result[name], ill[expected])
    same(result["npv"], well["precision"])
    same(result["f1"], sk.f1_score(truth, called, average="macro", labels=np.unique(truth)))
    same(result["brier"], sk.mean_squared_error(truth, risks))


def test_never_predicting_a_class_cannot_raise_a_mean():
    random = np.random.default_rng(0)
    labels = (random.random((500, 5)) < 0.3).astype(np.int8)
    calls = (labels == 1) ^ (random.random((500, 5)) < [0.05, 0.3, 0.3, 0.3, 0.3])
    whole, collapsed = (
        observed(labels, None, each, True).overall for each in (calls, calls & (np.arange(5) == 0))
    )
    assert all(collapsed[name].value < whole[name].value for name in ("mcc", "precision", "f1", "jaccard"))


def test_a_resample_scores_as_its_patients_repeated():
    random = np.random.default_rng(0)
    groups, one_hot = random.integers(40, size=90), np.eye(3, dtype=bool)
    labels, scores = one_hot[groups % 3], random.dirichlet(np.ones(3), 90).round(1)
    decisions, resamples = one_hot[scores.argmax(axis=1)], Resamples.draw(groups, 250)
    result = score_labels(
        ScoredLabels(labels.astype(np.int8), False, resamples), PooledPredictions(scores, decisions, True)
    )

    assert (resamples.counts.sum(axis=1) == len(set(groups))).all()
    repeated = np.repeat(np.arange(90), resamples.counts[1, resamples.patient, 7].astype(int))
    for name, draws in observed(labels[repeated], scores[repeated], decisions[repeated]).overall.items():
        assert result.overall[name].values[1 + 125 + 7] == pytest.approx(draws.value, abs=1e-6), name


def test_calibration_error_by_hand():
    # Two at 0.95 with one right, and two at 0.65 with both right: (0.45 + 0.35) / 2.
    scores = np.array([[0.95, 0.05], [0.05, 0.95], [0.65, 0.35], [0.35, 0.65]])
    same(observed([[1, 0], [1, 0], [1, 0], [0, 1]], scores, None).overall["ece"], 0.4)


def test_point_score_is_the_boards_value_or_none():
    random = np.random.default_rng(1)
    labels, scores = np.eye(3, dtype=np.int8)[random.integers(3, size=30)], random.random((30, 3))
    decisions = scores == scores.max(axis=1, keepdims=True)
    for name in RANKABLE:
        assert (
            point_score(name, labels, scores, None, False)
            == observed(labels, scores, decisions).overall[name].value
        )
    assert point_score("auroc", labels, None, decisions, False) is None
    assert point_score("auroc", labels, scores * np.nan, None, False) is None
    assert point_score("accuracy", labels[:0], scores[:0], None, False) is None


def test_point_score_imports_only_numpy():
    code = (
        "import sys, numpy as np; from zoo.scoring import point_score;"
        "point_score('auroc', np.eye(2), np.eye(2), None, False);"
        "sys.exit(any(name in sys.modules for name in ('scipy', 'sklearn', 'pandas')))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
