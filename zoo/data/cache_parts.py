"""How large the parts of `ZOO_HOME` are, and clearing them.

`ZOO_HOME` may be a folder that the user keeps other things in, so only names of our own form are touched.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from zoo.contract.errors import InputError, suggestion
from zoo.storage.files import zoo_home

_AND_ITS_DRAFT = r"(\.lock|\.partial|\.download)?"
_BY_DIGEST = rf"[0-9a-f]{{16}}{_AND_ITS_DRAFT}"
_PATTERNS = {
    "pixels": (
        r"pixels/\d+/(images|masks|lungs)/\d+\.(u8|index|lock)",
        rf"pixels/\d+/sets/{_BY_DIGEST}",
        rf"(copies|phantoms|unpacked)/{_BY_DIGEST}",
    ),
    "stages": (rf"(stages|frozen|graphs)/{_BY_DIGEST}",),
    "weights": (rf"weights/[a-z0-9_-]+-[0-9a-f]{{6}}{_AND_ITS_DRAFT}",),
}
"""For each part, the paths of its files and folders: a regular expression for each level."""
PARTS = tuple(_PATTERNS)


def part_sizes() -> dict[str, int]:
    """The bytes of each of `PARTS`."""
    return {part: sum(map(_size, _entries(part))) for part in PARTS}


def clear(part: str) -> int:
    """Delete one of `PARTS`, or "all" of them. Returns the bytes that this freed."""
    if part not in (*PARTS, "all"):
        raise InputError(f"The cache has no part '{part}'. {suggestion(part, (*PARTS, 'all'))}")
    if part == "all":
        return sum(map(clear, PARTS))
    entries = list(_entries(part))
    freed = sum(map(_size, entries))
    for entry in entries:
        try:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        except OSError as error:
            raise InputError(
                f"{entry} cannot be deleted: {error.strerror}. Wait for the runs that use it, and try again."
            ) from error
        for folder in entry.relative_to(zoo_home()).parents[:-1]:
            with suppress(OSError):  # it holds more
                (zoo_home() / folder).rmdir()
    return freed


def _entries(part: str) -> Iterator[Path]:
    for pattern in _PATTERNS[part]:
        found = [zoo_home()]
        for level in pattern.split("/"):
            children = (child for folder in found if folder.is_dir() for child in folder.iterdir())
            found = [child for child in children if re.fullmatch(level, child.name)]
        yield from (entry for entry in found if not entry.is_symlink() and _is_ours(part, entry))


def _is_ours(part: str, entry: Path) -> bool:
    """A folder of weights has a name that anyone might choose, but ours has its lock file beside it."""
    return part != "weights" or entry.with_suffix(".lock").exists()


def _size(entry: Path) -> int:
    return sum(path.lstat().st_size for path in (entry, *entry.rglob("*")) if not path.is_dir())
