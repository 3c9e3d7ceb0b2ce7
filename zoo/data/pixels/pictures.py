"""PNG, JPEG, TIFF, WebP and their kin, through Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from zoo.data.pixels.formats import sniff
from zoo.data.pixels.limits import MAX_PIXELS, Unreadable, check_size, decoding
from zoo.data.pixels.planes import Plane

PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".jp2"})

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_ORIENTATION, _PHOTOMETRIC, _BITS_PER_SAMPLE = 274, 262, 258
_WHITE_IS_ZERO = 0
_PNG_DEPTH_AT = 24
_MOST_MASK_LABELS = 16


def read_picture(path: Path) -> Plane:
    with _opened(path) as image:
        container, mode = image.format or "", image.mode
        if _is_deep_colour(image, path):
            return Plane(_deep_colour_as_grey(image, path), container, f"{mode};16")
        ImageOps.exif_transpose(image, in_place=True)
        if mode.startswith(("I", "F")):
            # Pillow undoes white-is-zero only at 8 bits.
            inverted = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
            return Plane(np.asarray(image), container, mode, inverted=inverted)
        image.info.pop("transparency", None)  # not wanted, and Pillow warns of dropping a palette's
        return Plane(np.asarray(image if mode == "L" else image.convert("L")), container, mode, span=(0, 255))


def read_mask(path: Path) -> np.ndarray:
    """Which pixels are lesion: (height, width) bool, upright."""
    if sniff(path) in ("dicom", "nifti"):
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
    return np.rint(colours[..., :3] @ _LUMA).astype(colours.dtype)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    # By handle: opened by path, Pillow scrambles an uncompressed TIFF that has an orientation.
    with decoding(path), path.open("rb") as file:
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
    grey = Image.fromarray(luma(channels) if has_colour else channels[..., 0])
    grey.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
    ImageOps.exif_transpose(grey, in_place=True)
    return np.asarray(grey)
