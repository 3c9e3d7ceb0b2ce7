import numpy as np
import pytest
from PIL import Image

from tests.data.copies.planting import chest, write_data
from zoo.data.cohort import assemble
from zoo.data.splits import SplitOptions
from zoo.report.findings import control_findings, data_findings
from zoo.report.telling_columns import telling_columns
from zoo.scoring import Estimate

SPLITS = ["train"] * 40 + ["val"] * 10 + ["test"] * 20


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
        ({"labels": "ac" * 20 + "ab" * 15}, "Training has no sample of b"),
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
    ((name, _, auroc),) = telling_columns(columns, np.eye(2, dtype=np.int8)[ill], groups)
    assert name == "age"
    assert auroc == pytest.approx(0.921, abs=0.03)  # Two standard deviations apart: Phi(2 / sqrt 2).


def test_only_controls_surely_far_above_chance_are_findings():
    high = {"auroc": Estimate(0.85, 0.8, 0.9), "accuracy": Estimate(0.757, 0.7, 0.8)}
    lucky, undefined = {"auroc": Estimate(0.85, 0.4, 0.99)}, {"auroc": Estimate(None, None, None)}
    controls = {"control-border": high, "control-metadata": lucky, "control-nearest": high}
    (finding,) = control_findings(controls | {"control-majority": {"accuracy": Estimate(0.5, 0.4, 0.6)}})
    assert finding.startswith("The image border alone gives AU-ROC 0.850 (chance is 0.5) and 75.7% accuracy")
    (finding,) = control_findings(controls | {"control-majority": {"accuracy": Estimate(0.9, 0.8, 1)}})
    assert "accuracy" not in finding
    assert control_findings({"control-border": undefined, "control-position": {}}) == ()
