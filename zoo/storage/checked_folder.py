"""A cached folder that is made again when any of its files is damaged or missing."""

import shutil
from collections.abc import Callable
from hashlib import file_digest
from pathlib import Path

import xxhash
from filelock import FileLock

from zoo.storage.files import build_once

_CHECKSUM = "checksum"


def build_checked(folder: Path, build: Callable[[Path], object]) -> Path:
    """As `build_once`, but a folder that is there already is read in full and compared with its checksum."""

    def build_and_seal(draft: Path) -> None:
        build(draft)
        (draft / _CHECKSUM).write_bytes(checksum(draft))

    if folder.is_dir() and not is_intact(folder):
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if folder.is_dir() and not is_intact(folder):  # another process may have mended it
                shutil.rmtree(folder)
    return build_once(folder, build_and_seal)


def is_intact(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == checksum(folder)
    except FileNotFoundError:
        return False


def checksum(folder: Path) -> bytes:
    hashed = xxhash.xxh3_64()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path != folder / _CHECKSUM:
            hashed.update(path.relative_to(folder).as_posix().encode())
            with path.open("rb") as file:
                file_digest(file, lambda: hashed)
    return hashed.digest()
