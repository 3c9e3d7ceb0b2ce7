import pytest
from pydicom.uid import MediaStorageDirectoryStorage

from tests.data.reading.on_disk import ct_series, dicom, each, labels, put, read, reasons, text, workbook
from zoo import InputError
from zoo.data.reading import check_usable, dicom_export

MARKER = "SECRET"


@pytest.fixture
def export(tmp_path):
    root = tmp_path / "export"
    for number, view in enumerate(["PA", "AP", "", "PA"]):
        tags = {"PatientID": f"{MARKER}{number % 3}", "AccessionNumber": f"00{number}", "PatientName": MARKER}
        dicom(
            root / f"DICOM/{MARKER}{number}/IM0",
            ViewPosition=view,
            PatientSex="F",
            PatientAge="061Y",
            Manufacturer="Acme",
            **tags,
        )
    tags = {"PatientID": f"{MARKER}0", "AccessionNumber": "000"}
    dicom(root / "DICOM/more/IM1", ViewPosition="LL", **tags)
    dicom(root / "DICOM/more/SR", pixels=False, Modality="SR", **tags)
    dicom(root / "DICOM/more/IM2", SeriesDescription="Dose Report", **tags)
    dicom(root / "DICOMDIR", pixels=False, sop_class=MediaStorageDirectoryStorage)
    put(root, "app/logo.png")
    put(root, "app/run.exe", "AUTORUN.INF", content=b"text")
    rows = [[0, "covid", MARKER], [1, "normal", MARKER], [2, "normal", MARKER], [77, "covid", MARKER]]
    table = workbook(tmp_path / "t.xlsx", ["March"], ["Accession No.", "Diagnosis", "Name"], *rows)
    return lambda **options: read(root, labels=table, key="accession no=accessionnumber", **options)


def test_an_export_with_clutter_and_a_workbook(export):
    dataset = export()
    assert list(labels(dataset).values()) == ["covid", "normal", "normal"]
    assert each(dataset, "group") == [f"{MARKER}{number}" for number in range(3)]
    columns = dict(dataset.samples[0].columns)
    assert len({columns.pop("study"), *(sample.columns["study"] for sample in dataset.samples)}) == 3
    assert columns == {"view": "PA", "modality": "DX", "sex": "F", "manufacturer": "Acme", "age": "61"}
    assert reasons(dataset) == {
        "not an image": 2,
        "a viewer's file": 1,
        "DICOMDIR": 1,
        "DICOM object without pixels": 1,
        "dose screen": 1,
        "a lateral view, which --views all keeps": 1,
        "no row in the label table": 1,
        "a table row that meets no image": 1,
    }
    assert "Kept although the view is unknown: 1 image." in dataset.notes
    assert "dose screen: 1" in dataset.notes[-1]
    assert MARKER not in repr((dataset.name, dataset.notes, reasons(dataset), each(dataset, "columns")))
    assert len(export(views="all").samples) == 4


def test_ct_in_an_export_needs_a_choice(export, tmp_path):
    ct_series(tmp_path / "export/DICOM/ct", [0, 1, 2], PatientID="P", AccessionNumber="077", KVP=120)
    with pytest.raises(InputError, match=r"CT \(3 files\) with X-ray"):
        export()
    assert len(export(where={"modality": "X-ray"}).samples) == 3
    assert labels(export(where={"Modality": "ct"})) == {"DICOM/ct": "covid"}
    assert labels(export(where={"SeriesInstanceUID": "1.1.1"})) == {"DICOM/ct": "covid"}


def test_an_export_without_its_table_is_not_learnt_by_patient(tmp_path):
    for name in ("Doe", "Roe", "Poe"):
        dicom(tmp_path / f"DICOM/{name}/IM0", PatientID=name)
    with pytest.raises(InputError, match="--labels TABLE"):
        check_usable(read(tmp_path))


def test_a_damaged_header_is_refused_or_skipped(export, tmp_path):
    put(tmp_path, "export/DICOM/cut.dcm", content=b"")
    with pytest.raises(InputError, match=r"(?s)--skip-unreadable.*cut\.dcm"):
        export()
    assert reasons(export(skip_unreadable=True))["truncated or damaged"] == 1


@pytest.mark.parametrize("ids", [("", "", ""), ("X", "X", "X"), ("Anonymous", "", "UNKNOWN")])
def test_without_real_ids_only_studies_are_kept_together(tmp_path, ids):
    for number, (id, study) in enumerate(zip(ids, ("1.1", "1.1", "1.2"), strict=True)):
        dicom(tmp_path / f"{'aab'[number]}/{number}.jpg", PatientID=id, StudyInstanceUID=study)
    assert each(read(tmp_path), "group") == ["1.1", "1.1", "1.2"]


def test_joining_on_the_stem_and_on_a_folder(tmp_path):
    root = put(tmp_path / "d", "P1/s/007.png", "P1/s/a.b.png", "P2/s/4200100.png")
    stems = text(tmp_path / "t.csv", "id,label", "7,a", "A.b.dcm,b", '"4,200,100",c')
    assert list(labels(read(root, labels=stems, key="id=stem")).values()) == ["a", "b", "c"]
    folders = read(root, labels=text(tmp_path / "t.csv", "id,label", "p1,a", "p2,b"), key="id=folder")
    assert list(labels(folders).values()) == ["a", "a", "b"]
    assert each(folders, "group") == ["p1", "p1", "p2"]


@pytest.mark.parametrize(
    ("key", "rows", "message"),
    [
        ("id=stem", [["one", "a"], ["one", "b"]], "different labels in rows 2, 3"),
        ("id=stem", [["twin", "a"]], "does not tell these apart"),
        ("id=stem", [["zzz", "a"]], "No row"),
        ("id=stem", [["one", "a"], [1234567890123456789, "a"]], "row 3.*rounded"),
        ("id=stem", [["one", "a"], ["1234567890123450000", "a"]], "row 3.*rounded"),
        ("id=Acession", [["one", "a"]], "Did you mean 'AccessionNumber'"),
        ("idd=stem", [["one", "a"]], "Did you mean 'id'"),
    ],
)
def test_joins_that_could_mislabel_are_refused(tmp_path, key, rows, message):
    root = put(tmp_path / "d", "one.png", "x/twin.png", "y/twin.png", "1234567890123456789.png")
    with pytest.raises(InputError, match=message):
        read(root, labels=workbook(tmp_path / "t.xlsx", ["id", "label"], *rows), key=key)


def test_dicom_that_is_named_as_pictures_is_found_in_a_large_set_too(tmp_path, monkeypatch):
    monkeypatch.setattr(dicom_export, "MOST_PICTURES_TO_OPEN", 2)
    monkeypatch.setattr(dicom_export, "_PICTURES_THAT_TELL", 2)
    for number in range(6):
        dicom(tmp_path / f"{number}.jpg", ViewPosition="LL" if number == 1 else "PA")
    manifest = text(tmp_path / "m.csv", "path,label,patient", *(f"{n}.jpg,a,{n}" for n in range(6)))
    assert len(read(manifest).samples) == 5
