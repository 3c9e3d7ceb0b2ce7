"""A DICOM file's stored values, frame by frame.

Compressed frames go to imagecodecs rather than through pydicom's plugins: it releases the GIL, which GDCM
does not, and it also reads 12-bit JPEG and HTJ2K.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, get_decoder
from pydicom.pixels.utils import get_j2k_parameters

from zoo.data.pixels.dicom_tags import frame_count, text
from zoo.data.pixels.limits import Unreadable
from zoo.data.pixels.pictures import luma

_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_MARKS_ITS_END = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes)
_JPEG_XL = ("1.2.840.10008.1.2.4.110", "1.2.840.10008.1.2.4.111", "1.2.840.10008.1.2.4.112")
_PLAIN_FRAMES, _DEFLATED_FRAMES = "1.2.840.10008.1.2.1.98", "1.2.840.10008.1.2.8.1"
_FRAME_PRECISION = re.compile(rb"\xff[\xc0-\xc3\xf7]\0[\x0b\x11](.)", re.DOTALL)
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"


def grey_frames(path: Path, dataset: Dataset, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """These frames, each (height, width). Colour becomes its brightness."""
    syntax = dataset.file_meta.TransferSyntaxUID
    photometric = text(dataset, "PhotometricInterpretation")
    if syntax in uid.UncompressedTransferSyntaxes:
        decoder = get_decoder(syntax)
        found = decoder.iter_array(
            dataset, indices=indices, raw=True, view_only=True, correct_unused_bits=False
        )
        frames = (
            _stored_bits(_low_aligned(frame, dataset), dataset, dataset.get("BitsStored"))
            for frame, _ in found
        )
    else:
        encoded = list(generate_frames(dataset.PixelData, number_of_frames=frame_count(dataset)))
        frames = (_decompress(path, encoded[index], dataset) for index in indices)
    for frame in frames:
        if frame.shape[:2] != (dataset.Rows, dataset.Columns):
            raise Unreadable(path, "truncated or damaged", "its pixels are not of the size that it states")
        if photometric == "PALETTE COLOR":
            yield luma(apply_color_lut(frame, dataset))
        elif frame.ndim == 2:
            yield frame
        else:
            # The lossy JPEG, JPEG XL and JPEG 2000 decoders have already turned theirs into RGB.
            is_ybr = photometric.startswith("YBR_FULL") and syntax not in (*_LOSSY_JPEG, *_JPEG_XL)
            yield frame[..., 0] if is_ybr else luma(frame)


def _decompress(path: Path, encoded: bytes, dataset: Dataset) -> np.ndarray:
    syntax, bits = dataset.file_meta.TransferSyntaxUID, dataset.BitsStored
    # libjpeg would fill in the rest of a stream that was cut off, and CharLS takes seconds to give up on one.
    if syntax in _MARKS_ITS_END and encoded.rfind(_END_OF_IMAGE) < encoded.find(_START_OF_SCAN):
        raise Unreadable(path, "truncated or damaged", "its JPEG stream has no end")
    if syntax in uid.JPEGTransferSyntaxes:
        colours = _jpeg_colours(encoded, dataset)
        frame = imagecodecs.jpeg8_decode(encoded, colorspace=colours, outcolorspace=colours)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        frame = imagecodecs.jpegls_decode(encoded)
    elif syntax in uid.JPEG2000TransferSyntaxes:
        frame = imagecodecs.jpeg2k_decode(encoded)
        bits = get_j2k_parameters(encoded).get("precision", bits)
    elif syntax == uid.RLELossless:
        dtype = np.dtype(f"<u{dataset.BitsAllocated // 8}")
        channels = np.frombuffer(imagecodecs.dicomrle_decode(encoded, dtype), dtype)
        frame = np.moveaxis(channels.reshape(dataset.SamplesPerPixel, dataset.Rows, dataset.Columns), 0, -1)
        frame = frame[..., 0] if dataset.SamplesPerPixel == 1 else frame
    elif syntax in _JPEG_XL:
        frame = imagecodecs.jpegxl_decode(encoded)
    elif syntax in (_PLAIN_FRAMES, _DEFLATED_FRAMES):
        frame = _unpacked(encoded, dataset)
    else:
        mend = f"{syntax.name}; export it again uncompressed, or as JPEG, JPEG-LS, JPEG 2000, JPEG XL or RLE"
        raise Unreadable(path, "DICOM compressed in a way that is not supported", mend)
    # The stream's own depth counts, where its values need more bits than the header states.
    if syntax in _MARKS_ITS_END and frame.max() >= 2**bits and (stated := _FRAME_PRECISION.search(encoded)):
        bits = ord(stated[1])
    return _stored_bits(frame, dataset, bits)


def _unpacked(encoded: bytes, dataset: Dataset) -> np.ndarray:
    """A frame that is laid out as in an uncompressed file."""
    shape, dtype = (dataset.Rows, dataset.Columns), np.dtype(f"<u{dataset.BitsAllocated // 8}")
    count = dataset.Rows * dataset.Columns * dataset.SamplesPerPixel
    if dataset.file_meta.TransferSyntaxUID == _DEFLATED_FRAMES:
        encoded = zlib.decompressobj(-zlib.MAX_WBITS).decompress(encoded, count * dtype.itemsize)
    values = np.frombuffer(encoded, dtype, count)
    if dataset.SamplesPerPixel == 1:
        return _low_aligned(values.reshape(shape), dataset)
    is_planar = dataset.get("PlanarConfiguration")
    return np.moveaxis(values.reshape(-1, *shape), 0, -1) if is_planar else values.reshape(*shape, -1)


def _low_aligned(frame: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Old files may keep their values in a word's upper bits."""
    bits = dataset.get("BitsStored") or 64
    spare = (dataset.get("HighBit") or 0) + 1 - bits
    if spare <= 0 or frame.dtype.kind == "f":
        return frame
    # Others only say so: their upper bits are empty, and their lowest are in use.
    is_low_already = frame.max() < 2**bits and (frame & (2**spare - 1)).any()
    return frame if is_low_already else frame >> spare


def _jpeg_colours(encoded: bytes, dataset: Dataset) -> str | None:
    """Stop libjpeg from taking three channels for YCbCr where they are not, or cannot be converted."""
    is_lossless = dataset.file_meta.TransferSyntaxUID not in _LOSSY_JPEG
    is_bare_rgb = dataset.PhotometricInterpretation == "RGB" and b"JFIF" not in encoded[:16]
    as_stored = dataset.SamplesPerPixel == 3 and (is_lossless or is_bare_rgb)
    return "RGB" if as_stored else None


def _stored_bits(frame: np.ndarray, dataset: Dataset, bits: int | None) -> np.ndarray:
    """Give the values their sign, and clear the bits above them, where old files keep overlays."""
    frame = frame.astype(frame.dtype.newbyteorder("="), copy=False)
    if frame.dtype.kind == "f":
        return frame
    signed = bool(dataset.get("PixelRepresentation"))
    frame = frame.view(f"{'i' if signed else 'u'}{frame.itemsize}")
    unused = 8 * frame.itemsize - (bits or 64)
    if unused <= 0 or (not signed and frame.max() < 2 ** (bits or 64)):
        return frame
    return (frame << unused) >> unused
