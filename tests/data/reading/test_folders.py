import tarfile
import zipfile

import pytest

from tests.data.reading.on_disk import PNG, each, labels, put, read, reasons, text
from zoo import InputError
from zoo.data.reading import check_usable
from zoo.data.reading.usable import MAX_CLASSES


def test_hidden_folders_and_litter_are_not_data(tmp_path):
    put(tmp_path, "a/1.png", "b/1.JPG", ".ipynb_checkpoints/a.png", "__MACOSX/a/1.png", "docs/readme.txt")
    put(tmp_path, "a/._0.jpg", "a/.DS_Store", "b/Thumbs.db", content=b"junk")
    put(tmp_path, "run/private/splits.csv", "run/plots/roc.png")
    assert labels(read(tmp_path)) == {"a/1.png": "a", "b/1.JPG": "b"}


def test_an_image_without_an_extension_is_found_by_content(tmp_path):
    put(tmp_path, "a/1.2.840", "b/x.png")
    put(tmp_path, "b/setup.exe", content=b"MZ")
    dataset = read(tmp_path)
    assert list(labels(dataset)) == ["a/1.2.840", "b/x.png"]
    assert reasons(dataset) == {"not an image": 1}


@pytest.mark.parametrize(
    "parts",
    [
        ("train", "val", "test"),
        ("TRAINING", "Validation", "Testing"),
        ("train_set", "valid set", "TestData"),
        ("xray_train", "xray_val", "xray_test"),
    ],
)
@pytest.mark.parametrize("form", ["{part}/{label}", "download/v2/{part}/{label}/images", "{label}/{part}"])
def test_split_folders_in_any_spelling_and_place(tmp_path, parts, form):
    put(tmp_path, *(f"{form.format(part=p, label=c)}/{c}{i}.png" for i, p in enumerate(parts) for c in "ab"))
    said = {sample.files[0].stem: (*sample.labels, sample.split) for sample in read(tmp_path).samples}
    assert said == {f"{c}{i}": (c, role) for i, role in enumerate(["train", "val", "test"]) for c in "ab"}


def test_a_class_named_like_a_split_stays_a_class(tmp_path):
    put(tmp_path, "test positive/1.png", "test negative/1.png")
    assert read(tmp_path).classes == ("test negative", "test positive")


def test_one_class_list_serves_every_split(tmp_path):
    put(tmp_path, "train/a/1.png", "train/b/1.png", "train/Non-C/1.png", "train/Non-C/2.png")
    put(tmp_path, "val/a/1.png", "val/b/", "val/non_c/1.png")
    dataset = read(tmp_path)
    assert dataset.classes == ("Non-C", "a", "b")
    assert labels(dataset)["val/non_c/1.png"] == "Non-C"


def test_a_class_with_another_name_in_the_test_folder_is_refused_until_renamed(tmp_path):
    put(tmp_path, "train/covid/1.png", "train/normal/1.png", "test/covid19/1.png", "test/normal/1.png")
    with pytest.raises(InputError, match=r"covid19.*covid"):
        read(tmp_path)
    assert read(tmp_path, rename={"covid19": "covid"}).classes == ("covid", "normal")


@pytest.mark.parametrize("unlabelled", ["test/1.png", "test/unknown/1.png", "test/images/1.png"])
def test_an_unlabelled_test_folder_is_set_aside(tmp_path, unlabelled):
    dataset = read(put(tmp_path, "train/a/1.png", "train/b/1.png", unlabelled))
    assert dataset.classes == ("a", "b")
    assert [item.name for item in dataset.set_aside] == [unlabelled]


def test_masks_are_never_images_and_only_lesion_masks_are_regions(tmp_path):
    put(tmp_path, "a/images/1.png", "a/masks/1.png", "a/Lesion_Masks/1.png", "masks/1.png")
    put(tmp_path, "b/1.png", "b/1_mask.png", "b/LungMasks/1.png")
    first, second = read(tmp_path).samples
    assert (first.id, first.regions.mask) == ("a/images/1.png", tmp_path / "a/Lesion_Masks/1.png")
    assert (second.id, second.regions) == ("b/1.png", None)


@pytest.mark.parametrize(
    "names", [("a/1.png", "b/1.png"), ("train/a/1.png", "train/b/1.png", "test/a/1.png")]
)
def test_a_nested_second_copy_is_set_aside(tmp_path, names):
    put(put(tmp_path, *names) / "download", *names)
    dataset = read(tmp_path)
    assert sorted(labels(dataset)) == sorted(names)
    assert reasons(dataset) == {"a second copy of the data, nested in the first": len(names)}


@pytest.mark.parametrize(
    "inner", ["train/a/1.png train/b/1.png", "covid/1.png normal/1.png", "covid/1.png Control/1.png"]
)
def test_data_sets_side_by_side_are_not_classes(tmp_path, inner):
    for site in ("north", "south"):
        put(tmp_path / site, *inner.split())
    with pytest.raises(InputError, match="several data sets"):
        read(tmp_path)


@pytest.mark.parametrize("empty", ["b/", "b/notes.txt", "b/masks/1.png"])
@pytest.mark.parametrize("full", [["a/1.png"], ["a/1.png", "c/1.png"]])
def test_an_empty_class_is_named(tmp_path, empty, full):
    with pytest.raises(InputError, match=r"(?s)hold no image.*b$"):
        read(put(tmp_path, *full, empty))


def test_one_class_can_be_read_but_not_learnt(tmp_path):
    dataset = read(put(tmp_path, "wrapper/covid/images/1.png"))
    assert dataset.classes == ("covid",)
    with pytest.raises(InputError, match="one class only"):
        check_usable(dataset)


def test_too_many_classes_are_refused(tmp_path):
    put(tmp_path, *(f"c{number}/x.png" for number in range(MAX_CLASSES + 1)))
    with pytest.raises(InputError, match="201 classes"):
        read(tmp_path, layout="folders")


def test_flat_images_point_to_a_broken_table_beside_them(tmp_path):
    text(put(tmp_path, "images/1.png") / "labels.csv", "path,label")
    with pytest.raises(InputError, match=r"labels\.csv has no rows"):
        read(tmp_path)


def test_an_archive_among_the_images_is_refused_until_unpacked(tmp_path):
    put(tmp_path, "a/1.png", "b/1.png")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("a/1.png", PNG)
    assert read(tmp_path).classes == ("a", "b")
    with tarfile.open(tmp_path / "c.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "a/1.png", "c/2.png")
    with pytest.raises(InputError, match=r"(?s)still packed.*c\.tar\.gz"):
        read(tmp_path)


def test_links_are_followed_but_not_in_circles(tmp_path):
    put(tmp_path, "data/a/1.png", "elsewhere/2.png")
    try:
        (tmp_path / "data/b").symlink_to(tmp_path / "elsewhere")
        (tmp_path / "data/a/up").symlink_to(tmp_path / "data")
    except OSError:
        pytest.skip("this system allows no links")
    assert labels(read(tmp_path / "data")) == {"a/1.png": "a", "b/2.png": "b"}


def test_many_subfolders_are_patients_and_a_few_are_not(tmp_path):
    put(tmp_path, *(f"a/{name}/{view}.png" for name in "vwxyz" for view in ("pa", "ap")))
    put(tmp_path, *(f"b/{site}/{view}.png" for site in ("north", "south") for view in ("pa", "ap")))
    assert each(read(tmp_path), "group") == [f"a/{name}" for name in "vvwwxxyyzz"] + [None] * 4


def test_patients_from_paths(tmp_path):
    put(tmp_path, "a/P1_pa.png", "a/P2_pa.png", "b/p1_ap.png", "b/other.png")
    dataset = read(tmp_path, patient_from=r"(?i)(p\d+)_")
    first, second, unmatched, third = each(dataset, "group")
    assert first == third != second and unmatched is None
    assert "--patient-from does not match 1 path." in dataset.notes
    for pattern, message in (("zzz", "no patient"), ("png", "the same patient"), ("(", "not a regular")):
        with pytest.raises(InputError, match=message):
            read(tmp_path, patient_from=pattern)


def test_a_patients_folder_in_two_classes_is_one_patient_but_fresh_numbering_is_not(tmp_path):
    def patients(root, covid, normal):
        folders = [f"covid/{name}" for name in covid] + [f"normal/{name}" for name in normal]
        put(root, *(f"{folder}/{file}.png" for folder in folders for file in ("pa", "ap")))
        return len(set(each(read(root), "group")))

    assert patients(tmp_path / "ids", range(7001, 7007), range(7006, 7012)) == 11
    assert patients(tmp_path / "counted", range(1, 21), range(1, 6)) == 25


def test_a_space_after_a_folders_name_makes_no_other_class(tmp_path):
    put(tmp_path, "train/a/1.png", "train/b/1.png", "test/a /1.png", "test/b/1.png")
    assert read(tmp_path).classes == ("a", "b")


def test_only_masks_that_say_so_are_of_the_lungs(tmp_path):
    put(
        tmp_path,
        "a/images/1.png",
        "a/lung masks/1.png",
        "b/1.png",
        "b/1_lung_mask.png",
        "b/2.png",
        "b/masks/2.png",
    )
    assert each(read(tmp_path), "lungs") == [
        tmp_path / "a/lung masks/1.png",
        tmp_path / "b/1_lung_mask.png",
        None,
    ]
