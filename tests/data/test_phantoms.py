from collections import Counter

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_score

import zoo
from zoo.data.cache import prepare
from zoo.data.copies import find_copies
from zoo.data.phantoms import MARKS, write_phantom_scans, write_phantoms
from zoo.data.reading import read_data
from zoo.storage.csv_text import read_csv


def read(manifest):
    return read_data([zoo.Source(manifest)], [])


@pytest.fixture(scope="module")
def radiographs(tmp_path_factory):
    dataset = read(write_phantoms(tmp_path_factory.mktemp("phantoms"), patients=90))
    return dataset, prepare(dataset.samples, [32], home=tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize("write", [write_phantoms, write_phantom_scans])
def test_the_seed_decides_every_byte(tmp_path, write):
    def content(name, seed):
        write(tmp_path / name, patients=3, seed=seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert content("a", 0) == content("b", 0) != content("c", 1)


def test_classes_patients_and_lesions(radiographs):
    dataset, prepared = radiographs
    patients = {sample.group: min(sample.labels) for sample in dataset.samples}
    assert Counter(patients.values()) == {"normal": 30, "mass": 30, "infiltrate": 30}
    assert {sample.columns["sex"] for sample in dataset.samples} == {"F", "M"}
    is_ill = np.array(["normal" not in sample.labels for sample in dataset.samples])
    patches = prepared.regions.patches(14)
    assert prepared.regions.annotated.all() and not patches[~is_ill].any()
    assert patches[is_ill].sum(axis=(1, 2)).min() >= 4
    assert patches[is_ill].mean(axis=0).max() < 0.4


def test_the_border_is_no_shortcut_and_no_image_is_a_copy(radiographs):
    dataset, prepared = radiographs
    border = np.ones((32, 32), bool)
    border[3:-3, 3:-3] = False
    accuracies = cross_val_score(
        RandomForestClassifier(30, random_state=0),
        prepared.inputs(32).images()[:, border],
        [min(sample.labels) for sample in dataset.samples],
        groups=[sample.group for sample in dataset.samples],
        cv=GroupKFold(3),
    )
    assert accuracies.mean() < 0.43
    assert all(len(set(column)) == 1 for column in prepared.file_properties.values())
    assert len(find_copies(prepared)) == 0


def test_a_shortcut_is_a_mark_outside_the_lungs_and_changes_nothing_else(tmp_path):
    write_phantoms(tmp_path / "plain", patients=60, size=48)
    manifest = write_phantoms(tmp_path, patients=60, size=48, lung_masks=True, shortcut=0.8)
    agrees = []
    for row in {row["path"]: row for row in read_csv(manifest)}.values():
        image, lungs = zoo.read_image(tmp_path / row["path"]), zoo.read_image(tmp_path / row["lungs"]) > 0
        changed = image != zoo.read_image(tmp_path / "plain" / row["path"])
        (marked,) = [name for name, (x, y) in MARKS.items() if image[int(48 * y), int(48 * x)] == 1]
        assert 16 <= changed.sum() <= 25 and not changed[lungs].any()
        assert image[lungs].mean() < image[:, 23:25].mean()
        agrees.append(marked == row["label"])
    assert 0.7 < np.mean(agrees) < 0.9


def test_multilabel_has_both_findings_and_none(tmp_path):
    labels = {row["label"] for row in read_csv(write_phantoms(tmp_path, patients=4, multilabel=True))}
    assert labels == {"No Finding", "mass", "infiltrate", "mass|infiltrate"}


def test_scans_have_lesions_in_some_central_slices_only(tmp_path):
    dataset = read(write_phantom_scans(tmp_path, patients=10))
    prepared = prepare(dataset.samples, [64])
    inputs = prepared.inputs(64)
    assert dataset.scans and len(set(inputs.lengths)) > 3 and len(find_copies(prepared)) == 0
    for index, sample in enumerate(dataset.samples):
        scan = inputs.scan(index).astype(float)
        # Mottle is the only sharp detail in a slice.
        sharpness = (np.diff(scan, 2, axis=1) ** 2).mean(axis=(1, 2))
        is_mottled = sharpness > 1.2 * np.median(sharpness)
        quarter = len(scan) // 4
        assert not is_mottled[:quarter].any() and not is_mottled[-quarter:].any()
        assert is_mottled.any() == ("infiltrate" in sample.labels)
