"""Which of a listing's folders are wrappers, parts of a split and classes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from zoo.contract.samples import Role
from zoo.data.reading.files.walk import Listing, folder_of, name_of
from zoo.data.reading.words import name_key, roles_of_folders, words

_JUST_IMAGES = {"images", "image", "img", "imgs", "png", "jpg", "jpeg", "dicom", "dcm"}
_BESIDE_DATA = {
    *("doc", "docs", "documentation", "notes", "info", "license", "meta", "metadata", "reports"),
    *("annotations", "labels", "tables", "csv", "split", "splits", "code", "src", "scripts", "notebooks"),
    *("viewer", "runs", "results", "logs"),
}
"""A folder with no image is an empty class, unless its name has one of these words."""


class ClassFolder(NamedTuple):
    folder: str
    label: str
    split: Role | None


class FolderTree:
    """The folders of a listing. The root is the empty path."""

    def __init__(self, found: Listing) -> None:
        self.with_own_images = {folder_of(id) for id in found.images}
        self.with_images = {above for folder in self.with_own_images for above in ancestry(folder)}
        self.with_files = {above for id in (*found.others, *found.masks) for above in ancestry(folder_of(id))}
        self.children: dict[str, list[str]] = defaultdict(list)
        for folder in found.folders:
            if folder in self.with_images or not _BESIDE_DATA & set(words(name_of(folder))):
                self.children[folder_of(folder)].append(folder)

    def roles(self, folder: str) -> dict[str, Role]:
        roles = roles_of_folders(map(name_of, self.children[folder]))
        return {child: roles[name_of(child)] for child in self.children[folder] if name_of(child) in roles}

    def unwrap(self, folder: str) -> str:
        """Go down through folders that hold only one other, but not into a class or a part of a split."""
        while not self.roles(folder):
            full = [child for child in self.children[folder] if child in self.with_images]
            if len(full) != 1:
                break
            below = [child for child in self.children[full[0]] if child in self.with_images]
            if not below or all(is_just_images(c) and c in self.with_own_images for c in below):
                break
            empty = set(self.children[folder]) - self.with_images - self.with_files
            if empty and len(below) > 1 and not self._is_wrapper(full[0]):
                break  # A class with sub-folders, beside an empty class.
            folder = full[0]
        return folder

    def _is_wrapper(self, folder: str) -> bool:
        return bool(self.roles(folder)) or is_just_images(folder)

    def class_folders(self, top: str) -> Iterator[ClassFolder]:
        if parts := self.roles(top):
            for part, role in parts.items():
                for folder in self.children[self.unwrap(part)]:
                    yield ClassFolder(folder, name_of(folder), role)
            return
        for folder in self.children[top]:
            parts = self.roles(folder)
            yield from (ClassFolder(part, name_of(folder), role) for part, role in parts.items())
            if not parts:
                yield ClassFolder(folder, name_of(folder), None)


def ancestry(folder: str) -> Iterator[str]:
    """The folder, and those above it."""
    while folder:
        yield folder
        folder = folder_of(folder)


def is_just_images(folder: str) -> bool:
    return name_key(name_of(folder)) in _JUST_IMAGES
