from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo import UNKNOWN, InputError
from zoo.data.grouping import join
from zoo.data.splits import Population, SplitOptions, split

DEFAULT = SplitOptions()


def population(classes, groups=None, roles=None):
    """Single-label from class numbers, or multi-label from a matrix."""
    classes = np.asarray(classes)
    labels = classes if classes.ndim == 2 else np.eye(classes.max() + 1)[classes]
    count = len(labels)
    return Population(
        classes=tuple(f"c{number}" for number in range(labels.shape[1])),
        multilabel=classes.ndim == 2,
        labels=labels.astype(np.int8),
        groups=np.arange(count) if groups is None else np.asarray(groups),
        keys=np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64),
        given=np.array([""] * count if roles is None else roles),
    )


def with_split(train, val, test, groups=None):
    roles = ["train"] * train + ["val"] * val + ["test"] * test
    return population(np.arange(len(roles)) % 2, groups, roles)


def counts(roles, among=slice(None)):
    return [int((roles[among] == role).sum()) for role in ("train", "val", "test")]


def assert_groups_whole(roles, groups):
    used = roles != "excluded"
    assert len(set(zip(groups[used], roles[used], strict=True))) == len(set(groups[used]))


def test_join_follows_chains():
    assert join(6, np.array([4, 1, 5]), np.array([1, 5, 0])).tolist() == [0, 0, 1, 2, 0, 0]


def test_hold_out_is_stratified_70_10_20():
    classes = np.repeat([0, 1, 2], [400, 200, 50])
    (roles,) = split(population(classes), DEFAULT).roles
    assert [counts(roles, classes == number) for number in range(3)] == [
        [280, 40, 80],
        [140, 20, 40],
        [35, 5, 10],
    ]


@given(st.integers(0, 10_000), st.integers(2, 7))
def test_folds_test_each_sample_once_and_keep_groups_whole(seed, folds):
    random = np.random.default_rng(seed)
    data = population(random.integers(3, size=200), random.integers(60, size=200))
    roles = split(data, SplitOptions(folds=folds, seed=seed)).roles
    assert ((roles == "test").sum(axis=0) == 1).all()
    for fold in roles:
        assert_groups_whole(fold, data.groups)
        assert abs(len(set(data.groups[fold == "test"])) - len(set(data.groups)) / folds) <= 3


def test_hold_out_is_the_first_of_five_folds():
    data = population(np.arange(100) % 2)
    one, five = split(data, DEFAULT), split(data, SplitOptions(folds=5))
    assert (one.roles[0] == five.roles[0]).all()
    assert one.name == five.name
    others = [SplitOptions(folds=4), SplitOptions(seed=1), SplitOptions(train_share={"c0": 0.5})]
    assert len({one.name, *(split(data, options).name for options in others)}) == 4


def test_order_of_samples_plays_no_part():
    random = np.random.default_rng(1)
    data = population(random.integers(3, size=300), random.integers(100, size=300))
    order = random.permutation(300)
    shuffled = replace(data, labels=data.labels[order], groups=99 - data.groups[order], keys=data.keys[order])
    options = SplitOptions(folds=3, train_share={"c1": 0.4})
    assert (split(shuffled, options).roles == split(data, options).roles[:, order]).all()


def test_rare_labels_reach_every_fold():
    random = np.random.default_rng(2)
    labels = (random.random((1000, 3)) < [0.5, 0.1, 0]).astype(int)
    labels[:10, 2] = 1
    labels[500:600, 0] = UNKNOWN
    roles = split(population(labels), SplitOptions(folds=5)).roles
    assert (roles[:, :10] == "test").sum(axis=1).tolist() == [2] * 5
    assert np.ptp((roles[:, labels[:, 1] == 1] == "test").sum(axis=1)) <= 1


def test_three_patients_a_class_fill_all_three_parts():
    classes = np.repeat(np.arange(8), 3)
    (roles,) = split(population(classes), DEFAULT).roles
    assert all(counts(roles, classes == number) == [1, 1, 1] for number in range(8))


@pytest.mark.parametrize("seed", range(5))
def test_a_patient_with_most_of_a_class_stays_in_training(seed):
    groups = np.concatenate([np.zeros(60, int), np.arange(1, 141)])
    (roles,) = split(population(np.repeat([0, 1], 100), groups), SplitOptions(seed=seed)).roles
    assert (roles[:60] == "train").all()


def test_too_few_patients_are_refused_with_the_class():
    with pytest.raises(InputError, match=r"(?s)Too few patients.*c1: 2"):
        split(population([0] * 20 + [1] * 20, [*range(20), *[20, 21] * 10]), DEFAULT)
    with pytest.raises(InputError, match="there are 8, and 10 are needed"):
        split(population([0, 1] * 4), SplitOptions(folds=10))


def test_given_split_is_kept_and_folds_need_resplit():
    data = with_split(100, 20, 30)
    assert (split(data, SplitOptions(seed=3)).roles[0] == data.given).all()
    with pytest.raises(InputError, match="--resplit"):
        split(data, SplitOptions(folds=5))
    assert counts(split(data, SplitOptions(folds=5, resplit=True)).roles[0])[2] == 30


@pytest.mark.parametrize("val", [0, 16])
def test_missing_or_tiny_validation_is_filled_by_group(val):
    data = with_split(800, val, 100, groups=np.arange(900 + val) // 4)
    result = split(data, DEFAULT)
    assert counts(result.roles[0]) == [700, 100 + val, 100]
    assert (result.roles[0][800:] == data.given[800:]).all()
    assert_groups_whole(result.roles[0], data.groups)
    assert "100 training samples were moved" in result.notes[-1]


def test_validation_of_one_class_is_filled():
    data = population(
        [0, 1] * 40 + [0] * 20 + [0, 1] * 5, roles=["train"] * 80 + ["val"] * 20 + ["test"] * 10
    )
    assert counts(split(data, DEFAULT).roles[0]) == [70, 30, 10]


def test_without_a_test_part_validation_is_the_test_set():
    (roles,) = split(with_split(80, 30, 0), DEFAULT).roles
    assert counts(roles) == [70, 10, 30]
    assert (roles[80:] == "test").all()


def test_a_split_of_only_training_is_no_split():
    assert len(split(with_split(100, 0, 0), SplitOptions(folds=5)).roles) == 5


def test_a_split_without_training_is_refused():
    with pytest.raises(InputError, match="no training part"):
        split(with_split(0, 10, 10), DEFAULT)


def test_samples_without_a_split_are_divided_beside_those_with_one():
    data = population([0] * 100 + [1] * 100, roles=["train"] * 60 + ["val"] * 20 + ["test"] * 20 + [""] * 100)
    (roles,) = split(data, DEFAULT).roles
    assert (roles[:100] == data.given[:100]).all()
    assert counts(roles[100:]) == [70, 10, 20]


def test_leaks_leave_the_earlier_part():
    groups = np.arange(150)
    groups[[0, 100]], groups[1] = 149, 101
    result = split(with_split(100, 30, 20, groups), DEFAULT)
    assert np.flatnonzero(result.roles[0] == "excluded").tolist() == [0, 1, 100]
    assert result.leaked_from[[0, 1, 2, 100]].tolist() == ["train", "train", "", "val"]


def test_a_split_that_leaks_everywhere_points_to_resplit():
    with pytest.raises(InputError, match=r"80 samples had to go.*--resplit"):
        split(with_split(60, 20, 20, groups=np.arange(100) % 20), DEFAULT)


@pytest.mark.parametrize("sizes", [(200, 0, 50), (200, 4, 50), (200, 40, 50), (200, 50, 0)])
def test_test_labels_change_no_role(sizes):
    data = with_split(*sizes, groups=np.random.default_rng(3).integers(400, size=sum(sizes)))
    labels = data.labels.copy()
    labels[-50:] = [1, 0]
    options = SplitOptions(train_share={"c1": 0.5})
    before, after = split(data, options), split(replace(data, labels=labels), options)
    assert (before.roles == after.roles).all()
    assert before.name == after.name


def test_training_shares_are_nested_and_touch_nothing_else():
    classes = np.arange(400) % 2
    full, half, quarter = (
        split(population(classes), SplitOptions(train_share={"c1": share})).roles[0]
        for share in (1, 0.5, 0.25)
    )
    assert [counts(roles, classes == 1)[0] for roles in (full, half, quarter)] == [140, 70, 35]
    assert (half[quarter == "train"] == "train").all()
    untouched = (classes == 0) | (full != "train")
    assert (quarter[untouched] == full[untouched]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SplitOptions(train_share={"C1": 0.5}), "Did you mean 'c1'"),
        (SplitOptions(train_share={"c1": 25}), "at most 1"),
        (SplitOptions(folds=0), "--folds"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        split(population([0, 1] * 20), options)


def test_each_value_of_the_held_out_column_is_a_fold():
    groups = np.arange(300) // 2
    groups[299] = 0
    sites = np.repeat(["north", "East", "east ", "west"], [100, 50, 50, 100])
    data = replace(population(np.arange(300) // 2 % 2, groups), columns={"site": sites})
    result = split(data, SplitOptions(hold_out="Site"))
    assert [np.flatnonzero(fold == "test").tolist() for fold in result.roles] == [
        list(range(start, start + 100)) for start in (100, 0, 200)
    ]
    assert [np.flatnonzero(fold == "excluded").tolist() for fold in result.roles] == [[], [299], [0, 1]]
    for fold in result.roles:
        assert_groups_whole(fold, groups)
        assert 20 <= counts(fold)[1] <= 30
    assert "(1: East; 2: north; 3: west)" in result.notes[0]


def test_a_held_out_value_that_may_name_someone_is_not_published():
    sites = np.repeat(["MRN4410021", "north", "rare"], [40, 40, 8])
    (note,) = split(
        replace(population([0, 1] * 44), columns={"site": sites}), SplitOptions(hold_out="site")
    ).notes
    assert "(2: north)" in note


@pytest.mark.parametrize(
    ("sites", "options", "message"),
    [
        (["a", "b"], SplitOptions(hold_out="sit"), "Did you mean 'site'"),
        (["a", "b"], SplitOptions(hold_out="site", folds=5), "drop --folds"),
        (["a", "b", ""], SplitOptions(hold_out="site"), "20 of 60 have none"),
        (["a"], SplitOptions(hold_out="site"), "has 1"),
        (list(map(str, range(60))), SplitOptions(hold_out="site"), "has 60"),
        (["a", "b"], SplitOptions(hold_out="site"), "too few classes"),
    ],
)
def test_a_column_that_cannot_be_held_out_is_refused(sites, options, message):
    with pytest.raises(InputError, match=message):
        split(replace(population([0, 1] * 30), columns={"site": np.resize(sites, 60)}), options)


def patients_of(kind, count, random):
    """Labels and groups of `count` patients. A few have dozens of images."""
    sizes = np.ones(count, int) if kind == "images" else random.zipf(2.2, count).clip(max=30)
    groups = np.repeat(np.arange(count), sizes)
    if kind == "findings":
        return (random.random((count, 4)) < [0.4, 0.2, 0.1, 0.02])[groups].astype(int), groups
    if kind == "changing":  # A patient's images differ in class.
        return random.integers(2, size=len(groups)), groups
    return random.permutation(np.resize([0] * 12 + [1] * 7 + [2], count))[groups], groups


def roles_after_a_change(kind, count, seed, folds):
    """The data, which samples stay when 1% of its groups go, and the roles with and without those."""
    random = np.random.default_rng(seed)
    data = population(*patients_of(kind, count, random))
    stay = ~np.isin(data.groups, random.choice(count, count // 100, replace=False))
    fewer = replace(
        data, **{name: getattr(data, name)[stay] for name in ("labels", "groups", "keys", "given")}
    )
    options = SplitOptions(folds=folds, seed=seed)
    return data, stay, split(data, options).roles, split(fewer, options).roles


@settings(derandomize=True)
@given(
    st.sampled_from(["images", "patients", "changing", "findings"]),
    st.integers(100, 3000),
    st.integers(0, 10_000),
    st.sampled_from([1, 5]),
)
def test_adding_or_removing_a_few_groups_moves_few_others(kind, count, seed, folds):
    if kind in ("changing", "findings"):  # These may also change queues, which tells in small data.
        count += 1000
    data, stay, more, fewer = roles_after_a_change(kind, count, seed, folds)
    for before, after in zip(more, fewer, strict=True):
        assert len(set(data.groups[stay][before[stay] != after])) <= 0.03 * count
        for members in (data.labels == 1).T:
            tested, patients = (len(set(data.groups[members & among])) for among in (before == "test", True))
            # A group with several classes is stratified by one of them, and falls at random for the others.
            slack = 1 if kind in ("images", "patients") else 1 + 1.2 * patients**0.5
            assert abs(tested - patients / 5) <= slack


def test_one_image_more_or_less_never_moves_a_test_image_into_training():
    data = population(np.arange(300) % 2)
    (before,) = split(data, DEFAULT).roles
    for gone in range(300):
        stay = np.arange(300) != gone
        fewer = replace(
            data, **{name: getattr(data, name)[stay] for name in ("labels", "groups", "keys", "given")}
        )
        (after,) = split(fewer, DEFAULT).roles
        assert (before[stay] != after).sum() <= 2
        assert not ((before[stay] == "test") & (after == "train")).any()


def test_ungrouped_equal_images_can_fall_on_two_sides():
    data = population(np.arange(200) // 2 % 2)
    (roles,) = split(replace(data, keys=data.keys[:100].repeat(2)), DEFAULT).roles
    assert (roles[::2] != roles[1::2]).sum() > 25
