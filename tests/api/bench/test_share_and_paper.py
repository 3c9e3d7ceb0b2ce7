"""`zoo share` and `zoo leaderboard --paper`, on runs that were really made."""

import re
import zlib
from pathlib import Path
from zipfile import ZipFile

import pytest

import zoo
from tests.api.bench.builders import MARKER, TOYS, contents, read_rows, write_rows
from tests.api.bench.test_privacy import marked_data
from zoo.harness.folder import RunFolder
from zoo.report.paper import flow
from zoo.report.plots import write_plots


def unzipped(file):
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def has_marker(content, marker=MARKER):
    """Also in a PDF's or PNG's compressed parts, and in a PDF's two-byte text, which kerning splits."""
    parts = [content]
    for start in re.finditer(rb"x[\x01\x5e\x9c\xda]", content):
        try:
            parts.append(zlib.decompressobj().decompress(content[start.start() :]))
        except zlib.error:
            continue
    joined = (re.sub(rb"\x00|\)\s*[-\d.]+\s*\(", b"", part).lower() for part in parts)
    return any(marker.lower().encode() in part for part in joined)


def test_a_marker_in_every_place_reaches_neither_the_zip_nor_the_paper(command, bench, monkeypatch):
    home = Path(f"{MARKER}-user")
    data, abroad = marked_data(home / "films", 0), marked_data(home / "abroad", 1)
    (data.parent / f"{MARKER}-folder" / f"{MARKER}-broken.dcm").write_text(MARKER)
    rows = [row | dict.fromkeys(("sex", "view", "age"), MARKER) for row in read_rows(data)]
    write_rows(data, [*rows, rows[0] | {f"{MARKER} file": f"{MARKER}-folder/{MARKER}-broken.dcm"}])
    (weights := home / f"{MARKER}.pt").write_text("weights")
    (plugin := home / f"{MARKER}.py").write_text(
        "import zoo\nfrom tests.api.bench.toys import Logistic\n@zoo.hookimpl\n"
        "def zoo_methods(): return [zoo.MethodSpec('mine', method=Logistic)]"
    )
    plugin.with_suffix(".bib").write_text(f"@misc{{doe, title={{Mine}}, file={{/home/{MARKER}/a.pdf}}}}")
    reading = {"columns": {"path": f"{MARKER} file"}, "rename": {f"{MARKER}-word": "covid"}}
    methods = [
        {"method": "mine", "set": {"weights": str(weights)}},
        {"method": "ridge", "set": {"fault": "raise"}},
    ]
    options = {"where": {"keep": MARKER}, "by": "case", "skip_unreadable": True, **reading}
    run = home / f"{MARKER}-run"
    bench(data, methods, out=run, plugins=[TOYS, plugin], external=[{"path": abroad, **reading}], **options)
    for name in (f"{MARKER}.txt", "plots/mine.png", "leaderboard.md", "results.csv", "suite.toml"):
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text(f"# {MARKER}")

    monkeypatch.setattr("zoo.report.plots.write_plots", write_plots)
    status, said, _ = command("share", run)
    assert status == 0 and "films-board.zip" in said
    shared = unzipped(run / "films-board.zip")
    assert {name for name in shared if not name.startswith("plots/")} == {
        *("leaderboard.html", "leaderboard.md", "results.csv", "results.json", "suite.toml")
    }
    assert "plots/roc.png" in shared and "plots/mine.png" not in shared

    monkeypatch.setattr("zoo.report.plots.write_plots", lambda results, folder: {})
    assert command("leaderboard", run, "--paper", "paper", "--name", "mine=Findable")[0] == 0
    paper = {str(file): content for file, content in contents("paper").items()}
    assert has_marker(Path("paper/figures/roc.pdf").read_bytes(), "Findable")
    assert rb"Findable~\cite{doe}" in Path("paper/methods.tex").read_bytes()
    assert [name for name, content in (shared | paper).items() if has_marker(name.encode() + content)] == []


def test_the_flow_diagram_accounts_for_every_row_of_the_manifest(data, bench):
    rows = read_rows(data)
    for number, row in enumerate(rows):
        row |= {"split": ("train", "val", "test")[number // 4 % 3], "view": "LAT" if number < 4 else "PA"}
    rows[12]["split"] = "test"  # Its patient's other image stays in training, and so leaks.
    write_rows(data, rows)
    bench(data, "ridge")
    assert flow.steps(RunFolder(Path("run")).load()) == [
        flow.Step(
            ["Found", "48 images, other files and table rows"],
            ["Left out: 4", "4: a lateral view, which --views all keeps"],
        ),
        flow.Step(
            ["Included: data", "44 images of 22 patients"],
            ["In no part: 1", "1: its patient, or a copy of it, is in a later part"],
        ),
    ]
    limited = bench(data, "ridge", out="limited", limit=30, resplit=True).run
    assert limited.intake.set_aside["beyond --limit"] == 44 - len(limited.truth.ids) == 14


def test_share_replaces_only_its_own_unchanged_zip(data, bench):
    bench(data, "ridge")
    file = zoo.share("run", "board.zip")
    assert b'"rank_by": "f1"' in unzipped(zoo.share("run", file, rank_by="f1"))["results.json"]
    with ZipFile(file, "a") as archive:
        archive.writestr("notes.txt", "mine")
    Path("other.zip").write_text("mine")
    for name in ("board.zip", "other.zip"):
        before = Path(name).read_bytes()
        with pytest.raises(zoo.InputError, match="left alone"):
            zoo.share("run", name)
        assert Path(name).read_bytes() == before


def test_a_bad_choice_is_refused_before_anything_is_written(data, bench, command):
    bench(data, ["ridge", "stiff"])
    before = contents(".")
    for words, message in [
        (["--row", "ridge"], "Add --paper"),
        (["--paper", "p", "--row", "rigde"], "Did you mean 'ridge'"),
        (["--paper", "p", "--column", "auroc,speed"], "no column 'speed'"),
        (["--paper", "p", "--name", "ridge"], "OLD=NEW"),
        (["--paper", "p", "--name", "ridge="], "needs a name"),
        (["--paper", "p", "--name", "lost=x"], "no row, class"),
        (["--paper", "p", "--name", "ridge=stiff"], "two things"),
        (["--paper", data], "is a file"),
    ]:
        status, _, said = command("leaderboard", "run", *words)
        assert status == 2 and message in said
    assert contents(".") == before
