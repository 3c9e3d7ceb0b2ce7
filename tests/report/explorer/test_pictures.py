"""Each case shows its own pixels, and the pictures cost no more than they must."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo
from tests.api.bench.builders import MARKER, public_files_with, read_rows, write_rows
from tests.report.made_up import make_roles, make_row, make_truth
from zoo.data.lungs import stored
from zoo.data.phantoms import write_phantoms
from zoo.harness.records import Run
from zoo.report.explorer import write_explorer
from zoo.report.results import score_run


def seen(locator, side):
    picture = Image.open(io.BytesIO(locator.screenshot())).convert("RGB")
    return np.asarray(picture.resize((side, side), Image.Resampling.BOX), float)


def stamps(pattern):
    return {file: file.stat().st_mtime_ns for file in Path("run/private/explore").glob(pattern)}


def with_maps(truth):
    roles = make_roles(truth, folds=3)
    return Run(truth, roles, (make_row("maps", truth, roles, 20, outputs=("decisions", "heatmaps")),))


@pytest.mark.browser
def test_a_case_shows_its_own_picture_and_copies_are_listed(bench, data, explore):
    rows = read_rows(data)
    shutil.copy(data.parent / rows[0]["path"], data.parent / "twin.png")
    bench(write_rows(data, [*rows, rows[0] | {"path": "twin.png", "label": "normal"}]), ["ridge"], folds=2)
    explorer = explore("run")
    for at in (0, 20, 48):
        own = np.asarray(Image.open(data.parent / explorer.ids()[at]))
        shown = seen(explorer.page.locator("#grid .picture").nth(at), 24)[..., 0]
        assert np.corrcoef(own.ravel(), shown.ravel())[0, 1] > 0.8  # They are noise, so another's gives 0.
    explorer.page.check("[value=copies]")
    assert sorted(explorer.ids()) == [rows[0]["path"], "twin.png"]
    assert explorer.texts(".pair > .line") == ["✗ labels differ, likeness 1.00"]
    assert [{line["first_truth"], line["second_truth"]} for line in explorer.exported()] == [
        {"covid", "normal"}
    ]
    assert not explorer.broken_pictures()
    assert not public_files_with(MARKER, "run")


@pytest.mark.browser
def test_heat_lies_where_the_row_put_it_over_folds_and_strips(explore):
    truth = make_truth(samples=400)
    write_explorer(score_run(with_maps(truth)), Path("run/private"))
    explorer = explore("run").choose(truth="COVID", order="as in the data")
    explorer.page.check("[name=heat]")
    for at in (0, 31, 59):
        lesion = truth.regions.patches(7)[truth.ids.tolist().index(explorer.ids()[at])]
        red = seen(explorer.page.locator("#grid .picture").nth(at), 7)[..., 0]
        assert ((red > red.max() / 2) == lesion).all()


@pytest.mark.browser
def test_a_case_shows_its_regions_its_lungs_and_its_swaps(bench, explore):
    results = bench(write_phantoms("data", patients=30, size=64, lung_masks=True), ["logistic"], folds=2)
    trial, truth = results["logistic"].record.trials[1], results.run.truth
    swaps = trial.swaps
    sample = next(each for each in swaps.lungs if truth.regions.marked[each])
    explorer = explore("run")
    explorer.page.fill("[name=search]", truth.ids[sample])
    explorer.page.click(".card")
    explorer.page.check("[name=lungs]")
    own = sorted(np.flatnonzero(swaps.lungs == sample), key=swaps.chests.__getitem__)
    called = [f"Called {truth.classes[swaps.prediction.decisions[at].argmax()]}" for at in own]
    assert explorer.texts("figure:has(.swap) strong") == called
    assert not explorer.broken_pictures()

    def extent(mask):
        return pytest.approx(Image.fromarray(mask).getbbox(), abs=2)

    red, green, blue = seen(explorer.page.locator(".large .picture"), 56).transpose(2, 0, 1)
    assert Image.fromarray((green > red + 25) & (green > blue)).getbbox() == extent(
        truth.regions.union(sample, 56) > 0.5
    )
    assert Image.fromarray(blue > red + 25).getbbox() == extent(swaps.masks[own[0]])


def test_pictures_are_written_once_and_never_need_the_lung_finder(bench, data, monkeypatch):
    found, find = [], stored.lung_map
    monkeypatch.setattr(stored, "lung_map", lambda *square: found.append(1) or find(*square))
    bench(data, ["ridge"], folds=2, swap_test=False, set={"size": 130, "fault": "raise"})
    assert len(found) == 24  # Those of the audit's contact sheet.
    first = stamps("*/*")
    bench(data, ["logistic"], swap_test=False)
    assert stamps("*/*") == first
    with Image.open(min(first)) as strip:
        assert strip.width == 130


def test_heat_maps_go_with_their_row():
    run = with_maps(make_truth())
    write_explorer(score_run(run), Path("run/private"))
    assert stamps("heat-*/0.png")
    write_explorer(score_run(replace(run, rows=())), Path("run/private"))
    assert not stamps("*")


def test_a_board_is_written_without_the_pictures_and_the_next_run_restores_them(bench, data):
    bench(data, ["ridge"])
    before, page = set(stamps("*/*")), Path("run/private/explore.html")
    Path("run/private/explore/pictures.json").write_text("{")
    zoo.leaderboard("run")
    assert "explore/images-" not in page.read_text("utf-8")
    bench(data, ["ridge"])
    assert "explore/images-" in page.read_text("utf-8")
    assert set(stamps("*/*")) == before


def test_the_terminal_names_the_page_of_a_run_and_a_board_elsewhere_has_none(command, data):
    assert str(Path("run/private/explore.html")) in command("bench", data, "-m", "ridge", "--out", "run")[1]
    assert "explore.html" not in command("leaderboard", "run", "--out", "public")[1]
    assert not list(Path("public").rglob("explore*"))
