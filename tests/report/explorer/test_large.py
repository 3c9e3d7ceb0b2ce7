"""25,000 test cases. With `-s` this prints the figures that docs/run-folder.md gives."""

import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.report.made_up import make_row, make_truth
from zoo.contract.samples import Sample
from zoo.data.cache import CachedPixels, prepare
from zoo.data.copies import Copies
from zoo.data.lungs import lung_masks
from zoo.data.phantoms import write_phantoms
from zoo.harness.folder import RunFolder
from zoo.harness.records import Run
from zoo.harness.suite import Suite
from zoo.report.explorer import store_pictures, write_explorer
from zoo.report.results import score_run

pytestmark = [pytest.mark.slow, pytest.mark.browser]

CASES, ROWS, SIDE = 25_000, 8, 224


class Repeated(CachedPixels):
    """A few images stand for all, or decoding would be most of the test."""

    def column(self, name):
        return np.resize(values := super().column(name), (CASES, *values.shape[1:]))


@contextmanager
def timed(what, page=None):
    start = time.perf_counter()
    yield
    if page:  # Until the pictures are decoded and a frame is drawn.
        page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
        page.evaluate("new Promise(requestAnimationFrame)")
    print(f"{what}: {time.perf_counter() - start:.2f} s")


@pytest.mark.parametrize("classes", [3, 14])
def test_a_large_run(explore, classes):
    truth = make_truth([f"class {number}" for number in range(classes)], CASES, multilabel=classes > 3)
    roles, outputs = np.full((1, CASES), "test"), ("scores", "decisions", "heatmaps")
    rows = [make_row(f"row {n}", truth, roles, outputs=outputs, submitted=True) for n in range(ROWS)]
    run, folder = Run(truth, roles, tuple(rows)), RunFolder(Path("run"))
    folder.save_run(replace(run, folds=(folder.save_roles(roles[0]).stem,)))
    files = sorted((write_phantoms("data", patients=30, size=SIDE).parent / "images").rglob("*.png"))
    few = prepare([Sample(file.name, (file,)) for file in files], [SIDE])
    lung_masks(few)
    nothing = np.zeros(0, int)
    cohort = SimpleNamespace(prepared=Repeated(few.folder), copies=Copies(*[nothing] * 4), conflicts=nothing)
    unannotated = replace(truth, regions=type(truth.regions).unannotated(CASES))  # Quicker to score.
    results = score_run(replace(run, truth=unannotated))

    with timed("\nStore the pictures and lungs"):
        store_pictures(folder, cohort, Suite(), [SIDE], [replace(rows[0], images=("lungs",))])
    with timed("Write the page and the heat maps"):
        write_explorer(results, folder.private)
    with timed("Write the page again"):
        page_file = write_explorer(results, folder.private)
    pictures = sum(file.stat().st_size for file in folder.private.glob("explore/*/*"))
    print(f"Page: {page_file.stat().st_size / 1e6:.0f} MB; pictures: {pictures / 1e6:.0f} MB")

    with timed("Open"):
        explorer = explore("run")
        assert not explorer.broken_pictures()
    page = explorer.page
    with timed("Filter", page):
        explorer.choose(outcome="wrong")
    matrix = explorer.matrix()
    assert explorer.text("#shown") == f"{matrix.sum() - np.trace(matrix):,} of 25,000 images"
    assert matrix[0, 0] / matrix[0].sum() == results[results.leader].per_class["class 0"]["recall"].value
    with timed("Move the threshold", page):
        page.press("#slider", "ArrowRight")
    with timed("Open a case", page):
        page.press(".card", "Enter")
    page.keyboard.press("Escape")
    with timed("List disputed labels", page):
        page.locator("[value=disputed]").dispatch_event("click")
    page.check("[value=cases]")
    with timed("Export all"):
        assert len(explorer.choose(outcome="any").exported()) == CASES
