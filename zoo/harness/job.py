"""A trial's description and record. Trials share nothing but these and files."""

from dataclasses import dataclass, field
from pathlib import Path

from zoo.contract.method import Cost, Epoch
from zoo.contract.spec import Setting
from zoo.harness.stored import FORMAT

RECORD_FILE, LOG_FILE, FAILURE_FILE, MODEL_FOLDER = "record.json", "log.txt", "failure.json", "model"


@dataclass(frozen=True)
class StoredData:
    """A data set as a worker finds it."""

    truth: Path
    pixels: Path
    roles: Path
    """An `.npz` with `roles` for one fold and, if there is a pool, its `pool` rows."""


@dataclass(frozen=True)
class Job:
    row: str
    fold: int
    seed: int
    folder: Path
    """Named by a hash of all that decides the trial."""
    method: str
    settings: dict[str, Setting]
    weights: Path | None
    scope: str
    data: StoredData
    window: str
    pool: Path | None = None
    externals: tuple[StoredData, ...] = ()

    @property
    def draft(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.partial")

    @property
    def log(self) -> Path:
        return (self.folder if self.folder.is_dir() else self.draft) / LOG_FILE

    @property
    def done(self) -> bool:
        return self.folder.is_dir() and all(
            external_folder(self.folder, each.truth).is_dir() for each in self.externals
        )


def external_folder(trial: Path, truth_file: Path) -> Path:
    return trial / "external" / truth_file.stem


@dataclass(frozen=True)
class Failure:
    reason: str
    """For the board, so it quotes nothing that might name a patient."""
    detail: str = ""
    """For the terminal."""


@dataclass(frozen=True)
class Record:
    method: str
    settings: dict[str, Setting] = field(default_factory=dict)
    seed: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    hardware: str = ""
    seconds: float | None = None
    latency: float | None = None
    cost: Cost | None = None
    history: tuple[Epoch, ...] = ()
    notes: tuple[str, ...] = ()
    format: int = FORMAT
