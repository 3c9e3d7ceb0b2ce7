"""The manual's examples run as they are written, on phantoms, with every network small and from scratch."""

import json
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from pydicom.examples import get_path

import zoo
import zoo_controls
from tests.api.bench.builders import read_rows
from zoo.cli import main
from zoo.data.phantoms import write_phantom_scans, write_phantoms
from zoo.harness.suite import Suite
from zoo.report import plots

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(file.relative_to(ROOT).as_posix() for file in ROOT.glob("docs/**/*.md"))]
WALK = "docs/walkthrough.md"
SHORT = {"size": 32, "epochs": 1, "weights": "none"}
NEEDS_PIP = "my-net"
"""tests/api/use/test_new.py installs and runs that plugin."""


def blocks(page, *languages):
    fences = (each for each in MarkdownIt().parse((ROOT / page).read_text("utf-8")) if each.type == "fence")
    return [fence.content for fence in fences if fence.info in languages]


def commands(page):
    lines = "".join(blocks(page, "")).replace("\\\n", " ").splitlines()
    wanted = (line for line in lines if line.startswith("zoo ") and NEEDS_PIP not in line)
    return [] if page == "docs/commands.md" else [shlex.split(line, comments=True) for line in wanted]


def scripts(page):
    """Excerpts of the example plugin are checked against it in test_new.py."""
    return [block for block in blocks(page, "python") if not re.match("class |def ", block)]


def shorten(patch):
    combine, majority = Suite.combine, zoo_controls.zoo_methods()[:1]
    patch.setattr(
        Suite, "combine", lambda file, options, *base: _lenient(combine(file, _shortened(options), *base))
    )
    patch.setattr(zoo_controls, "zoo_methods", zoo.hookimpl(lambda: majority))
    patch.setattr(plots, "write_plots", lambda results, folder: {})


def _lenient(suite):
    return suite.model_copy(update={"may_go_unused": {*suite.may_go_unused, *SHORT}})


def _shortened(options):
    return {**options, "set": {**options.get("set", {}), **SHORT}, "on": "inline", "device": "cpu"}


@pytest.fixture(scope="module")
def named_files(tmp_path_factory):
    """All that the examples take for granted."""
    folder = tmp_path_factory.mktemp("docs")
    write_phantoms(folder / "DATA", patients=20, size=32)
    for name in ("data", "scans"):
        shutil.copytree(folder / "DATA", folder / name, dirs_exist_ok=True)
    for name in ("films", "more-films", "UNLABELLED_FOLDER"):
        shutil.copytree(folder / "DATA/images", folder / name)
    for name in ("new.dcm", "film.dcm", "chest.dcm"):
        shutil.copy(get_path("ct"), folder / name)
    scan = next(write_phantom_scans(folder / "ct", patients=3, size=32).parent.rglob("*.png")).parent
    shutil.copytree(scan, folder / "ct-folder")
    (folder / "study.toml").write_text('data = "DATA"\nmethods = ["resnet18"]')
    with pytest.MonkeyPatch.context() as patch:
        shorten(patch)
        patch.setenv("ZOO_HOME", str(folder / "home"))
        zoo.bench(folder / "DATA", ["resnet18", "mvc"], folder / "RUN", quiet=True)
    shutil.copy(next(folder.glob("RUN/private/trials/resnet18/*/predictions.csv")), folder / "theirs.csv")
    return folder


@pytest.fixture
def workplace(named_files, monkeypatch):
    shorten(monkeypatch)
    monkeypatch.chdir(named_files)


def run_commands(page, monkeypatch):
    for words in commands(page):
        only_planned = words[1] == "bench" and page not in ("README.md", WALK)
        monkeypatch.setattr(sys, "argv", [*words, *["--dry-run"] * only_planned])
        with pytest.raises(SystemExit) as ended:
            main()
        assert not ended.value.code, shlex.join(words)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != WALK])
def test_the_commands_run(page, workplace, monkeypatch):
    run_commands(page, monkeypatch)


def test_the_walk_goes_from_class_folders_to_a_table(tmp_path, monkeypatch):
    shorten(monkeypatch)
    monkeypatch.chdir(tmp_path)
    manifest = write_phantoms(tmp_path / "phantoms", patients=20, size=32)
    for row in read_rows(manifest):
        (folder := Path("DATA", row["label"])).mkdir(parents=True, exist_ok=True)
        shutil.copy(manifest.parent / row["path"], folder)
    run_commands(WALK, monkeypatch)
    exec(*scripts(WALK), {})
    assert "Linear probe" in Path("paper/tables/ranking.tex").read_text("utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if scripts(page) and page != WALK])
def test_the_python_runs(page, workplace, capsys):
    def build(outputs):
        from torch import nn

        return nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, outputs))

    for script in scripts(page):
        exec(compile(script, page, "exec"), {"zoo": zoo, "build": build})
    assert "failed" not in capsys.readouterr().err


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml", "json")])
def test_the_files_are_sound(page, tmp_path):
    assert all(json.loads(block)["format"] == 1 for block in blocks(page, "json"))
    for block in blocks(page, "toml"):
        if "project" not in tomllib.loads(block):
            (tmp_path / "suite.toml").write_text(block, "utf-8")
            assert Suite.combine(tmp_path / "suite.toml", {}) != Suite()
