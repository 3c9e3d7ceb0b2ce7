"""Archives that a user forgot to unpack, told from those left beside their unpacked content."""

import itertools
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from zoo.contract.errors import InputError, listing
from zoo.data.reading.files.kinds import is_mask_folder, stem_of
from zoo.data.reading.files.walk import Listing, name_of

_MEMBERS_TO_LOOK_AT = 50


def still_packed(archives: Sequence[Path]) -> InputError:
    return InputError(
        f"These archives are still packed. Unpack them, and give the folder:{listing(archives)}"
    )


def refuse_packed(found: Listing) -> None:
    """Refuse archives with images that are not on disk: reading on would lose them in silence."""
    if not found.archives:
        return
    by_name: dict[str, list[Path]] = {}
    for path in found.images.values():
        by_name.setdefault(path.name, []).append(path)
    packed = [path for path in found.archives.values() if not by_name or _holds_new_images(path, by_name)]
    if packed:
        raise still_packed(packed)


def _holds_new_images(archive: Path, on_disk: dict[str, list[Path]]) -> bool:
    try:
        images = [
            (name_of(name), size)
            for name, size in itertools.islice(_members(archive), _MEMBERS_TO_LOOK_AT)
            if stem_of(name) != name
            and not any(part.startswith("._") or is_mask_folder(part) for part in name.split("/"))
        ]
    except OSError, EOFError, tarfile.TarError, zipfile.BadZipFile:
        # It cannot be looked into, so only a folder of its name shows that it was unpacked.
        return not archive.with_name(archive.name.partition(".")[0]).is_dir()
    return bool(images) and not any(
        path.stat().st_size == size for name, size in images for path in on_disk.get(name, ())
    )


def _members(archive: Path) -> Iterator[tuple[str, int]]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            yield from ((member.filename, member.file_size) for member in zipped.infolist())
    else:
        with tarfile.open(archive) as tarred:
            yield from ((member.name, member.size) for member in tarred)
