from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk

from tests.report.made_up import make_roles, make_row, make_run, make_truth
from zoo.contract.examples import UNKNOWN
from zoo.contract.regions import resample
from zoo.harness.records import BoardOptions, External, Row, Run
from zoo.report.results import score_run
from zoo.report.row_scores import RowScorer
from zoo.scoring import Estimate

WITH_MAPS = ("scores", "decisions", "heatmaps")


def one_row(truth, folds=1, **fields):
    roles = make_roles(truth, folds)
    return Run(truth, roles, (make_row("net", truth, roles, **fields),))


def with_prediction(run, part, **changes):
    (row,) = run.rows
    (trial,) = row.trials
    old = getattr(trial, part)
    new = replace(old, prediction=replace(old.prediction, **changes))
    return replace(run, rows=(replace(row, trials=(replace(trial, **{part: new}),)),))


def test_ranks_ties_and_controls():
    skills = {"control-border": 1.0, "weak": 0.8, "good": 2.5, "also good": 2.5}
    results = score_run(make_run(make_truth(samples=600), skills, findings=("From the audit.",)))
    assert [(row.rank, row.tied_with_best, row.beats_controls) for row in results.rows] == [
        (1, True, True),
        (2, True, True),
        (3, False, False),
        (None, None, None),
    ]
    assert results.leader == results.rows[0].name
    assert "border" in results.findings[0]
    assert results.findings[1] == "From the audit."


def test_a_control_never_leads():
    results = score_run(make_run(skills={"control-border": 3.0, "net": 0.5}))
    assert (results.leader, results["net"].tied_with_best, results["net"].beats_controls) == (
        "net",
        True,
        False,
    )


def test_the_order_of_the_rows_changes_nothing():
    run = make_run(seeds=2)
    assert score_run(run).to_json() == score_run(replace(run, rows=run.rows[::-1])).to_json()


def test_areas_are_averaged_over_folds_and_seeds():
    run = one_row(make_truth(), folds=5, seeds=2)
    parts = [trial.test for trial in run.rows[0].trials]
    areas = [sk.roc_auc_score(run.truth.labels[part.indices], part.prediction.scores) for part in parts]
    by_fold, expected = (np.reshape(areas, (5, 2)).mean(axis=axis) for axis in (1, 0))
    row = score_run(run)["net"]
    assert row.metrics["auroc"].value == pytest.approx(np.mean(expected), abs=1e-9)
    assert row.draws["auroc"].seeds == pytest.approx(expected)
    assert [row.per_fold[fold]["auroc"].value for fold in range(1, 6)] == pytest.approx(by_fold)


def test_each_kind_of_output_gets_the_metrics_that_it_allows():
    truth = make_truth()
    roles = make_roles(truth)
    rows = (
        Row("broken", "broken", "failed", "It diverged."),
        make_row("map", truth, roles, outputs=("heatmaps",)),
        make_row("vote", truth, roles, outputs=("decisions",)),
        make_row("margin", truth, roles, probabilities=False),
        make_row("theirs", truth, roles, submitted=True, outputs=WITH_MAPS),
    )
    results = score_run(Run(truth, roles, rows))
    names = ("accuracy", "auroc", "ece", "sensitivity_at_90")
    assert {row.name: [row.metrics[name].value is not None for name in names] for row in results.rows} == {
        "broken": [False, False, False, False],
        "map": [False, False, False, False],
        "vote": [True, False, False, False],
        "margin": [True, True, False, True],
        "theirs": [True, True, True, False],
    }
    assert results["map"].localisation["f1"].value > 0
    assert results["theirs"].localisation["f1"] == Estimate()
    assert (results["vote"].rank, results["vote"].localisation) == (None, None)
    assert not results.complete
    assert score_run(Run(truth, roles, (Row("mvc", "mvc", "skipped"),))).complete


def test_operating_points_take_their_thresholds_from_validation_data():
    run = one_row(make_truth(("Normal", "Sick"), 500))
    trial, sick = run.rows[0].trials[0], run.truth.labels[:, 1] == 1
    healthy_scores = trial.val.prediction.scores[~sick[trial.val.indices], 1]
    called = trial.test.prediction.scores[:, 1] > np.quantile(healthy_scores, 0.9, method="inverted_cdf")
    metrics, truth = score_run(run)["net"].metrics, sick[trial.test.indices]
    assert metrics["sensitivity_at_90"].value == pytest.approx(called[truth].mean())
    assert metrics["specificity_at_90"].value == pytest.approx(1 - called[~truth].mean())


def test_changing_the_test_labels_and_regions_changes_no_threshold(monkeypatch):
    def thresholds_of(run):
        seen = []

        def decide(scores, thresholds):
            seen.append(np.ravel(thresholds).tolist())
            return scores >= thresholds

        monkeypatch.setattr("zoo.report.pooling.decide", decide)
        monkeypatch.setattr("zoo.report.map_scores.decide", decide)
        score_run(run)
        return seen

    def scrambled(role):
        order, part = np.arange(300), np.flatnonzero(run.roles[0] == role)
        order[part] = part[::-1]
        truth = replace(run.truth, labels=run.truth.labels[order], regions=run.truth.regions.take(order))
        return replace(run, truth=truth)

    run = one_row(make_truth(), outputs=WITH_MAPS)
    before = thresholds_of(run)
    assert len(before) == 3
    assert thresholds_of(scrambled("test")) == before
    assert all(new != old for new, old in zip(thresholds_of(scrambled("val")), before, strict=True))


def test_localisation_is_over_annotated_test_images_on_the_common_grid():
    truth = make_truth()
    truth = replace(truth, regions=replace(truth.regions, annotated=np.arange(300) % 3 > 0))
    run = one_row(truth, outputs=WITH_MAPS)
    test = run.rows[0].trials[0].test
    probabilities = 1 / (1 + np.exp(-test.prediction.heatmaps))
    run = with_prediction(run, "test", heatmaps=probabilities, heatmap_probabilities=True)
    row = score_run(replace(run, options=BoardOptions(grid=8)))["net"]

    annotated = truth.regions.annotated[test.indices]
    patches, maps = truth.regions.take(test.indices).patches(8), resample(probabilities, 8)
    covid = annotated & (truth.labels[test.indices, 0] == 1)
    assert list(row.localisation_per_class) == ["COVID"]
    for images, metrics in ((annotated, row.localisation), (covid, row.localisation_per_class["COVID"])):
        # Given float32 scores, scikit-learn would sum in float32.
        lesion, scores = patches[images].ravel(), maps[images].ravel().astype(float)
        assert metrics["aupr"].value == pytest.approx(sk.average_precision_score(lesion, scores), abs=1e-9)
        assert metrics["f1"].value == pytest.approx(sk.f1_score(lesion, scores >= 0.5), abs=1e-9)


def test_the_drop_is_over_shared_classes_and_a_wrong_class_is_still_wrong():
    other = make_truth(name="other", samples=200, seed=1)
    external = External(other, ("COVID", "Normal"))
    run = make_run(skills={"net": 2.0}, folds=2, externals=(external,))

    def recall(truth, parts):
        labels = np.concatenate([truth.labels[part.indices] for part in parts]).argmax(axis=1)
        called = np.concatenate([part.prediction.decisions for part in parts]).argmax(axis=1)
        return sk.recall_score(labels, called, labels=[0, 2], average="macro")

    trials = run.rows[0].trials
    here = recall(run.truth, [trial.test for trial in trials])
    there = np.mean([recall(other, [trial.external["other"]]) for trial in trials])
    scores = score_run(run)["net"].external["other"]
    assert scores.metrics["balanced_accuracy"].value == pytest.approx(there)
    assert scores.drop["balanced_accuracy"].value == pytest.approx(here - there)
    assert scores.drop["balanced_accuracy"].low > 0


def test_an_external_set_of_one_class_has_a_recall_and_no_auroc():
    other = make_truth(name="other", samples=40)
    other = replace(other, labels=np.tile(np.int8([1, 0, 0]), (40, 1)))
    scores = score_run(make_run(externals=(External(other, ("COVID",)),)))["strong"].external["other"]
    assert scores.metrics["auroc"] == scores.drop["auroc"] == Estimate()
    assert scores.metrics["balanced_accuracy"].value == scores.metrics["accuracy"].value > 0.5


def test_subgroups_are_scored_apart():
    run = replace(one_row(make_truth(samples=900)), options=BoardOptions(by=("SEX",)))
    test = run.rows[0].trials[0].test
    women = run.truth.columns["sex"][test.indices] == "F"
    expected = sk.roc_auc_score(run.truth.labels[test.indices][women], test.prediction.scores[women])
    assert score_run(run)["net"].subgroups["sex"]["F"]["auroc"].value == pytest.approx(expected)


def test_against_gives_each_other_rows_difference():
    results = score_run(make_run(options=BoardOptions(against="weak"), seeds=3))
    gap = results["strong"].metrics["auroc"].value - results["weak"].metrics["auroc"].value
    assert results["strong"].against.estimate.value == pytest.approx(gap)
    assert results["strong"].against.p_holm < 0.01 < results["control-border"].against.p_holm
    assert results["weak"].against is None


def test_a_class_that_is_absent_or_never_known_is_undefined():
    truth = make_truth(("A", "B", "C"), multilabel=True)
    truth.labels[:, 1], truth.labels[:, 2] = 0, UNKNOWN
    row = score_run(one_row(truth))["net"]
    assert row.per_class["B"]["auroc"] == row.per_class["B"]["recall"] == Estimate()
    assert set(row.per_class["C"].values()) == {Estimate()}
    assert row.metrics["auroc"] == row.per_class["A"]["auroc"]


def test_the_cache_scores_each_row_once_and_notices_other_options(monkeypatch):
    scored, score = [], RowScorer._score
    monkeypatch.setattr(RowScorer, "_score", lambda self, row: scored.append(1) or score(self, row))
    run, cache = make_run(), {}
    for count in (1, 2, 3):
        rows = tuple(replace(row, trials=(*row.trials,)) for row in run.rows[:count])
        results = score_run(replace(run, rows=rows), cache)
    assert len(scored) == 3
    assert results.to_json() == score_run(run).to_json()
    assert score_run(replace(run, options=BoardOptions(by=("sex",))), cache)["weak"].subgroups
