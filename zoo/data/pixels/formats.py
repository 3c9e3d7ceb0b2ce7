"""What a file is, by its content: extensions lie, and DICOM often has none."""

import re
import zlib
from pathlib import Path
from typing import Literal

Format = Literal["image", "dicom", "nifti"]

GZIP_MAGIC = b"\x1f\x8b"

_IMAGE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0\0\0|GIF8[79]a|\0\0\0\x0cjP  ",
    re.DOTALL,
)
# With no preamble, a file starts at a low element of group 2 or 8, then a VR or a short length.
_BARE_DICOM = re.compile(rb"[\x02\x08]\0[\0-\x20]\0(UL|UI|OB|CS|DA|[\0-\x80]\0\0\0)")
_HEAD_BYTES = 1024


def sniff(path: Path) -> Format | None:
    """`None` for anything else, and for a file that cannot be opened."""
    try:
        return format_of(path)
    except OSError, zlib.error:
        return None


def format_of(path: Path) -> Format | None:
    with path.open("rb", buffering=0) as file:
        head = file.read(_HEAD_BYTES)
    if head[128:132] == b"DICM":  # first, because the preamble may be a TIFF header
        return "dicom"
    if _IMAGE.match(head):
        return "image"
    if _BARE_DICOM.match(head):
        return "dicom"
    if head.startswith(GZIP_MAGIC):
        head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
    return "nifti" if head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0" else None
