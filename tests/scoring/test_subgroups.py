import numpy as np
import pytest

from zoo.scoring.subgroups import BLANK, POOLED, banded, may_be_ids, subgroups


def of(values, groups=None, classes=None, count=2, multilabel=False):
    groups = np.arange(len(values)) if groups is None else groups
    labels = np.eye(count, dtype=np.int8)[np.zeros(len(values), int) if classes is None else classes]
    return subgroups(np.array(values), groups, labels, multilabel)


def test_values_of_under_ten_patients_are_pooled_however_many_images_they_have():
    values = np.array(["big"] * 10 + [""] * 12 + ["nine"] * 9 + ["one person"] * 50)
    groups = np.minimum(np.arange(81), 31)
    found = [(group.name, group.patients, len(group.members)) for group in of(values, groups)]
    assert found == [("big", 10, 10), (BLANK, 12, 12), (POOLED, 10, 59)]


def test_a_tiny_pool_is_not_scored():
    big, pool = of(["F"] * 30 + ["O"])
    assert big.scorable
    assert not pool.scorable


@pytest.mark.parametrize(
    ("name", "distinct", "expected"),
    [
        ("sex", 2, False),
        ("Patient Gender", 2, False),
        ("view", 3, False),
        ("PatientID", 5, True),
        ("x", 21, True),
    ],
)
def test_columns_that_may_be_ids(name, distinct, expected):
    assert may_be_ids(name, np.arange(distinct).astype(str)) is expected


def test_a_value_with_one_positive_patient_is_neither_named_nor_scored():
    big, pool = of(["big"] * 20 + ["small"] * 10, classes=[0, 1] * 10 + [0] * 9 + [1])
    assert (big.name, big.positives, big.scorable) == ("big", (10, 10), True)
    assert (pool.name, pool.positives, pool.scorable) == (POOLED, (None, None), False)


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_rare_class_among_several_is_withheld_and_the_rest_are_scored(multilabel):
    (group,) = of(["site"] * 21, classes=[0, 1] * 10 + [2], count=3, multilabel=multilabel)
    assert (group.name, group.positives, group.scorable) == ("site", (10, 10, None), True)


def test_a_value_that_looks_like_an_id_is_pooled_however_large():
    assert [group.name for group in of(["943 476 5900"] * 30 + ["AP"] * 30)] == ["AP", POOLED]


def test_ages_and_other_measurements_are_banded_and_ids_are_not():
    ages = np.array([*map(str, range(100)), "", "17.9", "n/a"])
    bands = banded("Patient Age", ages)
    assert bands[[17, 18, 79, 80, -3, -2, -1]].tolist() == [
        *("under 18", "18 to under 40", "60 to under 80", "80 and over", "", "under 18", "")
    ]
    assert [(group.name, group.patients) for group in of(bands[:100])] == [
        ("under 18", 18),
        ("18 to under 40", 22),
        ("40 to under 60", 20),
        ("60 to under 80", 20),
        ("80 and over", 20),
    ]
    assert set(banded("image_dose", np.arange(101).astype(str))) == {
        *("under 25", "25 to under 50", "50 to under 75", "75 and over")
    }
    for name, column in (
        ("subject", ages),
        ("x", np.arange(4410000, 4410050).astype(str)),
        ("age", ages[:5]),
    ):
        assert banded(name, column) is column
