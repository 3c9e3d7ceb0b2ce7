"""Expected values are worked from the DICOM standard's formulas (PS3.3 C.11), not by a library."""

import zlib

import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame

import zoo
from tests.data.pixels.files import RAMP, cut_in_half, dicom, item, noise
from zoo.data.pixels import sniff

X = RAMP.astype(float)
HOUNSFIELD = (RAMP // 2).astype(np.int16) - 1024
DISC = np.hypot(*np.mgrid[-12:12, -16:16]) < 11


@pytest.fixture
def shown(tmp_path):
    return lambda *pixels, window="lung", **tags: zoo.read_image(
        dicom(tmp_path / "a", *pixels, **tags), window
    )


def linear(values, centre, width):
    return ((values - (centre - 0.5)) / (width - 1) + 0.5).clip(0, 1)


def table(entries, first=0, bits=16):
    lut = item()
    lut.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    lut.add_new("LUTData", "OW", entries.astype("<u2").tobytes())
    return [lut]


def test_monochrome1_equals_its_monochrome2_twin(shown):
    assert_allclose(shown(RAMP), X / 4095, atol=1e-6)
    assert_allclose(shown(4095 - RAMP, PhotometricInterpretation="MONOCHROME1"), X / 4095, atol=1e-6)


@pytest.mark.parametrize(
    "tags",
    [
        {"PhotometricInterpretation": "MONOCHROME1"},
        {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
        {"PresentationLUTShape": "INVERSE"},
    ],
)
def test_inversion_comes_once_and_after_the_window(shown, tags):
    assert_allclose(shown(WindowCenter=1000, WindowWidth=1000, **tags), 1 - linear(X, 1000, 1000), atol=1e-6)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"WindowCenter": [2000, 10], "WindowWidth": [500, 20]}, linear(X, 2000, 500)),
        (
            {"WindowCenter": 2000, "WindowWidth": 500, "VOILUTFunction": "LINEAR_EXACT"},
            ((X - 1750) / 500).clip(0, 1),
        ),
        (
            {"WindowCenter": 2000, "WindowWidth": 500, "VOILUTFunction": "SIGMOID"},
            1 / (1 + np.exp(-4 * (X - 2000) / 500)),
        ),
        (
            {"WindowCenter": 2000, "WindowWidth": 2000, "RescaleSlope": -1, "RescaleIntercept": 4095},
            linear(4095 - X, 2000, 2000),
        ),
        ({"RescaleSlope": -10, "RescaleIntercept": 0}, 1 - X / 4095),
        ({"WindowCenter": None, "WindowWidth": None, "RescaleSlope": None}, X / 4095),
        ({"WindowCenter": 0, "WindowWidth": 0}, X / 4095),
        ({"WindowCenter": 30000, "WindowWidth": 1000}, X / 4095),
    ],
    ids=["first of two", "exact", "sigmoid", "negative slope", "slope alone", "blank", "zero", "misses"],
)
def test_windows(shown, tags, expected):
    assert_allclose(shown(**tags), expected, atol=1e-6)


@pytest.mark.parametrize("top", [16383, 4095], ids=["as declared", "narrower than declared"])
def test_a_voi_table_is_scaled_by_its_real_range(shown, top):
    lut = table(np.sqrt(np.arange(4096) / 4095) * top, bits=14)
    assert_allclose(shown(VOILUTSequence=lut, WindowCenter=9, WindowWidth=9), np.sqrt(X / 4095), atol=1e-3)


def test_modality_table_then_voi_table_then_inversion(shown):
    image = shown(
        ModalityLUTSequence=table(np.arange(4096) // 2 + 100),
        VOILUTSequence=table(np.arange(2048) ** 2 // 64, first=100),
        PhotometricInterpretation="MONOCHROME1",
    )
    assert_allclose(image, 1 - (X // 2 / 2047) ** 2, atol=1e-4)


@pytest.mark.parametrize(("window", "low", "width"), [("lung", -1350, 1500), ("40,400", -160, 400)])
def test_ct_gets_one_fixed_window_however_it_is_stored(shown, window, low, width):
    expected = ((HOUNSFIELD - low) / width).clip(0, 1)
    tags = {"Modality": "CT", "WindowCenter": 300, "WindowWidth": 80, "RescaleSlope": 1, "window": window}
    assert_allclose(shown(HOUNSFIELD, RescaleIntercept=0, **tags), expected, atol=1e-6)
    assert_allclose(shown(RAMP // 2, RescaleIntercept=-1024, **tags), expected, atol=1e-6)


def test_a_captured_picture_of_ct_is_not_windowed_again(shown):
    assert_allclose(
        shown(noise(0), Modality="CT", RescaleSlope=1, RescaleIntercept=0), noise(0) / 255, atol=1e-6
    )


@pytest.mark.parametrize("tags", [{}, {"PixelPaddingValue": -2000}], ids=["untagged", "tagged"])
def test_padding_does_not_distort_the_scale(shown, tags):
    padded, inside = np.where(DISC, RAMP.astype(np.int16), -2000), X[DISC]
    radiograph, ct = shown(padded, **tags), shown(padded, Modality="CT", window="full", **tags)
    assert_allclose(radiograph[DISC], (inside - inside.min()) / np.ptp(inside), atol=1e-6)
    assert_allclose(ct[DISC], ((inside + 1024) / 4096).clip(0, 1), atol=1e-6)
    assert not radiograph[~DISC].any() and not ct[~DISC].any()


def test_a_padding_range_is_black_in_an_inverted_image(shown):
    tags = {"PixelPaddingValue": 0, "PixelPaddingRangeLimit": 2, "PhotometricInterpretation": "MONOCHROME1"}
    assert shown(np.array([[0, 2, 100, 150, 200]], np.uint16), **tags).tolist() == [[0, 0, 1, 0.5, 0]]


def test_bits_above_the_stored_ones_are_ignored(shown):
    overlaid = (RAMP | DISC * np.uint16(0x8000)).tobytes()
    assert_allclose(shown(BitsStored=12, PixelData=overlaid), X / 4095, atol=1e-6)


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.JPEGLosslessSV1,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
        uid.RLELossless,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_lossless_compression_is_exact_signed_or_not(shown, syntax):
    assert_allclose(shown(syntax=syntax, BitsStored=12), X / 4095, atol=1e-6)
    ct = shown(HOUNSFIELD, syntax=syntax, BitsStored=12, Modality="CT", window="full")
    assert_allclose(ct, (HOUNSFIELD + 1024) / 4096, atol=1e-6)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        ("L F", RAMP),
        ("R H", RAMP[::-1, ::-1]),
        ("RA FL", RAMP[:, ::-1]),
        ("F L", RAMP.T),
        ("H L", np.rot90(RAMP, -1)),
        ("F R", np.rot90(RAMP)),
        ("A F", RAMP),
        ("P H", RAMP[::-1]),
        ("R L", RAMP),
    ],
)
def test_a_radiograph_is_turned_upright(shown, orientation, stored):
    assert_allclose(shown(stored.copy(), PatientOrientation=orientation.split()), X / 4095, atol=1e-6)


def test_an_empty_table_leaves_the_window_in_force(shown):
    image = shown(VOILUTSequence=[item()], ModalityLUTSequence=[item()], WindowCenter=900, WindowWidth=500)
    assert_allclose(image, linear(X, 900, 500), atol=1e-6)


def test_a_window_of_width_one_is_a_threshold(shown):
    assert_array_equal(shown(WindowCenter=2000, WindowWidth=1), X > 1999.5)


def test_a_presentation_table_follows_the_window(shown):
    falling = table(65535 - np.arange(256) ** 2)
    image = shown(PresentationLUTSequence=falling, WindowCenter=2000, WindowWidth=2000)
    assert_allclose(image, 1 - linear(X, 2000, 2000) ** 2, atol=0.005)


def test_a_big_endian_table(tmp_path):
    dataset = pydicom.dcmread(dicom(tmp_path / "a", VOILUTSequence=table(np.arange(4096) ** 2 // 256)))
    lut = dataset.VOILUTSequence[0]
    lut.LUTData = np.frombuffer(lut.LUTData, "<u2").astype(">u2").tobytes()
    dataset.PixelData = RAMP.astype(">u2").tobytes()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    list(dataset.iterall())  # raw elements would be written as they were read
    pydicom.dcmwrite(tmp_path / "a", dataset, implicit_vr=False, little_endian=False, force_encoding=True)
    assert_allclose(zoo.read_image(tmp_path / "a"), (X / 4095) ** 2, atol=1e-4)


def test_signed_ct_in_unspecified_units_gets_its_own_window(shown):
    tags = {"Modality": "CT", "RescaleType": "US", "WindowCenter": 2000, "WindowWidth": 3000}
    assert_allclose(shown(RAMP.astype(np.int16), **tags), linear(X, 2000, 3000), atol=1e-6)


@pytest.mark.parametrize("shift", [4, 0], ids=["as stated", "only stated"])
def test_values_in_the_upper_bits(shown, shift):
    image = shown(BitsStored=12, HighBit=15, PixelData=(RAMP << shift).tobytes())
    assert_allclose(image, X / 4095, atol=1e-6)


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless])
def test_a_stream_that_is_deeper_than_its_header_says(tmp_path, syntax):
    dataset = pydicom.dcmread(dicom(tmp_path / "a", RAMP * 4, syntax, BitsStored=14))
    dataset.BitsStored, dataset.HighBit = 12, 11
    dataset.save_as(tmp_path / "a")
    assert_allclose(zoo.read_image(tmp_path / "a"), X / 4095, atol=1e-6)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (
            "1.2.840.10008.1.2.4.110",
            lambda pixels: imagecodecs.jpegxl_encode(pixels, lossless=True, bitspersample=12),
        ),
        ("1.2.840.10008.1.2.8.1", lambda pixels: zlib.compress(pixels.tobytes(), wbits=-15)),
        ("1.2.840.10008.1.2.1.98", np.ndarray.tobytes),
    ],
    ids=["JPEG XL", "deflated frames", "plain frames"],
)
def test_the_newer_transfer_syntaxes(tmp_path, syntax, encode):
    tags = {"BitsStored": 12, "WindowCenter": 2000, "WindowWidth": 3000}
    dataset = pydicom.dcmread(dicom(tmp_path / "a", syntax=uid.JPEGLSLossless, **tags))
    dataset.PixelData = encapsulate([bytes(encode(RAMP))])
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = syntax
    pydicom.dcmwrite(tmp_path / "a", dataset, implicit_vr=False, little_endian=True, force_encoding=True)
    assert_allclose(zoo.read_image(tmp_path / "a"), linear(X, 2000, 3000), atol=1e-6)


def test_white_in_32_bit_colour_stays_white(shown):
    greys = np.array([[0, 2**31, 2**32 - 1]], "<u4")
    tags = {"BitsAllocated": 32, "HighBit": 31, "PixelData": np.dstack([greys] * 3).tobytes()}
    assert_allclose(
        shown(np.zeros((1, 3, 3), np.uint8), BitsStored=32, PhotometricInterpretation="RGB", **tags),
        [[0, 0.5, 1]],
        atol=1e-6,
    )


def test_high_throughput_jpeg_2000(shown):
    assert_allclose(shown(syntax=uid.HTJ2KLossless), X / 4095, atol=1e-6)


def test_lossy_jpeg_at_8_and_12_bits(shown):
    assert_allclose(shown(syntax=uid.JPEGExtended12Bit, BitsStored=12), X / 4095, atol=2e-3)
    assert_allclose(
        shown((RAMP // 32).astype(np.uint8), syntax=uid.JPEGBaseline8Bit), X // 32 / 255, atol=0.01
    )


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless])
def test_colour_becomes_its_brightness(shown, syntax):
    colours = noise(0, (24, 32, 3))
    expected = colours @ [0.299, 0.587, 0.114] / 255
    assert_allclose(shown(colours, syntax=syntax, PhotometricInterpretation="RGB"), expected, atol=0.0021)


@pytest.mark.parametrize("implicit", [True, False])
def test_a_file_with_no_preamble(tmp_path, implicit):
    dataset = pydicom.dcmread(dicom(tmp_path / "a"))
    pydicom.dcmwrite(tmp_path / "bare", pydicom.Dataset(dataset), implicit_vr=implicit, little_endian=True)
    assert b"DICM" not in (tmp_path / "bare").read_bytes()
    assert sniff(tmp_path / "bare") == "dicom"
    assert_allclose(zoo.read_image(tmp_path / "bare"), X / 4095, atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_a_hashed_sop_class_is_read_in_silence(tmp_path):
    path = dicom(tmp_path / "a", SOPClassUID="1.2.345678.9")
    path.write_bytes(path.read_bytes().replace(b"1.2.345678.9", b"71228e4340de"))
    assert_allclose(zoo.read_image(path), X / 4095, atol=1e-6)


@pytest.mark.filterwarnings("ignore:End of file")
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1, uid.RLELossless])
def test_a_truncated_file_is_refused(tmp_path, syntax):
    with pytest.raises(zoo.InputError, match=r"truncated|cut off"):
        zoo.read_image(cut_in_half(dicom(tmp_path / "a", noise(0, (64, 64)), syntax)))


@pytest.mark.parametrize(
    "syntax",
    [uid.JPEGBaseline8Bit, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless],
)
def test_a_truncated_stream_in_a_whole_file_is_refused(tmp_path, syntax):
    dataset = pydicom.dcmread(dicom(tmp_path / "a", noise(0, (64, 64)), syntax))
    stream = get_frame(dataset.PixelData, 0, number_of_frames=1)
    dataset.PixelData = encapsulate([stream[: len(stream) // 2]])
    dataset.save_as(tmp_path / "a")
    with pytest.raises(zoo.InputError, match="truncated"):
        zoo.read_image(tmp_path / "a")


def test_an_unsupported_compression_is_named(shown):
    with pytest.raises(zoo.InputError, match=r"MPEG2.*export it again"):
        shown(syntax=uid.MPEG2MPML, PixelData=encapsulate([b"video!"]))


@pytest.mark.real_data
def test_the_real_radiograph_has_dark_lungs_and_a_bright_spine(real_data):
    image = zoo.read_image(real_data / "dicom/chest-cr-monochrome1.dcm")
    assert image.shape == (1955, 1841)
    assert image[900:1100, 870:970].mean() > image[300:500, 550:700].mean() + 0.15


@pytest.mark.real_data
@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_the_real_scan_equals_gdcm_s_decoding(real_data):
    pytest.importorskip("gdcm")
    slices = sorted(
        map(pydicom.dcmread, (real_data / "dicom/ct-scan").iterdir()), key=lambda one: one.SliceLocation
    )
    stored = np.rint(zoo.read_scan(real_data / "dicom/ct-scan", "full") * 4096)
    assert_array_equal(stored, [one.pixel_array for one in slices])
