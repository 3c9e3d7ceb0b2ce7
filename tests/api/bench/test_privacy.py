"""Public means safe, and private means private."""

import os
import stat
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import zoo
from tests.api.bench.builders import MARKER, TOYS, image, public_files_with, read_rows, scores, write_rows
from tests.api.bench.toys import Ridge
from tests.data.pixels.files import dicom

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX modes")


def marked_data(folder, seed):
    """The marker is in every name, header and cell, but for the classes' and the data set's own."""
    rows = []
    for number in range(48):
        patient, label = f"{MARKER}{seed}-{number // 2:03d}", ("covid", "normal")[number // 2 % 2]
        name = f"{MARKER}-folder/{patient}-{number}.dcm"
        dicom(
            Path(folder, name), image([seed, number], number // 2 % 2), PatientID=patient, PatientName=MARKER
        )
        rows.append(
            {
                f"{MARKER} file": name,
                "label": f"{MARKER}-word" if label == "covid" else label,
                "patient": patient,
                "case": patient,
                f"{MARKER} ward": f"{MARKER}-{label}",
                "keep": MARKER,
            }
        )
    return write_rows(Path(folder, "manifest.csv"), rows)


def test_a_marker_in_every_place_that_text_can_enter_reaches_no_public_file(command, bench, in_full):
    home = Path(f"{MARKER}-user")
    data, abroad = marked_data(home / "films", 0), marked_data(home / "abroad", 1)
    (weights := home / f"{MARKER}.pt").write_text("weights")
    (plugin := home / f"{MARKER}.py").write_text(
        f"import zoo\n@zoo.hookimpl\ndef zoo_methods(): return [zoo.MethodSpec('lost', method='{MARKER}:M')]"
    )
    reading = {"columns": {"path": f"{MARKER} file"}, "rename": {f"{MARKER}-word": "covid"}}
    options = {**reading, "where": {"keep": MARKER}, "patient_from": rf"({MARKER}\d-\d+)", "by": "case"}
    run = home / "run"
    rows = [
        {"method": "ridge", "set": {"weights": str(weights)}},
        {"method": "stiff", "tune": {"weights": ["none", str(weights)]}},
        {"method": "pooled", "set": {"weights": f"https://localhost:1/{MARKER}.pt?sig={MARKER}"}},
        {"method": "ridge", "name": "raises", "set": {"fault": "raise"}},
        "logistic",
        "lost",
    ]
    zoo.audit(data, run, quiet=True, **options)
    external = [{"path": abroad, **reading}]
    results = bench(
        data, rows, out=run, plugins=[TOYS, plugin], external=external, pool=abroad.parent, **options
    )
    assert {row.name for row in results.rows if row.status == "failed"} == {"pooled", "raises", "lost"}
    assert public_files_with(MARKER, run) == []
    assert "secret_ward" in (run / "private/audit.md").read_text("utf-8").replace("\\", "")

    assert scores(bench(suite=run / "suite.toml", out=run, plugins=None)) == scores(results)
    tested = [row for row in read_rows(run / "private/splits.csv") if row["role"] == "test"]
    table = write_rows(home / f"{MARKER}.csv", [{"id": row["id"], "p:covid": 0.5} for row in tested])
    assert command("submit", run, table, "--name", "theirs")[0] == command("remove", run, "lost")[0] == 0
    assert command("leaderboard", run, "--latex", "--rank-by", "f1")[0] == 0
    assert command("leaderboard", run, "--out", home / "board")[0] == 0
    model = run / "models/logistic"
    zoo.evaluate(abroad, model, home / "scored", plugins=[TOYS], on="inline", quiet=True, **reading)
    for folder in (run, home / "board", home / "scored"):
        assert public_files_with(MARKER, folder) == []


def test_what_a_plugin_says_loses_its_paths_urls_and_ids(data, bench):
    class Chatty(Ridge):
        def fit(self, train, val, context):
            context.notes.append(f"Read /home/{MARKER}/x.pt, https://a.b/c?k={MARKER} and {MARKER}-0001.png.")
            context.notes.append("Used 12 of 48, 70 / 10 / 20, and timm/resnet18.")
            super().fit(train, val, context)

    assert bench(data, zoo.MethodSpec("chatty", method=Chatty))["chatty"].notes == (
        "Read [withheld] [withheld] and [withheld].",
        "Used 12 of 48, 70 / 10 / 20, and timm/resnet18.",
    )


def test_a_method_whose_argument_is_a_path_is_published_without_it(data, bench):
    Path("mine.py").write_text(
        "import zoo\nfrom tests.api.bench.toys import Logistic\n@zoo.hookimpl\n"
        "def zoo_methods(): return [zoo.MethodSpec('on:', method=Logistic)]"
    )
    results = bench(data, [f"on:/{MARKER}/net", "logistic", "ensemble"], plugins=[TOYS, "mine.py"])
    assert {"on:net", "ensemble"} <= {row.name for row in results.scored}
    assert public_files_with(MARKER, Path("run")) == []
    for model in Path("run/models").iterdir():
        assert len(zoo.load_model(model, plugins=[TOYS, "mine.py"]).predict(data)) == 48


def test_a_suites_plugins_are_named_before_they_run(data, caplog):
    Path("theirs.py").write_text("raise SystemExit")
    Path("s.toml").write_text('data = "data"\nplugins = ["theirs.py"]\n')
    with pytest.raises(zoo.InputError, match="did not load"):
        zoo.bench(suite="s.toml", dry_run=True)
    assert "Running the code that the suite names: theirs.py" in caplog.text


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@posix_only
def test_patients_data_is_for_its_owner_and_models_follow_the_umask(data, bench, zoo_home, monkeypatch):
    class Safe(Ridge):
        def fit(self, train, val, context):
            context.cached("stage", lambda folder: save_file({"a": np.ones(1)}, folder / "a.safetensors"))
            super().fit(train, val, context)

        def save(self, folder):
            super().save(folder)
            save_file({"a": np.ones(1)}, folder / "a.safetensors")

    before = os.umask(0o022)
    try:
        bench(data, zoo.MethodSpec("safe", method=Safe))
        private = [Path("run/private"), zoo_home / "pixels", zoo_home / "stages"]
        assert list(map(mode, private)) == [0o700] * 3
        assert {mode(file) for file in Path("run/models").rglob("*")} == {0o644, 0o755}
        assert mode("run/results.csv") == mode(next(zoo_home.rglob("a.safetensors"))) == 0o644

        for folder in private:
            folder.chmod(0o755)  # As an earlier release left them.
        bench(data, zoo.MethodSpec("safe", method=Safe))
        assert list(map(mode, private)) == [0o700] * 3

        monkeypatch.setenv("ZOO_HOME", "shared")
        monkeypatch.setenv("ZOO_SHARED", "1")
        bench(data, "ridge")
        assert (mode("shared/pixels"), mode("run/private")) == (0o755, 0o700)
    finally:
        os.umask(before)


@posix_only
def test_a_suite_that_is_a_pipe_is_refused_and_not_waited_for():
    os.mkfifo("s.toml")
    with pytest.raises(zoo.InputError, match="not a plain file"):
        zoo.bench(suite="s.toml")


def test_a_setting_with_a_slash_that_is_no_path_stays_in_the_model(data, bench):
    bench(data, "ridge", set={"fault": "0/4/8"})
    assert zoo.load_model("run/models/ridge", plugins=[TOYS]).model.info.settings["fault"] == "0/4/8"


def test_the_column_that_is_held_out_is_not_named_nor_are_its_values_if_they_are_ids(data, bench):
    write_rows(
        data, [row | {f"{MARKER} site": f"{MARKER}-{at // 16:05d}"} for at, row in enumerate(read_rows(data))]
    )
    assert len(bench(data, "ridge", hold_out=f"{MARKER} site").run.roles) == 3
    assert public_files_with(MARKER, Path("run")) == []
