"""A run folder only grows: what later commands, failures, damage and other code do to it."""

import json
import logging
import shutil
from pathlib import Path

import pytest

import zoo
from tests.api.bench.builders import TOYS, board, contents, scores, statuses, trials, write_data
from zoo.harness import earlier_run, method_code
from zoo.harness.schedule import Scheduler
from zoo.storage import files


@pytest.mark.parametrize("out", ["run", None])
def test_a_later_command_keeps_the_folds_external_data_and_options(data, bench, out):
    write_data("abroad", patients=6, seed=1)
    write_data("overseas", patients=6, seed=2)
    first = bench(data, "ridge", out=out, folds=5, external="abroad", rank_by="f1", by="sex", against="ridge")
    later = bench(data, "stiff", out=out, external="overseas")
    assert later.folder == first.folder and len(later.tested) == 48
    assert later.run.options == first.run.options and later["ridge"].metrics == first["ridge"].metrics
    assert set(later["stiff"].external) == {"abroad", "overseas"} and "abroad" in later["ridge"].external
    repeated = bench(suite=later.folder / "suite.toml", out="elsewhere")
    assert scores(repeated) == scores(later) and len(repeated.run.externals) == 2


def test_a_named_folder_lends_its_split(data, bench):
    first = bench(data, "ridge", folds=3, split_seed=4)
    assert (bench(data, "stiff").run.roles == first.run.roles).all()


def test_external_data_that_has_moved_away_keeps_its_scores(data, bench):
    first = bench(data, "ridge", external=write_data("abroad", patients=6, seed=1))
    shutil.rmtree("abroad")
    assert bench(data, "stiff")["ridge"].external == first["ridge"].external
    write_data("abroad", patients=6, seed=1)
    assert "abroad" in bench(data, "stiff")["stiff"].external


@pytest.mark.parametrize(("before", "after", "words"), [(5, 1, "has 5 folds"), (1, 5, "lack the new folds")])
def test_folds_that_would_shrink_the_board_are_refused_or_get_another_folder(
    data, bench, before, after, words
):
    first = bench(data, "ridge", out=None, folds=before).folder
    held = contents(first)
    with pytest.raises(zoo.InputError, match=words):
        bench(data, "stiff", out=first, folds=after)
    other = bench(data, "stiff", out=None, folds=after).folder
    assert other != first and contents(first) == held
    assert bench(data, "stiff", out=None, folds=after).folder == other


def test_a_command_that_loses_a_race_for_the_folds_leaves_the_folder_whole(data, bench, monkeypatch):
    page = board(bench(data, "ridge", folds=5))
    monkeypatch.setattr(earlier_run, "find_earlier", lambda *_: None)  # It looked before the other wrote.
    with pytest.raises(zoo.InputError, match="has 5 folds"):
        bench(data, "stiff")
    assert board(zoo.leaderboard("run")) == page


def test_a_command_that_is_overtaken_by_more_folds_replaces_no_row(data, bench, monkeypatch):
    run = Scheduler.run

    def overtaken(*arguments):
        monkeypatch.setattr(Scheduler, "run", run)
        bench(data, "ridge", folds=5)
        return run(*arguments)

    monkeypatch.setattr(Scheduler, "run", overtaken)
    results = bench(data, "ridge")
    assert len(results.tested) == 48 and all(row.status == "ok" for row in results.rows)
    assert "folds = 5" in Path("run/suite.toml").read_text()


@pytest.mark.parametrize("change", ["fault=raise", "weights=nobody/nothing"])
def test_a_failed_attempt_leaves_the_good_row_its_settings_and_its_model(data, command, change):
    words = "bench", data, "--out", "run", "-m", "ridge"
    command(*words)
    public = {file: content for file, content in contents("run").items() if "private" not in file.parts}
    status, _, said = command(*words, "--set", change)
    assert status == 1 and "Its earlier result stays on the board" in said
    assert {file: file.read_bytes() for file in public} == public


def test_the_exit_status_is_about_this_commands_rows_and_remove_deletes_one(data, command):
    words = "bench", data, "--out", "run", "-m"
    assert (
        command(*words, "stiff", "-m", "pooled", "--set", "stiff.fault=raise", "--against", "pooled")[0] == 1
    )
    assert command(*words, "ridge")[0] == 0
    assert command("remove", "run", "stif")[0] == 2
    assert command("remove", "run", "stiff")[0] == command("remove", "run", "pooled")[0] == 0
    assert statuses(zoo.leaderboard("run")) == {"ridge": "ok"}
    assert not [file for file in Path("run").rglob("*") if {"stiff", "pooled"} & set(file.parts)]
    assert "pooled" not in Path("run/suite.toml").read_text()


def test_a_point_whose_weights_cannot_be_had_fails_alone(data, bench):
    row = bench(data, "ridge", tune={"weights": ["none", "nobody/nothing"]})["ridge"].record
    assert (row.status, row.failed_points, row.trials[0].tuned) == ("ok", 1, {"weights": "none"})


def test_a_replaced_result_counts_as_another_look_at_the_test_set(data, bench):
    counts = [bench(data, "ridge", set={"penalty": value})["ridge"].record.attempts for value in (1, 1, 2)]
    assert counts == [1, 1, 2]


@pytest.mark.parametrize("name", ["suite.toml", "models/ridge/README.md", "leaderboard.md"])
def test_a_file_that_the_user_edited_is_kept(data, bench, name, caplog):
    bench(data, "ridge")
    bench(data, "ridge", set={"penalty": 2})
    assert not Path("run/private/edited").exists()
    edited = Path("run", name).read_bytes() + b"\n# Mine.\n"
    Path("run", name).write_bytes(edited)
    bench(data, "stiff")
    ((kept, content),) = contents("run/private/edited").items()
    assert content == edited and kept.name in caplog.text


def test_a_board_that_is_open_in_excel_stops_no_run(data, bench, monkeypatch, caplog):
    bench(data, "ridge")
    rename = Path.replace

    def locked(source, target):
        if Path(target) == Path("run/results.csv"):
            raise PermissionError
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    monkeypatch.setattr(files, "SECONDS_BEFORE_RETRIES", ())
    assert statuses(bench(data, ["stiff", "pooled"])) == dict.fromkeys(["ridge", "stiff", "pooled"], "ok")
    assert "results.csv is in use" in caplog.text and "pooled" in Path("run/leaderboard.md").read_text(
        "utf-8"
    )


DAMAGE = {
    "emptied": lambda file: file.write_bytes(b""),
    "halved": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "a line short": lambda file: file.write_bytes(b"".join(file.read_bytes().splitlines(True)[:-1])),
    "deleted": Path.unlink,
}


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("trials/ridge/*/predictions.csv", "emptied"),
        ("trials/ridge/*/predictions.csv", "a line short"),
        ("trials/ridge/*/record.json", "deleted"),
        ("trials/ridge/*/model/model.json", "halved"),
        ("truth.npz", "halved"),
        ("folds/*.npz", "deleted"),
        ("run.json", "halved"),
    ],
)
def test_a_damaged_file_is_named_and_the_same_command_mends_it(data, bench, pattern, damage):
    first = bench(data, "ridge")
    DAMAGE[damage](file := next(Path("run/private").glob(pattern)))
    with pytest.raises(zoo.InputError, match=rf"{file.name} is (damaged|missing)\. .*repeat the command"):
        zoo.leaderboard("run")
    assert scores(bench(data, "ridge")) == scores(first)


def test_a_damaged_row_stops_no_other_and_a_damaged_model_is_copied_again(data, bench, caplog):
    bench(data, ["ridge", "stiff"])
    (trials("run", "ridge")[0] / "record.json").unlink()
    (matrix := Path("run/models/stiff/state/matrix.npy")).write_bytes(b"")
    results = bench(data, "stiff")
    assert results.complete and statuses(results) == {"stiff": "ok", "ridge": "failed"}
    assert "record.json is missing" in caplog.text and matrix.stat().st_size


def test_rows_from_other_code_are_marked_and_the_plan_and_a_loaded_model_say_so(data, command, bench, caplog):
    shutil.copy(TOYS, "mine.py")
    bench(data, ["ridge", "stiff"], plugins="mine.py")
    with Path("mine.py").open("a") as file:
        file.write("EDITED = True\n")
    results = bench(data, "ridge", plugins="mine.py")
    assert [results[name].record.other_code for name in ("ridge", "stiff")] == [
        "",
        "another version of its plugin",
    ]
    assert "other code" in board(results)
    with caplog.at_level(logging.WARNING):
        zoo.load_model("run/models/ridge", plugins=["mine.py"])
        assert "has changed" not in caplog.text
        zoo.load_model("run/models/stiff", plugins=["mine.py"])
        assert "mine.py has changed since this model was trained" in caplog.text
    said = command(
        "bench", data, "--out", "run", "-m", "ridge", "-m", "stiff", "--set", "stiff.noise=1", "--dry-run"
    )[2]
    assert "ridge trains again, because its plugin's source has changed." in said
    assert "stiff trains again, because its settings differ (noise)." in said


def test_a_new_version_of_the_core_trains_again_and_marks_the_rest(data, bench, command, fits, monkeypatch):
    bench(data, ["ridge", "stiff"])
    monkeypatch.setitem(method_code.CORE_VERSIONS, "training", "next")
    assert "chestzoo's training code has changed" in command("bench", data, "--out", "run", "-m", "ridge")[2]
    assert len(fits()) == 3
    assert "training code" in zoo.leaderboard("run")["stiff"].record.other_code
    record = json.loads((trials("run", "stiff")[0] / "record.json").read_text())
    assert record["code"] and {"training", "torch"} <= set(record["versions"])


def test_a_model_whose_plugin_is_missing_gets_the_hint_first(data, bench):
    bench(data, "ridge")
    with pytest.raises(
        zoo.InputError, match=r"^There is no method 'ridge'\. A loose plugin file needs --plugin"
    ):
        zoo.load_model("run/models/ridge")


def test_external_data_keeps_its_rename_and_the_run_its_name(data, bench):
    abroad = write_data("abroad", ("sick", "normal"), patients=6, seed=1)
    first = bench(data, "ridge", external=abroad, rename={"sick": "covid"}, name="Public name")
    later = bench(data, "stiff")
    assert later["ridge"].external == first["ridge"].external and later.run.truth.name == "Public name"
    assert later.run.externals[0].shared == ("covid", "normal")
    assert bench(data, "stiff", name="Another").run.truth.name == "Another"


def test_a_row_that_fails_to_gain_folds_keeps_the_one_it_had(data, bench, monkeypatch):
    first = bench(data, "ridge")
    monkeypatch.setenv("TOY_FAULT", "memory")
    failed = bench(data, "ridge", folds=5)
    assert not failed.complete and scores(failed) == scores(first)
    monkeypatch.delenv("TOY_FAULT")
    assert len(bench(data, "stiff", folds=1).tested) == len(first.tested)


@pytest.mark.parametrize("out", ["run", None])
def test_a_damaged_run_keeps_its_folds_and_external_data(data, bench, out):
    first = bench(data, "ridge", out=out, folds=5, external=write_data("abroad", patients=6, seed=1))
    next(first.folder.glob("private/external/*.npz")).write_bytes(b"")
    later = bench(data, "stiff", out=out)
    assert (
        later["ridge"].metrics == first["ridge"].metrics
        and later["ridge"].external == first["ridge"].external
    )


def test_a_removed_row_leaves_no_plot_behind(data, bench, in_full):
    bench(data, "logistic")
    zoo.remove("run", "logistic")
    page = Path("run/leaderboard.md").read_text("utf-8")
    assert all(f"plots/{file.name}" in page for file in Path("run/plots").iterdir())


def test_external_sets_of_one_name_keep_their_own_scores_when_one_goes(data, bench):
    for seed, hospital in enumerate("ab", 1):
        first = bench(data, "ridge", external=write_data(f"{hospital}/test", patients=6, seed=seed))
    shutil.rmtree("a")
    later = bench(data, "stiff")
    assert later["ridge"].external == first["ridge"].external and list(later["stiff"].external) == [
        "test (2)"
    ]


def test_a_row_keeps_its_seeds_and_an_edited_suite_changes_no_later_command(data, bench):
    bench(data, "ridge", seeds=2)
    Path("run/suite.toml").write_text("split_seed = 1")
    assert bench(data, "ridge")["ridge"].seeds == 2
