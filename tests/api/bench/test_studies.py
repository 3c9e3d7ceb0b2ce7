"""Tuning, other hospitals, subgroups and a named reference."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import zoo
from tests.api.bench.builders import (
    MARKER,
    board,
    contents,
    public_files_with,
    read_rows,
    statuses,
    write_data,
    write_rows,
)
from tests.api.bench.toys import Ridge


def test_each_fold_tunes_with_the_first_seed_and_only_the_winner_gets_the_rest(bench, fits):
    data = write_data("data", patients=240)
    results = bench(
        data, ["ridge", "stiff"], tune={"noise": [1000, 0], "fault": ["", "nan"]}, folds=2, seeds=2
    )
    trained = [(fit["seed"], fit["noise"], fit["fault"]) for fit in fits()]
    assert len(trained) == 20 and [each for each in trained if each[0]] == [(1, 0, "")] * 4
    for name in ("ridge", "stiff"):
        assert [trial.tuned for trial in results[name].record.trials] == [{"noise": 0, "fault": ""}] * 4
    assert "noise=0" in board(results)
    assert "| 4<br><sub>4 failed in all</sub> |" in board(results)  # Two points in each of two folds.


@pytest.mark.parametrize("multilabel", [False, True])
def test_test_labels_change_no_choice_model_or_threshold(bench, multilabel):
    classes = ("a", "b", "a|b") if multilabel else ("a", "b", "c")
    data = write_data("data", classes, patients=27, split=True)
    grid = {"penalty": [0.01, 1, 100], "noise": [0, 0.05]}
    first = bench(data, "ridge", out="first", tune=grid)["ridge"]
    turned = dict(zip(classes, (*classes[1:], classes[0]), strict=True))
    rows = [
        row | {"label": turned[row["label"]]} if row["split"] == "test" else row for row in read_rows(data)
    ]
    second = bench(write_rows(data, rows), "ridge", out="second", tune=grid)["ridge"]
    assert first.metrics["auroc"] != second.metrics["auroc"]
    assert first.record.trials[0].tuned == second.record.trials[0].tuned
    for file in ("model.json", "state/matrix.npy"):
        assert Path("first/models/ridge", file).read_bytes() == Path("second/models/ridge", file).read_bytes()


def test_test_labels_change_no_checkpoint_of_a_network(bench):
    def build(outputs):
        from torch import nn

        return nn.Sequential(nn.Flatten(), nn.Linear(3 * 64, outputs))

    spec = zoo.MethodSpec("linear", network=build, settings={"size": 8, "epochs": 5, "lr": 0.05})
    data = write_data("data", split=True)
    bench(data, spec, out="first")
    other = {"covid": "normal", "normal": "covid"}
    rows = [
        row | {"label": other[row["label"]]} if row["split"] == "test" else row for row in read_rows(data)
    ]
    bench(write_rows(data, rows), spec, out="second")
    first, second = (list(contents(f"{out}/models/linear/state").values()) for out in ("first", "second"))
    assert first and first == second


def test_external_data_on_a_finished_run_trains_nothing_and_loses_its_copies(bench, fits):
    data = write_data("data", ("covid", "normal", "tb"))
    bench(data, ["ridge", "stiff"])
    splits = read_rows("run/private/splits.csv")
    assert len(fits()) == 2
    abroad = read_rows(write_data("abroad", ("COVID", "Normal", "flu"), patients=12, seed=1))
    seen = [row["id"] for row in splits if row["role"] == "train" and row["label"] == "covid"]
    for ours, theirs in zip(seen[:2], abroad, strict=False):
        shutil.copy(Path("data", ours), Path("abroad", theirs["path"]))

    results = bench(data, ["ridge", "stiff"], external="abroad")
    assert fits() == [] and read_rows("run/private/splits.csv") == splits
    for row in results.rows:
        assert len(row.record.trials[0].external["abroad"].indices) == 24 - 8 - 2
    page = board(results)
    assert all(words in page for words in ("left out: 2 of 24", "only here: flu", "only in training: tb"))
    assert board(zoo.leaderboard("run")) == page


def test_external_classes_are_mapped_in_a_suite(data, bench):
    write_data("abroad", ("sick", "well"), patients=6, seed=1)
    with pytest.raises(zoo.InputError, match="shares no class"):
        bench(data, "ridge", external="abroad")
    Path("s.toml").write_text('[[external]]\npath = "abroad"\nrename = { sick = "covid", well = "normal" }\n')
    assert bench(data, "ridge", suite="s.toml").run.externals[0].shared == ("covid", "normal")


def test_subgroups_and_a_reference(bench):
    data = write_data("data", patients=30)
    results = bench(
        data, ["ridge", "stiff"], folds=2, by=["Sex", "width"], against="stiff", set={"stiff.noise": 9}
    )
    assert statuses(results) == {"ridge": "ok", "stiff": "ok"}
    assert set(results["ridge"].subgroups["sex"]) == {"F", "M"}
    gap = results["ridge"].metrics["auroc"].value - results["stiff"].metrics["auroc"].value
    assert results["ridge"].against.estimate.value == pytest.approx(gap) and "Holm" in board(results)


def test_progress_tells_grid_points_apart_and_predicting_from_training(data, command):
    words = "bench", data, "-m", "ridge", "--tune", "penalty=1,2"
    said = command(*words)[2]
    assert all(f"ridge, penalty={value}: done; training" in said for value in (1.0, 2.0))
    said = command(*words, "--external", write_data("abroad", patients=6, seed=1))[2]
    assert said.count("only had to predict") == 1 and "training took" not in said


def test_the_board_names_the_metric_that_tuning_chose_by(data, bench):
    bench(data, "ridge", tune={"noise": [0, 1]}, rank_by="aupr")
    assert "| noise=0.0 | AU-PR | 2 |" in board(zoo.leaderboard("run", rank_by="f1"))


def test_a_method_without_scores_is_tuned_by_its_decisions(bench):
    class Voter(Ridge):
        def predict(self, inputs):
            return zoo.Prediction(decisions=np.eye(2, dtype=bool)[super().predict(inputs).scores.argmax(1)])

    spec = zoo.MethodSpec("voter", method=Voter, outputs=("decisions",))
    row = bench(write_data("data", patients=80), spec, tune={"noise": [1000, 0]})["voter"].record
    assert (row.trials[0].tuned, row.tuned_by) == ({"noise": 0}, "balanced_accuracy")


def test_rows_that_never_saw_the_external_data_are_named(data, bench):
    bench(data, ["ridge", "stiff"])
    abroad = write_data("abroad", patients=6, seed=1)
    assert "Not run on it: stiff." in board(bench(data, "ridge", external=abroad))


def test_a_minus_sign_tells_external_classes_apart(bench):
    abroad = write_data("abroad", ("0", "1"), patients=6, seed=1)
    results = bench(write_data("data", ("-1", "1")), "ridge", external=abroad)
    assert results.complete and results.run.externals[0].shared == ("1",)


def test_external_data_with_nothing_to_score_leaves_a_finished_board_alone(data, bench):
    page = board(bench(data, "ridge"))
    with pytest.raises(zoo.InputError, match="can be scored"):
        bench(data, "ridge", external=write_data("abroad", ("covid|normal", "flu"), patients=6, seed=1))
    assert board(zoo.leaderboard("run")) == page


def test_a_subgroup_column_goes_by_its_header(data, bench):
    write_rows(data, [row | {"Scanner Type": row["sex"]} for row in read_rows(data)])
    assert list(bench(data, "ridge", by="Scanner Type").subgroups) == ["scanner_type"]


def test_a_column_of_ids_names_no_one_when_only_some_patients_are_known(data, bench):
    rows = [
        row | {"patient": row["patient"] * (number < 2), "case_id": f"{MARKER}{number // 12}"}
        for number, row in enumerate(read_rows(data))
    ]
    results = bench(write_rows(data, rows), "ridge", folds=2, by="case_id")
    assert list(results["ridge"].subgroups["case_id"]) == ["(small groups)"]
    assert public_files_with(MARKER, results.folder) == []
