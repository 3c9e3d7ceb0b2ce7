"""PNG, JPEG, TIFF, WebP and their kin, through Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, PngImagePlugin, TiffImagePlugin

from zoo.data.pixels.formats import open_regular, sniff
from zoo.data.pixels.limits import MAX_PIXELS, Unreadable, check_size, decoding
from zoo.data.pixels.planes import Plane, as_stored

PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".jp2", ".j2k", ".avif", ".pgm"}
)

_LUMA = np.array([0.299, 0.587, 0.114])
_ORIENTATION, _PHOTOMETRIC, _BITS_PER_SAMPLE = 274, 262, 258
_WIDTH, _HEIGHT = 256, 257
_WHITE_IS_ZERO = 0
_PNG_DEPTH_AT = 24
_MOST_MASK_LABELS = 16

# Editors leave megabytes of notes in one chunk. Pillow's limit on all the text together still holds.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


def read_picture(path: Path) -> Plane:
    try:
        return _through_pillow(path)
    except Unreadable:
        if (doubles := _float64_tiff(path)) is None:
            raise
        return Plane(doubles, "TIFF", "F;64", as_ct=as_stored)


def _through_pillow(path: Path) -> Plane:
    with _opened(path) as image:
        container, mode = image.format or "", image.mode
        if _is_deep_colour(image, path):
            return Plane(_deep_colour_as_grey(image, path), container, f"{mode};16", as_ct=as_stored)
        ImageOps.exif_transpose(image, in_place=True)
        if mode.startswith(("I", "F")):
            # Pillow undoes white-is-zero only at 8 bits.
            inverted = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
            return Plane(
                np.asarray(image), container, mode, inverted=inverted, as_ct=None if inverted else as_stored
            )
        image.info.pop("transparency", None)  # not wanted, and Pillow warns of dropping a palette's
        if mode != "L":
            image = image.getchannel("L") if mode == "LAB" else image.convert("L")
        return Plane(np.asarray(image), container, mode, span=(0, 255))


def read_mask(path: Path) -> np.ndarray:
    """Which pixels are lesion: (height, width) bool, upright."""
    if sniff(path) not in ("image", None):
        raise Unreadable(path, "mask that is no picture", "save it as PNG")
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("1", "L", "I", "F")) and len(image.getbands()) == 1:
            values = np.asarray(image)
        else:
            colours = np.asarray(image.convert("RGBA"))
            opacity = colours[..., 3]
            values = opacity if opacity.min() < opacity.max() else colours[..., :3].max(axis=2)
    top = values.max()
    # A few levels are labels. Many are one label blurred by resizing or by JPEG.
    between = values[(values > 0) & (values < top)]
    return values > (top / 2 if len(np.unique(between)) > _MOST_MASK_LABELS else 0)


def luma(colours: np.ndarray) -> np.ndarray:
    """The brightness of (height, width, RGB or RGBA), at the same depth."""
    # float32 would round the white of 32 bits up, past what the type holds.
    weights = _LUMA.astype(np.float32) if colours.itemsize < 4 else _LUMA
    return np.rint(colours[..., :3] @ weights).astype(colours.dtype)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    # By handle: opened by path, Pillow scrambles an uncompressed TIFF that has an orientation.
    with decoding(path), open_regular(path) as file:
        try:
            image = Image.open(file)
        except Image.DecompressionBombError:
            raise Unreadable(path, f"more than {MAX_PIXELS:,} pixels", "save it smaller") from None
        except Image.UnidentifiedImageError:
            raise Unreadable(path, "truncated or damaged", "no picture found in it") from None
        check_size(path, *image.size)
        if _has_more_pages(image):
            raise Unreadable(path, "several pages in one picture", "save each page as a file of its own")
        yield image


def _has_more_pages(image: Image.Image) -> bool:
    """Thumbnails, and the extra frames in a camera's JPEG, are no pages."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return False
    size = image.size
    pages = sum(page.size == size for page in ImageSequence.Iterator(image))
    image.seek(0)
    return pages > 1


def _is_deep_colour(image: Image.Image, path: Path) -> bool:
    """Whether it has 16 bits a channel, of which Pillow would keep the upper 8."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        with path.open("rb") as file:
            return file.read(_PNG_DEPTH_AT + 1)[-1] == 16
    return 16 in getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE, ())


def _deep_colour_as_grey(image: Image.Image, path: Path) -> np.ndarray:
    import imagecodecs

    decode = imagecodecs.png_decode if image.format == "PNG" else imagecodecs.tiff_decode
    channels = decode(path.read_bytes())
    if channels.shape[-1] > 4:  # a TIFF that stores one channel after the other
        channels = np.moveaxis(channels, 0, -1)
    has_colour = channels.shape[-1] >= 3
    return _upright(luma(channels) if has_colour else channels[..., 0], image.getexif().get(_ORIENTATION, 1))


def _float64_tiff(path: Path) -> np.ndarray | None:
    """What NumPy's default type is saved as. Pillow cannot open it."""
    with path.open("rb") as file:
        if (start := file.read(8))[:4] not in (b"II*\0", b"MM\0*"):
            return None
        tags = TiffImagePlugin.ImageFileDirectory_v2(start)
        file.seek(tags.next)
        tags.load(file)
        if tags.get(_BITS_PER_SAMPLE) != (64,):
            return None
    import imagecodecs

    check_size(path, tags[_WIDTH], tags[_HEIGHT])
    if tags.next:
        raise Unreadable(path, "several pages in one picture", "save each page as a file of its own")
    return _upright(imagecodecs.tiff_decode(path.read_bytes()).astype(np.float32), tags.get(_ORIENTATION, 1))


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    grey = Image.fromarray(values)
    grey.getexif()[_ORIENTATION] = orientation
    ImageOps.exif_transpose(grey, in_place=True)
    return np.asarray(grey)
