import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from tests.cli.reference import PAGE, reference
from zoo import cli
from zoo.cli.brief_help import COMMON
from zoo.data.cache import prepare
from zoo.data.phantoms import write_phantoms
from zoo.data.reading import read_unlabelled
from zoo.harness.suite import SOURCE_KEYS, RowRequest, Suite

WATCHED = """
import atexit, sys
heavy = {"torch", "pandas", "sklearn"}
atexit.register(lambda: print("IMPORTED", *heavy & set(sys.modules), file=sys.stderr))
from zoo.cli import main
main()
"""


@pytest.mark.parametrize("words", ["--help", "bench --help", "list --json", "--version"])
def test_help_and_list_import_nothing_heavy(words):
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *words.split()], capture_output=True, text=True, check=True
    )
    assert done.stderr.splitlines()[-1] == "IMPORTED"
    if words == "list --json":
        plugins = {method["name"]: method["plugin"] for method in json.loads(done.stdout)}
        assert plugins["resnet18"] == "chestzoo (zoo_baselines)"


def printed(monkeypatch, capsys, *words):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys, "argv", ["zoo", *words])
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert not ended.value.code
    return capsys.readouterr().out


@pytest.mark.parametrize("name", ["bench", "evaluate", "audit"])
def test_help_fits_one_screen_and_leads_to_every_option(name, monkeypatch, capsys):
    short = printed(monkeypatch, capsys, name, "--help")
    assert short == printed(monkeypatch, capsys, name, "DATA", "--limit", "many", "-h")
    assert len(short.splitlines()) <= 24 and max(map(len, short.splitlines())) <= 80
    assert "--out DIR" in short and "--help-all" in short and "--layout" not in short
    options = {word for each in typer.main.get_command(cli.app).commands[name].params for word in each.opts}
    assert options <= set(printed(monkeypatch, capsys, name, "--help-all").split())


@pytest.mark.parametrize("name", ["bench", "evaluate", "audit", "share"])
def test_a_usage_error_points_to_the_help(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["zoo", name, "--nope"])
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    assert f" {name} -h' for help." in capsys.readouterr().err


def test_every_common_option_exists():
    commands = typer.main.get_command(cli.app).commands
    assert set(COMMON) <= {each.name for name in ("bench", "evaluate") for each in commands[name].params}


def test_the_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "run: python -m tests.cli.reference"


def test_every_option_that_a_message_or_a_page_on_data_names_exists():
    def options(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))

    root = Path(__file__).parents[2]
    pages = ("walkthrough", "running", "suites", "run-folder", "data", "data-formats", "datasets", "images")
    files = [root / "docs" / f"{page}.md" for page in (*pages, "board", "scoring", "leaks", "splits")]
    files += [
        file for folder in ("zoo/data", "zoo/report", "plugins") for file in (root / folder).rglob("*.py")
    ]
    of_other_programs = {"--small", "--revision", "--local-dir", "--logdir"}
    known = options(reference()) | of_other_programs
    assert {file.name: odd for file in files if (odd := options(file.read_text("utf-8")) - known)} == {}


def test_every_key_of_a_suite_is_documented():
    page = PAGE.with_name("suites.md").read_text("utf-8")
    keys = {*Suite.model_fields, *RowRequest.model_fields, *SOURCE_KEYS} - {
        "reading",
        "overrides",
        "may_go_unused",
    }
    assert {key for key in keys if f"`{key}`" not in page} == set()


def zoo_says(*words):
    command = [sys.executable, "-c", "from zoo.cli import main; main()", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_the_version():
    assert zoo_says("--version").stdout == f"chestzoo {version('chestzoo')}\n"


def test_a_command_that_imports_timm_prints_nothing_stray():
    said = zoo_says("info", "cs230-c")
    assert said.stderr == "" and "MACs" in said.stdout


def test_arguments_arrive_as_typed_on_windows(monkeypatch):
    called = []
    monkeypatch.setattr(cli, "app", lambda **options: called.append(options))
    cli.main()
    assert called == [{"windows_expand_args": False}]


def test_the_cache_is_shown_and_cleared(tmp_path, zoo_home):
    prepare(read_unlabelled([write_phantoms(tmp_path, patients=3, size=32).parent / "images"]).samples, [32])
    assert "pixels: 0 bytes" not in zoo_says("cache").stdout
    assert "pixels: 0 bytes" in zoo_says("cache", "--clear", "pixels").stdout
