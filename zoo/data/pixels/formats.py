"""What a file is, by its content: extensions lie, and DICOM often has none."""

import os
import re
import stat
import zlib
from pathlib import Path
from typing import BinaryIO, Literal

from zoo.data.pixels.limits import Unreadable

Format = Literal["image", "dicom", "nifti", "metaimage", "nrrd"]

GZIP_MAGIC = b"\x1f\x8b"
HEADER_SUFFIXES = (".mhd", ".nhdr")
"""Of MetaImage and NRRD files whose voxels are in another file."""

_IMAGE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0\0\0|GIF8[79]a|\0\0\0\x0cjP  "
    rb"|\xff\x4f\xff\x51|....ftypavi[fs]|P[1-6]\s+(#[^\n]*\s+)*\d+\s+\d+\s",
    re.DOTALL,
)
# With no preamble, a file starts at a low element of group 2 or 8, then a VR or a short length.
_BARE_DICOM = re.compile(rb"[\x02\x08]\0[\0-\x20]\0(UL|UI|OB|CS|DA|[\0-\x80]\0\0\0)")
_METAIMAGE = re.compile(rb"(\w+ *=.*\n)*NDims *=")
_DATA_FILE = re.compile(rb"^(?:ElementDataFile[ \t]*[=:]|data ?file:)(.*)", re.MULTILINE | re.IGNORECASE)
_HEAD_BYTES = 1024
_MOST_HEADER_BYTES = 1 << 20


def sniff(path: Path) -> Format | None:
    """`None` for anything else, and for a file that cannot be opened."""
    try:
        return format_of(path)
    except OSError, Unreadable, zlib.error:
        return None


def open_regular(path: Path) -> BinaryIO:
    """Opening a named pipe would wait for a writer, for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise Unreadable(path, "not a regular file")
    return path.open("rb")


def data_file(header: Path) -> Path | None:
    """The file that a MetaImage or NRRD header names for its voxels; `None` if it holds them itself."""
    if sniff(header) not in ("metaimage", "nrrd"):
        return None
    with header.open("rb") as file:
        found = _DATA_FILE.search(file.read(_MOST_HEADER_BYTES))
    name = os.fsdecode(found[1].strip()) if found else "LOCAL"
    return None if name.upper() == "LOCAL" else header.parent / name


def format_of(path: Path) -> Format | None:
    with open_regular(path) as file:
        head = file.read(_HEAD_BYTES)
    if head[128:132] == b"DICM":  # first, because the preamble may be a TIFF header
        return "dicom"
    if _IMAGE.match(head):
        return "image"
    if _BARE_DICOM.match(head):
        return "dicom"
    if head.startswith(b"NRRD000"):
        return "nrrd"
    if _METAIMAGE.match(head):
        return "metaimage"
    if head.startswith(GZIP_MAGIC):
        head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
    return "nifti" if head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0" else None
