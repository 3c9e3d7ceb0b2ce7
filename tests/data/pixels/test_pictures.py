import os

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, PngImagePlugin

import zoo
from tests.data.pixels.files import RAMP, cut_in_half, dicom, noise, picture, quarter_turn
from zoo.data.pixels import sniff
from zoo.data.pixels.dicom_headers import read_header
from zoo.data.pixels.pictures import read_mask
from zoo.data.pixels.windows import parse_window

GREYS = (RAMP // 16).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("a.png", "<u2"), ("a.tif", "<u2"), ("a.tif", ">u2"), ("a.tif", "i4"), ("a.tif", "f4")],
)
def test_deep_grey_keeps_every_level(tmp_path, name, dtype):
    image = zoo.read_image(picture(tmp_path / name, RAMP.astype(dtype)))
    assert image.dtype == np.float32
    assert_allclose(image, RAMP / 4095, atol=1e-6)


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.tiff_encode])
@pytest.mark.parametrize("channels", [3, 4])
def test_deep_colour_keeps_every_level(tmp_path, encode, channels):
    (tmp_path / "a").write_bytes(encode(np.dstack([RAMP] * channels)))
    assert_allclose(zoo.read_image(tmp_path / "a"), RAMP / 4095, atol=1e-6)


@pytest.mark.parametrize(("pixels", "top"), [(RAMP, 4095), (GREYS, 255)])
def test_white_is_zero_tiff_is_inverted_once(tmp_path, pixels, top):
    (tmp_path / "a.tif").write_bytes(imagecodecs.tiff_encode(top - pixels, photometric="miniswhite"))
    assert_allclose(zoo.read_image(tmp_path / "a.tif"), pixels / top, atol=1e-6)


def test_eight_bits_are_not_stretched(tmp_path):
    assert_allclose(zoo.read_image(picture(tmp_path / "a.png", GREYS // 2)), GREYS // 2 / 255, atol=1e-6)


def test_pixels_that_are_no_number_are_black(tmp_path):
    image = zoo.read_image(picture(tmp_path / "a.tif", np.array([[2, np.nan, 3, np.inf, 4]], np.float32)))
    assert image.tolist() == [[0, 0, 0.5, 0, 1]]


@pytest.mark.parametrize(
    ("mode", "container"),
    [
        ("RGB", "WEBP"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("P", "PNG"),
        ("CMYK", "TIFF"),
        ("L", "BMP"),
        ("L", "PPM"),
        ("L", "JPEG2000"),
    ],
)
def test_any_mode_and_container_under_a_wrong_extension(tmp_path, mode, container):
    Image.fromarray(GREYS).convert(mode).save(tmp_path / "a.jpg", container, lossless=True)
    assert sniff(tmp_path / "a.jpg") == "image"
    assert_allclose(zoo.read_image(tmp_path / "a.jpg"), GREYS / 255, atol=1e-6)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_exif_rotation_is_applied(tmp_path, name):
    path = picture(tmp_path / name, GREYS, exif=quarter_turn())
    assert_allclose(zoo.read_image(path), np.rot90(GREYS, -1) / 255, atol=0.03)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_a_truncated_picture_is_refused_by_name(tmp_path, name):
    with pytest.raises(zoo.InputError, match=f"{name}: truncated"):
        zoo.read_image(cut_in_half(picture(tmp_path / name, noise(0, (64, 64)))))


def test_rarer_pictures(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "edit " * 500_000, zip=True)
    picture(tmp_path / "notes.png", GREYS, pnginfo=notes)
    picture(tmp_path / "bare.j2k", GREYS)
    picture(tmp_path / "a.avif", GREYS, quality=100)
    neutral = Image.new("L", GREYS.shape[::-1], 128)
    Image.merge("LAB", [Image.fromarray(GREYS), neutral, neutral]).save(tmp_path / "lab.tif")
    (tmp_path / "doubles.tif").write_bytes(imagecodecs.tiff_encode(GREYS / 255))
    for path in tmp_path.iterdir():
        assert_allclose(zoo.read_image(path), GREYS / 255, atol=0.005, err_msg=path.name)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no named pipes among its files")
def test_a_named_pipe_is_never_opened(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.png")
    assert sniff(pipe) is None and read_header(pipe).damaged
    (tmp_path / "a.mhd").write_text("NDims = 3\nElementDataFile = pipe.png\n")
    for read, path in [(zoo.read_image, pipe), (read_mask, pipe), (zoo.read_scan, tmp_path / "a.mhd")]:
        with pytest.raises(zoo.InputError, match=r"pipe\.png: not a regular file"):
            read(path)


def test_pages_are_refused_but_a_thumbnail_is_not(tmp_path):
    first = Image.fromarray(GREYS)
    first.save(tmp_path / "pages.tif", save_all=True, append_images=[first])
    first.save(tmp_path / "thumbnail.tif", save_all=True, append_images=[first.resize((8, 6))])
    with pytest.raises(zoo.InputError, match="several pages"):
        zoo.read_image(tmp_path / "pages.tif")
    assert_allclose(zoo.read_image(tmp_path / "thumbnail.tif"), GREYS / 255, atol=1e-6)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [8_001, 10_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    content = bytearray(picture(tmp_path / "a.bmp", GREYS).read_bytes())
    content[18:26] = side.to_bytes(4, "little") * 2
    (tmp_path / "a.bmp").write_bytes(content)
    for path in (tmp_path / "a.bmp", dicom(tmp_path / "a.dcm", Rows=side, Columns=side)):
        with pytest.raises(zoo.InputError, match="more than 64,000,000 pixels"):
            zoo.read_image(path)


@pytest.mark.parametrize(
    "content", [b"", b"\0\5\x16\7junk", b"path,label\n", b"BMI,age\n" * 9, b"\x1f\x8bbroken gzip"]
)
def test_other_files_are_not_recognised(tmp_path, content):
    (tmp_path / "a.png").write_bytes(content)
    assert sniff(tmp_path / "a.png") is None
    with pytest.raises(zoo.InputError, match=r"a\.png"):
        zoo.read_image(tmp_path / "a.png")


def test_masks_as_people_save_them(tmp_path):
    lesion = np.zeros((48, 64), bool)
    lesion[5:21, 11:37] = True
    white, black = lesion * np.uint8(255), np.zeros(lesion.shape, np.uint8)
    labels = lesion.astype(np.uint8)
    labels[10:12, 12:20] = 3
    ways = {
        "bits.png": lesion,
        "labels.png": labels,
        "deep.png": lesion * np.uint16(1000),
        "blue.png": np.dstack([black, black, white]),
        "transparent.png": np.dstack([black, black, black, white]),
        "lossy.jpg": white,
    }
    for name, pixels in ways.items():
        assert_array_equal(read_mask(picture(tmp_path / name, pixels)), lesion, name)


def test_windows_by_name_and_by_number():
    assert parse_window(" Lung") == parse_window("-600, 1500") == (-600, 1500)
    assert parse_window("40,400").span == (-160, 240)


@pytest.mark.parametrize(
    ("text", "message"),
    [("lungs", "Did you mean 'lung'"), ("40", "LEVEL,WIDTH"), ("1500,-600", "above 0"), ("nan,1", "finite")],
)
def test_a_bad_window_is_explained(text, message):
    with pytest.raises(zoo.InputError, match=message):
        parse_window(text)
