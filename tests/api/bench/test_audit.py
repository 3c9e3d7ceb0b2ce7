import subprocess
import sys
from pathlib import Path

import pytest

import zoo
from tests.api.bench.builders import board, contents, read_rows, statuses, trials, write_data, write_rows


def test_an_audit_imports_no_torch(data, in_full):
    script = "import sys, zoo; rows = zoo.audit('data').results.scored\n"
    script += "print(*(row.name for row in rows), 'torch' in sys.modules)"
    words = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert words[-1] == "False"
    assert set(words[:-1]) == {
        f"control-{name}" for name in ("majority", "border", "metadata", "nearest", "outside", "outline")
    }


def test_an_audit_makes_the_folder_and_split_that_a_run_then_uses(data, bench, fits):
    Path("s.toml").write_text(
        'data = "data"\nmethods = ["ridge"]\nagainst = "ridge"\nset = { penalty = 2 }\n'
    )
    audit = zoo.audit(suite="s.toml", quiet=True)
    splits = audit.splits.read_text()
    assert fits() == [] and "48 images of 24 patients" in audit.report.read_text("utf-8")
    results = bench(suite="s.toml", out=None)
    assert results.folder == audit.results.folder and audit.splits.read_text() == splits
    assert len(trials(results.folder, "control-majority")) == 1


def test_predictions_are_submitted_to_an_audits_folder_and_no_later_command_drops_them(data, bench):
    tested = [row for row in read_rows(zoo.audit(data, "run", quiet=True).splits) if row["role"] == "test"]
    rows = [
        {"id": row["id"], **{f"p:{name}": int(row["label"] == name) for name in ("covid", "normal")}}
        for row in tested
    ]
    assert (
        zoo.submit("run", write_rows(Path("mine.csv"), rows), "ridge")["ridge"].metrics["accuracy"].value == 1
    )
    assert statuses(zoo.audit(data, "run", quiet=True).results) == {"ridge": "ok"}
    with pytest.raises(zoo.InputError, match="submitted predictions called 'ridge'"):
        bench(data, "ridge")
    assert bench(data, "stiff")["ridge"].record.submitted


def test_the_suite_of_an_audit_repeats_only_the_controls(data, bench):
    zoo.audit(data, "run", quiet=True)
    assert statuses(bench(suite="run/suite.toml")) == {}


def test_an_audit_leaves_a_runs_rows_and_settings_alone(data, bench):
    write_data("abroad", patients=6, seed=1)
    page = board(bench(data, "ridge", folds=5, external="abroad", rank_by="f1"))
    before = contents("run")
    Path("run/private/audit.md").unlink()
    audit = zoo.audit(data, "run", quiet=True)
    assert statuses(audit.results) == {"ridge": "ok"} and len(read_rows(audit.splits)) == 5 * 48
    changed = [file.name for file, content in contents("run").items() if before[file] != content]
    assert set(changed) <= {"control-majority.json"}  # It notes which plugins its command had.
    assert board(zoo.leaderboard("run")) == page
    with pytest.raises(zoo.InputError, match="left as it is"):
        zoo.audit(data, "run", folds=99, quiet=True)


def test_data_too_small_to_split_is_audited_and_its_folder_serves_once_it_is_mended(command):
    status, out, _ = command("audit", write_data("data", patients=4), "--out", "run")
    assert status == 0 and "Add patients" in out and "Split:" not in out
    assert "8 images of 4 patients" in Path("run/private/audit.md").read_text("utf-8")
    assert Path("run/private/.gitignore").exists()
    status, out, _ = command("audit", write_data("data"), "--out", "run")
    assert status == 0 and "splits.csv" in out


def test_the_reading_options_reach_the_reader(data, command):
    rows = [
        {"Scan": row["path"], "Edema": int(row["label"] == "covid"), "Mass": -(number % 2), "sex": row["sex"]}
        for number, row in enumerate(read_rows(data))
    ]
    data.unlink()
    words = (
        "--labels",
        write_rows(Path("t.csv"), rows),
        "--column",
        "path=Scan",
        "--label-columns",
        "Edema,Mass",
    )
    words += "--uncertain", "positive", "--where", "sex=F", "--patient-from", r"-(\d\d\d)"
    status, _, said = command("audit", "data", *words)
    assert status == 0 and "24 images, 5 patients" in said and "Edema 12, Mass 12" in said


def test_the_explorer_is_named_on_one_line_however_long_its_path(data, command):
    out = Path("long " * 40 + "name")
    line = f"Explore the cases in a browser: {out / 'private/explore.html'}"
    assert line in command("audit", data, "--out", out)[1].splitlines()
    assert line in command("leaderboard", out)[1].splitlines()
    assert "Explore" not in command("leaderboard", out, "--out", "elsewhere")[1]
