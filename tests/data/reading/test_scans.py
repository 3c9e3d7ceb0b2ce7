from pathlib import Path

import nibabel
import numpy as np
import pytest

from tests.data.reading.on_disk import ct_series, dicom, each, labels, put, read, reasons, text
from zoo import InputError
from zoo.data.reading import read_unlabelled


def names(sample):
    return [file.name for file in sample.files]


def slices(root, *folders, count=12):
    return put(root, *(f"{folder}/{number}.jpg" for folder in folders for number in range(count)))


def test_a_study_gives_one_scan_wherever_its_series_lie(tmp_path):
    ct_series(tmp_path / "a/p1/axial", [20, 0, 10, 10], PatientID="1")
    ct_series(tmp_path / "a/p1/thick", [0, 20], series="1.1.2", PatientID="1")
    ct_series(tmp_path / "a/p1/scout", [0], series="1.1.3", PatientID="1", ImageType=["", "", "LOCALIZER"])
    ct_series(tmp_path / "b", [0, 1], study="1.2", prefix="x", PatientID="2")
    ct_series(tmp_path / "b", [0, 1], study="1.3", prefix="y", PatientID="2")
    dataset = read(tmp_path)
    assert dataset.scans and labels(dataset) == {"a/p1/axial": "a", "b/x0": "b", "b/y0": "b"}
    assert names(dataset.samples[0]) == ["IM1", "IM2", "IM0"]
    assert each(dataset, "group") == ["1", "2", "2"]
    assert reasons(dataset) == {"scout": 1, "another series": 2, "repeated slice": 1}
    assert len(read(tmp_path, unit="image").samples) == 10


def test_scans_with_the_same_uids_are_told_apart_by_folder(tmp_path):
    for folder in ("a/x", "a/y", "b/z"):
        ct_series(tmp_path / folder, [0, 1, 2])
    assert list(labels(read(tmp_path))) == ["a/x", "a/y", "b/z"]


def test_one_slice_of_each_study_is_an_image(tmp_path):
    for number in range(4):
        ct_series(tmp_path / "ab"[number % 2], [number], study=f"1.{number}", prefix=f"s{number}")
    assert not read(tmp_path).scans


def test_slices_labelled_one_by_one_are_not_stacked(tmp_path):
    ct_series(tmp_path / "a", [0, 1])
    ct_series(tmp_path / "b", [2, 3])
    with pytest.raises(InputError, match="--unit image"):
        read(tmp_path)
    manifest = text(tmp_path / "m.csv", "path,label", "a/IM0,x", "a/IM1,x")
    assert len(read(manifest).samples) == 2
    assert len(read(manifest, unit="scan").samples) == 1


def test_radiographs_are_never_stacked(tmp_path):
    for number in range(10):
        dicom(tmp_path / f"a/scan1/{number}.dcm", StudyInstanceUID="1.1", SeriesInstanceUID="1.1.1")
    assert len(read(tmp_path).samples) == 10
    with pytest.raises(InputError, match="never stacked"):
        read(tmp_path, unit="scan")


def test_volumes_are_scans(tmp_path):
    put(tmp_path, "a/")
    nibabel.save(nibabel.Nifti1Image(np.zeros((4, 4, 4), np.int16), np.eye(4)), tmp_path / "a/1.nii.gz")
    dicom(tmp_path / "b/1.dcm", Modality="CT", NumberOfFrames=3)
    dataset = read(tmp_path)
    assert dataset.scans and labels(dataset) == {"a/1.nii.gz": "a", "b/1.dcm": "b"}
    with pytest.raises(InputError, match="whole scans"):
        read(tmp_path, unit="image")
    with pytest.raises(InputError, match=r"(?s)single images.*b/loose\.png"):
        read(put(tmp_path, "b/loose.png"))


def test_numbered_pictures_need_a_unit_unless_names_or_rows_tell(tmp_path):
    root = put(slices(tmp_path / "asked", "a/p1", "b/p2"), "a/p1/preview.jpg")
    with pytest.raises(InputError, match="--unit scan or --unit image"):
        read(root)
    assert set(each(read(root, unit="image"), "group")) == {"p1", "p2"}
    stacked = read(root, unit="scan")
    assert names(stacked.samples[0]) == [f"{number}.jpg" for number in range(12)]
    assert reasons(stacked) == {"not numbered like its scan's slices": 1}
    assert read(text(root / "m.csv", "path,label", "a/p1,x", "b/p2,y")).scans
    assert read(slices(tmp_path / "told", "a/scan_1", "b/scan_1")).scans


def test_a_class_folder_is_not_a_scan(tmp_path):
    assert not read(slices(tmp_path, "a", "b")).scans
    with pytest.raises(InputError, match="single images"):
        read(tmp_path, unit="scan")


def test_unlabelled_ids_are_the_paths_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(put(slices(tmp_path, "new", count=2), "one.png"))
    ct_series(tmp_path / "ct", [1, 0])
    dataset = read_unlabelled([Path("one.png"), Path("new"), Path("new/0.jpg")])
    assert (dataset.classes, each(dataset, "id")) == ((), ["new/0.jpg", "new/1.jpg", "one.png"])
    assert each(read_unlabelled([Path("new")], "scan"), "id") == ["new"]
    assert names(read_unlabelled([Path("ct")]).samples[0]) == ["IM1", "IM0"]
    assert each(read_unlabelled([Path("ct"), tmp_path / "new"], "scan"), "id")[1] == "ct"
    assert each(read_unlabelled([Path("ct")], "image"), "id") == ["ct/IM0", "ct/IM1"]
    with pytest.raises(InputError, match="no file or folder"):
        read_unlabelled([Path("absent.png")])


@pytest.mark.parametrize("names", [["1.mha"], ["1.nrrd"], ["1.mhd", "1.raw"], ["1.nhdr", "1.raw.gz"]])
def test_metaimage_and_nrrd_files_are_scans(tmp_path, names):
    dataset = read(put(tmp_path, *(f"{label}/{name}" for label in "ab" for name in names), content=b"header"))
    assert dataset.scans and (each(dataset, "id"), dataset.set_aside) == (
        [f"a/{names[0]}", f"b/{names[0]}"],
        (),
    )


def test_a_figure_beside_unlabelled_scans_is_set_aside(tmp_path):
    ct_series(put(tmp_path, "figure.png") / "ct", [0, 1])
    assert reasons(read_unlabelled([tmp_path])) == {"a figure beside the data": 1}
