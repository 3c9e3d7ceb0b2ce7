from collections import Counter

import pytest

from tests.data.reading.on_disk import each, labels, put, read, text
from zoo import Dataset, InputError, Sample, Source
from zoo.data.reading import limit, read_data


@pytest.fixture
def findings(tmp_path):
    rows = ["Mass|Nodule", "Mass", "Nodule", "No Finding", "No Finding", "Pneumonia"]
    root = put(tmp_path / "findings", *(f"{number}.png" for number in range(len(rows))))
    return text(root / "manifest.csv", "path,label", *(f"{number},{row}" for number, row in enumerate(rows)))


@pytest.fixture
def folders(tmp_path):
    return put(tmp_path / "folders", "COVID/1.png", "NORMAL/1.png", "Viral Pneumonia/1.png")


def test_single_label_rename_cap_and_merge(findings, folders):
    first = Source(
        findings, single_label=True, rename={"no finding": "Normal", "Nodule": "Mass"}, cap={"Normal": 1}
    )
    second = Source(
        folders, name="db", rename={"Viral Pneumonia": "Pneumonia"}, classes=("Normal", "Pneumonia")
    )
    dataset = read_data([first, second], [])
    assert not dataset.multilabel and dataset.classes == ("Mass", "NORMAL", "Pneumonia")
    assert Counter(labels(dataset).values()) == {"Mass": 2, "NORMAL": 2, "Pneumonia": 2}
    assert all(sample.id.startswith(f"{sample.columns['source']}/") for sample in dataset.samples)
    assert Counter(sample.columns["source"] for sample in dataset.samples) == {"findings": 4, "db": 2}


def test_a_class_that_a_source_never_labelled_is_unknown_there(findings, folders):
    dataset = read_data([Source(findings), Source(folders, classes=("COVID",))], [])
    assert dataset.multilabel
    assert each(dataset, "unknown") == [{"COVID"}] * 6 + [{"Mass", "Nodule", "Pneumonia"}]


def test_choosing_findings_keeps_every_image(findings):
    assert list(labels(read(findings, classes=("Mass", "Pneumonia"))).values()) == [
        "Mass",
        "Mass",
        "",
        "",
        "",
        "Pneumonia",
    ]


def test_mistakes_are_named(findings, folders):
    for options in ({"rename": {"Nodul": "x"}}, {"classes": ("Nodul",)}, {"cap": {"Nodul": 1}}):
        with pytest.raises(InputError, match="Did you mean 'Nodule'"):
            read(findings, **options)
    with pytest.raises(InputError, match="same name"):
        read_data([Source(folders), Source(folders)], [])


def test_a_cap_keeps_the_same_samples_wherever_the_data_lies(tmp_path):
    names = [
        f"{split}/{label}/{number}.png"
        for split in ("test", "train")
        for label in "ab"
        for number in range(20)
    ]
    here, there = (read(put(tmp_path / root, *names), cap=12) for root in ("here", "far/there"))
    assert labels(here) == labels(there)
    assert Counter(labels(here).values()) == {"a": 12, "b": 12}
    assert set(each(here, "split")) == {"train", "test"}


def population(split_of):
    """200 patients with two images each, of whom a tenth are rare."""
    samples = (
        Sample(
            f"{p:03}-{i}", (), frozenset(["common" if p % 10 else "rare"]), group=str(p), split=split_of(p)
        )
        for p in range(200)
        for i in range(2)
    )
    return Dataset("made", tuple(samples), ("common", "rare"))


def test_limit_takes_whole_patients_in_proportion():
    dataset = population(lambda patient: None)
    limited = limit(dataset, 200, seed=0)
    assert Counter(labels(limited).values()) == {"common": 180, "rare": 20}
    assert set(Counter(each(limited, "group")).values()) == {2}
    assert limited == limit(dataset, 200, seed=0) != limit(dataset, 200, seed=1)
    assert limit(dataset, 400, seed=0) is dataset


def test_a_small_limit_keeps_each_class_in_each_given_part():
    dataset = population(lambda patient: "val" if patient < 10 else "test" if patient < 40 else "train")
    limited = limit(dataset, 20, seed=0)
    assert len(limited.samples) == 20
    assert len({(sample.split, sample.labels) for sample in limited.samples}) == 6
