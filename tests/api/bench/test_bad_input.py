"""Bad input stops before training, with exit status 2; odd names stay text."""

import json
import shutil
from pathlib import Path

import pytest

import zoo
from tests.api.bench.builders import MARKER, board, contents, public_files_with, read_rows, trials, write_data
from tests.data.pixels.files import cut_in_half
from zoo.storage.csv_text import read_csv


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-m rigde", "Did you mean 'ridge'"),
        ("--set penalyt=1", "Did you mean 'penalty'"),
        ("--set rigde.penalty=1", "Did you mean 'ridge'"),
        ("--set penalty=much", "ridge: penalty cannot be 'much'"),
        ("--set penalty=nan", "finite"),
        ("--set penalty", "NAME=VALUE"),
        ("--set size=1", "size must be from"),
        ("--set weights=lost.pt", "is no file"),
        ("--tune penalty=", "needs values"),
        ("--tune penalty=1 --tune penalty=2", "twice"),
        ("--recipe quick", "'fast' or 'paper'"),
        ("--seeds 0", "seeds"),
        ("--folds 99", "--folds"),
        ("--classes covid", "class"),
        ("--rank-by auc", "Did you mean 'auroc'"),
        ("--by sx", "Did you mean 'sex'"),
        ("--against rigde", "Did you mean 'ridge'"),
        ("--positive flu", "no class"),
        ("--window lugn", "lung"),
        ("--suite lost.toml", "lost.toml"),
        ("--plugin lost.py", "lost.py"),
        ("--external lost", "lost"),
        ("--pool lost", "lost"),
    ],
)
def test_a_wrong_option(command, fits, words, message):
    status, out, said = command("bench", write_data("data", patients=6), "-m", "ridge", *words.split())
    assert (status, out, fits()) == (2, "", [])
    assert message in said.partition("Error: ")[2]
    assert not Path("runs").exists()


def test_unusable_data(command, fits):
    write_data("one", ["covid"], patients=4)
    write_data("few", patients=4)
    Path("empty/normal").mkdir(parents=True)
    shutil.copytree("one", "empty/covid", ignore=shutil.ignore_patterns("*.csv"))
    shutil.make_archive("packed/images", "zip", "few")
    messages = {
        "one": "covid",
        "few": "Add patients",
        "empty": "normal",
        "packed": "images.zip",
        "lost": "lost",
    }
    for folder, message in messages.items():
        status, _, said = command("bench", folder, "-m", "ridge")
        assert status == 2 and message in said.partition("Error: ")[2]
    assert fits() == []


def test_unreadable_files_are_refused_or_else_counted_and_listed(data, command):
    broken = [cut_in_half(file).name for file in sorted(Path("data").glob("*.png"))[:2]]
    status, _, said = command("bench", data, "-m", "ridge")
    assert status == 2 and all(words in said for words in (*broken, "--skip-unreadable"))
    assert command("bench", data, "-m", "ridge", "--skip-unreadable", "--out", "run")[0] == 0
    assert "unreadable: 2 of 48" in Path("run/leaderboard.md").read_text("utf-8")
    assert [row["name"] for row in read_rows("run/private/audit/left-out.csv")] == broken
    assert public_files_with(MARKER, Path("run")) == []


def test_the_options_that_messages_name(command):
    data = write_data("data", ("a", "b", "c", "d"), split=True)
    words = "--rename", "a=ill", "--rename", "b=ill", "--classes", "ill,c", "--column", "split=", "--folds", 2
    assert command("bench", data, "-m", "ridge", "--out", "run", *words)[0] == 0
    labels = [row["label"] for row in read_rows("run/private/splits.csv") if row["role"] == "test"]
    assert (labels.count("ill"), labels.count("c"), len(labels)) == (24, 12, 36)


def test_odd_names_stay_text_everywhere_and_come_back(command, tmp_path, in_full):
    classes = ["=1+1", "<script>x</script>", "../é [bold]$^$", "plain"]
    data = write_data("data", classes)
    for row, name in zip(read_rows(data), ("=é <b>.png", "a;b'.png"), strict=False):
        Path("data", row["path"]).rename(Path("data", name))
        data.write_text(data.read_text("utf-8").replace(row["path"], name), "utf-8")
    name = "=../../[red]a|b<script>é\x1b[2J"
    Path("s.toml").write_text(f"[[methods]]\nmethod = 'ridge'\nname = {json.dumps(name)}\n")
    before = set(contents(tmp_path))
    status, out, said = command("bench", data, "--suite", "s.toml", "--out", "deep/run")
    assert status == 0 and "\x1b" not in out + said
    assert "[red]a|b" in out and "[red]a|b" in said and "[bold]" in said
    assert {file for file in contents(tmp_path) if not file.is_relative_to(tmp_path / "deep/run")} == {
        *before,
        tmp_path / "fits",
    }

    results = zoo.leaderboard("deep/run", latex=True)
    assert sorted(results.classes) == sorted(classes) and results.leader == name
    assert "<script>" not in board(results).replace("\\<", "") and "a\\|b" in board(results)
    assert "$^$" not in Path("deep/run/leaderboard.tex").read_text("utf-8")
    assert read_rows("deep/run/results.csv")[0]["name"] == f"'{name}"
    assert read_csv(Path("deep/run/results.csv"))[0]["name"] == name
    assert "=é <b>.png" in [row["id"] for row in read_csv(Path("deep/run/private/splits.csv"))]
    (model,) = Path("deep/run/models").iterdir()
    assert command("bench", "--suite", "deep/run/suite.toml", "--out", "deep/run")[0] == 0
    assert len(trials("deep/run", model.name)) == 1
