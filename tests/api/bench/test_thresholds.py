"""Two classes: the threshold comes from validation data, and the saved model decides as the board did."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_curve

import zoo
from tests.api.bench.builders import TOYS, board, read_rows, trials, write_data


def assert_the_model_decides_as_the_board(results, name="logistic"):
    test = results[name].record.trials[0].test
    files = [Path("data", each) for each in results.run.truth.ids[test.indices]]
    model = zoo.load_model(f"run/models/{name}", plugins=[TOYS])
    assert model.predict(files).prediction.decisions.tolist() == test.prediction.decisions.tolist()


def test_youdens_threshold_is_scikit_learns_and_another_rule_trains_nothing(bench, fits):
    data = write_data("data", patients=72, split=True)
    results = bench(data, "logistic", set={"noise": 0.03})
    labels = {row["path"]: row["label"] == "covid" for row in read_rows(data)}
    val = [row for row in read_rows(trials("run", "logistic")[0] / "predictions.csv") if row["role"] == "val"]
    truth, scores = (
        np.array([labels[row["id"]] for row in val]),
        np.array([float(row["p:covid"]) for row in val]),
    )
    false, true, _ = roc_curve(truth, scores)
    called = scores >= results["logistic"].record.trials[0].threshold
    assert called[truth].mean() - called[~truth].mean() == pytest.approx((true - false).max())
    assert_the_model_decides_as_the_board(results)

    results = bench(data, "logistic", set={"noise": 0.03}, threshold=0.9)
    assert (
        len(fits()) == 1
        and json.loads(Path("run/models/logistic/model.json").read_text())["threshold"] == 0.9
    )
    assert_the_model_decides_as_the_board(results)


def test_with_few_validation_samples_the_cut_is_the_training_prevalence(bench):
    results = bench(write_data("data", ("covid", "normal", "normal", "normal"), patients=40), "logistic")
    train = [row["label"] == "covid" for row in read_rows("run/private/splits.csv") if row["role"] == "train"]
    assert results["logistic"].record.trials[0].threshold == pytest.approx(np.mean(train))
    assert "prevalence" in board(results)
    assert results["control-majority"].record.trials[0].threshold is None  # Its decisions are its own.
    assert_the_model_decides_as_the_board(results)
