"""Folders are classes only when nothing says otherwise."""

import pytest

from tests.data.reading.on_disk import (
    PNG,
    advice,
    audited,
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
from zoo import InputError
from zoo.data.reading import check_usable

FINDINGS = ("covid", "normal")


def spread(root, *folders, count=12):
    """Images `im0.png` and so on, dealt to the folders in pairs."""
    return put(root, *(f"{folders[n // 2 % len(folders)]}/im{n}.png" for n in range(count)))


def table(path, header="file,label", row="im{n}.png,{label}", numbers=range(12)):
    return text(
        path, header, *(row.format(n=n, label=FINDINGS[n % 2], tick=n % 2, half=n // 2) for n in numbers)
    )


@pytest.mark.parametrize(
    ("folders", "look_like"),
    [
        (("p10", "p11", "p12"), "shards"),
        (("images_001/images", "images_002/images"), "shards"),
        (("batch 1", "batch 2"), "shards"),
        (("00", "01", "0a"), "shards"),
        (("2020", "2021"), "shards"),
        (("Doe_Jane_MRN4410021", "patient_17", "patient_18"), "patients"),
        (("P1", "P2", "P3"), "patients"),
        (("Doe_Jane", "Roe_Richard", "Smith, John", "Lee Ann", "Fox_Al"), "patients"),
        (("417", "23", "88"), "patients"),
        (("Hospital A", "Hospital B"), "hospitals"),
        (("site_north", "site_south"), "hospitals"),
        (("scans", "scans (1)"), "copies"),
        (("original", "resized"), "copies"),
    ],
)
def test_folders_that_are_not_classes(tmp_path, folders, look_like):
    root = spread(tmp_path / "data", *folders)
    with pytest.raises(InputError, match=f"look like {look_like}"):
        read(root)
    assert len(advice(root)[-1].classes) == len(folders)
    unlabelled = audited(root)
    assert (unlabelled.classes, len(unlabelled.samples)) == ((), 12)
    assert not any(folder in repr(unlabelled.notes) for folder in folders)
    with pytest.raises(InputError, match="no labels"):
        check_usable(unlabelled)
    table(root / "labels.csv")
    assert counts(read(root)) == {"covid": 6, "normal": 6}


@pytest.mark.parametrize(
    "folders",
    [
        ("0", "1", "2"),
        ("CT-0", "CT-1"),
        ("class_001", "class_002"),
        ("001_flu", "002_cold"),
        ("PA", "lateral"),
        ("old", "young"),
    ],
)
def test_folders_that_only_resemble_those_stay_classes(tmp_path, folders):
    dataset = read(spread(tmp_path, *folders))
    assert (dataset.classes, len(dataset.samples)) == (tuple(sorted(folders)), 12)


def test_folders_with_the_same_files_are_copies(tmp_path):
    for number in range(4):
        put(tmp_path, f"mine/{number}.png", f"yours/{number}.png", content=PNG + bytes(number))
    with pytest.raises(InputError, match="copies"):
        read(tmp_path)


def test_patient_folders_group_an_audit_without_labels(tmp_path):
    root = spread(tmp_path, "export/MRN4410021/a", "export/MRN4410021/b", "export/MRN4410022")
    assert sorted(set(each(audited(root), "group"))) == ["MRN4410021", "MRN4410022"]


def test_folders_of_one_dicom_patient_each_are_audited_without_their_names(tmp_path):
    for name in ("Doe", "Roe", "Poe"):
        dicom(tmp_path / f"{name}/IM0", PatientID=name)
    assert audited(tmp_path).classes == ()


@pytest.mark.parametrize("folders", [("0", "1", "2"), ("north", "south"), ("pictures",), (".",)])
def test_a_table_outranks_folders_of_unfamiliar_names(tmp_path, folders):
    table(spread(tmp_path, *folders) / "meta/whatever.csv", "Patient,Film,Diagnosis", "{half},im{n},{label}")
    dataset = read(tmp_path)
    assert (counts(dataset), len(set(each(dataset, "group")))) == ({"covid": 6, "normal": 6}, 6)


def test_a_table_that_agrees_with_class_folders_adds_its_columns(tmp_path):
    put(tmp_path, *(f"{FINDINGS[n % 2].upper()}/im{n}.png" for n in range(12)))
    for header, row in (
        ("file,label,patient", "im{n}.png,{tick},{half}"),
        ("file,icu,died,patient", "im{n}.png,1,1,{half}"),
    ):
        table(tmp_path / "metadata.csv", header, row)
        dataset = read(tmp_path)
        assert (dataset.classes, len(set(each(dataset, "group")))) == (("COVID", "NORMAL"), 6)


def test_a_table_that_contradicts_class_folders_is_the_users_to_settle(tmp_path):
    table(spread(tmp_path, *FINDINGS) / "corrected.csv")
    by_table, by_folder = (labels(dataset)["covid/im1.png"] for dataset in advice(tmp_path))
    assert (by_table, by_folder) == ("normal", "covid")


def test_folders_that_a_table_calls_sites_are_not_classes(tmp_path):
    spread(tmp_path, "north", "south")
    text(tmp_path / "m.csv", "file,site", *(f"im{n}.png,{'NS'[n // 2 % 2]}" for n in range(12)))
    with pytest.raises(InputError, match="hospitals"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("film,result,ward", "im{n}.png,{label},w{n}", {"covid": 6, "normal": 6}),
        ("film,Edema,ward", "im{n}.png,{tick},w{n}", {"Edema": 6, "non-Edema": 6}),
        ("", "P{half} im{n}.png {label} east", {"covid": 6, "normal": 6}),
    ],
)
def test_a_table_whose_labels_are_unnamed_gets_a_whole_command(tmp_path, header, row, expected):
    path = table(spread(tmp_path / "my data", "a", "b") / "t.txt", header, row)
    for given in (path, path.parent):
        dataset = advice(given)[0]
        assert counts(dataset) == expected
        assert len(set(each(dataset, "group"))) == (1 if header else 6)


def test_a_table_above_the_folder_gets_a_whole_command(tmp_path):
    table(tmp_path / "labels.csv")
    assert counts(advice(spread(tmp_path / "images", "0", "1", "2"))[0]) == {"covid": 6, "normal": 6}


def test_a_table_of_dicom_tags_gets_a_whole_command(tmp_path):
    for number in range(4):
        dicom(tmp_path / f"DICOM/ST00000{number}/IM0", AccessionNumber=f"0090{number}")
    table(tmp_path / "reads.csv", "Order,Diagnosis", "90{n},{label}", range(4))
    assert counts(advice(tmp_path)[0]) == {"covid": 2, "normal": 2}


def test_a_table_in_a_folder_of_its_own_meets_the_images_beside_it(tmp_path):
    put(tmp_path, *(f"data/{number:03}.png" for number in range(4)))
    path = table(
        tmp_path / "metadata/reference.csv", "PatientID,probCOVID,probSevere", "{n},{tick},0", range(4)
    )
    assert counts(read(tmp_path)) == counts(read(path)) == {"probCOVID": 2, "non-probCOVID": 2}


@pytest.mark.parametrize("name", ["{part}/metadata.csv", "{part}.csv", "labels/{part}_labels.tsv"])
def test_a_table_for_each_part_whose_file_names_repeat(tmp_path, name):
    for part, count in (("train", 8), ("valid", 2), ("test", 4)):
        table(spread(tmp_path, part, count=count) / name.format(part=part), numbers=range(count))
    table(tmp_path / "sample_submission.csv", row="im{n}.png,0", numbers=range(4))
    dataset = read(tmp_path)
    assert (parts(dataset), counts(dataset)) == ({"train": 8, "val": 2, "test": 4}, {"covid": 7, "normal": 7})
    assert all(sample.id.startswith(sample.split) for sample in dataset.samples)


def test_hugging_face_metadata_as_json_lines(tmp_path):
    rows = ('{"file_name": "im0.png", "labels": ["a", "b"]}', '{"file_name": "im1.png", "labels": []}')
    text(spread(tmp_path, "train", count=2) / "train/metadata.jsonl", *rows)
    assert list(labels(read(tmp_path)).values()) == ["a|b", ""]


def test_roboflows_columns_of_ones_are_classes(tmp_path):
    for part, numbers in (("train", range(8)), ("test", range(8, 12))):
        put(tmp_path / part, *(f"im{n}.png" for n in numbers))
        rows = (f"im{n}.png, {int(n % 2 and n < 11)}, {1 - n % 2}, {int(n == 11)}" for n in numbers)
        text(tmp_path / part / "_classes.csv", "filename, NORMAL, PNEUMONIA, Unlabeled", *rows)
    dataset = read(tmp_path)
    assert not dataset.multilabel and counts(dataset) == {"NORMAL": 5, "PNEUMONIA": 6}
    assert (parts(dataset), reasons(dataset)) == ({"train": 8, "test": 3}, {"no label in the table": 1})


def test_labels_by_study_with_views_and_lists_in_other_tables(tmp_path):
    put(tmp_path, *(f"files/s{500 + n // 2}/im{n}.png" for n in range(12)))
    text(tmp_path / "reads.csv", "study_id,Edema,Mass", *(f"{500 + n},{n % 2},1" for n in range(6)))
    text(tmp_path / "headers.csv", "image,pose", *(f"im{n},{('PA', 'LL')[n % 2]}" for n in range(12)))
    for part, numbers in (("trainval", range(8)), ("val", range(6, 8)), ("test", range(8, 12))):
        text(tmp_path / f"lists/{part}.txt", *(f"im{n}" for n in numbers))
    dataset = read(tmp_path, unit="image")
    assert (counts(dataset), parts(dataset)) == ({"Edema": 3, "Mass": 6}, {"train": 3, "val": 1, "test": 2})


def test_rival_tables_get_a_command_each(tmp_path):
    table(spread(tmp_path, "images") / "a.csv")
    table(tmp_path / "b.csv", "file,class", "im{n}.png,{tick}")
    assert [dataset.classes for dataset in advice(tmp_path)] == [FINDINGS, ("0", "1")]


def test_images_and_rows_without_a_partner_are_counted_or_refused(tmp_path):
    table(spread(tmp_path, "images") / "labels.csv", numbers=range(2, 13))
    with pytest.raises(InputError, match="1 of 11 listed files"):
        read(tmp_path)
    assert reasons(read(tmp_path, skip_missing=True)) == {
        "listed but not on disk": 1,
        "no row in the label table": 2,
    }


@pytest.mark.parametrize(
    "name", ["{label}_{n}.png", "x/film{n}_{label}.png", "p{n}_{label}_2.png", "ward{half}/{label}{n}.png"]
)
def test_labels_in_file_names_get_a_whole_command(tmp_path, name):
    put(tmp_path, *(name.format(n=n, label=FINDINGS[n % 2], half=n // 4) for n in range(8)))
    assert set(counts(advice(tmp_path)[0])) == {*FINDINGS}


def test_label_from_counts_what_it_does_not_match(tmp_path):
    put(tmp_path, "train/1_A.png", "train/2_b.png", "test/3_a.png", "test/4_a.png", "logo.png")
    dataset = read(tmp_path, label_from=r"_(\w)\.png")
    assert (counts(dataset), parts(dataset)) == ({"a": 3, "b": 1}, {"train": 2, "test": 2})
    assert reasons(dataset) == {"no label in its path": 1}
    for pattern, message in (("zzz", "finds no label"), ("(", "not a regular")):
        with pytest.raises(InputError, match=message):
            read(tmp_path, label_from=pattern)


def test_hospitals_with_class_folders_are_read_as_one_or_each_by_the_commands(tmp_path):
    spread(tmp_path, "north/covid", "north/flu", "south/covid", "south/flu", count=8)
    assert [counts(dataset)["covid"] for dataset in advice(tmp_path)] == [4, 2, 2]


def test_an_unlabelled_test_folder_beside_the_classes(tmp_path):
    dataset = read(spread(tmp_path, "health", "sick", "test"))
    assert (counts(dataset), reasons(dataset)) == ({"health": 4, "sick": 4}, {"not in a class folder": 4})


@pytest.mark.parametrize(
    "figure", ["teaser.png", "figures/roc.png", "docs/img/a.png", "images/net.png", "misc/a.png"]
)
def test_a_figure_beside_the_data_is_set_aside(tmp_path, figure):
    dataset = read(put(spread(tmp_path, "data/covid", "data/normal"), figure))
    assert (dataset.classes, [item.name for item in dataset.set_aside]) == (FINDINGS, [figure])


def test_an_empty_class_gets_a_whole_command(tmp_path):
    assert advice(put(spread(tmp_path, *FINDINGS), "flu/"))[0].classes == FINDINGS


@pytest.mark.parametrize(("lines", "message"), [((), "is empty"), (("file", "im0.png"), "lacks the labels")])
def test_a_part_whose_table_is_broken_is_not_left_out_in_silence(tmp_path, lines, message):
    table(spread(tmp_path, "test") / "test/metadata.csv")
    text(spread(tmp_path, "train") / "train/metadata.csv", *lines)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


def test_numbered_folders_do_not_stand_in_for_a_broken_table_of_labels(tmp_path):
    assert advice(text(spread(tmp_path, "0", "1") / "labels.csv").parent)[0].layout == "folders"


def test_columns_of_findings_need_no_option_beside_a_column_of_text(tmp_path):
    table(spread(tmp_path, "x") / "t.csv", "file,Edema,Mass,ward,", "im{n}.png,{tick},1,w{n},")
    assert counts(read(tmp_path)) == {"Edema": 6, "Mass": 12}


def test_subtypes_within_one_class_do_not_make_it_a_data_set(tmp_path):
    assert read(spread(tmp_path, "A/viral pneumonia", "A/other", "B/one", "B/two"), unit="image").classes == (
        "A",
        "B",
    )


def test_pieces_of_one_class_get_a_whole_command(tmp_path):
    joined, apart = advice(spread(tmp_path, "covid_part1", "covid_part2", "normal"))
    assert (counts(joined), len(apart.classes)) == ({"covid": 8, "normal": 4}, 3)


@pytest.mark.parametrize(
    "content",
    [
        '{"im0.png": "covid", "im2.png": "normal"}',
        '[{"file": "im0.png", "label": "covid"}, {"file": "im2.png", "label": "normal"}]',
    ],
)
def test_labels_in_json(tmp_path, content):
    path = text(spread(tmp_path, "0", "1", "2", count=3) / "labels.json", content)
    text(tmp_path / "config.json", "[1, 2")
    (tmp_path / "0/im1.png").unlink()
    assert read(tmp_path, layout="tables").classes == read(path).classes == FINDINGS


def test_hugging_faces_objects_give_their_categories(tmp_path):
    rows = (
        f'{{"file_name": "im{n}.png", "objects": {{"bbox": [], "category": {[0, 3][:n]}}}}}' for n in range(3)
    )
    text(spread(tmp_path, "train", count=3) / "train/metadata.jsonl", *rows)
    assert list(labels(read(tmp_path)).values()) == ["", "0", "0|3"]
