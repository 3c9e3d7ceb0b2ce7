"""Which folders we may write to."""

from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from zoo.contract.errors import InputError, listing
from zoo.storage.files import make_private, write_text

MARKER = ".chestzoo"
"""Says that the outputs here are ours. In a run folder it holds the hash of the data and split."""

OUTPUTS = (
    "leaderboard.md",
    "leaderboard.tex",
    "results.csv",
    "results.json",
    "suite.toml",
    "plots",
    "models",
    "private",
)


def runs_folder(data: Iterable[Path]) -> Path:
    """`runs`, in the working folder or, if that lies within the data, beside the data."""
    base = Path()
    for folder in data:
        if _within(base / "runs", folder):
            base = folder.resolve().parent
    return base / "runs"


def check_folder(out: Path, data: Iterable[Path] = ()) -> None:
    """What can be refused before the data is decoded."""
    for folder in data:
        if _within(out, folder):
            raise InputError(
                f"--out {out} lies within the data {folder}, which is never written to. Choose another."
            )
    if any(place.is_file() for place in (out, *out.parents)):
        raise InputError(f"--out {out} is a file, or lies within one. Give a folder.")
    foreign = [out / name for name in OUTPUTS if (out / name).exists()]
    if foreign and not (out / MARKER).is_file():
        raise InputError(
            f"--out {out} holds files that chestzoo did not write:{listing(foreign)}\nChoose another folder."
        )


def claim_folder(out: Path, identity: str = "") -> None:
    """Without `identity`, for outputs that are no run: a merged board, or an audit with no split."""
    check_folder(out)
    marker = out / MARKER
    try:
        out.mkdir(parents=True, exist_ok=True)
        marker.touch()
        if identity:
            make_private(out / "private")
            with FileLock(out / "private" / "claim.lock"):
                if not marker.read_text("utf-8"):
                    write_text(marker, identity)
    except OSError as error:
        raise InputError(
            f"{out} cannot be written to ({error.strerror}). Choose another folder with --out."
        ) from error
    if (held := marker.read_text("utf-8")) and not identity:
        raise InputError(f"{out} holds a run, and is left as it is. Choose another --out.")
    if held != identity:
        raise InputError(
            f"{out} holds a run on other data or another split: files, labels, --limit, --window, --folds or "
            "--split-seed differ. It is left as it is. Choose another --out, or leave --out off."
        )


def _within(path: Path, folder: Path) -> bool:
    return folder.is_dir() and path.resolve().is_relative_to(folder.resolve())
