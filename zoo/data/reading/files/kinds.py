"""What a file's or folder's name says that it is."""

import re
from pathlib import Path
from typing import Literal

from zoo.data.reading.words import name_key, words

type Kind = Literal["image", "dicom", "volume"]

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst", ".7z", ".rar")

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["png", "jpg", "jpeg", "jfif", "tif", "tiff", "webp", "bmp"], "image"),
    **dict.fromkeys(["dcm", "dicom", "ima"], "dicom"),
    **dict.fromkeys(["nii", "nii.gz", "mha", "mhd", "nrrd", "nhdr"], "volume"),
}
_EXTENSION = re.compile(rf"\.({'|'.join(map(re.escape, _KINDS))})$", re.IGNORECASE)
_WITH_EXTENSION = tuple(f".{extension}" for extension in (*_KINDS, "avif", "jp2", "j2k", "pgm", "gif"))
_TABLE = re.compile(r"\.(?:(csv|tsv|txt|jsonl)(?:\.(?:gz|bz2|xz|zst|zip))?|(xlsx|xlsm|parquet))$")
_DOCUMENTS = (".md", ".json", ".xml", ".yaml", ".yml", ".pdf", ".html", ".py", ".ipynb", ".toml", ".npz")
_MASK_ENDINGS = ("mask", "masks", "segmentation", "segmentations", "groundtruth", "groundtruths")


def kind_by_name(name: str) -> Kind | None:
    extension = _EXTENSION.search(name[-8:])
    return _KINDS[extension[1].lower()] if extension else None


def kind_by_content(path: Path) -> Kind | None:
    from zoo.data.pixels import sniff

    found = sniff(path)
    return (
        None if found is None else "image" if found == "image" else "dicom" if found == "dicom" else "volume"
    )


def has_image_extension(name: str) -> bool:
    return name.lower().endswith(_WITH_EXTENSION)


def stem_of(name: str) -> str:
    """A file name without its image extension. Other dots stay: names hold dates and UIDs."""
    return _EXTENSION.sub("", name)


def table_format(name: str) -> Literal["text", "jsonl", "workbook", "parquet"] | None:
    if not (match := _TABLE.search(name.lower())):
        return None
    if match[1]:
        return "jsonl" if match[1] == "jsonl" else "text"
    return "parquet" if match[2] == "parquet" else "workbook"


def table_stem(name: str) -> str:
    return name[: match.start()] if (match := _TABLE.search(name.lower())) else name


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES) and not table_format(name)


def is_document(name: str) -> bool:
    return name.lower().endswith(_DOCUMENTS) or bool(table_format(name))


def is_mask_folder(name: str) -> bool:
    parts = words(name)
    if not parts or {"with", "and"} & set(parts):
        return False
    return (
        name_key(name).rstrip("0123456789").endswith(_MASK_ENDINGS)
        or parts[0] in ("mask", "masks")
        or parts[-1] in ("seg", "segs", "gt")
    )
