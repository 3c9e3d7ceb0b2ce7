"""Suites: shaping data, ablations, pools, and the suite that a run writes for itself."""

import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from pydicom.uid import MediaStorageDirectoryStorage

from tests.api.bench.builders import (
    MARKER,
    TOYS,
    board,
    image,
    public_files_with,
    read_rows,
    scores,
    statuses,
    write_data,
)
from tests.data.pixels.files import dicom
from tests.data.reading.on_disk import workbook


def test_a_suite_merges_and_shapes_sources_from_its_own_folder(bench, fits):
    write_data("study/north", ("covid", "healthy", "tb"))
    write_data("study/south", ("covid", "normal"), seed=1)
    Path("study/suite.toml").write_text("""
        methods = ["ridge"]
        train_share = { covid = 0.5 }
        by = "source"

        [[sources]]
        path = "north"
        rename = { healthy = "normal" }
        classes = ["covid", "normal"]

        [[sources]]
        path = "south"
        cap = { covid = 10 }
    """)
    results = bench(suite="study/suite.toml")
    rows = read_rows("run/private/splits.csv")
    counts = Counter((row["id"].split("/")[0], row["label"]) for row in rows)
    assert counts == {
        ("north", "covid"): 16,
        ("north", "normal"): 16,
        ("south", "covid"): 10,
        ("south", "normal"): 24,
    }
    roles = Counter(row["role"] for row in rows if row["label"] == "covid")
    assert roles["excluded"] > 0 and abs(roles["excluded"] - roles["train"]) <= 2
    assert len(fits()) == 1
    assert scores(bench(suite="run/suite.toml")) == scores(results) and fits() == []


def test_one_method_several_times_and_which_setting_wins(data, bench, fits):
    Path("s.toml").write_text("""
        data = "data"
        set = { penalty = 2, stiff.noise = 0.5 }
        methods = [
            "ridge",
            { method = "ridge", name = "Ridge, soft", set = { penalty = 3, noise = 0.1 } },
            { method = "stiff", recipe = "paper" },
        ]
    """)

    def trained():
        return [(fit["penalty"], fit["noise"], fit["size"]) for fit in fits()]

    results = bench(suite="s.toml")
    assert trained() == [(2, 0, 8), (3, 0.1, 8), (2, 0.5, 9)]
    assert results["Ridge, soft"].record.changes == {"penalty": 3, "noise": 0.1}
    results = bench(suite="s.toml", methods=["Ridge, soft"], set={"penalty": 4})
    assert trained() == [(4, 0.1, 8)] and len(statuses(results)) == 3


def test_the_pool_loses_copies_of_held_out_images_and_counts_only_where_used(bench, fits):
    data = write_data("data", split=True)
    write_data("pool", patients=3, seed=5).unlink()
    for split in ("train", "val", "test"):
        name = next(row["path"] for row in read_rows(data) if row["split"] == split)
        shutil.copy(Path("data", name), f"pool/{split}.png")
    bench(data, ["pooled", "ridge"])
    assert [fit["pool"] for fit in fits()] == [None, None]
    results = bench(data, ["pooled", "ridge"], pool="pool")
    assert [fit["pool"] for fit in fits()] == [7]
    assert "9 unlabelled samples" in board(results) and "test data: 2." in board(results)


def test_a_runs_own_suite_repeats_all_its_commands_without_training(data, bench, fits, tmp_path, monkeypatch):
    write_data("pool", patients=2, seed=5).unlink()
    write_data("abroad", patients=6, seed=6)
    Path("start.pt").write_text("weights")
    Path("more.py").write_text(
        TOYS.read_text().partition("@zoo.hookimpl")[0]
        + ("@zoo.hookimpl\ndef zoo_methods(): return [zoo.MethodSpec('more', method=Ridge)]\n")
    )
    shared = {"folds": 2, "external": "abroad", "by": "sex"}
    bench(data, "more", plugins="more.py", seed=3, seeds=2, set={"noise": 0.1}, **shared)
    bench(data, "pooled", pool="pool", set={"weights": tmp_path / "start.pt"}, **shared)
    bench(data, "ridge", tune={"penalty": [0.1, 10]}, **shared)
    results = bench(data, [{"method": "ridge", "name": "plain"}, "stiff"], recipe="paper", **shared)
    assert [fit["start"] for fit in fits()].count("weights") == 2
    assert "zoo bench --suite suite.toml --out ." in board(results)
    assert public_files_with(str(tmp_path), Path("run")) == []

    suite = Path("run/suite.toml").read_text()
    monkeypatch.chdir("pool")
    again = bench(suite="../run/suite.toml", out="../run", plugins=None)
    assert fits() == [] and scores(again) == scores(results) and len(statuses(again)) == 5
    assert Path("../run/suite.toml").read_text() == suite
    assert bench(suite="../run/suite.toml", out="../run", plugins=None, methods="stiff").complete


def test_a_hospital_export_and_a_workbook_give_a_board_in_one_command(command):
    rows = []
    for number in range(16):
        tags = {
            "PatientID": f"{MARKER}{number}",
            "PatientName": f"{MARKER}^A",
            "AccessionNumber": f"0077{number}",
        }
        dicom(Path(f"export/{MARKER}{number}/IM0"), image(number, number % 2), ViewPosition="PA", **tags)
        rows.append([f"0077{number}", ("covid", "normal")[number % 2], MARKER])
    dicom(Path("export/more/IM1"), image(98, 0), ViewPosition="LL", **tags)
    dicom(Path("export/more/IM2"), np.zeros((24, 24), np.uint8), SeriesDescription="Dose Report", **tags)
    dicom(Path("export/more/SR"), None, Modality="SR", **tags)
    dicom(Path("export/DICOMDIR"), None, SOPClassUID=MediaStorageDirectoryStorage)
    Path("export/AUTORUN.INF").write_text("[autorun]")
    table = workbook(Path("labels.xlsx"), ["March"], ["Accession", "Diagnosis", "Name"], *rows)
    words = "export", "--labels", table, "--key", "Accession=AccessionNumber", "-m", "ridge", "--out", "run"
    assert command("bench", *words)[0] == 0
    page = Path("run/leaderboard.md").read_text("utf-8")
    assert len(read_rows("run/private/splits.csv")) == 16
    assert all(clutter in page for clutter in ("DICOMDIR", "dose screen", "lateral", "without pixels"))
    assert public_files_with(MARKER, Path("run")) == public_files_with("00771", Path("run")) == []


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_a_manifest_that_is_a_link_is_repeated_from_its_own_place(data, bench, fits):
    data.symlink_to(data.rename("stored.csv").resolve())
    first = bench(data, "ridge")
    assert scores(bench(suite="run/suite.toml")) == scores(first) and len(fits()) == 1
