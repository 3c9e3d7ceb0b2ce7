"""`Results.predictions`, on six samples whose answers are written out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.report.made_up import make_run, make_truth
from zoo import InputError, Prediction
from zoo.harness.records import BoardOptions, Row, Run, SplitPredictions, TrialResult
from zoo.report.results import score_run

FOLDS = [3, 4, 5], [0, 1]
"""What each tests. Sample 2 is never tested."""


def row(name, *calls_of_seeds, **fields):
    trials = tuple(
        TrialResult(fold, seed, SplitPredictions(np.array(tested), said(np.array(calls)[tested])))
        for seed, calls in enumerate(calls_of_seeds)
        for fold, tested in enumerate(FOLDS, 1)
    )
    return Row(name, name, trials=trials, **fields)


def said(calls):
    return Prediction(0.25 + calls / 2, decisions=calls == 1)


def results_of(labels, *rows, multilabel=False):
    truth = make_truth(("ill", "a|b"), 6, multilabel)
    truth = replace(truth, ids=np.array(list("uvwxyz")), labels=np.array(labels, np.int8))
    roles = np.array([["test" if index in fold else "train" for index in range(6)] for fold in FOLDS])
    return score_run(Run(truth, roles, rows))


def one_hot(digits):
    return np.eye(2, dtype=int)[list(map(int, digits))]


@pytest.fixture(scope="module")
def results():
    return results_of(
        one_hot("001101"),
        row("truth", one_hot("001100"), one_hot("111111")),  # Named as one of the columns.
        row("other", one_hot("101100")),
        row("control-majority", one_hot("000000"), control=True),
        Row("broken", "broken", "failed", "it raised ValueError"),
    )


def test_each_test_sample_has_its_fold_truth_and_predictions(results):
    cases = results.predictions()
    assert cases.index.tolist() == list("uvxyz")
    assert (cases.fold.tolist(), cases.group.tolist()) == ([2, 2, 1, 1, 1], [0, 0, 1, 2, 2])
    assert cases.truth.tolist() == ["ill", "ill", "a|b", "ill", "a|b"]
    assert cases["p:ill"]["other"].tolist() == [0.25, 0.75, 0.25, 0.75, 0.75]
    assert cases.correct.sum().to_dict() == {"truth": 4, "other": 3}
    assert cases.metadata["sex"].tolist() == ["F"] * 5
    assert cases[cases.predicted["truth"] != cases.predicted["other"]].index.tolist() == ["u"]
    assert cases[~cases.correct.any(axis=1)].index.tolist() == ["z"]


def test_rows_and_seeds_are_chosen(results):
    assert results.predictions("control-majority", "other").correct.sum().to_dict() == {
        "control-majority": 3,
        "other": 3,
    }
    assert results.predictions(seed=1).predicted.to_dict("list") == {"truth": ["a|b"] * 5}
    stacked = pd.concat({seed: results.predictions("truth", seed=seed) for seed in range(2)})
    assert stacked.correct["truth"].groupby("id").mean().tolist() == [0.5, 0.5, 1, 0.5, 0.5]


def test_what_has_no_predictions_is_refused(results):
    with pytest.raises(InputError, match=r"other has no seed 1\. It has: 0"):
        results.predictions("other", seed=1)
    with pytest.raises(InputError, match="no seed 7"):
        results.predictions(seed=7)
    with pytest.raises(InputError, match="because it raised ValueError"):
        results.predictions("broken")
    with pytest.raises(KeyError, match="Did you mean 'other'"):
        results.predictions("othre")


def test_multi_label_cases_pass_over_unknown_labels():
    labels = [[1, 1], [0, 0], [0, 0], [-1, 1], [1, 0], [0, -1]]
    calls = [[1, 1], [0, 0], [0, 0], [1, 1], [1, 1], [1, 0]]
    cases = results_of(labels, row("net", calls), multilabel=True).predictions()
    assert cases.truth.tolist() == ['ill|"a|b"', "", '"a|b"', "ill", ""]
    assert cases["truth:ill"].tolist() == [True, False, pd.NA, True, False]
    assert cases["predicted:a|b"]["net"].tolist() == [True, False, True, True, False]
    assert cases.correct["net"].tolist() == [True, True, True, False, False]


def test_lines_stay_samples_when_patients_are_scored():
    run = make_run(make_truth(samples=100), {"net": 2}, options=BoardOptions(score_by="patient"))
    assert len(score_run(run).predictions()) == 20


def test_a_row_has_only_the_columns_of_its_outputs():
    only = row("decides", one_hot("001101"))
    trials = [
        replace(each, test=replace(each.test, prediction=replace(each.test.prediction, scores=None)))
        for each in only.trials
    ]
    rows = replace(only, trials=tuple(trials)), row("scores", one_hot("001101"))
    cases = results_of(one_hot("001101"), *rows).predictions("decides", "scores")
    assert (list(cases.predicted), list(cases["p:ill"])) == (["decides", "scores"], ["scores"])
