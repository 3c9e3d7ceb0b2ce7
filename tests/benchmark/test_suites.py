"""Every suite runs, shortened, on generated files in its data set's layout."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoo
from benchmark import prt_imbalance
from tests.data.reading.on_disk import workbook
from zoo.registry.discovery import discover

SUITES = Path(__file__).parents[2] / "benchmark" / "suites"
SHORT = {"size": 32, "epochs": 1, "weights": "none", "batch_size": 16}
NIH_FINDINGS = [
    "No Finding",
    "Atelectasis",
    "Cardiomegaly",
    "Consolidation",
    "Edema",
    "Effusion",
    "Emphysema",
    "Fibrosis",
    "Hernia",
    "Infiltration",
    "Mass",
    "Nodule",
    "Pleural_Thickening",
    "Pneumonia",
    "Pneumothorax",
]


def images(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(list(name.encode())).integers(256, size=(32, 32), dtype=np.uint8)
        Image.fromarray(noise).save(root / name)


def lines(file, *rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(rows))


def siim(root):
    images(root, (f"train/i{n}.png" for n in range(24)))
    lines(root / "meta.csv", "image_id,dim0,dim1,split", *(f"i{n},320,320,train" for n in range(24)))
    header = "id,Negative for Pneumonia,Typical Appearance,Indeterminate Appearance,Atypical Appearance"
    ticks = ["1,0,0,0", "0,1,0,0", "0,0,1,0", "0,0,0,1"]
    lines(root / "train_study_level.csv", header, *(f"s{n}_study,{ticks[n % 4]}" for n in range(24)))
    rows = (f"i{n}_image,,{'opacity 1 10 10 200 200' if n % 4 else 'none 1 0 0 1 1'},s{n}" for n in range(24))
    lines(root / "train_image_level.csv", "id,boxes,label,StudyInstanceUID", *rows)


def xray_5k(root):
    for part, numbers in (("train", range(10)), ("test", range(10, 14))):
        images(root, (f"data_upload_v2/{part}/covid/{n}.png" for n in numbers))
        images(root, (f"data_upload_v2/{part}/non/patient{n:05}-study1-view1_frontal.jpg" for n in numbers))


def class_folders(root):
    images(root, (f"{name}/{n}.png" for name in ("covid", "normal") for n in range(12)))


def cov19_ct_db(root):
    for part, scans in (("train", 6), ("validation", 2)):
        for name in ("covid", "non-covid"):
            images(root, (f"{part}/{name}/ct_scan_{n}/{k}.jpg" for n in range(scans) for k in range(3 + n)))


def radiography(root):
    classes = ("COVID", "Lung_Opacity", "Normal", "Viral Pneumonia")
    images(root, (f"{name}/images/{name}-{n}.png" for name in classes for n in range(6)))


def nih_and_radiography(root):
    radiography(root / "radiography")
    images(root / "nih", (f"images/{n:08}_000.png" for n in range(75)))
    rows = (f"{n:08}_000.png,{NIH_FINDINGS[n % 15]},{n},M,PA" for n in range(75))
    lines(
        root / "nih/Data_Entry_2017.csv",
        "Image Index,Finding Labels,Patient ID,Patient Gender,View Position",
        *rows,
    )


def covid_ct(root):
    rows = (f"{n},NonCOVID{n}.png,q{n}" for n in range(15))
    lines(root / "NonCOVID-CT-MetaInfo.csv", ",image name,patient id", *rows)
    rows = ([f"COVID{n}.png", f"p{n}"] for n in range(15))
    workbook(root / "COVID-CT-MetaInfo.xlsx", ["File name", "Patient ID"], *rows)
    for name in ("COVID", "NonCOVID"):
        images(root, (f"Images-processed/CT_{name}/{name}{n}.png" for n in range(15)))
        for first, part in enumerate(("train", "val", "test")):
            lines(
                root / f"Data-split/{name}/{part}CT_{name}.txt",
                *(f"{name}{n}.png" for n in range(first, 15, 3)),
            )


def covid_qu_ex(root):
    for part in ("Train", "Val", "Test"):
        for name in ("COVID-19", "Non-COVID", "Normal"):
            images(root, (f"{part}/{name}/images/{part}{name}{n}.png" for n in range(4)))
        masks = root / part / "COVID-19" / "infection masks"
        masks.mkdir()
        for n in range(4):
            Image.fromarray(np.tri(32, dtype=bool)).save(masks / f"{part}COVID-19{n}.png")


# The suite, its data, its classes, and for CI one row with what makes it tiny.
CASES = [
    ("board-covid-qu-ex", covid_qu_ex, 3, "dino-heads", {"backbone": "test_vit"}),
    ("board-covid-ct", covid_ct, 2, "dino-heads", {"backbone": "test_vit"}),
    ("mvc-siim", siim, 4, "mvc per position", {"backbone": "test_vit"}),
    ("covt-xray-5k", xray_5k, 2, "covt-t, stem only", {"backbone": "test_vit"}),
    ("covt-xray-98", class_folders, 2, "covt-t", {"backbone": "test_vit"}),
    ("pvt-cov19-ct-db", cov19_ct_db, 2, "one vote", {"backbone": "pvt_v2_b0"}),
    ("cs230-3-class", radiography, 3, "cs230-c", {}),
    ("cs230-16-class", nih_and_radiography, 16, "cs230-a", {}),
    ("prt-covid-ct", covid_ct, 2, "prt", {"backbone": "test_resnet", "pretext_epochs": 1}),
]


@pytest.mark.parametrize(
    "whole", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["one-row", "whole"]
)
@pytest.mark.parametrize(("suite", "write", "classes", "row", "tiny"), CASES, ids=[case[0] for case in CASES])
def test_a_suite_runs(tmp_path, suite, write, classes, row, tiny, whole):
    write(tmp_path / "data")
    options = {"suite": SUITES / f"{suite}.toml", "seeds": 1, "on": "inline", "quiet": True}
    zoo.bench(tmp_path / "data", dry_run=True, **options)  # Every row's settings are sound.
    if whole:
        short = {**SHORT, "size": 64, **({"prt.pretext_epochs": 1} if "pretext_epochs" in tiny else {})}
        results = zoo.bench(tmp_path / "data", out=tmp_path / "run", set=short, **options)
    else:
        results = zoo.bench(
            tmp_path / "data", row, tmp_path / "run", set={**SHORT, **tiny}, against=row, **options
        )
    assert {each.status for each in results.rows} == {"ok"}
    assert len(results.classes) == classes
    stored = next(each for each in json.loads(results.to_json())["rows"] if each["name"] == row)
    assert ("top_3" in stored["metrics"] and stored["metrics"]["top_3"]["value"] is not None) == (classes > 3)


def paper_settings(suite, method):
    """The layers that a suite's row has: the class's defaults, the spec, the recipe, then the file."""
    table = tomllib.loads((SUITES / f"{suite}.toml").read_text("utf-8"))
    row = next(row for row in table["methods"] if method in (row, isinstance(row, dict) and row["method"]))
    spec = discover().find(method).spec
    own = row["set"] if isinstance(row, dict) else {}
    return {**zoo.NetworkMethod.defaults, **spec.settings, **spec.recipes["paper"], **table["set"], **own}


@pytest.mark.parametrize(
    ("suite", "reference", "method"),
    [
        ("covt-xray-5k", "resnet50", "covt-t"),
        ("covt-xray-98", "vgg16", "covt-t"),
        ("cs230-3-class", "resnet18", "cs230-c"),
        ("cs230-16-class", "resnet50", "cs230-c"),
    ],
)
def test_a_reference_network_trains_as_the_papers_method_does(suite, reference, method):
    theirs, own = paper_settings(suite, reference), paper_settings(suite, method)
    assert [key for key in zoo.NetworkMethod.defaults if theirs[key] != own[key]] == []


def test_paper_recipes_train_in_float32_and_only_pvt_chooses_an_epoch():
    recipes = {each.spec.name: each.spec.recipes.get("paper") for each in discover().methods}
    recipes = {name: recipe for name, recipe in recipes.items() if recipe}
    assert {recipe["precision"] for recipe in recipes.values()} == {"float32"}
    assert [name for name, recipe in recipes.items() if recipe.get("checkpoint") != "last"] == ["pvt-cov19d"]


def test_the_imbalance_script_thins_only_the_training_positives(tmp_path):
    covid_ct(tmp_path / "data")
    tiny = {**SHORT, "backbone": "test_resnet"}
    options = {"methods": "plain transfer", "set": tiny, "folds": 2, "on": "inline", "quiet": True}
    picture = prt_imbalance.run(tmp_path / "data", tmp_path, "COVID", (50, 100), **options)
    half, whole = (zoo.leaderboard([tmp_path / f"share-{percent}"]).run for percent in (50, 100))
    thinned = half.roles != whole.roles
    assert set(whole.roles[thinned]) == {"train"}
    assert whole.truth.labels[thinned.any(axis=0), whole.truth.classes.index("COVID")].all()
    with Image.open(picture) as plot:
        assert plot.width == 1500
