"""The cache's place, and writes that a crash cannot leave half done."""

import os
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

SECONDS_BEFORE_RETRIES = (0.05, 0.2, 0.5, 1.0)


def zoo_home() -> Path:
    """The folder of prepared pixels, shared stages and weights. Deleting it loses nothing."""
    return Path(os.environ.get("ZOO_HOME") or user_cache_path("chestzoo")).expanduser().absolute()


def private_cache(part: str) -> Path:
    """A folder of `ZOO_HOME` for what comes of patients' images. `ZOO_SHARED=1` leaves it to the umask."""
    folder = zoo_home() / part
    if os.environ.get("ZOO_SHARED") == "1":
        folder.mkdir(parents=True, exist_ok=True)
        return folder
    try:
        return make_private(folder)
    except PermissionError as error:
        error.add_note("To use a cache that is shared with other accounts, set ZOO_SHARED=1.")
        raise


def make_private(folder: Path) -> Path:
    """Create the folder, or tighten it, so that only its owner can reach what is inside."""
    folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    if folder.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        folder.chmod(folder.stat().st_mode & (stat.S_IRWXU | stat.S_ISGID))
    return folder


def follow_umask(folder: Path) -> None:
    """Make the files in a new folder as readable as it is. safetensors writes them for the owner alone."""
    mode = folder.stat().st_mode & 0o666
    for file in folder.rglob("*"):
        if file.is_file() and not file.is_symlink():
            file.chmod(mode)


def move(source: Path, target: Path) -> None:
    """Rename, replacing a file. On Windows a virus scanner or OneDrive holds what is new for a moment."""
    for pause in SECONDS_BEFORE_RETRIES:
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    source.replace(target)


def user_path(path: str | Path) -> Path:
    """No shell expands `~` in a Python call."""
    return Path(path).expanduser()


def relative_path(path: Path, folder: Path) -> Path:
    """From `folder`, unless it lies on another drive. A link stays one: a manifest's place matters."""
    path, folder = (
        path.parent.resolve() / path.name if path.is_symlink() else path.resolve(),
        folder.resolve(),
    )
    return Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write a file to; it becomes `target` only if the block finishes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        yield draft
        move(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def build_once(folder: Path, build: Callable[[Path], object]) -> Path:
    """Return `folder`, first calling `build` on an empty draft of it if no process has made it yet."""
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if not folder.is_dir():
            draft = folder.with_name(f"{folder.name}.partial")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                build(draft)
                follow_umask(draft)
                move(draft, folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder
