import re
from dataclasses import replace

import numpy as np
from PIL import Image

from tests.data.copies.planting import chest, write_data
from zoo import Box, Inputs, Prediction, Regions, RegionSet, SetAside
from zoo.data.cache import prepare
from zoo.data.cohort import assemble
from zoo.data.splits import SplitOptions
from zoo.harness.records import GroundTruth, Row, Run, SplitPredictions, TrialResult
from zoo.report.audit import write_audit
from zoo.report.findings import data_findings
from zoo.report.gallery import write_gallery
from zoo.report.overlay import TILE, overlay
from zoo.storage.csv_text import read_csv

BLACK = np.zeros((40, 60), np.uint8)


def read_page(page):
    text = page.read_text(encoding="utf-8")
    assert all((page.parent / target).is_file() for target in re.findall(r"(?<!\\)\]\((.+?)\)", text))
    return text


def test_heat_is_not_rescaled():
    reds = [overlay(BLACK, np.full((2, 2), level)).getpixel((5, 5))[0] for level in (0, 0.1, 1, 7)]
    assert reds == [0, 16, 153, 153]


def test_a_region_is_outlined_where_it_lies():
    region = np.zeros((40, 60))
    region[10:20, 30:50] = 1
    drawn = np.asarray(overlay(BLACK, region=region)).any(axis=2)
    assert Image.fromarray(drawn).getbbox() == (29, 9, 51, 21)
    assert not drawn[10:20, 30:50].any()


def test_audit_counts_lists_and_puts_different_labels_first(tmp_path):
    images = [chest(12), *map(chest, range(1, 15)), chest(2)]
    dataset, _ = write_data(tmp_path, images, splits=["train"] * 8 + ["val"] * 4 + ["test"] * 4)
    dataset = replace(dataset, set_aside=(SetAside("<b>[x](y)|.txt", "not an image"),))
    cohort = assemble(dataset, prepare(dataset.samples, []), SplitOptions())
    text = read_page(write_audit(cohort, ["A *finding*."], tmp_path / "private"))
    assert "| a | 8 | 2 | 2 | 2 | 2 |" in text
    assert r"A \*finding\*." in text
    assert "<b>" not in text
    left_out, copies = (
        read_csv(tmp_path / "private/audit" / name) for name in ("left-out.csv", "copies.csv")
    )
    assert [row["name"] for row in left_out] == ["<b>[x](y)|.txt", "MARKER0000", "MARKER0002"]
    assert [(row["first"], row["labels_differ"]) for row in copies] == [
        ("MARKER0002", "True"),
        ("MARKER0000", "False"),
    ]


def test_contact_sheet_draws_boxes_even_on_data_too_small_to_split(tmp_path):
    dataset, _ = write_data(tmp_path, [chest(0)])
    dataset = replace(
        dataset, samples=(replace(dataset.samples[0], regions=Regions((Box(32, 64, 64, 96),))),)
    )
    write_audit(
        assemble(dataset, prepare(dataset.samples, []), SplitOptions(), must_split=False), [], tmp_path
    )
    sheet = np.asarray(Image.open(tmp_path / "audit/contact-sheet.jpg"), int)
    outline = Image.fromarray(sheet[..., 1] - sheet[..., 0] > 120).getbbox()
    assert np.allclose(outline, np.array([0.25, 0.5, 0.5, 0.75]) * TILE, atol=2)


def test_audit_shows_a_scan_from_end_to_end(tmp_path):
    data = write_data(tmp_path, [[chest(3 * scan + at, 48) for at in range(3)] for scan in range(6)])
    text = read_page(write_audit(assemble(*data, SplitOptions()), [], tmp_path))
    assert "6 scans" in text
    assert "audit/scan.jpg" in text


def gallery(folder, labels, predictions, multilabel=False):
    count = len(labels)
    indices = np.arange(count)
    ids, regions = np.array([f"id{number}" for number in indices]), RegionSet.unannotated(count)
    truth = GroundTruth("data", ("a", "b"), multilabel, ids, indices, np.array(labels, np.int8), regions)
    rows = [
        Row(name, name, "ok", trials=(TrialResult(1, 0, SplitPredictions(indices, prediction), None),))
        for name, prediction in predictions.items()
    ]
    run = Run(truth, np.full((1, count), "test"), (*rows, Row("broken", "broken", "failed")))
    inputs = Inputs(
        np.zeros((count, 8, 8), np.uint8), indices, np.ones(count, int), indices.astype(np.uint64)
    )
    return read_page(write_gallery(run, inputs, next(iter(predictions), None), folder))


def test_gallery_has_each_map_and_the_leaders_errors_by_confidence(tmp_path):
    scores = np.array([[0.4, 0.6], [0.99, 0.01], [0.1, 0.9], [0.7, 0.3]])
    predictions = {
        "timm:a/b": Prediction(scores, decisions=scores > 0.5, heatmaps=np.ones((4, 7, 7))),
        "only-maps": Prediction(heatmaps=np.zeros((4, 14, 14))),
        "no-maps": Prediction(scores, decisions=scores > 0.5),
    }
    text = gallery(tmp_path, [[1, 0]] * 3 + [[0, 1]], predictions)
    assert re.findall(r"### (.+)", text) == ["timm:a/b", "only-maps"]
    assert re.findall(r"\| (id\d) ", text) == ["id2", "id3", "id0"]


def test_unknown_labels_are_no_errors_and_misses_are(tmp_path):
    scores = np.array([[0.99, 0.1], [0.02, 0.1], [0.7, 0.1]])
    predictions = {"net": Prediction(scores, decisions=scores > 0.5)}
    text = gallery(tmp_path, [[-1, 0], [1, 0], [0, 0]], predictions, multilabel=True)
    assert re.findall(r"\| (id\d) ", text) == ["id1", "id2"]


def test_gallery_of_a_run_in_which_everything_failed(tmp_path):
    assert "No method" in gallery(tmp_path, [[1, 0]], {})


def test_data_without_labels_is_audited(tmp_path):
    images = [*map(chest, range(5)), chest(0)]
    cohort = assemble(*write_data(tmp_path, images, [""] * 6), SplitOptions(), must_split=False)
    text = read_page(write_audit(cohort, data_findings(cohort), tmp_path / "private"))
    assert "| **All** | 6 | 5 |" in text
    assert "no label" in text and "no finding" not in text
