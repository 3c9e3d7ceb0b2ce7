"""From a name in a table to a file on disk, and what happens when there is none."""

import os
import posixpath
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import SetAside, Source
from zoo.data.reading.files.archives import still_packed
from zoo.data.reading.files.kinds import stem_of
from zoo.data.reading.files.walk import Listing, list_files, name_of
from zoo.data.reading.words import class_key, fold, role_of

SECOND_COPY = "a second copy of the data, nested in the first"
MISSING = "listed but not on disk"
_MOST_NAMESAKES = 100
"""To choose among more, for each row, would take a time that grows with the square of the rows."""
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


class FileIndex:
    """Finds the files that a table names under one folder, and remembers those that are not there."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._found: dict[str, bool] = {}
        """Whether each is a folder."""
        self._missing: dict[str, str] = {}
        self._copies: dict[str, None] = {}
        self._indexes: dict[tuple[bool, int], dict[str, list[str]]] = {}

    def afresh(self) -> Self:
        """For another table of the same folder, which is not listed again."""
        fresh = type(self)(self.root)
        fresh.listing, fresh._indexes = self.listing, self._indexes
        return fresh

    def find(
        self, name: str, *, where: str = "", mask: bool = False, hints: Iterable[str] = ()
    ) -> tuple[str, Path] | None:
        """The id and path of a file or folder. `where` tells the user where the name stood.

        The name may have backslashes, another letter case, no extension, or lack its leading folders.
        Among several that fit, the one whose folders are named in `hints` is taken.
        """
        id = posixpath.normpath(name.replace("\\", "/"))
        found = self._exactly(id) or self._loosely(id, mask, hints)
        if not found:
            self._missing.setdefault(name, where)
        return found

    def has(self, path: str) -> bool:
        """Whether a file or folder is there under just this path. Nothing is remembered."""
        return (self.root / path).exists()

    def is_folder(self, id: str) -> bool:
        """Of an id that `find` gave."""
        return self._found[id]

    def set_aside(self, source: Source) -> tuple[SetAside, ...]:
        """What was looked for and not used. Missing files are refused unless the user lets them go."""
        if self._missing and not (source.skip_missing and self._found):
            count = (
                f"{len(self._missing):,} of {len(self._missing) + len(self._found):,} listed files are not"
            )
            names = listing([f"{name} ({where})" if where else name for name, where in self._missing.items()])
            if self._found:
                mend = "Complete the data, or give --skip-missing to go on without them."
            else:
                mend = (
                    "Put the images there, or give their folder as DATA and the table with --labels. For a "
                    "known data set, --labels is the folder of its tables."
                )
            if archives := list(self.listing.archives.values()):
                mend = str(still_packed(archives))
            raise InputError(f"{count} under {self.root}:{names}\n{mend}")
        missing = (SetAside(name, MISSING) for name in self._missing)
        return (*missing, *(SetAside(id, SECOND_COPY) for id in self._copies))

    @cached_property
    def listing(self) -> Listing:
        return list_files(self.root)

    def _exactly(self, id: str) -> tuple[str, Path] | None:
        try:  # Parsing a Path would take longer than the system's answer.
            mode = os.stat(os.path.join(self.root, id)).st_mode  # noqa: PTH116, PTH118
        except OSError, ValueError:  # Also text that cannot be a path, such as a very long cell.
            return None
        if id == "." or not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            return None
        path = self.root / id
        if _ABSOLUTE.match(id) and path.is_relative_to(self.root):
            id = path.relative_to(self.root).as_posix()
        id = unicodedata.normalize("NFC", id)
        self._found[id] = stat.S_ISDIR(mode)
        return id, path

    def _loosely(self, id: str, mask: bool, hints: Iterable[str]) -> tuple[str, Path] | None:
        wanted = fold(id)
        matches = self._ending_in(wanted, mask)
        if _ABSOLUTE.match(id) or wanted.startswith(f"{fold(self.root.name)}/"):
            # A path written elsewhere has leading folders that are not here: the rest must be a whole id.
            wholes = (
                [own for own in self._ending_in(end, mask) if own.count("/") == end.count("/")]
                for end in _endings(wanted.lstrip("/"))
            )
            matches = next(filter(None, wholes), matches)
        if not matches:
            return None
        first, *others = sorted(_hinted(matches, hints), key=lambda own: (len(own), own))
        files = self.listing.masks if mask else self.listing.images
        path = files.get(first) or self.root / first
        if not all(own.endswith(f"/{first}") and _same_size(files.get(own), path) for own in others):
            raise InputError(f"'{id}' could be any of these. Give its whole path:{listing(sorted(matches))}")
        self._copies.update(dict.fromkeys(others))
        self._found[first] = first not in files
        return first, path

    def _ending_in(self, ending: str, mask: bool) -> list[str]:
        """The ids that end so, with or without their extension. Each length of ending has an index."""
        length = ending.count("/") + 1
        if (mask, length) not in self._indexes:
            index = self._indexes[mask, length] = {}
            for id in self.listing.masks if mask else [*self.listing.images, *self.listing.folders]:
                end = fold("/".join(id.split("/")[-length:]))
                for spelling in {end, stem_of(end)}:
                    index.setdefault(spelling, []).append(id)
        return self._indexes[mask, length].get(ending, [])


def _hinted(matches: list[str], hints: Iterable[str]) -> list[str]:
    """`1.png` in a row that says `test` or `covid` is the one in the folder of that name."""
    if not 1 < len(matches) <= _MOST_NAMESAKES:
        return matches
    said = {role_of(hint) or class_key(hint) for hint in hints}
    fits = {
        id: len(said & {role_of(part) or class_key(part) for part in id.split("/")[:-1]}) for id in matches
    }
    best = max(fits.values())
    return [id for id in matches if fits[id] == best]


def _endings(path: str) -> Iterator[str]:
    """`a/b/c`, `b/c` and `c`."""
    while path:
        yield path
        path = path.partition("/")[2]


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
