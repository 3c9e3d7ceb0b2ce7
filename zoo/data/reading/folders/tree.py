"""Which of a listing's folders are wrappers, parts of a split and classes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from zoo.contract.samples import Role
from zoo.data.reading.files.walk import Listing, ancestry, folder_of, name_of
from zoo.data.reading.words import name_key, names_a_finding, roles_of_folders, words

_JUST_IMAGES = {"images", "image", "img", "imgs", "png", "jpg", "jpeg", "dicom", "dcm", "jpegimages"}
_BESIDE_DATA = {
    *("doc", "docs", "documentation", "notes", "info", "license", "meta", "metadata", "reports"),
    *("annotations", "labels", "tables", "csv", "split", "splits", "code", "src", "scripts", "notebooks"),
    *("viewer", "runs", "results", "logs"),
}
"""A folder with no image is an empty class, unless its name has one of these words."""
MOST_FIGURES = 10
"""So few pictures beside the data illustrate it. A folder named for figures may have thrice as many."""
FIGURE = "a figure beside the data"
_HOLDS_FIGURES = {
    *("fig", "figs", "figure", "figures", "assets", "doc", "docs", "documentation", "readme", "screenshots"),
    *("plots", "charts", "media", "static", "resources", "results", "examples", "samples", "preview", "logo"),
}


class ClassFolder(NamedTuple):
    folder: str
    label: str
    split: Role | None


class FolderTree:
    """The folders of a listing. The root is the empty path."""

    def __init__(self, found: Listing) -> None:
        self.with_own_images = Counter(map(folder_of, found.images))
        self.with_images: Counter[str] = Counter()
        for folder, count in self.with_own_images.items():
            self.with_images.update(dict.fromkeys(ancestry(folder), count))
        self.figures = {
            folder
            for folder, count in self.with_images.items()
            if holds_figures(name_of(folder), count) and count < len(found.images) / 4
        }
        self.with_files = {above for id in (*found.others, *found.masks) for above in ancestry(folder_of(id))}
        self.children: dict[str, list[str]] = defaultdict(list)
        for folder in found.folders:
            if folder in self.figures:
                continue
            if folder in self.with_images or not is_beside_data(name_of(folder)):
                self.children[folder_of(folder)].append(folder)

    def roles(self, folder: str) -> dict[str, Role]:
        roles = roles_of_folders(map(name_of, self.children[folder]))
        return {child: roles[name_of(child)] for child in self.children[folder] if name_of(child) in roles}

    def unwrap(self, folder: str) -> str:
        """Go down through folders that hold only one other, but not into a class or a part of a split."""
        while not self.roles(folder):
            full = self._but_strays([child for child in self.children[folder] if child in self.with_images])
            if len(full) != 1:
                break
            below = [child for child in self.children[full[0]] if child in self.with_images]
            if not below or all(is_just_images(c) and c in self.with_own_images for c in below):
                break
            empty = set(self.children[folder]) - self.with_images.keys() - self.with_files
            if empty and len(below) > 1 and not self._is_wrapper(full[0]):
                break  # A class with sub-folders, beside an empty class.
            folder = full[0]
        return folder

    def _but_strays(self, full: list[str]) -> list[str]:
        """A few pictures in a folder beside one that holds the classes are no rival to it."""
        if len(full) < 2 or any(names_a_finding(name_of(folder)) for folder in full):
            return full
        *strays, largest = sorted(full, key=self.with_images.__getitem__)
        count = sum(self.with_images[folder] for folder in strays)
        is_data = self.roles(largest) or self.names_findings(largest)
        if not is_data or count > min(MOST_FIGURES, self.with_images[largest] / 4):
            return full
        self.figures.update(strays)
        return [largest]

    def names_findings(self, folder: str) -> bool:
        """Whether the folders within are named as classes usually are."""
        below = self.children[folder]
        return len(below) > 1 and any(names_a_finding(name_of(child)) for child in below)

    def _is_wrapper(self, folder: str) -> bool:
        return bool(self.roles(folder)) or is_just_images(folder)

    def class_folders(self, top: str) -> Iterator[ClassFolder]:
        parts = self.roles(top)
        in_parts = [
            ClassFolder(folder, name_of(folder), role)
            for part, role in parts.items()
            for folder in self.children[self.unwrap(part)]
        ]
        beside = [folder for folder in self.children[top] if folder not in parts]
        if "train" in parts.values() or (parts and sum(folder in self.with_images for folder in beside) < 2):
            yield from in_parts
        elif parts:  # The classes lie beside a test folder, and are the training part.
            yield from in_parts
            yield from (ClassFolder(folder, name_of(folder), "train") for folder in beside)
        else:
            for folder in beside:
                parts = self.roles(folder)
                yield from (ClassFolder(part, name_of(folder), role) for part, role in parts.items())
                if not parts:
                    yield ClassFolder(folder, name_of(folder), None)


def holds_figures(name: str, count: int) -> bool:
    return count <= 3 * MOST_FIGURES and bool(_HOLDS_FIGURES & set(words(name))) and not names_a_finding(name)


def is_beside_data(name: str) -> bool:
    return bool(_BESIDE_DATA & set(words(name)))


def is_just_images(folder: str) -> bool:
    return name_key(name_of(folder)) in _JUST_IMAGES
