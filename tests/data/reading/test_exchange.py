import io
import json
import sys

import numpy as np
import pytest
from PIL import Image

from tests.data.reading.on_disk import PNG, advice, counts, each, labels, parts, put, read, reasons, text
from zoo import Box, InputError, Regions


def coco(path, names, boxes):
    content = {
        "categories": [{"id": 0, "name": "lungs"}, {"id": 1, "name": "nodule"}, {"id": 2, "name": "mass"}],
        "images": [{"id": at, "file_name": name, "width": 64, "height": 32} for at, name in enumerate(names)],
        "annotations": [{"image_id": at, "category_id": kind, "bbox": [5, 6, 20, 10]} for at, kind in boxes],
    }
    return text(path, json.dumps(content, indent=2))


def test_coco_with_one_category_gives_two_classes(tmp_path):
    path = coco(
        put(tmp_path, "images/0.jpg", "images/1.jpg") / "annotations/all.json", ["0.jpg", "1.jpg"], [(0, 1)]
    )
    for dataset in (read(tmp_path), read(tmp_path, labels=path), read(path)):
        assert labels(dataset) == {"images/0.jpg": "nodule", "images/1.jpg": "non-nodule"}
        assert each(dataset, "regions") == [
            Regions((Box(5, 6, 25, 16),), frame=(64, 32)),
            Regions(frame=(64, 32)),
        ]


@pytest.mark.parametrize("name", ["{}/_annotations.coco.json", "annotations/instances_{}2017.json"])
def test_coco_for_each_part_and_a_test_part_without_boxes(tmp_path, name):
    for part, boxes in (("train", [(0, 1), (0, 2)]), ("val", [(1, 2)]), ("test", [])):
        coco(put(tmp_path, f"{part}/0.jpg", f"{part}/1.jpg") / name.format(part), ["0.jpg", "1.jpg"], boxes)
    dataset = read(tmp_path)
    assert labels(dataset) == {
        "train/0.jpg": "mass|nodule",
        "train/1.jpg": "",
        "val/0.jpg": "",
        "val/1.jpg": "mass",
    }
    assert (parts(dataset), reasons(dataset)) == ({"train": 2, "val": 2}, {"no annotation": 2})


def test_a_broken_coco_file_is_named(tmp_path):
    path = coco(put(tmp_path, "0.jpg") / "a.json", ["0.jpg"], [(0, 9)])
    with pytest.raises(InputError, match=r"a\.json is not a whole COCO file"):
        read(path.parent)


@pytest.mark.parametrize("form", ["{part}/{kind}", "{kind}/{part}", "{part}"])
@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("data.yaml", "names: [No, mass]"),
        ("d.yml", "names:\n  0: No\n  1: mass"),
        ("classes.txt", "No\nmass"),
    ],
)
def test_yolo(tmp_path, form, name, names):
    lines = {"a": "0 0.5 0.5 0.2 0.4", "b": "1 0.1 0.1 0.3 0.1 0.2 0.5\n", "c": ""}
    for part in ("train", "valid"):
        put(tmp_path / form.format(part=part, kind="images"), *(f"{stem}.jpg" for stem in "abcd"))
        for stem, line in lines.items():
            text(tmp_path / form.format(part=part, kind="labels") / f"{stem}.txt", line)
    dataset = read(text(tmp_path / name, names).parent)
    assert (list(labels(dataset).values()), parts(dataset)) == (
        ["No", "mass", "", ""] * 2,
        {"train": 4, "val": 4},
    )
    shares = [np.divide(regions.boxes[0], regions.frame[0]) for regions in each(dataset, "regions")[:2]]
    assert np.allclose(shares, [[0.4, 0.3, 0.6, 0.7], [0.1, 0.1, 0.3, 0.5]])
    assert "Read as no finding: 2 images without a label file." in dataset.notes


def voc(path, *names):
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>3.5</xmax><ymax>4</ymax></bndbox>"
    objects = "".join(f"<object><name>{name}</name>{box}</object>" for name in names)
    size = "<size><width>8</width><height>6</height></size>"
    return text(path, f"<annotation><filename>old.jpg</filename>{size}{objects}</annotation>")


def test_voc_with_its_lists(tmp_path):
    for stem, names in {"001": ["mass", "nodule"], "002": [], "003": ["mass"]}.items():
        voc(put(tmp_path, f"JPEGImages/{stem}.jpg") / f"Annotations/{stem}.xml", *names)
    for part, stems in (
        ("train", ["001"]),
        ("val", ["002"]),
        ("trainval", ["001", "002"]),
        ("test", ["003"]),
    ):
        text(tmp_path / f"ImageSets/Main/{part}.txt", *stems)
    dataset = read(tmp_path)
    assert list(labels(dataset).values()) == ["mass|nodule", "", "mass"]
    assert each(dataset, "split") == ["train", "val", "test"]
    assert dataset.samples[0].regions == Regions((Box(1, 2, 3.5, 4),), frame=(8, 6))


def test_class_folders_outrank_boxes_within_them_and_say_so(tmp_path):
    voc(put(tmp_path, "covid/1.png", "normal/2.png") / "covid/1.xml", "opacity")
    assert read(tmp_path).classes == ("covid", "normal") and "--layout voc" in read(tmp_path).notes[0]
    assert counts(read(tmp_path, layout="voc")) == {"opacity": 1}


def parquet(path, labels, feature=None):
    pyarrow, writer = (pytest.importorskip(name) for name in ("pyarrow", "pyarrow.parquet"))
    images = [{"bytes": PNG, "path": name} for name in ("../../a.png", "a.png", None)]
    table = pyarrow.table({"image": images, "label": labels})
    if feature:
        table = table.replace_schema_metadata(
            {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    writer.write_table(table, path)
    return path


NAMED = {"_type": "ClassLabel", "names": ["normal", "pneumonia"]}


@pytest.mark.parametrize("form", ["data/{}-00000-of-00001.parquet", "default/{}/0000.parquet"])
def test_hugging_face_parquet(tmp_path, zoo_home, form):
    parquet(tmp_path / form.format("train"), [0, 1, 1], NAMED)
    test = parquet(tmp_path / form.format("test"), [0, 1, -1], NAMED)
    dataset = read(tmp_path)
    assert (counts(dataset), parts(dataset)) == ({"normal": 2, "pneumonia": 3}, {"train": 3, "test": 2})
    assert all(
        file.is_relative_to(zoo_home) and file.read_bytes() == PNG for (file,) in each(dataset, "files")
    )
    assert len(read(test).samples) == 2


def test_parquet_with_bare_numbers_lists_or_several_configurations(tmp_path):
    parquet(tmp_path / "full/train.parquet", [0, 1, 1])
    parquet(tmp_path / "multi/train.parquet", [[0, 1], [], [1]], {"_type": "List", "feature": NAMED})
    numbers, lists = advice(tmp_path)
    assert (counts(numbers), counts(lists)) == ({"0": 1, "1": 2}, {"normal": 1, "pneumonia": 2})


def test_parquet_without_its_library_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        read(put(tmp_path, "train.parquet"))


def medmnist(path, shape, labels):
    images = np.random.default_rng(0).integers(256, size=(len(labels), *shape), dtype=np.uint8)
    arrays = {
        f"{part}_{kind}": array
        for part in ("train", "val", "test")
        for kind, array in (("images", images), ("labels", labels))
    }
    np.savez_compressed(path, **arrays)
    return images


@pytest.mark.parametrize("shape", [(28, 28), (28, 28, 3)])
def test_medmnist_keeps_every_pixel(tmp_path, shape):
    images = medmnist(tmp_path / "pneumoniamnist.npz", shape, [[0], [1]])
    dataset = read(tmp_path)
    assert dataset.samples == read(tmp_path / "pneumoniamnist.npz").samples
    assert (counts(dataset), parts(dataset)) == ({"0": 3, "1": 3}, {"train": 2, "val": 2, "test": 2})
    assert np.array_equal(Image.open(io.BytesIO(dataset.samples[1].files[0].read_bytes())), images[1])


def test_medmnist_with_several_findings_or_volumes(tmp_path):
    medmnist(tmp_path / "chest.npz", (8, 8), [[1, 0, 1], [0, 0, 0]])
    medmnist(tmp_path / "nodule3d.npz", (12, 8, 8), [[0], [1]])
    chest, nodule = advice(tmp_path)
    assert chest.multilabel and list(labels(chest).values())[:2] == ["0|2", ""]
    assert nodule.scans and [len(files) for files in each(nodule, "files")] == [12] * 6


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"weights": np.zeros(3)}, "holds the arrays weights"),
        ({"images": np.zeros((2, 4, 4)), "labels": [1]}, "a label each"),
        ({"images": np.array([print, print]), "labels": [0, 1]}, "not a whole npz"),
    ],
)
def test_other_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.npz")


def test_what_medmnist_saves_has_no_header(tmp_path):
    rows = [
        (word, f"{word.lower()}{n}_{n}.png", n) for word in ("TRAIN", "VALIDATION", "TEST") for n in (0, 1)
    ]
    put(tmp_path / "pneumoniamnist", *(name for _, name, _ in rows))
    path = text(tmp_path / "pneumoniamnist.csv", *(",".join(map(str, row)) for row in rows))
    for dataset in (read(tmp_path), read(path)):
        assert (counts(dataset), parts(dataset)) == ({"0": 3, "1": 3}, {"train": 2, "val": 2, "test": 2})


def test_a_box_without_area_leaves_its_image_unannotated(tmp_path):
    text(put(tmp_path, "a.jpg", "b.jpg") / "a.txt", "0 0.5 0.5 0 0.2")
    dataset = read(tmp_path)
    assert (dataset.samples[0].labels, dataset.samples[0].regions) == ({"0"}, None)
    assert "no area" in dataset.notes[-1]
