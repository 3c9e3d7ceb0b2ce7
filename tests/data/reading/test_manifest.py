import pytest

from tests.data.reading.on_disk import advice, audited, each, labels, put, read, reasons, text
from zoo import Box, InputError, Regions
from zoo.data.reading import check_usable, read_unlabelled


@pytest.fixture
def manifest(tmp_path):
    put(tmp_path, "img/1.png", "img/2.png", "img/3.png", "masks/1.png")
    return lambda *lines, **options: read(text(tmp_path / "cases.csv", *lines), **options)


def test_every_kind_of_column(manifest, tmp_path):
    dataset = manifest(
        "Path,Label,Patient ID,Split,Mask,Gender,Site Code,Patient Name",
        "img/2.png,normal,12,Testing,,M,south,Roe",
        "img/1.png,covid,0012,TRAIN,masks/1.png,F,north,Doe",
    )
    assert (dataset.name, dataset.classes, dataset.multilabel) == ("cases", ("covid", "normal"), False)
    assert each(dataset, "group") == ["0012", "12"]
    assert each(dataset, "split") == ["train", "test"]
    assert each(dataset, "regions") == [Regions(mask=tmp_path / "masks/1.png"), Regions()]
    assert dataset.samples[0].columns == {"sex": "F", "site_code": "north"}


@pytest.mark.parametrize(
    "path",
    [
        "img\\1.png",
        "./img/1.png",
        "IMG/1.PNG",
        "1.png",
        "1",
        "img/1",
        "C:\\old\\img\\1.png",
        "{root}/img/1.png",
    ],
)
def test_paths_as_people_write_them(manifest, tmp_path, path):
    assert each(manifest("path,label", f"{path.format(root=tmp_path)},a"), "id") == ["img/1.png"]


def test_a_name_is_not_matched_in_another_folder_or_by_guessing(manifest, tmp_path):
    with pytest.raises(InputError, match="1 of 2 listed files"):
        manifest("path,label", "other/1.png,a", "img/2.png,b")
    put(tmp_path, "more/1.png")
    with pytest.raises(InputError, match=r"(?s)could be any.*img/1.png.*more/1.png"):
        manifest("path,label", "1.png,a")


def test_missing_files_are_listed_or_skipped(manifest):
    lines = ("path,label", "img/1.png,a", "img/8.png,b", "img/9.png,b")
    with pytest.raises(InputError, match=r"(?s)2 of 3.*8.png \(row 3\).*9.png \(row 4\).*--skip-missing"):
        manifest(*lines)
    assert reasons(manifest(*lines, skip_missing=True)) == {"listed but not on disk": 2}


def test_rows_of_one_image_are_one_sample_and_names_tell_the_box_convention(manifest):
    rows = ("img/1.png,a,2,2,10,10", "1.png,a,1,1,3,4", "img/2.png,b,,,,", "img/3.png,a,,,,")
    sized = manifest("path,label,x,y,width,height", *rows)
    assert each(sized, "regions") == [Regions((Box(1, 1, 4, 5), Box(2, 2, 12, 12))), Regions(), None]
    cornered = manifest("path,label,xmin,ymin,xmax,ymax", *rows)
    assert cornered.samples[0].regions.boxes == (Box(1, 1, 3, 4), Box(2, 2, 10, 10))


def test_three_digits_after_a_mark_are_decimals_only_if_other_cells_agree(manifest):
    header = "path;label;xmin;ymin;xmax;ymax"
    for row in ("1;a;1.200;2.5;9;9", "1;a;1,200;2,5;9;9"):
        assert manifest(header, row).samples[0].regions.boxes == (Box(1.2, 2.5, 9, 9),)
    for row in ("1;a;1;2,5;1.200;9", "1;a;1;2;1.200;9", "1;a;1;2.5;1,200;9"):
        with pytest.raises(InputError, match="thousands or decimals"):
            manifest(header, row)


def test_each_box_may_name_its_own_finding(manifest):
    dataset = manifest("path,label,x,y,w,h", "1,mass,1,1,3,3", "1,nodule,4,4,2,2", "2,No finding,,,,")
    assert dataset.multilabel and labels(dataset) == {"img/1.png": "mass|nodule", "img/2.png": ""}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("path,label", "1,a", "img/1.png,b"), "different labels in rows 2, 3"),
        (("path,label,split", "1,a,train", "1,a,test"), "different splits"),
        (("path,label,split", "1,a,tran"), "row 2.*'tran' is not train"),
        (("path,label", "1,#N/A"), "spreadsheet's error"),
        (("path,label", "1,a", "2,b", "3,a b"), "row 4.*several labels or one"),
        (("path,label", ",a"), "row 2: there is no path"),
        (("path,grade", "1,a"), "--column label=NAME"),
        (("path,class,diagnosis", "1,a,b"), "several columns"),
        (("path,label,patient", "1,a,1.23457E+15"), "rounded"),
        (("path,label,x,y,width", "1,a,1,1,1"), "only some columns"),
        (("path,label,x,y,width,height", "1,a,1,,5,5"), "row 2: a box needs"),
        (("path,label,xmin,ymin,xmax,ymax", "1,a,9,9,5,5"), "row 2: the box has no area"),
        (("path,label,x,y,width,height", "1,a,.5,.5,.2,.2"), "fractions"),
        (("path,label", "img,a", "img/1.png,a"), "listed twice"),
    ],
)
def test_ambiguous_rows_are_refused(manifest, lines, message):
    with pytest.raises(InputError, match=message):
        manifest(*lines, unit="image")


def test_spellings_of_a_label_are_one_class_but_signs_count(manifest):
    assert manifest("path,label", "1,COVID", "2,covid.", "3,COVID").classes == ("COVID",)
    assert manifest("path,label", "1,COVID+", "2,COVID-", "3,COVID").classes == ("COVID", "COVID+", "COVID-")
    assert manifest("path,label", "1,1.0", "2,1", "3,-1").classes == ("-1", "1")


def test_spellings_in_another_column_are_one_value(manifest):
    dataset = manifest("path,label,site", "1,a,north", "2,a,North", "3,b,north")
    assert each(dataset, "columns") == [{"site": "north"}] * 3


def test_blank_labels(manifest):
    assert reasons(manifest("path,label", "1,a", "2,")) == {"no label in the table": 1}
    assert each(manifest("path,label", "1,a | b", "2,"), "labels") == [{"a", "b"}, set()]
    said = manifest("path,label", "1,a|b", "2,", "3,No Finding")
    assert (said.classes, labels(said)) == (("a", "b"), {"img/1.png": "a|b", "img/3.png": ""})


def test_columns_can_be_mapped_and_switched_off(manifest):
    dataset = manifest(
        "pic,label,grade,split", "1,x,mild,A", columns={"path": "PIC", "label": "grade", "split": ""}
    )
    assert labels(dataset) == {"img/1.png": "mild"}
    assert dataset.samples[0].columns == {"label": "x", "split": "A"}


@pytest.mark.parametrize(
    ("uncertain", "present", "unknown"),
    [("ignore", {"A"}, {"B"}), ("positive", {"A", "B"}, set()), ("negative", {"A"}, set())],
)
def test_a_column_for_each_finding(manifest, uncertain, present, unknown):
    dataset = manifest(
        "path,a,b", "1,1.0,-1", "2,,yes", "3,0,", label_columns=("A", "B"), uncertain=uncertain
    )
    assert each(dataset, "labels") == [present, {"B"}, set()]
    assert each(dataset, "unknown") == [unknown, set(), set()]
    assert "1 uncertain (-1)" in dataset.notes[0] and "2 blank as negative" in dataset.notes[0]


def test_one_finding_makes_two_classes_and_a_finding_never_seen_is_refused(manifest):
    lines = ("path,a,b", "1,1,0", "2,0,0", "3,-1,0")
    assert labels(manifest(*lines, label_columns=("a",))) == {"img/1.png": "a", "img/2.png": "non-a"}
    with pytest.raises(InputError, match=r"(?s)no sample.*b$"):
        check_usable(manifest(*lines, label_columns=("a", "b")))


def test_ct_rows_among_x_rays_need_a_choice(manifest):
    lines = ("path,label,Modality,view", "1,a,X-ray,PA", "2,a,CT,Axial", "3,b,X-ray,L")
    with pytest.raises(InputError, match="--where modality"):
        manifest(*lines)
    assert each(manifest(*lines, where={"modality": "x-ray"}), "id") == ["img/1.png"]
    assert len(manifest(*lines, where={"modality": "x-ray"}, views="all").samples) == 2
    with pytest.raises(InputError, match="Did you mean 'modality'"):
        manifest(*lines, where={"modalty": "CT"})


def test_a_placeholder_or_one_id_for_all_is_no_patient(manifest):
    assert each(manifest("path,label,patient", "1,a,X", "2,b,x"), "group") == [None, None]
    assert each(manifest("path,label,patient", "1,a,n/a", "2,b,7.0", "3,b,7"), "group") == [None, "7", "7"]


def test_the_table_may_lie_elsewhere_or_speak_for_its_folder(tmp_path):
    data = put(tmp_path / "data", "x/1.png", "y/2.png")
    lines = ("path,label", "x/1.png,a", "y/2.png,b")
    assert read(data, labels=text(tmp_path / "t.csv", *lines)).classes == ("a", "b")
    text(data / "manifest.csv", *lines)
    assert read(data).classes == ("a", "b")
    assert read(data, layout="folders").classes == ("x", "y")


@pytest.mark.parametrize("missing", ["NA", "nan", "NULL"])
@pytest.mark.parametrize("first", ["a", "a|None"])
def test_a_missing_value_is_neither_a_class_nor_no_finding(manifest, missing, first):
    dataset = manifest("path,label", f"img/1.png,{first}", "img/2.png,None", f"img/3.png,{missing}")
    assert dataset.classes == ("None", "a") and reasons(dataset) == {"no label in the table": 1}


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Phase", ("Training", "TEST"), ["train", "test"]),
        ("is_test", ("False", "True"), ["train", "test"]),
        ("is_train", ("1", "0"), ["train", "test"]),
        ("is_valid", ("1", "1"), [None, None]),
        ("fold", ("0", "1"), [None, None]),
    ],
)
def test_a_split_under_another_name(manifest, header, cells, expected):
    assert each(manifest(f"path,label,{header}", f"1,a,{cells[0]}", f"2,b,{cells[1]}"), "split") == expected


def test_a_view_under_another_name_but_not_a_side(manifest):
    assert len(manifest("path,label,Pose", "1,a,PA", "2,b,AP Supine", "3,b,L").samples) == 2
    assert len(manifest("path,label,Side", "1,a,R", "2,b,R", "3,b,L").samples) == 3


def test_a_header_that_names_a_file_is_the_first_row(tmp_path):
    put(tmp_path, "a1.png", "a2.png", "a3.png")
    assert list(labels(read(text(tmp_path / "t.csv", "a1,x", "a2,y", "a3,x"))).values()) == ["x", "y", "x"]


def test_a_finding_counts_if_any_reader_marks_it_but_classes_must_agree(manifest):
    dataset = manifest("path,reader,Edema,Mass", "1,R1,1,0", "1,R2,0,1", "2,R1,0,0", "2,R2,0,0")
    assert each(dataset, "labels") == [{"Edema", "Mass"}, set()]
    assert "A finding counts if any reader marks it. They differ on 1 sample." in dataset.notes
    with pytest.raises(InputError, match="different labels"):
        manifest("path,reader,label", "1,R1,covid", "1,R2,normal")


def test_lungs_age_and_study(manifest, tmp_path):
    first, second = manifest(
        "path,label,lungs,Patient Age,Accession", "1,a,masks/1.png,045Y,A77", "2,b,,,A77"
    ).samples
    assert (first.lungs, first.regions, second.lungs) == (tmp_path / "masks/1.png", None, None)
    assert first.columns["age"] == "45" and first.columns["study"] == second.columns["study"] != "A77"
    assert each(manifest("path,label,lungs", "1,a,clear"), "columns") == [{"lungs": "clear"}]


@pytest.mark.parametrize(
    ("lines", "classes"),
    [
        (("path,class,diagnosis", "1,a,x", "2,b,y"), [("a", "b"), ("x", "y")]),
        (("path,label,split", "1,a,A", "2,b,B"), [("a", "b")]),
        (("path,label", "1,a", "2,b", ",c"), [("a", "b")]),
    ],
)
def test_refusals_print_commands_that_work(tmp_path, lines, classes):
    path = text(put(tmp_path, "1.png", "2.png") / "it's a table.csv", *lines)
    assert [dataset.classes for dataset in advice(path)] == classes


def test_a_manifest_without_labels_keeps_its_columns(tmp_path):
    path = text(
        put(tmp_path, "1.png", "2.png") / "m.csv", "path,patient,site,age", "1.png,7,north,60", "2.png,8,,"
    )
    for dataset in (read_unlabelled([path]), audited(path)):
        assert (dataset.classes, each(dataset, "group")) == ((), ["7", "8"])
        assert each(dataset, "columns") == [{"site": "north", "age": "60"}, {}]
    with pytest.raises(InputError, match="no column 'label'"):
        read(path)


def test_data_of_one_class_that_is_all_test_data_can_be_read(manifest):
    dataset = manifest("path,label,split", "1,covid,test", "2,covid,test")
    assert (dataset.classes, each(dataset, "split")) == (("covid",), ["test", "test"])


def test_notes_and_reasons_hold_no_text_of_the_user(tmp_path):
    marker = "SECRET"
    root = put(tmp_path / marker, *(f"{marker}/patient{n}_{marker}_lateral.png" for n in range(6)))
    header = f"{marker}1,{marker}2,{marker}3,{marker}4"
    rows = [
        f"patient{n}_{marker}_lateral.png,{'ab'[n % 2]},{('train', 'test')[n > 2]},{marker}{n // 5}"
        for n in range(7)
    ]
    text(root / f"{marker}.csv", header, *rows, f"Total,{marker}7")
    options = {
        "where": {f"{marker}4": f"{marker}0"},
        "columns": {"label": f"{marker}2"},
        "skip_missing": True,
    }
    dataset = read(root, **options)
    assert len(dataset.samples) == 5 and marker.lower() not in repr((dataset.notes, reasons(dataset))).lower()


def test_na_is_a_blank_among_several_findings_and_no_label_alone(manifest):
    lines = ("path,a,b", "1,1,NA", "2,NA,1", "3,1,1")
    assert each(manifest(*lines, label_columns=("a", "b")), "labels") == [{"a"}, {"b"}, {"a", "b"}]
    assert reasons(manifest(*lines, label_columns=("a",))) == {"no label in the table": 1}
