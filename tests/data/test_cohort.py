from dataclasses import replace

import numpy as np
import pytest

from tests.data.copies.planting import chest, crop, write_data
from tests.data.pixels.files import dicom
from zoo import Dataset, InputError, Sample
from zoo.data.cache import prepare
from zoo.data.cohort import assemble, assemble_external, check_splittable, keep_roles, usable_pool
from zoo.data.splits import SplitOptions

SPLITS = ["train"] * 8 + ["val"] * 4 + ["test"] * 4


def cropped(seed):
    return crop(chest(seed), np.random.default_rng(seed))


@pytest.fixture
def cohort(tmp_path):
    patients = [f"p{number}" for number in range(16)]
    data = write_data(tmp_path / "data", list(map(chest, range(16))), patients=patients, splits=SPLITS)
    return assemble(*data, SplitOptions())


def test_a_copy_takes_its_whole_patient_out_of_training(tmp_path):
    images = [cropped(15), *map(chest, range(1, 16))]
    patients = ["one", "one", *[None] * 14]
    cohort = assemble(*write_data(tmp_path, images, patients=patients, splits=SPLITS), SplitOptions())
    assert cohort.roles[0].tolist() == ["excluded"] * 2 + SPLITS[2:]
    assert cohort.conflicts.tolist() == [True]


def test_unreadable_samples_are_set_aside_and_arrays_stay_aligned(tmp_path):
    dataset, _ = write_data(tmp_path, list(map(chest, range(9))), columns={"view": list("012345678")})
    dataset.samples[0].files[0].write_bytes(b"broken")
    cohort = assemble(dataset, prepare(dataset.samples, [], skip_unreadable=True), SplitOptions())
    assert [entry.name for entry in cohort.dataset.set_aside] == ["MARKER0000"]
    assert cohort.columns["view"].tolist() == list("12345678")
    assert cohort.columns["width"].tolist() == ["128"] * 8
    assert cohort.labels[:, 1].tolist() == [1, 0] * 4
    assert not cohort.has_patients


def test_unknown_labels_are_no_conflict(tmp_path):
    dataset, prepared = write_data(tmp_path, [chest(0), *map(chest, range(7))], ["a", "ab", *"ababab"])
    samples = (replace(dataset.samples[0], unknown=frozenset("b")), *dataset.samples[1:])
    cohort = assemble(replace(dataset, samples=samples, multilabel=True), prepared, SplitOptions())
    assert cohort.labels[:2].tolist() == [[1, -1], [1, 1]]
    assert cohort.conflicts.tolist() == [False]


def test_unmarked_samples_train_when_only_the_test_part_is_marked(tmp_path):
    data = write_data(tmp_path, list(map(chest, range(20))), splits=[None] * 16 + ["test"] * 4)
    (roles,) = assemble(*data, SplitOptions()).roles
    assert sorted(roles[:16]) == ["train"] * 14 + ["val"] * 2


def test_an_audit_sees_data_that_is_too_small_to_split(tmp_path):
    data = write_data(tmp_path, [chest(0), chest(1)])
    with pytest.raises(InputError, match="Too few patients"):
        assemble(*data, SplitOptions())
    assert "Too few patients" in assemble(*data, SplitOptions(), must_split=False).why_unsplit


def test_the_pool_loses_held_out_images_and_patients(cohort, tmp_path):
    images = [cropped(0), cropped(9), chest(13), chest(50), chest(51), chest(52), chest(53)]
    patients = [None, None, "q", "q", "p12", "p1", None]
    usable = usable_pool(cohort, *write_data(tmp_path / "pool", images, patients=patients))
    assert usable.tolist() == [[True, False, False, False, False, True, True]]


def test_an_external_set_loses_copies_of_what_models_saw(cohort, tmp_path):
    images = [cropped(0), chest(9), chest(9), cropped(13), chest(50)]
    data = write_data(tmp_path / "other", images, "aaccc", patients=[None] * 4 + ["p2"])
    external = assemble_external(cohort, *data)
    assert external.roles.tolist() == [["excluded"] * 3 + ["test"] * 2]
    assert external.dataset.classes == ("a", "c")
    assert "3 of 5" in external.notes[0]
    assert "patient id that training or validation also has: 1." in external.notes[1]


def test_an_external_set_of_nothing_but_copies_is_refused(cohort, tmp_path):
    with pytest.raises(InputError, match="--external"):
        assemble_external(cohort, *write_data(tmp_path / "other", [chest(0), cropped(1)]))


def test_an_earlier_split_is_kept_without_its_leaks(tmp_path):
    cohort = assemble(*write_data(tmp_path, [cropped(15), *map(chest, range(1, 16))]), SplitOptions(folds=2))
    earlier = np.array([SPLITS, SPLITS[::-1]])
    kept = keep_roles(cohort, earlier)
    assert kept.roles.tolist() == [["excluded", *SPLITS[1:]], [*SPLITS[:0:-1], "excluded"]]
    assert "held-out data: 2 samples" in kept.notes[1]
    assert keep_roles(cohort, cohort.roles) is cohort


@pytest.mark.parametrize("label", ["", "a"])
def test_an_audit_sees_data_with_no_labels_or_one_class(tmp_path, label):
    data = write_data(tmp_path, [cropped(1), *map(chest, range(1, 9))], [label] * 9)
    cohort = assemble(*data, SplitOptions(), must_split=False)
    assert "too few classes" in cohort.why_unsplit
    assert cohort.conflicts.tolist() == [False]


def test_ids_that_differ_in_zeros_case_or_spaces_are_one_patient(tmp_path):
    patients = ["00012", "12", "P-07", " p-7", "120", "102", "1 02", "0", "000", " ", None, "7"]
    data = write_data(tmp_path / "data", list(map(chest, range(12))), patients=patients)
    cohort = assemble(*data, SplitOptions(folds=2))
    assert cohort.groups.tolist() == [0, 0, 1, 1, 2, 3, 3, 4, 4, 5, 6, 7]
    assert cohort.patients[[0, 1, 9, 10]].tolist() == ["00012", "00012", "", ""]
    assert "written in several ways: 4." in cohort.notes[-1]
    pool = write_data(tmp_path / "pool", [chest(50)], patients=["012"])
    assert usable_pool(cohort, *pool)[:, 0].tolist() == (cohort.roles[:, 0] == "train").tolist()


def test_a_split_is_checked_without_pixels():
    samples = [Sample(str(at), (), frozenset("ab"[at < 4]), group=str(at // 2)) for at in range(20)]
    with pytest.raises(InputError, match="b: 2"):
        check_splittable(Dataset("thin", tuple(samples), ("a", "b")), SplitOptions())
    check_splittable(
        Dataset("enough", tuple(replace(one, group=None) for one in samples), ("a", "b")), SplitOptions()
    )


def test_the_window_changes_neither_groups_nor_roles(tmp_path):
    samples = []
    for number, image in enumerate([cropped(1), *map(chest, range(1, 40))]):
        # All of it is lung, which a window for soft tissue shows as blank.
        units = (3 * np.asarray(image, np.int16) - 1100).astype(np.int16)
        file = dicom(tmp_path / f"{number}.dcm", units, Modality="CT", RescaleSlope=1, RescaleIntercept=0)
        samples.append(Sample(file.name, (file,), frozenset("ab"[number // 2 % 2])))
    dataset = Dataset("slices", tuple(samples), ("a", "b"))
    lung, soft = (
        assemble(dataset, prepare(samples, [], window=each), SplitOptions()) for each in ("lung", "40,400")
    )
    assert (lung.prepared.keys != soft.prepared.keys).all()
    assert lung.groups.tolist() == soft.groups.tolist() == [0, *range(39)]
    assert (lung.roles == soft.roles).all()
