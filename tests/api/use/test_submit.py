import json
import re

import pytest

import zoo
from tests.api.use.trained import stored, train
from zoo.api import publish
from zoo.data.phantoms import write_phantoms
from zoo.storage.csv_text import read_csv, write_csv

ODD = "=<script>|../é"


@pytest.fixture(scope="module", autouse=True)
def no_plots():
    """They take most of a submission's time."""
    write_board = publish.write_board
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(publish, "write_board", lambda *given, **_: write_board(*given, plots=False))
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory, no_plots):
    return train(tmp_path_factory.mktemp("submit"), ["means"])


def only_test(run, *dropped):
    rows = [row for row in stored(run, "means") if row["role"] == "test"]
    return [{key: row[key] for key in row if key not in ("role", *dropped)} for row in rows]


def of_the_table(row):
    """Without the swap test's metrics, which need the model itself."""
    return {name: each for name, each in row.metrics.items() if not re.search("follows|swap", name)}


def submit(run, rows, name="theirs"):
    write_csv(file := run.parent / "theirs.csv", list(rows[0]), [row.values() for row in rows])
    return zoo.submit(run, file, name)


def test_it_is_scored_as_a_trained_row_is_and_marked(run):
    results = submit(run, stored(run, "means")[::-1], ODD)
    assert of_the_table(results[ODD]) == of_the_table(results["means"])
    rows = {row["name"]: row for row in json.loads((run / "results.json").read_text("utf-8"))["rows"]}
    assert rows[ODD]["submitted"] and not rows["means"]["submitted"]
    assert "<script>" not in (run / "leaderboard.md").read_text("utf-8")
    assert [path.name for path in (run / "models").iterdir()] == ["means"]


def test_a_table_as_a_spreadsheet_saves_it(run, tmp_path):
    rows = only_test(run, "predicted")
    columns = [key for key in rows[0] if key != "id"][::-1]
    lines = ["My predictions", "", ";".join(["ID", *map(str.upper, columns)])]
    for row in rows:
        lines.append(
            ";".join([row["id"].replace("/", "\\"), *(row[key].replace(".", ",") for key in columns)])
        )
    (tmp_path / "t.csv").write_text("\r\n".join(lines) + "\r\n;;;\r\n", "utf-8-sig")
    results = zoo.submit(run, tmp_path / "t.csv", "excel")
    for metric in ("auroc", "accuracy", "f1"):
        assert results["excel"].metrics[metric] == results["means"].metrics[metric]


def test_the_split_file_may_be_filled_in_and_a_submission_replaced(run):
    submit(run, only_test(run))
    rows = [row | {"predicted": row["label"].upper()} for row in read_csv(run / "private/splits.csv")]
    metrics = submit(run, rows)["theirs"].metrics
    assert (metrics["accuracy"].value, metrics["auroc"].value) == (1, None)


def id_of(run, role):
    return next(row["id"] for row in read_csv(run / "private/splits.csv") if row["role"] == role)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda rows, run: rows[1:], "lacks 1 test sample"),
        (lambda rows, run: [*rows, rows[0]], "given twice"),
        (lambda rows, run: [*rows, rows[0] | {"id": "other.png"}], "not in this run"),
        (lambda rows, run: [*rows, rows[0] | {"id": id_of(run, "train")}], "another split"),
        (lambda rows, run: [*rows, rows[0] | {"id": id_of(run, "val")}], "all validation samples, or none"),
        (lambda rows, run: [row | {"role": "val"} for row in rows], "is 'test' in this run"),
        (lambda rows, run: [row | {"fold": 0} for row in rows], "counted from 1"),
        (lambda rows, run: [rows[0] | {"p:mass": "nan"}, *rows[1:]], "row 2.*not a finite number"),
        (lambda rows, run: [row | {"p:mass": ""} for row in rows], "lacks:\n  p:mass"),
        (lambda rows, run: [row | {"p:covid": 0} for row in rows], "no class of this run"),
        (lambda rows, run: [row | {"predicted": "mas"} for row in rows], "Did you mean 'mass'"),
        (lambda rows, run: [{"id": row["id"], "score": 1} for row in rows], "no predictions"),
    ],
)
def test_a_faulty_table_is_refused_and_nothing_stored(run, edit, words):
    before = set(run.rglob("*"))
    with pytest.raises(zoo.InputError, match=words):
        submit(run, edit(only_test(run), run), "faulty")
    assert set(run.rglob("*")) == before


def test_a_trained_row_is_never_replaced(run):
    with pytest.raises(zoo.InputError, match="was trained"):
        submit(run, only_test(run), "means")


def test_out_of_fold_probabilities_of_one_class_of_two(tmp_path):
    data = write_phantoms(tmp_path / "data", patients=24, size=48)
    run = train(tmp_path, ["means"], data=data, folds=3, classes=["normal", "mass"])
    labels = {row["id"]: row["label"] for row in read_csv(run / "private/splits.csv")}
    rows = [{"id": name, "p:mass": "90%" if label == "mass" else "20%"} for name, label in labels.items()]
    row = submit(run, rows)["theirs"]
    assert (len(row.record.trials), row.metrics["auroc"].value, row.metrics["accuracy"].value) == (3, 1, 1)


def test_multi_label_thresholds_come_from_validation_or_are_a_half(tmp_path):
    run = train(tmp_path, ["means"], multilabel=True)
    rows = [{key: row[key] for key in row if key != "predicted"} for row in stored(run, "means")]
    results = submit(run, rows)
    assert of_the_table(results["theirs"]) == of_the_table(results["means"])

    (trial,) = submit(run, only_test(run, "predicted"))["theirs"].record.trials
    assert (trial.test.prediction.decisions == (trial.test.prediction.scores >= 0.5)).all()
    assert "0.5" in trial.notes[0]

    named = [row | {"predicted": row["predicted"] or "No Finding"} for row in only_test(run)]
    assert submit(run, named)["theirs"].metrics["f1"] == results["means"].metrics["f1"]
    with pytest.raises(zoo.InputError, match="not probabilities"):
        submit(run, [row | {"p:mass": -3} for row in only_test(run, "predicted")])


def test_a_comma_that_may_mark_thousands_is_refused(run):
    rows = only_test(run, "predicted")
    scores = [key for key in rows[0] if key != "id"]
    rows = [row | dict.fromkeys(scores, "300") for row in rows]
    with pytest.raises(zoo.InputError, match="'1,200' may mark decimals or thousands"):
        submit(run, [rows[0] | {scores[0]: "1,200"}, *rows[1:]])


def test_decisions_that_contradict_the_scores_are_refused(run):
    rows = [
        {key: -float(cell) if key.startswith("p:") else cell for key, cell in row.items()}
        for row in only_test(run)
    ]
    with pytest.raises(zoo.InputError, match="goes against the scores"):
        submit(run, rows)
