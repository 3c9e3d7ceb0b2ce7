"""The cache's place, and writes that a crash cannot leave half done."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path


def zoo_home() -> Path:
    """The folder of prepared pixels, shared stages and weights. Deleting it loses nothing."""
    return Path(os.environ.get("ZOO_HOME") or user_cache_path("chestzoo")).expanduser().absolute()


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
        draft.replace(target)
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
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder
