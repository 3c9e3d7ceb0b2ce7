from pathlib import Path
from zipfile import ZipFile

import zoo
from zoo.report import plots


def test_a_format_1_run_is_shared_and_written_up_without_its_paths(released, monkeypatch):
    monkeypatch.setattr(plots, "write_plots", lambda results, folder: {})
    assert "manifest.csv" in Path("run/suite.toml").read_text("utf-8")
    with ZipFile(zoo.share("run")) as archive:
        assert {"suite.toml", "leaderboard.html"} <= set(archive.namelist())
        assert not [name for name in archive.namelist() if b"manifest.csv" in archive.read(name)]
    zoo.leaderboard("run", paper="paper")
    assert "no record of what was left out" in Path("paper/figures/flow.tex").read_text("utf-8")
    assert not [file for file in Path("paper").rglob("*.tex") if "manifest.csv" in file.read_text("utf-8")]
