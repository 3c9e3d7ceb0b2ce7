"""Columns and further views, from the data to `predict`; and what `predict` takes and holds back."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo
from tests.api.bench.builders import TOYS, board, read_rows, write_data, write_rows
from tests.api.bench.toys import Logistic
from zoo.data.phantoms import write_phantoms


class BySex(Logistic):
    def _features(self, inputs):
        return np.column_stack([inputs.metadata["Sex"] == "F", np.ones(len(inputs))])


class ByLateral(Logistic):
    def _features(self, inputs):
        return super()._features(inputs.extra["lateral"])


def test_a_column_reaches_training_and_predict_and_an_absent_one_is_refused(data, bench):
    write_rows(data, [row | {"sex": "F" if row["label"] == "covid" else "M"} for row in read_rows(data)])
    spec = zoo.MethodSpec("by-sex", method=BySex, metadata=("Sex",))
    assert bench(data, spec)["by-sex"].metrics["auroc"].value == 1
    model = zoo.load_model("run/models/by-sex", methods=[spec])
    assert model.predict(data).to_pandas()["predicted"].tolist() == [row["label"] for row in read_rows(data)]
    with pytest.raises(zoo.InputError, match="needs the column 'Sex'"):
        model.predict(next(Path("data").glob("*.png")))
    with pytest.raises(zoo.InputError, match=r"needs the column 'sx'.*Did you mean 'sex'"):
        bench(data, zoo.MethodSpec("typo", method=BySex, metadata=("sx",)), dry_run=True)


def test_a_studys_lateral_view_comes_with_its_frontal_one(bench):
    spec = zoo.MethodSpec("side", method=ByLateral, images=("lateral",))
    data = write_data("data", patients=60)
    with pytest.raises(zoo.InputError, match="needs lateral views"):
        bench(data, spec)
    rows = [row | {"study": "1", "view": ("PA", "LL")[at % 2]} for at, row in enumerate(read_rows(data))]
    for row in rows[1::2]:  # Only the lateral view tells the class for certain.
        pixels = np.array(Image.open(Path("data", row["path"]))) // 2
        Image.fromarray(pixels + np.uint8(100 * (row["label"] == "covid"))).save(Path("data", row["path"]))
    results = bench(write_rows(data, rows), spec)
    assert len(results.run.truth.ids) == 60 and results["side"].metrics["auroc"].value == 1
    predicted = zoo.load_model("run/models/side", methods=[spec]).predict(data).to_pandas()
    assert predicted["predicted"].tolist() == [row["label"] for row in rows[::2]]

    Path("side.py").write_text(
        f"import zoo\nfrom {__name__} import ByLateral\n@zoo.hookimpl\n"
        "def zoo_methods(): return [zoo.MethodSpec('side', method=ByLateral, images=('lateral',))]"
    )
    bench(data, [{"method": "side", "name": "twin"}], plugins="side.py")
    bench(data, "ensemble", plugins="side.py")
    results = zoo.evaluate(
        data, shutil.move("run/models/ensemble", "m"), plugins="side.py", on="inline", quiet=True
    )
    assert results["m"].metrics["auroc"].value == 1


def test_arrays_and_pil_images_predict_as_their_files_do(data, bench):
    bench(data, "logistic")
    model, files = (
        zoo.load_model("run/models/logistic", plugins=[TOYS]),
        sorted(Path("data").glob("*.png"))[:12],
    )
    expected, arrays = model.predict(files).prediction.scores, np.stack([Image.open(file) for file in files])
    for images in (arrays, arrays / 255, list(map(Image.fromarray, arrays)), np.stack([arrays] * 3, axis=3)):
        np.testing.assert_allclose(model.predict(images).prediction.scores, expected)
    np.testing.assert_allclose(model.predict(arrays[0]).prediction.scores, expected[:1])
    with pytest.raises(zoo.InputError, match=r"floats in 0\.\.1"):
        model.predict(arrays * 1.0)


def test_an_input_far_outside_the_training_images_keeps_its_row_and_is_not_judged(bench, command):
    data = write_phantoms("data", patients=70, size=64)
    Path("abroad").mkdir()
    Image.new("L", (64, 64)).save("abroad/blank.png")
    rows = [{"path": "blank.png", "label": "mass"}]
    assert "still scored: 1 of 1" in board(
        bench(data, "logistic", external=write_rows(Path("abroad/m.csv"), rows))
    )
    words = "predict", "run/models/logistic", "abroad/blank.png", "data/images/p0000-0.png", "--plugin", TOYS
    assert "Not judged: 1" in command(*words, "--out", "said.csv")[2]
    blank, film = read_rows("said.csv")
    assert blank["predicted"] == "not judged" and "blank" in blank["note"] and float(blank["p:mass"]) > 0
    assert film["predicted"] in ("normal", "mass", "infiltrate") and not film["note"]
    command(*words, "--out", "said.csv", "--force")
    assert read_rows("said.csv")[0]["predicted"] in ("normal", "mass", "infiltrate")


def test_another_tools_table_with_our_columns_is_not_replaced(data, bench, command):
    bench(data, "ridge")
    Path("theirs.csv").write_text(text := "id,predicted,p:covid,p:normal\na.png,covid,1,0\n")
    assert command("predict", "run/models/ridge", data, "--plugin", TOYS, "--out", "theirs.csv")[0] == 2
    assert Path("theirs.csv").read_text() == text
