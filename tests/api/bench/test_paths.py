"""Paths as users type them, and as archives leave them."""

import errno
import sys
from pathlib import Path

import pytest

import zoo
from tests.api.bench.builders import TOYS, read_rows, statuses, trials, write_data


def test_a_tilde_is_the_home_folder(bench, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    write_data("home/data")
    with pytest.raises(zoo.InputError, match="never written to"):
        bench("~/data", "ridge", out="home/data/run")
    bench("~/data", "ridge", out="~/run")
    assert bench(suite="~/run/suite.toml", out="~/run").complete
    zoo.submit("~/run", f"~/{trials('home/run', 'ridge')[0].relative_to('home')}/predictions.csv", "again")
    zoo.leaderboard("~/run", "~/board")
    zoo.load_model("~/run/models/ridge", plugins=[TOYS]).predict("~/data").write("~/said.csv")
    assert sorted(path.name for path in Path("home").iterdir()) == ["board", "data", "run", "said.csv"]
    assert not Path("~").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems hold no such names.")
def test_names_that_are_not_utf8(data, bench):
    for number, row in enumerate(read_rows(data)):
        folder = Path("folders", {"covid": "l\udce9sion", "normal": "normal"}[row["label"]])
        folder.mkdir(parents=True, exist_ok=True)
        vowel = "\udcfc\udcf6"[number % 2]
        Path("data", row["path"]).rename(folder / f"M{vowel}ller{number // 2}.png")
    results = bench("folders", "ridge")
    assert statuses(results) == {"ridge": "ok"} and results.classes == (r"l\xe9sion", "normal")
    ids = {row["id"] for row in read_rows("run/private/splits.csv")}
    assert len(ids) == 48 and r"normal/M\xfcller1.png" in ids
    zoo.load_model("run/models/ridge", plugins=[TOYS]).predict(folder.iterdir()).write("said.csv")
    assert len(read_rows("said.csv")) == 24


def test_a_place_that_may_not_be_written_to_gets_a_message(command, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied", "theirs/results.json")

    monkeypatch.setattr(zoo, "leaderboard", refuse)
    status, _, said = command("leaderboard", "theirs")
    assert status == 2 and "theirs/results.json: Permission denied" in said


def test_skip_unreadable_holds_for_the_pool(data, bench, fits):
    write_data("pool", patients=2, seed=1)
    Path("pool/cut.dcm").write_bytes(bytes(128) + b"DICM\x02")
    with pytest.raises(zoo.InputError, match="--skip-unreadable"):
        bench(data, "pooled", pool="pool")
    bench(data, "pooled", pool="pool", skip_unreadable=True)
    assert [fit["pool"] for fit in fits()] == [4]
