"""CT that does not say that it is in Hounsfield units. The lung window runs from -1350 to 150."""

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose

import zoo
from tests.data.pixels.files import RAMP, chest_ct, ct_slice, picture
from zoo.data.cache import prepare

UNITS = np.stack([chest_ct(seed) for seed in range(3)])
CORNERS = np.hypot(*np.mgrid[-1:1:48j, -1:1:48j]) > 1.2


def in_lung_window(units):
    return ((units + 1350) / 1500).clip(0, 1)


@pytest.mark.parametrize(
    ("offset", "padding"), [(0, None), (1024, None), (1024, -2000), (8192, None), (8192, 0)]
)
def test_nifti_with_a_lost_intercept(tmp_path, offset, padding):
    padded = CORNERS & (padding is not None)
    stored = np.where(padded, padding or 0, UNITS + offset)
    nibabel.save(nibabel.Nifti1Image(stored.T, np.diag([-1.0, -1, 1, 1])), tmp_path / "a.nii")
    assert_allclose(zoo.read_scan(tmp_path / "a.nii"), in_lung_window(UNITS) * ~padded, atol=1e-6)


@pytest.mark.parametrize(("name", "offset"), [("a.tif", 1024), ("a.png", 32768)])
@pytest.mark.parametrize("clip", [40, 3071], ids=["plain", "metal"])
def test_a_deep_picture_of_a_slice_has_one_grey_for_one_tissue(tmp_path, name, offset, clip):
    units = UNITS[0].astype(int)
    units[10:12, 23:25] = clip
    path = picture(tmp_path / name, (units + offset).astype(np.uint16))
    assert_allclose(zoo.read_image(path), in_lung_window(units), atol=1e-6)
    assert_allclose(zoo.read_image(path, "40,400"), ((units + 160) / 400).clip(0, 1), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_a_series_with_no_intercept_is_judged_as_a_whole(tmp_path, dtype):
    units = np.concatenate([UNITS, np.full((1, 48, 48), 40, np.int16)])  # the last shows no air
    for z, one in enumerate(units):
        ct_slice(tmp_path / f"{z}", z, (one + 1024).astype(dtype), WindowCenter=40, WindowWidth=400)
    assert_allclose(zoo.read_scan(tmp_path), in_lung_window(units), atol=1e-6)


def test_a_mix_of_windowed_and_other_samples_is_noted(tmp_path):
    files = [picture(tmp_path / "a.tif", UNITS[0].astype(np.int32)), picture(tmp_path / "b.tif", RAMP)]
    samples = [zoo.Sample(file.name, (file,)) for file in files]
    assert prepare(samples, []).notes[0].startswith("1 of 2 samples are not in Hounsfield units")
    assert prepare(samples[:1], []).notes == prepare(samples[1:], []).notes == ()


@pytest.mark.real_data
@pytest.mark.parametrize("bits", [10, 11, 12, 14, 16])
def test_no_real_radiograph_passes_for_ct(real_data, tmp_path, bits):
    for file in sorted((real_data / "covid-qu-ex/Val").glob("*/images/*")):
        deep = np.rint(zoo.read_image(file) * (2**bits - 1))
        shown = zoo.read_image(picture(tmp_path / "a.tif", deep.astype(np.uint16)))
        assert_allclose(shown, (deep - deep.min()) / np.ptp(deep), atol=1e-6, err_msg=file.name)


@pytest.mark.real_data
def test_every_real_slice_is_recognised_alone(real_data, tmp_path):
    for file in (real_data / "dicom/ct-scan").iterdir():
        stored = np.rint(zoo.read_image(file, "full") * 4096).astype(np.uint16)
        assert_allclose(zoo.read_image(picture(tmp_path / "a.tif", stored)), zoo.read_image(file), atol=1e-6)
