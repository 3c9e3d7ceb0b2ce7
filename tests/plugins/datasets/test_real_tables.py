"""The published counts, from the real tables."""

import shutil
from collections import Counter

import numpy as np
import pytest

from tests.data.reading.on_disk import each, labels, put, read
from zoo import read_table
from zoo.data.splits import Population, SplitOptions, split

pytestmark = pytest.mark.real_data


def with_generated_images(real, root, table, column, form):
    for path in real.glob("*.csv"):
        shutil.copy(path, root)
    names = set(read_table(root / table, [column]).column(column))
    return read(put(root, *(form.format(name.removesuffix("_image")) for name in names)))


def patients_crossing(dataset):
    truth = np.array(
        [[name in sample.labels for name in dataset.classes] for sample in dataset.samples], np.int8
    )
    groups = np.unique([sample.group or sample.id for sample in dataset.samples], return_inverse=True)[1]
    keys = np.random.default_rng(0).integers(2**63, size=len(groups)).astype(np.uint64)
    population = Population(
        dataset.classes, dataset.multilabel, truth, groups, keys, np.full(len(groups), "")
    )
    roles = split(population, SplitOptions()).roles[0]
    return len(set(zip(groups, roles, strict=True))) - len(set(groups))


def test_covid_ct(real_data):
    dataset = read(real_data / "covid-ct")
    assert Counter(each(dataset, "split")) == {"train": 425, "val": 118, "test": 203}
    assert all(each(dataset, "group"))


def test_covid_qu_ex(real_data):
    dataset = read(real_data / "covid-qu-ex")
    assert Counter(each(dataset, "split")) == {"train": 1200, "val": 240, "test": 600}
    assert {regions.mask.parent.name for regions in each(dataset, "regions")} == {"infection masks"}


def test_siim(real_data, tmp_path):
    dataset = with_generated_images(
        real_data / "siim", tmp_path, "train_image_level.csv", "id", "train/{}.png"
    )
    assert (len(dataset.samples), len(set(each(dataset, "group")))) == (6117, 3261)
    assert patients_crossing(dataset) == 0


def test_rsna(real_data, tmp_path):
    dataset = with_generated_images(
        real_data / "rsna", tmp_path, "stage_2_train_labels.csv", "patientId", "i/{}.png"
    )
    assert Counter(labels(dataset).values()) == {"Pneumonia": 6012, "Non-pneumonia": 26684 - 6012}


@pytest.mark.slow
def test_nih(real_data, tmp_path):
    dataset = with_generated_images(
        real_data / "nih", tmp_path, "Data_Entry_2017_v2020.csv", "Image Index", "i/{}"
    )
    assert (len(dataset.samples), len(set(each(dataset, "group")))) == (112_120, 30_805)
    assert sum(len(regions.boxes) for regions in each(dataset, "regions") if regions) == 984
    assert patients_crossing(dataset) == 0
