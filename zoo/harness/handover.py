"""Writing among a user's own files: only what we wrote, and nobody has since changed, is replaced."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from zoo.contract.errors import InputError
from zoo.storage.files import move, replacing, write_text
from zoo.storage.names import digest, printable

RECORD = ".chestzoo-paper.json"
"""A hash of each file as we last made it."""


def check_paper_folder(folder: Path) -> None:
    for place in (*folder.parents, folder, folder / "tables", folder / "figures"):
        if place.is_file():
            raise InputError(
                f"--paper needs {place} to be a folder, and it is a file. Choose another folder."
            )


@contextmanager
def handing_over(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to write into. Its files go into `folder`, beside any namesake of the user's."""
    before, now = dict[str, str](), dict[str, str]()
    with suppress(OSError, ValueError, TypeError):
        before = dict(json.loads((folder / RECORD).read_text("utf-8")))

    def is_ours(name: str, *also: str) -> bool:
        file = folder / name
        return file.is_file() and not file.is_symlink() and _hash(file) in (before.get(name), *also)

    def is_taken(name: str, content: str) -> bool:
        return (folder / name).exists(follow_symlinks=False) and not is_ours(name, content)

    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
        yield Path(draft)
        for file in sorted(file for file in Path(draft).rglob("*") if file.is_file()):
            name = place = file.relative_to(draft).as_posix()
            content = _hash(file)
            if is_taken(name, content) and before.get(name) == content:
                now[name] = content  # The user has edited this very version.
                continue
            while is_taken(place, content):
                place = f"{place.removesuffix(file.suffix)}.new{file.suffix}"
            if place != name:
                message = f"{folder / name} is yours, and is left as it is. Ours is {folder / place}."
                logging.getLogger(__name__).warning(printable(message))
                now |= {name: before[name]} if name in before else {}
            (folder / place).parent.mkdir(exist_ok=True)
            move(file, folder / place)
            now[place] = content
    # A table that the run no longer has must not stay to be taken for a current one.
    for file in (*folder.glob("*"), *folder.glob("tables/*"), *folder.glob("figures/*")):
        if (name := file.relative_to(folder).as_posix()) in before.keys() - now.keys() and is_ours(name):
            file.unlink()
    write_text(folder / RECORD, json.dumps(now, indent=1))


def check_zip(target: Path) -> None:
    if any(place.is_file() for place in target.parents):
        raise InputError(f"{target} lies within a file. Choose another --out.")
    if not target.exists(follow_symlinks=False):
        return
    with suppress(OSError, BadZipFile, RuntimeError):
        if target.is_file() and not target.is_symlink():
            with ZipFile(target) as archive:
                if archive.comment == _seal(archive):
                    return
    raise InputError(f"{target} is not as `zoo share` wrote it, so it is left alone. Choose another --out.")


def write_zip(folder: Path, target: Path) -> None:
    """The entries have no date or owner, and the comment is a hash of them, by which we know our own zip."""
    with replacing(target) as draft, ZipFile(draft, "w") as archive:
        for file in sorted(file for file in folder.rglob("*") if file.is_file()):
            entry = ZipInfo(file.relative_to(folder).as_posix())
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, file.read_bytes(), ZIP_DEFLATED)
        archive.comment = _seal(archive)


def _seal(archive: ZipFile) -> bytes:
    entries = [(each.filename, each.CRC, each.file_size) for each in archive.infolist()]
    return f"chestzoo {digest(entries)}".encode()


def _hash(file: Path) -> str:
    """Git changes the line ends of text on Windows."""
    return digest(file.read_bytes().replace(b"\r\n", b"\n"))
