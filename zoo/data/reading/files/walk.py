"""Which files under a folder are images, masks, archives or litter."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.contract.samples import SetAside
from zoo.data.reading.files.kinds import (
    is_archive,
    is_document,
    is_mask_folder,
    kind_by_content,
    kind_by_name,
    stem_of,
)

NOT_AN_IMAGE = "not an image"
MAX_DEPTH = 64
"""Of folders within folders. A hospital export has about six."""

_MOST_LINKS_TO_A_FOLDER = 16
_LITTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir", "lost+found"}
MASK_FILE = re.compile(r"(.+?)[ _.-](?:(lung|lesion|infection)[ _-]?)?(?:mask|seg)", re.IGNORECASE)
_VOXEL_FILE = re.compile(r"\.z?raw(\.gz)?$", re.IGNORECASE)


@dataclass
class Listing:
    """A folder's content, by path relative to it."""

    images: dict[str, Path] = field(default_factory=dict)
    """Pictures, DICOM files and volumes."""
    masks: dict[str, Path] = field(default_factory=dict)
    archives: dict[str, Path] = field(default_factory=dict)
    others: dict[str, Path] = field(default_factory=dict)
    """Ordinary files, which can be opened."""
    special: list[str] = field(default_factory=list)
    """Pipes, sockets and devices. Opening one could wait for ever."""
    folders: list[str] = field(default_factory=list)

    def not_images(self) -> list[SetAside]:
        """Documents at the top are expected, and are not counted."""
        unexpected = [id for id in self.others if "/" in id or not is_document(id)]
        return [SetAside(id, NOT_AN_IMAGE) for id in (*unexpected, *self.special)]


def as_text(name: str) -> str:
    """An archive from another system may unpack to names that are not UTF-8, which no table could hold."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def folder_of(id: str) -> str:
    return id.rpartition("/")[0]


def name_of(id: str) -> str:
    return id.rpartition("/")[2]


def ancestry(folder: str) -> Iterator[str]:
    """The folder, and those above it."""
    while folder:
        yield folder
        folder = folder_of(folder)


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, in name order, without hidden files, system litter and our own run folders."""
    try:
        with os.scandir(folder) as found:
            kept = [entry for entry in found if not _is_litter(entry)]
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    return sorted(kept, key=lambda entry: entry.name)


def list_files(root: Path) -> Listing:
    """A known extension is trusted, so that a broken image or a dead link is not overlooked."""
    listing = Listing()
    for id, entry, path, in_masks in _Walk(root, listing.folders).files(root, "", False, (root.resolve(),)):
        is_file = entry.is_file()
        if not is_file and (path.exists() or not (kind_by_name(id) or is_archive(id))):
            listing.special.append(id)
        elif is_archive(id):
            listing.archives[id] = path
        elif kind_by_name(id) or (
            not is_document(id) and not _VOXEL_FILE.search(id) and kind_by_content(path)
        ):
            (listing.masks if in_masks else listing.images)[id] = path
        else:
            listing.others[id] = path
    stems = {stem_of(id) for id in listing.images}
    for id in list(listing.images):
        if (named := MASK_FILE.fullmatch(stem_of(id))) and named[1] in stems:
            listing.masks[id] = listing.images.pop(id)
    # A MetaImage or NRRD header may keep its voxels in a file beside it.
    listing.others = {id: path for id, path in listing.others.items() if _VOXEL_FILE.sub("", id) not in stems}
    return listing


def _is_litter(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith((".", "~$")) or entry.name.lower() in _LITTER:
        return True
    try:
        return entry.is_dir() and Path(entry.path, "private", "splits.csv").is_file()
    except OSError as error:
        raise InputError(f"Cannot follow the link {entry.path}: {error.strerror}. Remove it.") from error


@dataclass
class _Walk:
    root: Path
    folders: list[str]
    links_to: Counter[Path] = field(default_factory=Counter)

    def files(
        self, folder: Path, prefix: str, in_masks: bool, linked: tuple[Path, ...]
    ) -> Iterator[tuple[str, os.DirEntry[str], Path, bool]]:
        if prefix.count("/") > MAX_DEPTH:
            top = self.root / prefix.partition("/")[0]
            raise InputError(f"Folders are nested more than {MAX_DEPTH} deep in {top}. Flatten or remove it.")
        for entry in entries(folder):
            id, path = prefix + unicodedata.normalize("NFC", as_text(entry.name)), folder / entry.name
            if not entry.is_dir():
                yield id, entry, path, in_masks
                continue
            inside = linked
            if entry.is_symlink():
                target = path.resolve()
                if any(above.is_relative_to(target) for above in (*linked, folder.resolve())):
                    continue  # A link back up would be followed for ever.
                self.links_to[target] += 1
                if self.links_to[target] > _MOST_LINKS_TO_A_FOLDER:
                    raise InputError(f"Links reach {target} again and again, as {path} does. Keep one.")
                inside = (*linked, target)
            masks = in_masks or is_mask_folder(entry.name)
            if not masks:
                self.folders.append(id)
            yield from self.files(path, f"{id}/", masks, inside)
