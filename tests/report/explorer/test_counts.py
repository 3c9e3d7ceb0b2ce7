"""What the page counts in a browser is what results.json says."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import zoo
from tests.api.bench.builders import TOYS, read_rows, write_data, write_rows
from tests.report.made_up import make_roles, make_row, make_truth
from zoo.data.phantoms import write_phantom_scans
from zoo.harness.records import BoardOptions, Run
from zoo.report.explorer import write_explorer
from zoo.report.results import score_run

pytestmark = pytest.mark.browser


def class_rates(matrix, at):
    """Recall, specificity and precision, which together fix the four counts but for their total."""
    right, having, called, everyone = matrix[at, at], matrix[at].sum(), matrix[:, at].sum(), matrix.sum()
    with np.errstate(invalid="ignore"):
        return right / having, 1 - (called - right) / (everyone - having), right / called


def assert_counts_agree(explorer, board=None):
    board = board or json.loads(Path("run/results.json").read_text("utf-8"))
    rows = [row for row in board["rows"] if row["status"] == "ok"]
    assert explorer.texts("[name=row] option") == [row["name"] for row in rows]
    assert f"{board['test_samples']:,} test " in explorer.text("#counted")
    for row in rows:
        explorer.choose(row=row["name"])
        if row["metrics"]["accuracy"]["value"] is None:
            assert not explorer.page.is_visible("#matrix")
            continue
        rates, accuracies = [], []
        for seed in explorer.texts("[name=seed] option"):
            explorer.choose(seed=seed)
            if board["multilabel"]:
                matrices = [(explorer.choose(focus=name).matrix(), 0) for name in board["classes"]]
            else:
                matrices = [(matrix, at) for matrix in [explorer.matrix()] for at in range(len(matrix))]
                assert board["score_by"] != "sample" or matrices[0][0].sum() == board["test_samples"]
            rates.append([class_rates(*each) for each in matrices])
            accuracies += [np.trace(matrix) / matrix.sum() for matrix, _ in matrices]
        names = ("recall", "specificity", "precision")
        said = [[row["per_class"][name][metric]["value"] for metric in names] for name in board["classes"]]
        assert len(rates) == row["seeds"]
        np.testing.assert_allclose(
            np.ma.masked_invalid(rates).mean(axis=0).filled(np.nan), np.array(said, float)
        )
        assert np.mean(accuracies) == pytest.approx(row["metrics"]["accuracy"]["value"])


def test_two_classes_and_their_subgroups(bench, explore):
    results = bench(
        write_data("data", patients=40), ["ridge", "logistic"], folds=2, swap_test=False, by=["sex"]
    )
    assert_counts_agree(explorer := explore("run"))
    assert "pooled over 2 folds" in explorer.text("#counted")

    def as_shown(metrics):
        return [f"{metrics[name].value:.1%}" for name in ("sensitivity", "specificity", "accuracy")]

    assert explorer.choose(row="logistic").rates() == as_shown(results["logistic"].metrics)
    for sex, metrics in results["logistic"].subgroups["sex"].items():
        assert explorer.choose(column="sex", value=sex).rates() == as_shown(metrics)
    assert explorer.choose(column="test fold", value=2).rates() == as_shown(results["logistic"].per_fold[2])
    assert not explorer.broken_pictures()


def test_three_classes_and_two_seeds(bench, explore):
    data = write_data("data", ("covid", "normal", "tb"), patients=36, split=True)
    bench(data, ["ridge"], seeds=2, swap_test=False, set={"noise": 0.02})
    assert_counts_agree(explorer := explore("run"))
    assert (explorer.choose(row="ridge", seed=0).matrix() != explorer.choose(seed=1).matrix()).any()
    assert "the board gives the mean of 2" in explorer.text("#row-note")


def test_several_labels_of_which_some_are_unknown(bench, explore):
    data = write_data("data", ("a", "b", "c"), patients=36, split=True)
    rows = [
        {key: row[key] for key in ("path", "patient", "split")}
        | {"effusion": int(row["label"] != "a"), "nodule": "-1" if at % 7 == 0 else int(row["label"] == "b")}
        for at, row in enumerate(read_rows(data))
    ]
    results = bench(
        write_rows(data, rows), ["logistic"], label_columns=["effusion", "nodule"], swap_test=False
    )
    assert results.run.truth.multilabel
    assert_counts_agree(explorer := explore("run"))
    known = sum(row["split"] == "test" and row["nodule"] != "-1" for row in rows)
    assert explorer.choose(focus="nodule").matrix().sum() == known < 24


def test_scans(bench, explore):
    bench(write_phantom_scans("ct", patients=20, size=16), ["logistic"], folds=2)
    assert_counts_agree(explorer := explore("run"))
    assert explorer.text("#shown") == "20 of 20 scans"
    explorer.page.click(".card")
    assert explorer.page.locator("dialog .small img").count() == 12
    assert not explorer.broken_pictures()


def test_an_evaluation(bench, explore):
    bench(write_data("home", split=True), ["logistic"], out="trained", swap_test=False)
    away = write_data("away", patients=10, seed=1)
    zoo.evaluate(
        away, "trained/models/logistic", "run", plugins=[TOYS], on="inline", device="cpu", quiet=True
    )
    assert_counts_agree(explorer := explore("run"))
    assert len(explorer.ids()) == 20


def test_the_page_follows_submit_remove_and_leaderboard_without_the_data(bench, explore, zoo_home):
    data = write_data("data", patients=36, split=True)
    bench(data, ["ridge", "logistic"])
    tested = [row["id"] for row in read_rows("run/private/splits.csv") if row["role"] == "test"]
    data.parent.rename("gone")
    (zoo_home / "pixels").rename(zoo_home / "gone")
    theirs = [
        {"id": name, "p:covid": at % 3 / 2, "p:normal": 1 - at % 3 / 2} for at, name in enumerate(tested)
    ]
    zoo.submit("run", write_rows(Path("theirs.csv"), theirs), "theirs")
    assert_counts_agree(explore("run"))
    zoo.remove("run", "ridge")
    assert "ridge" not in explore("run").texts("[name=row] option")
    zoo.leaderboard("run", threshold=0.7, score_by="patient")
    assert_counts_agree(explorer := explore("run"))
    assert explorer.text("#counted").startswith("Counts are of 12 patients, made of 24 test images.")
    assert not explorer.broken_pictures()
    _, second = explorer.exported()[0]["id"].split("|")
    explorer.page.click(".card")
    explorer.page.locator(".member").last.click()
    assert explorer.text("#case-id") == second


@pytest.mark.parametrize(("multilabel", "score_by"), [(False, "sample"), (True, "who")])
def test_rows_with_only_decisions_or_only_heat_maps(explore, multilabel, score_by):
    truth = make_truth(multilabel=multilabel)
    roles = make_roles(truth, folds=3)
    rows = [make_row(name, truth, roles, outputs=(name,)) for name in ("decisions", "heatmaps")]
    failed = replace(rows[0], name="failed", status="failed", trials=())
    results = score_run(Run(truth, roles, (*rows, failed), BoardOptions(score_by=score_by)))
    write_explorer(results, Path("run/private"))
    assert_counts_agree(explorer := explore("run"), json.loads(results.to_json()))
    assert "only decisions" in explorer.choose(row="decisions").text("#row-note")
    assert not explorer.page.is_visible("#slider")
    assert "only heat maps" in explorer.choose(row="heatmaps").text("#row-note")
    explorer.page.click(".card")
    assert explorer.texts("dialog figcaption") == ["heatmaps"]
    assert not explorer.broken_pictures()
