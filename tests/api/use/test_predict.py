import json
import shutil
import tempfile

import nibabel
import numpy as np
import pytest
from imagecodecs import imread
from PIL import Image
from typer.testing import CliRunner

import zoo
from tests.api.use.trained import PLUGIN, scores_of, stored, train
from zoo.cli import app
from zoo.models.export import export_onnx
from zoo.storage.csv_text import read_csv


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("predict"), ["means", "maps", "hoarder"], window="0,400")


@pytest.fixture
def films(run, tmp_path):
    """Two files of one name, and one whose name a spreadsheet would run."""
    for name, source in zip(
        ("a/x.png", "b/x.png", "=é.png"), (run.parent / "data/images").iterdir(), strict=False
    ):
        (tmp_path / "films" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(source).resize((60, 40)).save(tmp_path / "films" / name)
    return tmp_path / "films"


def load(run, name="means"):
    return zoo.load_model(run / "models" / name, plugins=[PLUGIN], device="cpu")


def test_no_pixels_stay_behind(run, films, zoo_home, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    model = load(run)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert len(model.predict(films)) == 3
    assert not any(scratch.iterdir()) and not any(zoo_home.iterdir())


def test_the_command_writes_csv_and_json_alike(run, films, monkeypatch):
    monkeypatch.chdir(films)
    command = ["predict", str(run / "models/means"), "=é.png", "--plugin", str(PLUGIN)]
    done = CliRunner().invoke(app, [*command, "--out", "p.csv", "--json"])
    (row,), (same,) = read_csv(films / "p.csv"), json.loads(done.stdout)["predictions"]
    assert row == {key: str(cell) for key, cell in same.items()} and row["id"] == "=é.png"
    assert "\n'=é.png," in (films / "p.csv").read_text("utf-8")
    assert "not a medical device" in done.stderr
    assert row["predicted"] in CliRunner().invoke(app, command).stdout


@pytest.mark.parametrize("name", ["p.csv", "p.json"])
def test_only_a_former_output_is_replaced(run, films, tmp_path, name):
    predicted, file = load(run).predict(films), tmp_path / name
    predicted.write(file)
    predicted.write(file)
    file.write_text(mine := "id,predicted,p:normal,my remark\n")
    with pytest.raises(zoo.InputError, match="did not write it"):
        predicted.write(file)
    assert file.read_text() == mine


def test_heat_maps_keep_proportions_and_replace_only_their_own(run, films, tmp_path):
    model = load(run, "maps")
    for _ in range(2):
        model.predict(films, heatmaps=tmp_path / "maps")
    pictures = list((tmp_path / "maps").iterdir())
    assert [imread(file).shape[:2] for file in pictures] == [(40, 60)] * 3
    shutil.copy(films / "a/x.png", pictures[0])
    with pytest.raises(zoo.InputError, match="would replace"):
        model.predict(films, heatmaps=tmp_path / "maps")
    with pytest.raises(zoo.InputError, match="within the input"):
        model.predict(films, heatmaps=films / "maps")
    with pytest.raises(zoo.InputError, match="gives no heat maps"):
        load(run).predict(films, heatmaps=tmp_path / "other")


def test_an_unreadable_file_stops_it_or_is_set_aside(run, films):
    (films / "a/x.png").write_bytes((films / "a/x.png").read_bytes()[:90])
    with pytest.raises(zoo.InputError, match=r"x\.png"):
        load(run).predict(films)
    predicted = load(run).predict(films, skip_unreadable=True)
    assert [entry.name for entry in predicted.set_aside] == [(films / "a/x.png").as_posix()]
    alone = load(run).predict(films / "b/x.png")
    assert predicted.to_pandas().iloc[-1].tolist() == alone.to_pandas().iloc[0].tolist()


def test_ct_is_shown_in_the_models_window(run, tmp_path):
    """In the window from -200 to 200, air and -500 are both black; in the lung window they differ."""
    for units in (-1000, -500):
        volume = np.full((32, 32, 4), units, np.int16)
        volume[:16], volume[0, 0] = 100, -1000
        nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), tmp_path / f"ct{-units}.nii")
    with pytest.raises(zoo.InputError, match="trained on images"):
        load(run).predict(tmp_path)
    first, second = load(run).predict(tmp_path, unit="scan").prediction.scores
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("kind", ["scans", "multilabel"])
def test_scans_and_thresholds_are_as_in_training(tmp_path, kind):
    run = train(tmp_path, ["means"], **{kind: True})
    rows = sorted(stored(run, "means"), key=lambda row: row["id"])
    predicted = load(run).predict([tmp_path / "data" / row["id"] for row in rows])
    np.testing.assert_allclose(predicted.prediction.scores, scores_of(rows), atol=1e-12)
    assert predicted.to_pandas()["predicted"].tolist() == [row["predicted"] for row in rows]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"method": "os:getcwd"}, "There is no method"),
        ({"settings": {"size": 10**6}}, "size must be"),
        ({"method": "resnet18", "settings": {"backbone": "local-dir:."}}, "timm has no model"),
        ({"thresholds": [0.5]}, "damaged"),
        ({"task": 3}, "damaged"),
        ({"format": 99}, "newer"),
    ],
)
def test_an_edited_model_is_refused(run, tmp_path, change, words):
    file = shutil.copytree(run / "models/means", tmp_path / "models/means") / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(zoo.InputError, match=words):
        load(tmp_path)


def test_a_missing_plugin_or_state_is_named(run, tmp_path):
    with pytest.raises(zoo.InputError, match="--plugin"):
        zoo.load_model(run / "models/means")
    shutil.rmtree(shutil.copytree(run / "models/means", tmp_path / "models/means") / "state")
    with pytest.raises(zoo.InputError, match="whole folder again"):
        load(tmp_path)


def test_the_card_says_whether_the_model_holds_patient_data(run):
    plain, hoarder = (
        (run / "models" / name / "README.md").read_text("utf-8") for name in ("means", "hoarder")
    )
    assert "Treat it as patient data" in hoarder and "Treat it as patient data" not in plain
    assert "not a medical device" in plain and "p00" not in plain


def test_export_refuses_what_is_no_network_and_a_users_file(run, tmp_path):
    with pytest.raises(zoo.InputError, match="not one network"):
        export_onnx(run / "models/means", tmp_path / "m.onnx", [PLUGIN])
    (tmp_path / "m.onnx").write_text("mine")
    with pytest.raises(zoo.InputError, match="did not write it"):
        export_onnx(run / "models/means", tmp_path / "m.onnx", [PLUGIN])


def test_files_of_a_folder_that_get_no_prediction_are_named(run, films):
    shutil.copy(films / "a/x.png", films / "a/x_seg.png")
    for name in ("photo.heic", "notes.txt"):
        (films / name).write_text("text")
    predicted = load(run).predict(films)
    assert len(predicted) == 3
    assert [(entry.name.rpartition("/")[2], entry.reason) for entry in predicted.set_aside] == [
        ("x_seg.png", "named like a mask"),
        ("photo.heic", "not an image"),
    ]
