import numpy as np
import pytest

from zoo.scoring.subgroups import BLANK, POOLED, may_be_ids, subgroups


def test_values_of_under_ten_patients_are_pooled_however_many_images_they_have():
    values = np.array(["big"] * 10 + [""] * 12 + ["nine"] * 9 + ["one person"] * 50)
    groups = np.minimum(np.arange(81), 31)
    found = [(group.name, group.patients, len(group.members)) for group in subgroups(values, groups)]
    assert found == [(BLANK, 12, 12), ("big", 10, 10), (POOLED, 10, 59)]


def test_a_tiny_pool_is_not_scored():
    big, pool = subgroups(np.array(["F"] * 30 + ["O"]), np.arange(31))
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
