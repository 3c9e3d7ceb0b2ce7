import subprocess
import sys

import pytest

from tests.data.reading.on_disk import dicom, each, labels, put, read, reasons, text, workbook
from zoo import Box, InputError, Regions


def test_registering_imports_nothing_heavy():
    script = (
        "import sys, zoo_datasets as d; print(len(d.zoo_layouts()), {'numpy', 'pandas'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "19 set()"


def siim_tables(folder):
    header = "id,Negative for Pneumonia,Typical Appearance,Indeterminate Appearance,Atypical Appearance"
    text(folder / "train_study_level.csv", header, "s1_study,0,1,0,0", "s2_study,1,0,0,0", "s3_study,0,0,0,1")
    rows = ["0012_image,,opacity 1 1 2 3 4 opacity 1 5 6 7 8,s1"]
    rows += [f"{image}_image,,none 1 0 0 1 1,s{study}" for study, image in enumerate(["twin", "1e5", "c"], 1)]
    return text(folder / "train_image_level.csv", "id,boxes,label,StudyInstanceUID", *rows).parent


def test_siim_dicom(tmp_path):
    for image, patient in (("0012", "A"), ("twin", "A"), ("1e5", "A"), ("c", "B")):
        dicom(tmp_path / f"train/study/series/{image}.dcm", PatientID=patient)
    dataset = read(siim_tables(tmp_path))
    assert each(dataset, "group") == ["A", "A", "B"]
    assert each(dataset, "regions") == [Regions((Box(1, 2, 3, 4), Box(5, 6, 7, 8))), Regions(), None]
    assert reasons(dataset) == {"an unannotated twin of an image with boxes": 1}


def test_a_resized_siim_copy_with_its_tables_elsewhere(tmp_path):
    root = put(tmp_path / "copy", "train/0012.png", "train/1e5.png", "train/c.png")
    text(root / "meta.csv", "image_id,dim0,dim1,split", "0012,200,400,train")
    with pytest.raises(InputError, match="--labels"):
        read(root)
    dataset = read(root, labels=siim_tables(tmp_path / "tables"))
    assert dataset.samples[0].regions.frame == (400, 200)
    assert each(dataset, "group") == ["s1", "s2", "s3"]


def test_rsna_rows_are_boxes_not_images(tmp_path):
    rows = ("a,2,2,10,10,1", "a,20,20,5,5,1", "b,,,,,0")
    text(tmp_path / "stage_2_train_labels.csv", "patientId,x,y,width,height,Target", *rows)
    text(
        tmp_path / "stage_2_detailed_class_info.csv", "patientId,class", "a,Opacity", "a,Opacity", "b,Normal"
    )
    for name in "ab":
        dicom(tmp_path / f"stage_2_train_images/{name}.dcm", Modality="CR", PatientID=name)
    dataset = read(tmp_path)
    assert list(labels(dataset).values()) == ["Pneumonia", "Non-pneumonia"]
    assert [regions.boxes for regions in each(dataset, "regions")] == [((2, 2, 12, 12), (20, 20, 25, 25)), ()]
    assert read(tmp_path, columns={"label": "class"}).classes == ("Normal", "Opacity")


def test_nih_whole_partial_and_doubled(tmp_path):
    header = "Image Index,Finding Labels,Patient ID,Patient Gender,View Position,OriginalImage[Width,Height],"
    rows = (
        "1_0.png,Infiltration|Mass,1,M,PA,2000,3000",
        "1_1.png,Mass,1,M,AP,9,9",
        "2_0.png,No Finding,2,F,PA,9,9",
    )
    text(tmp_path / "Data_Entry_2017.csv", header, *rows)
    text(
        tmp_path / "BBox_List_2017.csv",
        "Image Index,Finding Label,Bbox [x,y,w,h],,,",
        "1_0.png,Infiltrate,1,2,3,4",
    )
    text(tmp_path / "train_val_list.txt", "2_0.png")
    put(tmp_path, "images_001/images/1_0.png", "images_001/images/1_1.png")
    with pytest.raises(InputError, match="1 of 3 listed files"):
        read(tmp_path)
    assert len(read(tmp_path, skip_missing=True).samples) == 2
    dataset = read(put(tmp_path, "images_002/images/2_0.png", "nih/images_002/images/2_0.png"))
    assert dataset.multilabel and list(labels(dataset).values()) == ["Infiltration|Mass", "Mass", ""]
    assert each(dataset, "split") == ["test", "test", "train"]
    frame = (1024, 1024)
    assert each(dataset, "regions") == [Regions((Box(1, 2, 4, 6),), frame=frame), None, Regions(frame=frame)]
    assert [item.name for item in dataset.set_aside] == ["nih/images_002/images/2_0.png"]


def test_chexpert(tmp_path):
    header = "Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Edema,Fracture"
    front, side = "train/patient1/study1/view1_frontal.jpg", "train/patient1/study1/view2_lateral.jpg"
    valid = "valid/patient2/study1/view1_frontal.jpg"
    root = put(tmp_path / "renamed", front, side, valid)
    rows = (
        f"CheXpert-v1.0/{front},Male,60,Frontal,AP,,1.0,-1.0",
        f"CheXpert-v1.0/{side},Male,60,Lateral,,,1.0,",
    )
    text(root / "train.csv", header, *rows)
    text(root / "valid.csv", header, f"CheXpert-v1.0/{valid},Female,50,Frontal,PA,0.0,0.0,1.0")
    dataset = read(tmp_path)
    assert (dataset.classes, labels(dataset)) == (("Edema", "Fracture"), {front: "Edema", valid: "Fracture"})
    assert each(dataset, "unknown") == [{"Fracture"}, set()]
    assert (each(dataset, "group"), each(dataset, "split")) == (["patient1", "patient2"], ["train", "test"])


def test_radiography_with_lung_masks_a_doubled_root_and_a_partial_class(tmp_path):
    classes = ("COVID", "Normal", "Viral Pneumonia")
    names = [f"{name}/{kind}/{name}-1.png" for name in classes for kind in ("images", "masks")]
    put(put(tmp_path, *names) / "COVID-19_Radiography_Dataset", *names)
    dataset = read(tmp_path)
    assert (dataset.layout, dataset.classes, each(dataset, "regions")) == ("radiography", classes, [None] * 3)
    workbook(tmp_path / "COVID.metadata.xlsx", ["FILE NAME"], ["COVID-1"], ["COVID-2"], ["COVID-3"])
    with pytest.raises(InputError, match="2 of COVID"):
        read(tmp_path)
    assert len(read(tmp_path, skip_missing=True).samples) == 3


def test_covid_qu_ex(tmp_path):
    kinds = ("images", "infection masks", "lung masks")
    put(
        tmp_path / "a/b",
        *(f"Train/{c}/{kind}/1.png" for c in ("COVID-19", "Non-COVID", "Normal") for kind in kinds),
    )
    dataset = read(tmp_path)
    assert dataset.samples == read(tmp_path / "a/b").samples
    assert [regions.mask.parent.name for regions in each(dataset, "regions")] == ["infection masks"] * 3
    with pytest.raises(InputError, match="1 of 4 listed files"):
        read(put(tmp_path, "a/b/Train/Normal/lung masks/2.png"))
    with pytest.raises(InputError, match="images elsewhere"):
        read(put(tmp_path, *(f"mine/{number}.png" for number in range(11))))


def test_covid_ct(tmp_path):
    lists = {"COVID": ("a.1%0.png", "b.png", "c.png"), "NonCOVID": ("26.png", "26.jpg", "27.jpg")}
    for label, names in lists.items():
        put(tmp_path / f"Images-processed/CT_{label}", *names)
        for split, name in zip(("train", "val", "test"), names, strict=True):
            text(tmp_path / f"Data-split/{label}/{split}CT_{label}.txt", f"{name}\r", "")
    workbook(
        tmp_path / "COVID-CT-MetaInfo.xlsx",
        ["File name", "Patient ID"],
        ["a.1%0", "A"],
        ["b.png", "B"],
        ["c", "C"],
    )
    text(
        tmp_path / "NonCOVID-CT-MetaInfo.csv",
        ",image name,patient id",
        "0,26.jpg,D",
        "1,26.png,E",
        "2,27.jpg,F",
    )
    dataset = read(tmp_path)
    assert each(dataset, "group") == list("ABCDEF")
    assert each(dataset, "split") == ["train", "val", "test", "val", "train", "test"]


def test_covid_xray_5k(tmp_path):
    put(
        tmp_path / "data_upload_v2",
        "train/covid/1.png",
        "train/non/patient01-study1-view1.jpg",
        "test/covid/1.png",
    )
    put(tmp_path / "data_upload_v2/test/non", *(f"Edema/Edema-patient0{n}-study1-view1.jpg" for n in (2, 3)))
    dataset = read(tmp_path)
    assert dataset.classes == ("covid", "non")
    assert each(dataset, "group") == [None, "patient02", "patient03", None, "patient01"]


def test_sars_cov_2_ct(tmp_path):
    dataset = read(put(tmp_path, "COVID/Covid (1).png", "non-COVID/Non-Covid (1).png"))
    assert (dataset.layout, dataset.classes) == ("sars-cov-2-ct", ("COVID", "non-COVID"))


def test_cov19_ct_db_scan_names_repeat(tmp_path):
    scans = [
        f"{part}/{name}/ct_scan_0" for part in ("train", "validation") for name in ("covid", "non-covid")
    ]
    put(tmp_path, *(f"{scan}/{number}.jpg" for scan in (*scans, "test/ct_scan_0") for number in (2, 10)))
    dataset = read(tmp_path)
    assert dataset.scans and each(dataset, "id") == each(dataset, "group") == scans
    assert [file.name for file in dataset.samples[0].files] == ["2.jpg", "10.jpg"]
    assert len(read(tmp_path, unit="image").samples) == 8


def test_a_users_own_folders_get_nobodys_credit_unless_a_layout_is_forced(tmp_path):
    put(tmp_path, "COVID/1.png", "non-COVID/1.png")
    assert (read(tmp_path).layout, read(tmp_path).credit) == ("folders", "")
    assert "Soares" in read(tmp_path, layout="sars-cov-2-ct").credit
    with pytest.raises(InputError, match="Did you mean 'siim'"):
        read(tmp_path, layout="sim")
