import re

import pytest
from pydicom import uid
from pydicom.fileset import FileSet

import zoo
from tests.data.pixels.files import dicom, item
from zoo.data.pixels.dicom_headers import read_header


@pytest.fixture
def header(tmp_path):
    return lambda *pixels, **tags: read_header(dicom(tmp_path / "a", *pixels, **tags))


def test_columns_and_tags(header):
    tags = {"PatientSex": "F", "Manufacturer": "Acme", "AccessionNumber": "00123", "StationName": "Röntgen"}
    found = header(PatientID=" 0012 ", SpecificCharacterSet="ISO_IR 192", **tags)
    assert (found.patient, found.modality, found.sex, found.manufacturer) == ("0012", "CR", "F", "Acme")
    assert found.is_radiograph and found.frames == 1 and not found.clutter and not found.damaged
    keywords = ("AccessionNumber", "StationName", "Rows", "StudyID")
    assert [found.tag(keyword) for keyword in keywords] == ["00123", "Röntgen", "24", ""]
    with pytest.raises(zoo.InputError, match="Did you mean 'AccessionNumber'"):
        found.tag("AccesionNumber")


@pytest.mark.parametrize("tags", [{}, {"PatientID": ""}, {"PatientID": "  "}])
def test_a_blank_id_is_no_id(header, tags):
    assert header(**tags).patient == ""


@pytest.mark.parametrize(
    ("tags", "view"),
    [
        ({"ViewPosition": "PA", "SeriesDescription": "Chest lateral"}, "PA"),
        ({"ViewPosition": "LL"}, "lateral"),
        ({"ViewPosition": "LATERAL"}, "lateral"),
        ({"ViewCodeSequence": [item(CodeMeaning="antero-posterior")]}, "AP"),
        ({"ViewCodeSequence": [item(CodeMeaning="left lateral")]}, "lateral"),
        ({"SeriesDescription": "W Chest_Lat."}, "lateral"),
        ({"PatientOrientation": ["A", "F"]}, "lateral"),
        ({"SeriesDescription": "Chest PA and lateral"}, ""),
        ({"SeriesDescription": "Bilateral, latest"}, ""),
        ({"SeriesDescription": "Left lateral decubitus"}, ""),
        ({"PatientOrientation": ["L", "F"]}, ""),
    ],
)
def test_views(header, tags, view):
    assert header(**tags).view == view


@pytest.mark.parametrize(
    ("tags", "clutter"),
    [
        ({"SeriesDescription": "Dose Report"}, "dose screen"),
        ({"SeriesDescription": "Patient Protocol"}, "dose screen"),
        ({"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, "dose screen"),
        ({"ImageType": ["DERIVED", "SECONDARY", "DOSE_INFO"]}, "dose screen"),
        ({"Modality": "SEG"}, "DICOM object that is no image of the patient"),
        ({"SeriesDescription": "Low dose chest"}, None),
        ({"SeriesDescription": "Low Dose Screening"}, None),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage, "ImageType": ["DERIVED", "SECONDARY"]}, None),
        ({"syntax": uid.DeflatedExplicitVRLittleEndian}, None),
    ],
)
def test_clutter(header, tags, clutter):
    assert header(**tags).clutter == clutter


@pytest.mark.filterwarnings("ignore:Invalid value for VR AS")
@pytest.mark.parametrize(
    ("tags", "age"),
    [
        ({"PatientAge": "045Y"}, "45"),
        ({"PatientAge": "018M"}, "1"),
        ({"PatientAge": "003D"}, "0"),
        ({"PatientAge": "51"}, "51"),
        ({"PatientBirthDate": "19600615", "StudyDate": "20200614"}, "59"),
        ({"PatientBirthDate": "19000101", "StudyDate": "20200614"}, ""),
        ({}, ""),
    ],
)
def test_age_in_whole_years(header, tags, age):
    assert header(**tags).age == age


def test_a_dicomdir_and_objects_without_pixels(header, tmp_path):
    files = FileSet()
    files.write(tmp_path)
    files._stage["t"].cleanup()  # pydicom leaves its temporary folder to the garbage collector
    assert read_header(tmp_path / "DICOMDIR").clutter == "DICOMDIR"
    assert (
        header(None, Modality="SR", ContentSequence=[item(TextValue="a")]).clutter
        == "DICOM object without pixels"
    )
    assert header(None, Rows=8, Columns=8).clutter == "DICOM object without pixels"


@pytest.mark.filterwarnings("ignore")
def test_an_image_cut_off_within_an_element_is_never_clutter(tmp_path):
    content = dicom(tmp_path / "a", PatientID="1").read_bytes()
    # A cut between two elements leaves a well-formed object without pixels.
    between = {
        match.start() for match in re.finditer(rb"[\x08\x10\x28]\0..[A-Z]{2}|\xe0\x7f", content, re.DOTALL)
    }
    for length in set(range(132, max(between) + 8)) - between:
        (tmp_path / "cut").write_bytes(content[:length])
        assert not read_header(tmp_path / "cut").clutter, length
