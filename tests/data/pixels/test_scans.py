import gzip

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose

import zoo
from tests.data.pixels.files import AXIAL, CORONAL, RAMP, ct_slice, cut_in_half, dicom, item, picture
from zoo.data.cache import prepare
from zoo.data.pixels import sniff
from zoo.data.pixels.dicom_headers import read_header
from zoo.data.pixels.series import select_series

VOLUME = np.random.default_rng(0).integers(-1000, 100, (4, 6, 8), np.int16)
"""Hounsfield units, from the feet up, as DICOM shows them."""
IN_LUNG_WINDOW = (VOLUME + 1350) / 1500


def heights(scan):
    """Each slice's value in Hounsfield units, which `ct_slice` sets to its height."""
    return np.rint(zoo.read_scan(scan, "0,1000")[:, 0, 0] * 1000 - 500).tolist()


def selected(folder):
    files, set_aside = select_series([read_header(path) for path in sorted(folder.iterdir(), reverse=True)])
    return [path.name for path in files], sorted(one.reason for one in set_aside)


def nifti(path, volume, affine, kind=nibabel.Nifti1Image):
    nibabel.save(kind(volume, np.asarray(affine, float)), path)
    return path


def test_numbered_slices_are_in_natural_order(tmp_path):
    for number in range(12):
        picture(tmp_path / f"{number}.jpg", np.full((8, 8), 20 * number, np.uint8))
    (tmp_path / "._0.jpg").write_bytes(b"junk")
    (tmp_path / "notes.txt").write_text("notes")
    assert_allclose(zoo.read_scan(tmp_path)[:, 0, 0] * 255, 20 * np.arange(12), atol=1)


def test_deep_slices_share_one_scale(tmp_path):
    for number in range(3):
        picture(tmp_path / f"{number}.png", np.array([[0, 1000 * number]], np.uint16))
    assert zoo.read_scan(tmp_path)[:, 0, 1].tolist() == [0, 0.5, 1]


def test_an_empty_slice_is_not_passed_over(tmp_path):
    picture(tmp_path / "0.png", RAMP)
    (tmp_path / "1.png").touch()
    with pytest.raises(zoo.InputError, match=r"1\.png: empty"):
        zoo.read_scan(tmp_path)


def test_position_decides_despite_instance_numbers_tilt_and_jitter(tmp_path):
    for number, z in enumerate([20, 0, 45, 10, 30]):
        tilted = [1, 0, 0, 0, 0.96, round(0.285 + (-1) ** number * 1e-6, 6)]
        ct_slice(tmp_path / f"{number}", z, InstanceNumber=number, ImageOrientationPatient=tilted)
    assert heights(tmp_path) == [0, 10, 20, 30, 45]


@pytest.mark.parametrize("position", [None, [0, 0, 0]], ids=["absent", "blanked"])
def test_without_positions_instance_numbers_decide_and_then_names(tmp_path, position):
    for name, z in [("1", 30), ("2", 10), ("10", 20)]:
        ct_slice(tmp_path / "numbered" / name, z, ImagePositionPatient=position, InstanceNumber=z)
        ct_slice(tmp_path / "named" / name, z, ImagePositionPatient=position)
    assert heights(tmp_path / "numbered") == [10, 20, 30]
    assert heights(tmp_path / "named") == [30, 10, 20]


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"ImageOrientationPatient": CORONAL}, "slice of another orientation or size"),
        ({"pixels": np.zeros((4, 4), np.int16)}, "slice of another orientation or size"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "scout"),
        ({"SeriesInstanceUID": "1.1"}, "another series"),
        ({"SeriesDescription": "Dose Report"}, "dose screen"),
    ],
)
def test_a_stray_image_is_set_aside_and_reported(tmp_path, tags, reason):
    ct_slice(tmp_path / "0", 15, **tags)
    for z in (10, 20, 30, 40):
        ct_slice(tmp_path / f"{z}", z)
    assert selected(tmp_path) == (["10", "20", "30", "40"], [reason])
    with pytest.warns(UserWarning, match=reason):
        assert heights(tmp_path) == [10, 20, 30, 40]


def test_the_largest_axial_series_beats_a_larger_coronal_one(tmp_path):
    for z in range(5):
        tags = {"ImageOrientationPatient": CORONAL, "ImagePositionPatient": [0, z, 0]}
        ct_slice(tmp_path / f"coronal{z}", z, SeriesInstanceUID="1.1", **tags)
        ct_slice(tmp_path / f"{'thin' if z < 3 else 'thick'}{z}", z, SeriesInstanceUID=f"1.{2 + (z < 3)}")
    assert selected(tmp_path) == (["thin0", "thin1", "thin2"], ["another series"] * 7)


def test_a_series_uid_for_each_slice_still_makes_one_scan(tmp_path):
    for z in (3, 1, 2):
        ct_slice(tmp_path / f"{z}", z, SeriesInstanceUID=f"1.{z}")
    assert heights(tmp_path) == [1, 2, 3]


def test_repeats_are_dropped(tmp_path):
    for name, z in zip("abcde", [20, 0, 10, 10, 30], strict=True):
        ct_slice(tmp_path / name, z)
    assert selected(tmp_path) == (["b", "c", "a", "e"], ["repeated slice"])


def test_acquisitions_may_follow_each_other_but_never_interleave(tmp_path):
    for acquisition, zs in enumerate([(0, 10, 20), (5, 15), (30, 40)]):
        for z in zs:
            ct_slice(tmp_path / f"{z}", z, AcquisitionNumber=acquisition)
    assert selected(tmp_path) == (["0", "10", "20", "30", "40"], ["repeated slice"] * 2)


@pytest.mark.filterwarnings("ignore")
def test_a_slice_with_a_damaged_header_is_not_passed_over(tmp_path):
    for z in range(3):
        ct_slice(tmp_path / f"{z}.dcm", z)
    (tmp_path / "1.dcm").write_bytes((tmp_path / "1.dcm").read_bytes()[:201])
    with pytest.raises(zoo.InputError, match=r"1\.dcm"):
        zoo.read_scan(tmp_path)


def test_radiographs_and_patients_are_never_stacked(tmp_path):
    for name in "12":
        dicom(tmp_path / "radiographs" / name)
        ct_slice(tmp_path / "patients" / name, int(name), PatientID=name)
    dicom(tmp_path / "frames", np.stack([RAMP, RAMP]))
    for name, message in {
        "radiographs": "never stacked",
        "patients": "2 patients",
        "frames": "several radio",
    }.items():
        with pytest.raises(zoo.InputError, match=message):
            zoo.read_scan(tmp_path / name)


def test_enhanced_frames_are_ordered_and_rescaled_each_by_its_own_tags(tmp_path):
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=z - 100)],
        )
        for z in (20, 0, 10, 10)
    ]
    path = dicom(
        tmp_path / "a",
        np.full((4, 8, 8), 100, np.uint16),
        Modality="CT",
        SharedFunctionalGroupsSequence=[item(PlaneOrientationSequence=[item(ImageOrientationPatient=AXIAL)])],
        PerFrameFunctionalGroupsSequence=frames,
    )
    assert heights(path) == [0, 10, 20]
    assert selected(tmp_path) == (["a"], ["scout or repeated frames within a multi-frame file"])
    with pytest.raises(zoo.InputError, match="read_scan"):
        zoo.read_image(path)


def test_plain_frames_keep_their_order(tmp_path):
    assert_allclose(zoo.read_scan(dicom(tmp_path / "a", VOLUME, Modality="CT")), IN_LUNG_WINDOW, atol=1e-6)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (AXIAL, VOLUME),
        ([-1, 0, 0, 0, -1, 0], VOLUME[:, ::-1, ::-1]),
        ([-1, 0, 0, 0, 1, 0], VOLUME[:, :, ::-1]),
        ([0, -1, 0, 1, 0, 0], VOLUME[:, ::-1].transpose(0, 2, 1)),
    ],
    ids=["supine", "prone", "mirrored", "on one side"],
)
def test_dicom_gives_one_view_however_the_patient_lay(tmp_path, orientation, stored):
    for z, pixels in enumerate(stored):
        ct_slice(tmp_path / f"{9 - z}", z, pixels.copy(), ImageOrientationPatient=orientation)
    assert_allclose(zoo.read_scan(tmp_path), IN_LUNG_WINDOW, atol=1e-6)


@pytest.mark.parametrize(
    ("affine", "stored"),
    [
        (np.diag([-1, -1, 1, 1]), VOLUME.T),
        (np.diag([1, 1, 5, 1]), VOLUME.T[::-1, ::-1].astype(np.float32)),
        (np.diag([-1, 1, -1, 1]), VOLUME.T[:, ::-1, ::-1, None]),
        ([[0, 0, -1, 0], [0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]], VOLUME),
    ],
    ids=["LPS", "RAS", "LAI", "SPL"],
)
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_gives_the_same_view_as_dicom(tmp_path, name, affine, stored):
    assert_allclose(zoo.read_scan(nifti(tmp_path / name, stored, affine)), IN_LUNG_WINDOW, atol=1e-6)


def test_nifti_with_no_orientation_is_read_in_dicom_s_order_with_a_warning(tmp_path):
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, None), tmp_path / "a.nii")
    with pytest.warns(UserWarning, match="which way it lies"):
        assert_allclose(zoo.read_scan(tmp_path / "a.nii"), IN_LUNG_WINDOW, atol=1e-6)
    assert "1 NIfTI volume(s) do not say" in prepare([zoo.Sample("a", (tmp_path / "a.nii",))], []).notes[0]


def test_nifti_with_a_slice_spacing_of_zero(tmp_path):
    image = nibabel.Nifti1Image(VOLUME.T[:, ::-1], None)
    image.header.set_sform(np.diag([-1, 1, 0, 1]), code=1)
    nibabel.save(image, tmp_path / "a.nii")
    assert_allclose(zoo.read_scan(tmp_path / "a.nii"), IN_LUNG_WINDOW, atol=1e-6)


def test_nifti_2_with_scaling_and_no_extension(tmp_path):
    image = nibabel.Nifti2Image(VOLUME.T.astype(float), np.diag([-1.0, -1, 1, 1]), dtype=np.uint16)
    (tmp_path / "a").write_bytes(gzip.compress(image.to_bytes()))
    assert sniff(tmp_path / "a") == "nifti"
    assert_allclose(zoo.read_scan(tmp_path / "a"), IN_LUNG_WINDOW, atol=1e-4)


def test_nifti_that_is_not_in_hounsfield_units_is_scaled_as_a_whole(tmp_path):
    scan = zoo.read_scan(nifti(tmp_path / "a.nii", VOLUME.T / 1000, np.diag([-1, -1, 1, 1])))
    assert_allclose(scan, (VOLUME - VOLUME.min()) / np.ptp(VOLUME), atol=1e-6)


def test_one_coronal_plane_in_nifti_is_one_upright_image(tmp_path):
    path = nifti(tmp_path / "a.nii", RAMP.T[:, None, ::-1], np.diag([-1, -1, 1, 1]))
    assert_allclose(zoo.read_image(path), RAMP / 4095, atol=1e-6)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_bad_nifti_is_refused(tmp_path, name):
    with pytest.raises(zoo.InputError, match="truncated"):
        zoo.read_scan(
            cut_in_half(nifti(tmp_path / name, np.random.default_rng(0).random((9, 9, 9)), np.eye(4)))
        )
    with pytest.raises(zoo.InputError, match="several volumes"):
        zoo.read_scan(nifti(tmp_path / name, np.zeros((4, 4, 4, 2)), np.eye(4)))
    with pytest.raises(zoo.InputError, match="more than 4,000 slices"):
        zoo.read_scan(nifti(tmp_path / name, np.zeros((2, 2, 4001)), np.eye(4)))
