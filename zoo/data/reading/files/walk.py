"""Which files under a folder are images, masks, archives or litter."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.data.reading.words import name_key, words

NOT_AN_IMAGE = "not an image"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".7z", ".rar")
DOCUMENT_SUFFIXES = (*TABLE_SUFFIXES, ".md", ".json", ".xml", ".pdf", ".html", ".py", ".ipynb", ".toml")

_KINDS = {
    **dict.fromkeys(["png", "jpg", "jpeg", "jfif", "tif", "tiff", "webp", "bmp"], "image"),
    **dict.fromkeys(["dcm", "dicom", "ima"], "dicom"),
    **dict.fromkeys(["nii", "nii.gz"], "nifti"),
}
_EXTENSION = re.compile(rf"\.({'|'.join(map(re.escape, _KINDS))})$", re.IGNORECASE)
_LITTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir", "lost+found"}
_MASK_ENDINGS = ("mask", "masks", "segmentation", "segmentations", "groundtruth", "groundtruths")
_MASK_FILE = re.compile(r"(.+?)[ _.-](?:(?:lung|lesion|infection)[ _-]?)?(?:mask|seg)", re.IGNORECASE)


@dataclass
class Listing:
    """A folder's content, by path relative to it."""

    images: dict[str, Path] = field(default_factory=dict)
    """Pictures, DICOM files and volumes."""
    masks: dict[str, Path] = field(default_factory=dict)
    archives: dict[str, Path] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)


def kind_of(path: Path) -> str | None:
    """`image`, `dicom` or `nifti`. A known extension is trusted, so that a broken file is not overlooked."""
    if extension := _EXTENSION.search(path.name):
        return _KINDS[extension[1].lower()]
    if path.name.lower().endswith(DOCUMENT_SUFFIXES + ARCHIVE_SUFFIXES) or not path.is_file():
        return None
    from zoo.data.pixels import sniff

    return sniff(path)


def stem_of(name: str) -> str:
    """A file name without its image extension. Other dots stay: names hold dates and UIDs."""
    return _EXTENSION.sub("", name)


def as_text(name: str) -> str:
    """An archive from another system may unpack to names that are not UTF-8, which no table could hold."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def folder_of(id: str) -> str:
    return id.rpartition("/")[0]


def name_of(id: str) -> str:
    return id.rpartition("/")[2]


def is_mask_folder(name: str) -> bool:
    parts = words(name)
    if not parts or {"with", "and"} & set(parts):
        return False
    return (
        name_key(name).rstrip("0123456789").endswith(_MASK_ENDINGS)
        or parts[0] in ("mask", "masks")
        or parts[-1] in ("seg", "segs", "gt")
    )


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, in name order, without hidden files, system litter and our own run folders."""
    try:
        with os.scandir(folder) as found:
            kept = [entry for entry in found if not _is_litter(entry)]
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    return sorted(kept, key=lambda entry: entry.name)


def list_files(root: Path) -> Listing:
    listing = Listing()
    for id, path, in_masks in _walk(root, "", False, (root.resolve(),), listing.folders):
        if id.lower().endswith(ARCHIVE_SUFFIXES):
            listing.archives[id] = path
        elif kind_of(path) is None:
            listing.others.append(id)
        else:
            (listing.masks if in_masks else listing.images)[id] = path
    stems = {stem_of(id) for id in listing.images}
    for id in list(listing.images):
        if (named := _MASK_FILE.fullmatch(stem_of(id))) and named[1] in stems:
            listing.masks[id] = listing.images.pop(id)
    return listing


def _is_litter(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith((".", "~$")) or entry.name.lower() in _LITTER:
        return True
    return entry.is_dir() and Path(entry.path, "private", "splits.csv").is_file()


def _walk(
    folder: Path, prefix: str, in_masks: bool, linked: tuple[Path, ...], folders: list[str]
) -> Iterator[tuple[str, Path, bool]]:
    for entry in entries(folder):
        id, path = prefix + unicodedata.normalize("NFC", as_text(entry.name)), folder / entry.name
        if not entry.is_dir():
            yield id, path, in_masks
            continue
        inside = linked
        if entry.is_symlink():
            target = path.resolve()
            if any(above.is_relative_to(target) for above in (*linked, folder.resolve())):
                continue  # A link back up would be followed for ever.
            inside = (*linked, target)
        masks = in_masks or is_mask_folder(entry.name)
        if not masks:
            folders.append(id)
        yield from _walk(path, f"{id}/", masks, inside, folders)
