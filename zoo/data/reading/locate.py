"""From a name in a table to a file on disk, and what happens when there is none."""

import posixpath
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from zoo.contract.errors import InputError, listing
from zoo.contract.samples import SetAside, Source
from zoo.data.reading.archives import still_packed
from zoo.data.reading.walk import Listing, list_files, name_of, stem_of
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
            count = f"{len(self._missing):,} of {len(self._missing) + len(self._found):,} listed files are not"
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
        except (OSError, ValueError):  # Text that cannot be a path, such as a very long cell.
            return None
        if _ABSOLUTE.match(id) and path.is_relative_to(self.root):
            id = path.relative_to(self.root).as_posix()
        return unicodedata.normalize("NFC", id), path

    def _loosely(self, id: str, mask: bool) -> tuple[str, Path] | None:
        wanted = fold(id)
        index = self._masks if mask else self._images
        candidates = index.get(name_of(wanted), {})
        # A path written elsewhere has leading folders that are not here.
        from_elsewhere = _ABSOLUTE.match(id) or wanted.startswith(f"{fold(self.root.name)}/")
        matches = [
            own
            for own, spellings in ((own, (fold(own), fold(stem_of(own)))) for own in candidates)
            if any(f"/{spelling}".endswith(f"/{wanted}") for spelling in spellings)
            or (from_elsewhere and any(wanted.endswith(f"/{spelling}") for spelling in spellings))
        ]
        if not matches:
            return None
        first, *others = sorted(matches, key=lambda own: (len(own), own))
        size = candidates[first].stat().st_size if others else 0
        if any(not own.endswith(f"/{first}") or candidates[own].stat().st_size != size for own in others):
            raise InputError(f"'{id}' could be any of these. Give its whole path:{listing(sorted(matches))}")
        self._copies.update(dict.fromkeys(others))
        return first, candidates[first]

    @cached_property
    def _images(self) -> dict[str, dict[str, Path]]:
        return _by_name(self.listing.images, {id: self.root / id for id in self.listing.folders})

    @cached_property
    def _masks(self) -> dict[str, dict[str, Path]]:
        return _by_name(self.listing.masks)


def _by_name(*files: Mapping[str, Path]) -> dict[str, dict[str, Path]]:
    index: dict[str, dict[str, Path]] = {}
    for id, path in (item for mapping in files for item in mapping.items()):
        name = fold(name_of(id))
        for key in {name, stem_of(name)}:
            index.setdefault(key, {})[id] = path
    return index


def second_copies(images: Mapping[str, Path], tops: Sequence[str]) -> list[str]:
    """Which of these folders only repeat files that lie beside them, as `data/data/train` does `data/train`."""

    def repeats(id: str, top: str) -> bool:
        above, rest = top[: -len(name_of(top))], id[len(top) + 1 :]
        while "/" in rest:
            twin = above + rest
            if twin in images and not twin.startswith(f"{top}/"):
                return images[twin].stat().st_size == images[id].stat().st_size
            rest = rest.partition("/")[2]
        return False

    depth = tops[0].count("/") + 1 if tops else 0
    inside: dict[str, list[str]] = {top: [] for top in tops}
    for id in images:
        inside.get("/".join(id.split("/")[:depth]), []).append(id)
    return [top for top, ids in inside.items() if sum(repeats(id, top) for id in ids) > 0.9 * len(ids)]
