"""From a name in a table to a file on disk, and what happens when there is none."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import SetAside, Source
from zoo.data.reading.files.archives import still_packed
from zoo.data.reading.files.walk import Listing, list_files, name_of, stem_of
from zoo.data.reading.words import fold

SECOND_COPY = "a second copy of the data, nested in the first"
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


class FileIndex:
    """Finds the files that a table names under one folder, and remembers those that are not there."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._found: set[str] = set()
        self._missing: dict[str, str] = {}
        self._copies: dict[str, None] = {}

    def find(self, name: str, *, where: str = "", mask: bool = False) -> tuple[str, Path] | None:
        """The id and path of a file or folder. `where` tells the user where the name stood.

        The name may have backslashes, another letter case, no extension, or lack its leading folders.
        """
        id = posixpath.normpath(name.replace("\\", "/"))
        found = self._exactly(id) or self._loosely(id, mask)
        if found:
            self._found.add(found[0])
        else:
            self._missing.setdefault(name, where)
        return found

    def set_aside(self, source: Source) -> tuple[SetAside, ...]:
        """What was looked for and not used. Missing files are refused unless the user lets them go."""
        if self._missing and not (source.skip_missing and self._found):
            count = (
                f"{len(self._missing):,} of {len(self._missing) + len(self._found):,} listed files are not"
            )
            names = listing([f"{name} ({where})" if where else name for name, where in self._missing.items()])
            if archives := list(self.listing.archives.values()):
                mend = str(still_packed(archives))
            elif self._found:
                mend = "Complete the data, or give --skip-missing to go on without them."
            else:
                mend = "Put the images there, or give their folder as DATA and the table with --labels."
            raise InputError(f"{count} under {self.root}:{names}\n{mend}")
        missing = (SetAside(name, "listed but not on disk") for name in self._missing)
        return (*missing, *(SetAside(id, SECOND_COPY) for id in self._copies))

    @cached_property
    def listing(self) -> Listing:
        return list_files(self.root)

    def _exactly(self, id: str) -> tuple[str, Path] | None:
        path = self.root / id
        try:
            if id == "." or not path.exists():
                return None
        except OSError, ValueError:  # Text that cannot be a path, such as a very long cell.
            return None
        if _ABSOLUTE.match(id) and path.is_relative_to(self.root):
            id = path.relative_to(self.root).as_posix()
        return unicodedata.normalize("NFC", id), path

    def _loosely(self, id: str, mask: bool) -> tuple[str, Path] | None:
        wanted = fold(id)
        index = self._masks if mask else self._images
        matches = index.get(wanted, [])
        if _ABSOLUTE.match(id) or wanted.startswith(f"{fold(self.root.name)}/"):
            # A path written elsewhere has leading folders that are not here: the rest must be a whole id.
            matches = next(filter(None, (index.get(f"/{end}") for end in _endings(wanted))), matches)
        if not matches:
            return None
        first, *others = sorted(matches, key=lambda own: (len(own), own))
        files = self.listing.masks if mask else self.listing.images
        path = files.get(first, self.root / first)
        if not all(own.endswith(f"/{first}") and _same_size(files.get(own), path) for own in others):
            raise InputError(f"'{id}' could be any of these. Give its whole path:{listing(sorted(matches))}")
        self._copies.update(dict.fromkeys(others))
        return first, path

    @cached_property
    def _images(self) -> dict[str, list[str]]:
        return _by_ending([*self.listing.images, *self.listing.folders])

    @cached_property
    def _masks(self) -> dict[str, list[str]]:
        return _by_ending(self.listing.masks)


def _endings(path: str) -> Iterator[str]:
    """`a/b/c`, `b/c` and `c`."""
    while path:
        yield path
        path = path.partition("/")[2]


def _by_ending(ids: Iterable[str]) -> dict[str, list[str]]:
    """Each id under every ending of its path, with and without extension. A leading `/` marks the whole."""
    index: dict[str, list[str]] = {}
    for id in ids:
        for spelling in {fold(id), fold(stem_of(id))}:
            for ending in (f"/{spelling}", *_endings(spelling)):
                index.setdefault(ending, []).append(id)
    return index


def _same_size(one: Path | None, other: Path) -> bool:
    return one is not None and one.stat().st_size == other.stat().st_size


def second_copies(images: Mapping[str, Path], tops: Sequence[str]) -> list[str]:
    """Which of these folders only repeat what lies beside them, as `data/train` does `train`."""

    def repeats(id: str, top: str) -> bool:
        above, rest = top[: -len(name_of(top))], id[len(top) + 1 :]
        while "/" in rest:
            twin = above + rest
            if twin in images and not twin.startswith(f"{top}/"):
                return _same_size(images[twin], images[id])
            rest = rest.partition("/")[2]
        return False

    depth = tops[0].count("/") + 1 if tops else 0
    inside: dict[str, list[str]] = {top: [] for top in tops}
    for id in images:
        inside.get("/".join(id.split("/")[:depth]), []).append(id)
    return [top for top, ids in inside.items() if sum(repeats(id, top) for id in ids) > 0.9 * len(ids)]
