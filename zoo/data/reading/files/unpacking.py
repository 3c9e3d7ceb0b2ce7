"""Archives and other packed data, unpacked once into the cache and nowhere else."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from compression import zstd
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from zoo.contract.errors import InputError
from zoo.data.reading.files.kinds import ARCHIVE_SUFFIXES
from zoo.data.reading.files.walk import MAX_DEPTH, list_files
from zoo.storage.files import build_once, private_cache, zoo_home
from zoo.storage.names import digest

MAX_FILES = 2_000_000
MAX_GROWTH, ALWAYS_ALLOWED_BYTES = 50, 10**9
"""Unpacked data may be so many times its packed size, or else so large. Raw CT shrinks about fourfold."""

_VERSION = "1"
_DAMAGED = (
    EOFError,
    RuntimeError,  # A password, or a method of packing that Python lacks.
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)

type _Member = tuple[str, int, Callable[[], IO[bytes] | None]]
"""A file's name and size, and what opens it."""


class Unpacker:
    """Hands out places for new files within one folder, up to the limits."""

    def __init__(self, packed: Sequence[Path], folder: Path) -> None:
        self.folder = folder
        self._packed = packed[0]
        self._allowed = max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * sum(path.stat().st_size for path in packed))
        self._free = shutil.disk_usage(folder).free
        self._bytes = self._files = 0

    def check_room(self, files: int, size: int) -> None:
        if self._files + files > MAX_FILES or self._bytes + size > self._allowed:
            raise InputError(
                f"{self._packed} would unpack to more than {MAX_FILES:,} files or {self._allowed / 1e9:,.0f} "
                "GB, the limit for its size. If you trust it, unpack it yourself and give the folder."
            )
        if self._bytes + size > self._free:
            raise InputError(
                f"{zoo_home()} has no room to unpack {self._packed}. Set ZOO_HOME to a larger disk."
            )

    def place(self, name: str, size: int) -> Path:
        self.check_room(1, size)
        self._files, self._bytes = self._files + 1, self._bytes + size
        written = PureWindowsPath(name)  # It knows both separators, and drives.
        if written.anchor or ".." in written.parts or not 0 < len(written.parts) <= MAX_DEPTH:
            raise InputError(
                f"{self._packed} holds '{name[:200]}', which is no path within it. Pack it again."
            )
        path = self.folder.joinpath(*written.parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def extract(self, archive: Path, into: str = ".") -> None:
        try:
            for name, size, open_member in self._members(archive):
                target = self.place(str(PureWindowsPath(into, name)), size)
                if not (member := open_member()):
                    raise InputError(
                        f"{archive} holds '{name}', a link or a device. Pack the files themselves."
                    )
                with member, target.open("wb") as file:
                    shutil.copyfileobj(member, file)
        except _DAMAGED as error:
            raise InputError(
                f"{archive} is not a whole zip or tar archive, or has a password. Unpack it yourself, and "
                "give the folder."
            ) from error

    def _members(self, archive: Path) -> Iterator[_Member]:
        if not archive.name.lower().endswith((".zip", ".npz")):
            with tarfile.open(archive, "r|*") as tarred:
                for entry in tarred:
                    if not entry.isdir():
                        yield (
                            entry.name,
                            entry.size,
                            partial(tarred.extractfile, entry) if entry.isfile() else _no_file,
                        )
            return
        with zipfile.ZipFile(archive) as zipped:
            files = [info for info in zipped.infolist() if not info.filename.endswith(("/", "\\"))]
            self.check_room(len(files), sum(info.file_size for info in files))
            for info in files:
                is_link = stat.S_ISLNK(info.external_attr >> 16)
                yield info.filename, info.file_size, _no_file if is_link else partial(zipped.open, info)


def unpacked(packed: Iterable[Path], name: str, write: Callable[[Unpacker], object]) -> Path:
    """The cache's folder for these files, which `write` fills the first time."""
    paths = [path.resolve() for path in packed]
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]

    def build(draft: Path) -> None:
        (draft / name).mkdir()
        write(Unpacker(paths, draft / name))

    try:
        return build_once(private_cache("unpacked") / digest(_VERSION, name, stamps), build) / name
    except OSError as error:
        raise InputError(f"Cannot unpack {paths[0]} into {zoo_home()}: {error.strerror or error}.") from error


def unpacked_archive(archive: Path) -> Path:
    """The archives directly within it are unpacked too, as downloads often hold one for each class."""

    def write(unpacker: Unpacker) -> None:
        unpacker.extract(archive)
        for id, inner in list_files(unpacker.folder).archives.items():
            if not id.lower().endswith((".7z", ".rar")):
                unpacker.extract(inner, into=_without_suffix(id))
                inner.unlink()

    return unpacked([archive], _without_suffix(archive.name).strip(".") or "data", write)


def _without_suffix(name: str) -> str:
    return name[: -max(len(suffix) for suffix in ARCHIVE_SUFFIXES if name.lower().endswith(suffix))]


def _no_file() -> None:
    return None
