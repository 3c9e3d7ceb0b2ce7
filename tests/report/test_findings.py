import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.data.copies.planting import chest, write_data
from zoo.data.cohort import assemble
from zoo.data.splits import SplitOptions
from zoo.report.findings import data_findings
from zoo.report.predictive_columns import columns_that_predict_labels

SPLITS = ["train"] * 26 + ["val"] * 24 + ["test"] * 20


@pytest.fixture
def findings(tmp_path):
    """The findings on clean data, once the given images, patients and so on are put in."""

    def find(images=None, patients=None, group_copies=True, **others):
        images = [(images or {}).get(number) or chest(number, 48) for number in range(70)]
        patients = [(patients or {}).get(number, f"MARKER{number}") for number in range(70)]
        data = write_data(tmp_path, images, patients=patients, splits=SPLITS, **others)
        found = data_findings(assemble(*data, SplitOptions(group_copies=group_copies)))
        assert "MARKER" not in str(found)
        return found

    return find


def test_clean_data_gets_none(findings):
    assert findings(columns={"sex": "FFMM" * 18, "name": [f"MARKER{n}" for n in range(70)]}) == ()


def test_leaks_are_counted_by_cause(findings):
    (finding,) = findings(images={0: chest(60, 48), 2: chest(42, 48)}, patients={1: "x", 41: "x", 61: "x"})
    assert "1 test sample had a copy in training or validation" in finding
    assert "1 test sample had the same patient" in finding
    assert "1 validation sample had a copy in training" in finding
    assert "leaves out 3 training samples and 1 validation sample" in finding


def test_a_leak_left_in_is_reported(findings):
    (finding,) = findings(images={0: chest(60, 48)}, group_copies=False)
    assert "leaves 1 test sample with a copy" in finding


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"images": {0: chest(1, 48)}}, "Labels disagree in 1 pair"),
        ({"images": {0: Image.new("L", (48, 48))}}, "1 blank sample"),
        ({"patients": dict.fromkeys(range(70))}, "There are no patient ids"),
        ({"patients": {3: None}}, "unknown for 1 of 70"),
        ({"patients": {60: "x", 62: "x"}}, "under 10 patients of a (9)"),
        ({"labels": "ac" * 13 + "ab" * 22}, "Training has no sample of b"),
        ({"columns": {"view": ["AP", "PA"] * 35}}, "'view' (AU-ROC 1.00"),
    ],
)
def test_each_flaw_gets_its_finding(findings, change, expected):
    assert any(expected in finding for finding in findings(**change))


def test_numbers_tell_by_range_and_patient_codes_tell_nothing():
    random = np.random.default_rng(0)
    groups = np.arange(900) // 3
    ill = random.integers(2, size=300)[groups]
    columns = {f"noise{number}": random.integers(5, size=300)[groups].astype(str) for number in range(30)}
    columns |= {
        "code": np.char.add("p", groups.astype(str)),
        "age": random.normal(50 + 20 * ill, 10).astype(str),
    }
    ((name, _, auroc),) = columns_that_predict_labels(columns, np.eye(2, dtype=np.int8)[ill], groups)
    assert name == "age"
    assert auroc == pytest.approx(0.921, abs=0.03)  # Two standard deviations apart: Phi(2 / sqrt 2).


def test_too_few_validation_patients_of_a_class_get_a_finding(findings):
    (finding,) = findings(patients=dict.fromkeys(range(26, 38, 2), "x"))
    assert finding.startswith("The validation data has under 10 patients of a (7).")


def test_a_column_of_ids_is_never_offered_for_subgroups(tmp_path):
    numbers = [f"943 476 59{n % 8:02}" for n in range(80)]
    data = write_data(tmp_path, [chest(n, 48) for n in range(80)], columns={"code": numbers})
    (finding,) = (each for each in data_findings(assemble(*data, SplitOptions())) if "'code'" in each)
    assert "make it the patient column" in finding
    assert "--by" not in finding and "943" not in finding


@pytest.mark.parametrize(("corner", "place"), [((30, 30), "top left"), ((100, 212), "bottom")])
def test_lettering_just_inside_the_border_is_found(findings, corner, place):
    images = {number: chest(number, 256).convert("L") for number in range(70)}
    for number in range(0, 70, 2):
        ImageDraw.Draw(images[number]).text(corner, "PORTABLE", fill=255, font_size=11)
    (finding,) = findings(images=images)
    assert finding.startswith(f"Small sharp marks at the {place} of the images")
