import json
import sys
from functools import partial
from pathlib import Path

import pytest

import zoo
import zoo_controls
from tests.api.bench.builders import TOYS, write_data
from zoo.cli import main
from zoo.report import plots


@pytest.fixture(autouse=True)
def quick(request, tmp_path, monkeypatch):
    """Work in an empty folder. Plots and forests are slow, so only `in_full` tests get them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOY_FITS", str(tmp_path / "fits"))
    if "in_full" not in request.fixturenames:
        majority = zoo_controls.zoo_methods()[:1]
        monkeypatch.setattr(zoo_controls, "zoo_methods", zoo.hookimpl(lambda: majority))
        monkeypatch.setattr(plots, "write_plots", lambda results, folder: {})


@pytest.fixture
def in_full():
    """With the plots and every control."""


@pytest.fixture
def data():
    return write_data("data")


@pytest.fixture
def bench():
    return partial(zoo.bench, out="run", plugins=[TOYS], on="inline", device="cpu", quiet=True)


@pytest.fixture
def fits(tmp_path):
    """The settings of each toy that was trained since the last call."""

    def since():
        file = Path(tmp_path / "fits")
        lines = file.read_text().splitlines() if file.exists() else []
        file.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]

    return since


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `zoo` in this process, and return its exit status, standard output and standard error."""

    def run(*words):
        toys = ["--plugin", TOYS, "--on", "inline", "--device", "cpu"] if words[0] == "bench" else []
        monkeypatch.setattr(sys, "argv", ["zoo", *map(str, [*words, *toys])])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run
