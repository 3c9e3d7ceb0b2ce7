"""Boards on the data that hospitals have: rare disease, folds, sites and small sets."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics as sk

from tests.report.made_up import make_roles, make_row, make_run, make_truth
from tests.report.test_board import page, printed
from zoo.contract.examples import Prediction
from zoo.contract.observer import Epoch
from zoo.harness.records import BoardOptions, External, Row, Run, SplitPredictions, Swaps, TrialResult
from zoo.report.results import score_run


def two_classes(ill, groups=None, names=("COVID", "Normal")):
    truth = make_truth(names, len(ill))
    groups = np.arange(len(ill)) if groups is None else groups
    return replace(truth, labels=np.c_[ill, ~ill].astype(np.int8), groups=groups)


def part(indices, risks, cut=0.5):
    return SplitPredictions(
        indices, Prediction(np.c_[risks, 1 - risks], True, np.c_[risks >= cut, risks < cut])
    )


def row_of(name, roles, risks, offsets=(0,) * 5, cut=0.5, away=None, **fields):
    """A row whose model in each fold gives these risks, with the fold's offset added to their logits."""
    trials = []
    for fold, (role, offset) in enumerate(zip(roles, offsets, strict=False), 1):
        test, shifted = np.flatnonzero(role == "test"), expit(logit(risks) + offset)
        external = {} if away is None else {"away": part(np.arange(len(away)), expit(logit(away) + offset))}
        trials.append(TrialResult(fold, 0, part(test, shifted[test], cut), None, external))
    return Row(name, name, "ok", trials=tuple(trials), control=name.startswith("control-"), **fields)


def test_a_method_that_is_better_in_every_fold_leads_whatever_the_folds_offsets():
    random = np.random.default_rng(0)
    ill = random.random(3000) < 0.3
    truth, other = two_classes(ill), replace(two_classes(ill), name="away")
    roles, noise = make_roles(truth, 5), random.normal(size=3000)
    better, worse = expit(1.84 * ill + noise), expit(1.71 * ill + noise)
    seen = []
    for spread in (0, 1.5, 5):
        rows = (
            row_of("A", roles, better, spread * random.normal(size=5), away=better),
            row_of("B", roles, worse),
        )
        results = score_run(Run(truth, roles, rows, externals=(External(other, truth.classes),)))
        assert (results.leader, results["B"].tied_with_best) == ("A", False)
        assert results["A"].external["away"].drop["auroc"].value == pytest.approx(0, abs=0.002)
        seen.append(vars(results["A"].metrics["auroc"]))
    assert seen[1:] == [pytest.approx(seen[0])] * 2


def test_a_site_of_one_class_is_left_out_of_the_areas_and_has_no_balanced_accuracy(tmp_path):
    random = np.random.default_rng(0)
    site = np.arange(300) // 100
    ill = (random.random(300) < 0.4) & (site > 0)
    truth = replace(two_classes(ill), columns={"site": site.astype(str)})
    roles, risks = np.where(site == np.arange(3)[:, None], "test", "train"), expit(random.normal(ill))
    run = Run(truth, roles, (row_of("net", roles, risks),), BoardOptions(by=("site",)))
    results = score_run(run)
    row, areas = results["net"], [sk.roc_auc_score(ill[site == at], risks[site == at]) for at in (1, 2)]
    assert row.metrics["auroc"].value == pytest.approx(np.mean(areas))
    assert "In 1 of the 3 folds" in results.findings[0]
    for metrics in (row.per_fold[1], row.subgroups["site"]["0"]):
        assert metrics["auroc"].value is metrics["balanced_accuracy"].value is None
        assert metrics["specificity"].value == pytest.approx((risks[:100] < 0.5).mean())
    assert row.subgroups_per_class["site"]["1"]["COVID"]["recall"].value == pytest.approx(
        (risks >= 0.5)[ill & (site == 1)].mean()
    )
    assert f"| COVID | 0 | {ill[100:200].sum()} | {ill[200:].sum()} |" in page(run, tmp_path)


@pytest.fixture(scope="module")
def rare():
    random = np.random.default_rng(0)
    ill = random.random(4000) < 0.02
    roles, risks = np.full((1, 4000), "test"), expit(1.47 * random.normal(1.47 * ill) - 1.08 + logit(0.02))
    rows = (
        row_of("cut", roles, risks, cut=0.02),
        row_of("argmax", roles, risks / 2),
        row_of("coin", roles, random.random(4000)),
    )
    trial = replace(rows[0].trials[0], threshold=0.02, threshold_rule="the training prevalence")
    return ill, risks, Run(two_classes(ill), roles, (replace(rows[0], trials=(trial,)), *rows[1:]))


def test_a_rare_disease_gets_the_positive_classes_scores_and_its_threshold_is_stated(rare, tmp_path):
    ill, risks, run = rare
    results, text = score_run(run), page(run, tmp_path)
    assert results["cut"].metrics["aupr"].value == pytest.approx(sk.average_precision_score(ill, risks))
    assert results["coin"].metrics["aupr"].value < 0.05
    assert results.findings[0].startswith("Some rows find under 5% of a class: argmax (COVID).")
    assert "| AU-ROC | AU-PR | Sensitivity | Specificity | PPV | NPV |" in text
    assert "| Macro F1 | Macro Jaccard | Threshold |" in text
    assert "Threshold: the training prevalence." in text
    assert "or by the higher score: argmax, coin." in text


@pytest.mark.parametrize(("name", "metric"), [("coin", "auroc"), ("coin", "aupr"), ("argmax", "accuracy")])
def test_a_row_at_chance_is_never_bold(rare, tmp_path, name, metric):
    run = rare[2]
    run = replace(run, rows=tuple(row for row in run.rows if row.name == name), options=BoardOptions(metric))
    text = page(run, tmp_path)
    assert "leader; not above chance" in text
    assert "**" not in text and "1*" not in printed(score_run(run))


def test_a_guessed_positive_class_is_said_to_be_guessed(tmp_path):
    truth = two_classes(np.arange(300) % 3 == 0, names=("viral", "bacterial"))
    assert "taken to be the rarer, viral;" in page(make_run(truth), tmp_path)


def test_the_verdict_on_controls_does_not_depend_on_other_rows():
    few = make_run(skills={"net": 1.5, "control-border": 1.0}, seeds=2)
    many = make_run(skills={"net": 1.5, "control-border": 1.0, **dict.fromkeys("abcdefghijk", 0.2)}, seeds=2)
    alone, crowded = (score_run(run) for run in (few, many))
    assert alone["net"].gap_to_control == crowded["net"].gap_to_control
    gap = alone["net"].metrics["auroc"].value - alone["control-border"].metrics["auroc"].value
    assert alone["net"].gap_to_control.low < alone["net"].gap_to_control.value == pytest.approx(gap)


@pytest.mark.parametrize(("patients", "ill", "findings"), [(15, 6, 1), (4, 2, 0)])
def test_a_perfect_shortcut_on_a_small_set_gets_its_finding(patients, ill, findings):
    groups = np.arange(3 * patients) // 3
    truth, roles = two_classes(groups < ill, groups), np.full((1, len(groups)), "test")
    rows = (
        row_of("control-border", roles, 0.1 + 0.8 * (groups < ill)),
        row_of("control-majority", roles, np.full(len(groups), 0.4)),
    )
    results = score_run(Run(truth, roles, rows))
    assert results["control-border"].metrics["auroc"].low < 0.55
    assert len(results.findings) == findings
    assert all("AU-ROC 1.000 (chance is 0.5) and 100.0% accuracy" in each for each in results.findings)


def test_only_controls_surely_far_above_chance_are_findings():
    skills = {"control-border": 1.5, "control-metadata": 0.3, "control-nearest": 1.0}
    (finding,) = score_run(make_run(make_truth(samples=600), skills)).findings
    assert finding.startswith("The image border alone")


@pytest.mark.parametrize("unit", ["patient", "Study"])
def test_a_study_or_patient_is_scored_as_one(unit, tmp_path):
    groups = np.array([0, 0, 1, 1, 2, 2, 2, 3])
    truth = replace(two_classes(groups < 2, groups), columns={"study": np.array([*"aaaabbb", ""])})
    roles, risks = np.full((1, 8), "test"), np.array([0.9, 0.2, 0.3, 0.1, 0.7, 0.1, 0.1, 0.1])
    run = Run(truth, roles, (row_of("net", roles, risks),), BoardOptions(score_by=unit, by=("study",)))
    metrics = score_run(run)["net"].metrics
    # The means are 0.55 and 0.2 against 0.3 and 0.1, and only the first has half of its images called.
    assert [metrics[name].value for name in ("auroc", "sensitivity", "specificity")] == [0.75, 0.5, 1]
    assert f"Each {unit} is scored as one (4 in all)" in page(run, tmp_path)


@pytest.mark.parametrize("multilabel", [False, True])
def test_scoring_by_patient_reaches_folds_and_external_sets(multilabel):
    away = External(make_truth(multilabel=multilabel, name="away", seed=1), ("COVID", "Normal"))
    run = make_run(make_truth(multilabel=multilabel), folds=5, externals=(away,))
    results = score_run(replace(run, options=BoardOptions(score_by="patient")))
    assert len(results.labels.values) == 150
    if not multilabel:  # A mean of two images has less noise than one.
        before, after = (
            each["strong"].external["away"].metrics["auroc"] for each in (score_run(run), results)
        )
        assert after.value > before.value


def test_maps_that_only_classify_do_no_better_than_position(tmp_path):
    truth = make_truth(samples=1500)
    roles = make_roles(truth)
    sharp = make_row(
        "sharp", truth, roles, 3, outputs=("scores", "decisions", "heatmaps"), trains_on_regions=True
    )
    (trial,) = sharp.trials
    prediction, usual = (
        trial.test.prediction,
        truth.regions.take(np.flatnonzero(roles[0] == "train")).patches(14).mean(axis=0),
    )
    blind = replace(prediction, heatmaps=prediction.scores[:, 0, None, None] * usual)
    blind = Row(
        "blind", "blind", "ok", trials=(replace(trial, test=replace(trial.test, prediction=blind), val=None),)
    )
    run = Run(truth, roles, (sharp, blind), BoardOptions(against="blind"))
    results = score_run(run)
    assert (results["sharp"].beats_position, results["blind"].beats_position) == (True, False)
    assert results["blind"].gap_to_position.value == pytest.approx(0, abs=1e-3)
    assert results["blind"].gap_to_best_map.low > 0 and results["sharp"].localisation_against.p_holm < 0.01
    assert results.findings[0].startswith("The heat maps of blind are not clearly better")
    assert "| sharp<br><sub>trained on regions</sub> |" in page(run, tmp_path)


def test_the_board_says_how_rows_differ_beyond_their_scores(tmp_path):
    truth = make_truth()
    roles = make_roles(truth)
    base = make_row("base", truth, roles, settings={"size": 96, "lr": 0.1, "probe": True, "weights": "/a/b"})
    ours = make_row(
        "ours",
        truth,
        roles,
        settings={"size": 96, "lr": 0.5, "gain": 8, "weights": "/c"},
        attempts=3,
        failed_points=2,
        other_code="torch 2.9",
    )
    history = tuple(Epoch("train", n, 1, 1, 0.8, 1, chosen=n == 0) for n in range(3))
    ours = replace(ours, trials=(replace(ours.trials[0], history=history, versions={"torch": "2.9"}),))
    text = page(Run(truth, roles, (base, ours), BoardOptions(against="base")), tmp_path)
    assert "| ours | lr=0.5 (0.1); its own: gain=8; it has no probe |" in text
    assert "other code; attempt 3</sub>" in text and "newest row (torch 2.9): ours." in text
    assert "| 0 of 2 |" in text and "Run with torch 2.9." in text
    rows = {row["name"]: row for row in json.loads((tmp_path / "results.json").read_text("utf-8"))["rows"]}
    assert [rows["ours"][key] for key in ("failed_points", "chosen_epochs", "attempts")] == [2, [0], 3]


def test_a_received_models_folds_are_pooled(tmp_path):
    random = np.random.default_rng(0)
    truth = two_classes(ill := random.random(100) < 0.4)
    roles, risks = make_roles(truth, 5), expit(random.normal(ill))
    run = Run(truth, roles, (row_of("theirs", roles, risks, pretrained=True),))
    assert score_run(run)["theirs"].metrics["auroc"].value == pytest.approx(sk.roc_auc_score(ill, risks))
    assert "<sub>received" in page(run, tmp_path)


def test_controls_that_can_see_disease_are_never_the_best_control():
    results = score_run(make_run(skills={"net": 1.5, "control-outside": 3.0, "control-border": 0.1}))
    assert (results.best_control, results["net"].beats_controls, results.findings) == (
        "control-border",
        True,
        (),
    )


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_swap_test_by_hand(multilabel, tmp_path):
    # Of 40 swaps across classes the first 4 name the lungs' class, and of 10 within a class the first 9.
    ill = np.arange(100) % 2 == 0
    truth, roles = replace(two_classes(ill), multilabel=multilabel), np.full((1, 100), "test")
    at = np.arange(50)
    said = ill[at] == ((at < 4) | ((at >= 40) & (at < 49)))
    masks = np.zeros((50, 56, 56), bool)
    masks[:, :28, :28] = True
    label = np.full(50, 0 if multilabel else -1)
    swaps = Swaps(at, at + np.where(at < 40, 1, 2), label, masks, part(at, said * 1.0).prediction)
    row = row_of("net", roles, 0.1 + 0.8 * ill)
    (trial,) = row.trials
    mapped = replace(trial.test.prediction, heatmaps=np.tile([[3.0, 1], [1, 0]], (100, 1, 1)))
    row = replace(row, trials=(replace(trial, swaps=swaps, test=replace(trial.test, prediction=mapped)),))
    run = Run(truth, roles, (row,), BoardOptions("follows_lungs", by=("sex",)))
    results, names = score_run(run), ("follows_lungs", "follows_chest", "swap_accuracy", "heat_in_lungs")
    assert [results["net"].metrics[name].value for name in names] == pytest.approx([0.1, 0.9, 0.9, 0.6])
    assert results["net"].metrics["unswapped_accuracy"].value == 1
    assert "than the lungs': net." in results.findings[0]
    assert "An even map would get 25%" in page(run, tmp_path)
