"""One trial as its folder and its description. Trials share nothing but these and files."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from zoo.contract.spec import Setting
from zoo.harness.records import BoardOptions
from zoo.harness.samples import DataFiles

RECORD_FILE, LOG_FILE, MODEL_FOLDER = "record.json", "log.txt", "model"


@dataclass(frozen=True)
class Trial:
    """One row, one fold and one seed: all that a process needs to run it. Trials share nothing but files."""

    row: str
    title: str
    """For the terminal: the row, and what tells this trial from its others."""
    fold: int
    seed: int
    folder: Path
    """Named by a hash of all that decides the trial."""
    method: str
    code: str
    settings: dict[str, Setting]
    weights: Path | None
    scope: str
    data: DataFiles
    options: BoardOptions
    externals: tuple[DataFiles, ...] = ()
    swaps: Path | None = None
    """Like `externals`, it is set only once the trial is known to be the one that its row shows."""
    meets: dict[str, str] = field(default_factory=dict)
    """For a received model: its classes' names in this run."""
    members: dict[str, Path] = field(default_factory=dict)
    """For an ensemble: the trials that it may draw on, by their rows."""

    @property
    def draft(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.partial")

    @property
    def log(self) -> Path:
        return (self.folder if self.folder.is_dir() else self.draft) / LOG_FILE

    @property
    def done(self) -> bool:
        parts = [external_folder(self.folder, each.truth.stem) for each in self.externals]
        parts += [swaps_folder(self.folder, self.swaps.stem)] if self.swaps else []
        return all(folder.is_dir() for folder in (self.folder, *parts))


@dataclass(frozen=True)
class Failure:
    reason: str
    """For the board, so it quotes nothing that might name a patient."""
    detail: str = ""
    """For the terminal."""


def external_folder(trial: Path, key: str) -> Path:
    return trial / "external" / key


def swaps_folder(trial: Path, key: str) -> Path:
    return trial / "swaps" / key


def logged(trial: Trial, failure: Failure, evidence: str = "") -> Failure:
    with suppress(OSError):  # The disk may be full.
        trial.log.parent.mkdir(parents=True, exist_ok=True)
        with trial.log.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"{evidence}\nThe trial failed: {failure.detail or failure.reason}\n")
    return failure
