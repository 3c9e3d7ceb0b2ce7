"""Downloads whose folders are not their classes."""

import gzip
import json

import pytest

import zoo_datasets
from tests.data.reading.on_disk import (
    PNG,
    advice,
    counts,
    dicom,
    each,
    labels,
    parts,
    put,
    read,
    reasons,
    text,
)
from zoo import Box, Dataset, InputError, Regions
from zoo.data.reading import shared_origin


def packed(path, *lines):
    path.write_bytes(gzip.compress("\n".join(lines).encode()))
    return path


@pytest.mark.parametrize("form", ["files/p10/p1000000{patient}/s{study}/{image}.jpg", "small/{image}.png"])
def test_mimic_and_a_resized_copy(tmp_path, form):
    images = [("a", 1, 51, "PA", "train"), ("b", 1, 51, "LL", "train"), ("c", 2, 52, "AP", "validate")]
    images += [("d", 3, 53, "", "test"), ("e", 3, 54, "PA", "test")]
    put(tmp_path, *(form.format(image=i, patient=p, study=s) for i, p, s, _, _ in images))
    rows = [f"{i},{s},1000000{p},{part}" for i, p, s, _, part in images]
    packed(tmp_path / "mimic-cxr-2.0.0-split.csv.gz", "dicom_id,study_id,subject_id,split", *rows)
    packed(
        tmp_path / "mimic-cxr-2.0.0-metadata.csv.gz",
        "dicom_id,ViewPosition",
        *(f"{i[0]},{i[3]}" for i in images),
    )
    rows = ["10000001,51,1.0,,-1.0", "10000002,52,,1.0,", "10000003,53,0.0,,1.0"]
    table = packed(
        tmp_path / "mimic-cxr-2.0.0-chexpert.csv.gz", "subject_id,study_id,Edema,No Finding,Mass", *rows
    )
    dataset = read(tmp_path)
    assert (list(labels(dataset).values()), each(dataset, "unknown")[0]) == (["Edema", "", "Mass"], {"Mass"})
    assert each(dataset, "split") == ["train", "val", "test"]
    assert each(dataset, "group") == ["10000001", "10000002", "10000003"]
    assert dataset.samples[0].columns == {"view": "PA", "study": "51"}
    assert "lacks them: 1 row" in dataset.notes[0]
    assert read(tmp_path, label_columns=("Edema",)).classes == ("Edema", "non-Edema")
    if form.startswith("files"):
        assert advice(table)[0] == dataset


def test_padchest(tmp_path):
    cells = [
        "['normal']",
        "['mass', 'pleural effusion']",
        "['pleural effusion', ' mass', '']",
        "['mass']",
        "",
    ]
    rows = [
        f'{n},{n}_a.png,{n % 2},{10**37 + n // 2},20140915,1950.0,{"L" if n == 3 else "PA"},"{cell}"'
        for n, cell in enumerate(cells)
    ]
    header = ",ImageID,ImageDir,PatientID,StudyDate_DICOM,PatientBirth,Projection,Labels"
    packed(tmp_path / "PADCHEST_chest_x_ray_images_labels_160K_01.02.19.csv.gz", header, *rows)
    dataset = read(put(tmp_path, *(f"{n % 2}/{n}_a.png" for n in range(5))))
    assert dataset.multilabel and counts(dataset) == {"normal": 1, "mass": 2, "pleural effusion": 2}
    assert len(set(each(dataset, "group"))) == 2 and dataset.samples[0].columns["age"] == "64"
    assert reasons(dataset) == {"no label in the table": 1, "a lateral view, which --views all keeps": 1}


VINDR = [
    "a,Mass,R1,1,2,3,4",
    "a,Mass,R2,1,2,3,5",
    "a,Edema,R2,4,4,6,6",
    "a,No finding,R3,,,,",
    "b,No finding,R1,,,,",
]
VINDR_HEADER = "image_id,class_name,rad_id,x_min,y_min,x_max,y_max"


def test_vindr_from_kaggle_counts_a_finding_that_any_reader_marks(tmp_path):
    for name in ("train/a", "train/b", "test/c"):
        dicom(tmp_path / f"{name}.dicom")
    dataset = read(text(tmp_path / "train.csv", VINDR_HEADER, *VINDR).parent)
    assert dataset.multilabel and list(labels(dataset).values()) == ["Edema|Mass", ""]
    assert [len(regions.boxes) for regions in each(dataset, "regions")] == [3, 0]


def test_a_resized_vindr_copy_needs_the_sizes_for_its_boxes(tmp_path):
    text(put(tmp_path, "train/a.png", "train/b.png") / "train.csv", VINDR_HEADER, *VINDR)
    assert each(read(tmp_path), "regions") == [None, None]
    text(tmp_path / "train_meta.csv", "image_id,dim0,dim1", "a,20,10", "b,9,9")
    assert read(tmp_path).samples[0].regions.frame == (10, 20)


def test_vindr_from_physionet(tmp_path):
    for name in ("train/a", "train/b", "test/c"):
        dicom(tmp_path / f"{name}.dicom")
    folder = text(tmp_path / "annotations/annotations_train.csv", VINDR_HEADER, *VINDR).parent
    text(folder / "annotations_test.csv", VINDR_HEADER.replace("rad_id,", ""), "c,Mass,1,1,2,2")
    rows = ["a,R1,1,0,0", "a,R2,1,1,0", "b,R1,0,0,1"]
    text(folder / "image_labels_train.csv", "image_id,rad_id,Mass,Other diseases,No finding", *rows)
    text(folder / "image_labels_test.csv", "image_id,Mass,Other disease,No finding", "c,1,1,0")
    dataset = read(tmp_path)
    assert (counts(dataset), parts(dataset)) == ({"Mass": 2, "Other disease": 2}, {"train": 2, "test": 1})
    assert dataset.samples[0].regions == Regions((Box(1, 1, 2, 2),))


@pytest.mark.parametrize("name", ["{}.txt", "{}_COVIDx9B.txt"])
def test_covidx(tmp_path, name):
    put(tmp_path, "train/a.png", "train/COVID(7).png", "train/c.jpg", "test/a.png")
    text(
        tmp_path / name.format("train"),
        "5 a.png negative rsna",
        "COVID 7 COVID(7).png positive sirm",
        "5 c.jpg negative",
    )
    text(tmp_path / name.format("test"), "9 a.png positive ricord")
    dataset = read(tmp_path)
    assert (counts(dataset), parts(dataset)) == ({"negative": 2, "positive": 2}, {"train": 3, "test": 1})
    assert (each(dataset, "group"), dataset.samples[0].id) == (["9", "COVID 7", "5", "5"], "test/a.png")
    assert dataset.samples[0].columns == {"source": "ricord"}


def test_cohen(tmp_path):
    rows = [
        "1,0,Pneumonia/Viral/COVID-19,PA,X-ray,a.jpg",
        "1,3,Pneumonia/Viral/COVID-19,L,X-ray,b.jpg",
        "2,,No Finding,AP Supine,X-ray,c.jpg",
        "3,,todo,PA,X-ray,d.jpg",
        "4,,Pneumonia,Axial,CT,e.jpg",
        "5,,Pneumonia,Axial,CT,f.nii.gz",
    ]
    text(tmp_path / "metadata.csv", "patientid,offset,finding,view,modality,filename", *rows)
    put(tmp_path, *(f"images/{name}.jpg" for name in "abcde"), "docs/share-image.png")
    assert labels(read(tmp_path)) == {
        "images/a.jpg": "Pneumonia/Viral/COVID-19",
        "images/c.jpg": "No Finding",
    }
    assert each(read(tmp_path, where={"modality": "CT"}), "id") == ["images/e.jpg"]


def test_shenzhen_and_montgomery_together_and_alone(tmp_path):
    roots = {"ChinaSet_AllFiles/ChinaSet_AllFiles": "CHNCXR", "Montgomery/MontgomerySet": "MCUCXR"}
    for root, prefix in roots.items():
        names = [f"{prefix}_000{number}_{number % 2}" for number in range(3)]
        put(
            tmp_path / root,
            *(f"{folder}/{name}.png" for name in names for folder in ("CXR_png", "ManualMask/leftMask")),
        )
        put(tmp_path / root, *(f"ClinicalReadings/{name}.txt" for name in names), content=b"normal")
    dataset = read(tmp_path)
    assert counts(dataset) == {"normal": 4, "tuberculosis": 2}
    assert [sample.columns["source"] for sample in dataset.samples] == ["shenzhen"] * 3 + ["montgomery"] * 3
    alone = read(tmp_path / "Montgomery")
    assert (alone.layout, counts(alone)) == ("montgomery", {"normal": 2, "tuberculosis": 1})


def test_shenzhen_that_a_user_sorted_into_class_folders_stays_so(tmp_path):
    put(tmp_path, "well/images/CHNCXR_0001_0.png", "tb/images/CHNCXR_0002_1.png")
    assert read(tmp_path).classes == ("tb", "well")


def test_tbx11k(tmp_path):
    names = ["health/h1.png", "sick/s1.png", "tb/tb1.png", "tb/tb2.png"]
    root = put(
        tmp_path / "TBX11K",
        "teaser.jpg",
        *(f"imgs/{name}" for name in (*names, "test/1.png", "extra/da/train/1.png")),
    )
    text(root / "lists/TBX11K_train.txt", *names[1:])
    boxes = {
        "images": [{"id": 1, "file_name": names[2]}],
        "annotations": [{"image_id": 1, "bbox": [1, 2, 3, 4]}],
    }
    text(root / "annotations/json/TBX11K_train.json", json.dumps(boxes))
    dataset = read(tmp_path)
    assert (counts(dataset), parts(dataset)) == ({"health": 1, "sick": 1, "tb": 2}, {"val": 1, "train": 3})
    assert [regions and regions.boxes for regions in each(dataset, "regions")] == [
        (),
        (),
        ((1, 2, 4, 6),),
        None,
    ]


def test_chexperts_batches_and_its_test_set(tmp_path):
    header = "Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Enlarged Cardiomediastinum,Edema"
    first, film = (
        tmp_path / "CheXpert-v1.0 batch 1 (validate & csv)",
        "patient{}/study1/view1_frontal.jpg".format,
    )
    put(tmp_path, *(f"CheXpert-v1.0 batch {n + 1} (train {n})/{film(n)}" for n in (1, 2)))
    text(
        first / "train.csv",
        header,
        *(f"CheXpert-v1.0/train/{film(n)},Male,60,Frontal,AP,,1.0," for n in (1, 2)),
    )
    text(
        put(first, f"valid/{film(3)}") / "valid.csv",
        header,
        f"CheXpert-v1.0/valid/{film(3)},Male,9,Frontal,PA,0,0,1",
    )
    dataset = read(tmp_path)
    assert (parts(dataset), each(dataset, "group")) == (
        {"train": 2, "test": 1},
        ["patient3", "patient1", "patient2"],
    )
    assert dataset.samples[0].columns == {"view": "PA", "sex": "Male", "age": "9", "study": "study1"}

    side = "test/patient4/study1/view2_lateral.jpg"
    test = put(tmp_path / "chexlocalize/CheXpert", f"test/{film(4)}", side, f"val/{film(3)}")
    text(
        test / "test_labels.csv",
        "Path,No Finding,Enlarged Cardiomediastinum,Edema",
        f"test/{film(4)},0,1,1",
        f"{side},0,1,1",
    )
    assert parts(read(tmp_path)) == {"train": 2, "val": 1, "test": 1}
    assert parts(read(tmp_path / "chexlocalize")) == {"test": 1}


def test_nihs_current_table(tmp_path):
    header = "Image Index,Finding Labels,Patient ID,Patient Age,Patient Sex,View Position"
    text(
        tmp_path / "Data_Entry_2017_v2020.csv",
        header,
        "1_0.png,Mass|Edema,1,57,M,PA",
        "2_0.png,No Finding,2,414,F,AP",
    )
    dataset = read(put(tmp_path, "images/1_0.png", "images/2_0.png"))
    assert each(dataset, "columns") == [{"view": "PA", "sex": "M", "age": "57"}, {"view": "AP", "sex": "F"}]


def rsna_mappings(root):
    originals = {"1.1": "00000007_000.png", "1.2": "00000007_003.png", "1.3": "00000009_000.png"}
    rows = [
        {"subset_img_id": f"k{uid}", "SOPInstanceUID": uid, "img_id": name} for uid, name in originals.items()
    ]
    return text(root / "pneumonia-challenge-dataset-mappings_2018.json", json.dumps(rows)).parent


def test_rsnas_own_download(tmp_path):
    for uid in ("1.1", "1.2", "1.3", "1.4"):
        dicom(tmp_path / f"images/9{uid}/8{uid}/{uid}.dcm", PatientID=f"k{uid}")
    final = [{"id": "L1", "name": "Lung Opacity"}, {"id": "L2", "name": "Normal"}]
    groups = [
        {"name": "Team 1", "labels": [{"id": "T", "name": "Lung Opacity"}]},
        {"name": "Calculated", "labels": final},
    ]
    box = {"x": 1, "y": 2, "width": 3, "height": 4}
    marks = [("1.1", "L1", box), ("1.2", "T", box), ("1.2", "L2", None), ("1.3", "L2", None)]
    marks = [{"SOPInstanceUID": uid, "labelId": label, "data": data} for uid, label, data in marks]
    path = tmp_path / "pneumonia-challenge-annotations-adjudicated-kaggle_2018.json"
    text(path, json.dumps({"labelGroups": groups, "datasets": [{"annotations": marks}]}))
    dataset = read(rsna_mappings(tmp_path))
    assert list(labels(dataset).values()) == ["Pneumonia", "Non-pneumonia", "Non-pneumonia"]
    assert each(dataset, "group") == ["00000007", "00000007", "00000009"]
    assert [regions.boxes for regions in each(dataset, "regions")] == [((1, 2, 4, 6),), (), ()]
    assert reasons(dataset) == {"no final label": 1}
    with pytest.raises(InputError, match="not as RSNA publishes it"):
        read(text(path, "{}").parent)


def test_kaggles_rsna_gets_patients_from_the_mappings(tmp_path):
    rows = (f"k1.{number},,,,,0" for number in (1, 2, 3))
    text(tmp_path / "stage_2_train_labels.csv", "patientId,x,y,width,height,Target", *rows)
    put(rsna_mappings(tmp_path), *(f"images/k1.{number}.png" for number in (1, 2, 3)))
    assert each(read(tmp_path), "group") == ["00000007", "00000007", "00000009"]


def test_covid_qu_exs_two_trees_give_each_image_once(tmp_path):
    lung, infection = (
        tmp_path / name / name for name in ("Lung Segmentation Data", "Infection Segmentation Data")
    )
    for name in ("COVID-19", "Non-COVID", "Normal"):
        put(lung / "Train" / name, *(f"{kind}/{n}.png" for kind in ("images", "lung masks") for n in (1, 2)))
        put(
            infection / "Train" / name,
            *(f"{kind}/1.png" for kind in ("images", "lung masks", "infection masks")),
        )
    put(infection / "Train/Normal", "images/1.png", content=PNG + b"another image")
    dataset = read(tmp_path)
    assert counts(dataset) == {"COVID-19": 2, "Non-COVID": 2, "Normal": 3} and all(each(dataset, "lungs"))
    marked = {sample.files[0]: sample.regions.mask for sample in dataset.samples if sample.regions}
    assert len(marked) == 3
    assert marked[lung / "Train/COVID-19/images/1.png"] == infection / "Train/COVID-19/infection masks/1.png"


def test_a_figure_beside_a_download_is_set_aside_and_other_data_gets_a_command(tmp_path):
    put(tmp_path, "set/COVID/Covid (1).png", "set/non-COVID/Non-Covid (1).png", "img/model.png")
    assert reasons(read(tmp_path)) == {"a figure beside the data": 1}
    assert advice(put(tmp_path, "pneumonia/1.png"))[0].layout == "sars-cov-2-ct"


@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [
        ("nih", "rsna", "rsna took images from nih"),
        ("covid-qu-ex", "nih", "covid-qu-ex took images from nih"),
        ("folders + covidx", "covid-xray-5k", "both took images from cohen"),
        ("shenzhen", "montgomery", None),
        ("nih", "chexpert", None),
        ("folders", "folders", None),
    ],
)
def test_sets_that_contain_one_another(ours, theirs, said):
    pair = (Dataset("", (), (), layout=layout) for layout in (ours, theirs))
    warning = shared_origin(*pair, zoo_datasets.zoo_layouts())
    assert said in warning if said else warning is None
