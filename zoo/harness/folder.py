"""A run folder: one data set, one split, and any number of rows."""

import shutil
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock

from zoo.contract.errors import InputError
from zoo.contract.spec import Setting
from zoo.harness.job import MODEL_FOLDER, RECORD_FILE, Record, external_folder
from zoo.harness.predictions import label_cell, load_parts
from zoo.harness.records import BoardOptions, External, GroundTruth, Row, Run, TrialResult
from zoo.harness.settings import with_weight_files
from zoo.harness.stored import FORMAT, read_json, write_json
from zoo.harness.truth import load_truth, save_truth
from zoo.storage.csv_text import write_csv
from zoo.storage.files import replacing, write_text
from zoo.storage.names import digest, slug

PRIVATE_NOTICE = """\
This folder is patient data: it holds ids, file names and pictures of patients. Do not publish it.
"""


@dataclass(frozen=True)
class StoredExternal:
    key: str
    shared: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class RunInfo:
    """What the last command said of the run as a whole."""

    identity: str
    folds: tuple[str, ...]
    """The names of the folds' files of roles."""
    options: BoardOptions
    externals: tuple[StoredExternal, ...]
    scans: bool
    has_patients: bool
    warnings: tuple[str, ...]
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    credit: str
    command: str
    lacks_some_patients: bool = False
    format: int = FORMAT


@dataclass(frozen=True)
class TrialLink:
    fold: int
    seed: int
    hash: str
    tuned: dict[str, Setting] = field(default_factory=dict)


@dataclass(frozen=True)
class Origin:
    """What the command that made a row had been given. Paths start from the run folder."""

    plugins: tuple[Path, ...] = ()
    pool: Path | None = None
    seed: int = 0
    seeds: int = 1
    in_script: bool = False
    """Its spec came from a script or notebook, so no command can repeat it."""


@dataclass(frozen=True)
class StoredRow:
    name: str
    method: str
    status: str
    reason: str = ""
    family: str = ""
    control: bool = False
    submitted: bool = False
    recipe: str = ""
    changes: dict[str, Setting] = field(default_factory=dict)
    settings: dict[str, Setting] = field(default_factory=dict)
    weights: str = ""
    grid: dict[str, tuple[Setting, ...]] = field(default_factory=dict)
    tuned_by: str = "auroc"
    failed_points: int = 0
    trials: tuple[TrialLink, ...] = ()
    origin: Origin = Origin()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.private = path.absolute() / "private"
        self.truth_file = self.private / "truth.npz"
        self.splits_file = self.private / "splits.csv"
        self._loaded: dict[str, tuple[StoredRow, Row]] = {}

    @classmethod
    def open(cls, path: Path) -> RunFolder:
        if not (path / "private" / "run.json").is_file():
            raise InputError(
                f"{path} is not a run: it has no private/run.json. Give the folder that `zoo bench` wrote."
            )
        return cls(path)

    @cached_property
    def info(self) -> RunInfo:
        return read_json(self.private / "run.json", RunInfo)

    @cached_property
    def truth(self) -> GroundTruth:
        return load_truth(self.truth_file)

    @cached_property
    def roles(self) -> np.ndarray:
        return np.array([np.load(self.roles_file(name))["roles"] for name in self.info.folds])

    @cached_property
    def externals(self) -> tuple[External, ...]:
        stored = self.info.externals
        return tuple(
            External(load_truth(self.external_file(each.key)), each.shared, each.notes) for each in stored
        )

    def roles_file(self, name: str) -> Path:
        return self.private / "folds" / f"{name}.npz"

    def external_file(self, key: str) -> Path:
        return self.private / "external" / f"{key}.npz"

    def trial_folder(self, row: str, trial_hash: str) -> Path:
        return self.private / "trials" / slug(row) / trial_hash

    def model_folder(self, row: str) -> Path:
        return self.path / "models" / slug(row)

    def board_lock(self) -> FileLock:
        """Held while the public files are written, since another command may be adding rows too."""
        return FileLock(self.private / "board.lock")

    def mark_private(self) -> None:
        write_text(self.private / ".gitignore", "*\n")
        write_text(self.private / "README.txt", PRIVATE_NOTICE)

    def save_data(self, truth: GroundTruth, roles: np.ndarray) -> None:
        self.mark_private()
        save_truth(self.truth_file, truth)
        labels = [label_cell(row, truth.classes, truth.multilabel) for row in truth.labels]
        lines = (
            (*sample, fold, role)
            for fold, fold_roles in enumerate(roles.tolist(), 1)
            for *sample, role in zip(
                truth.ids.tolist(), truth.groups.tolist(), labels, fold_roles, strict=True
            )
        )
        write_csv(self.splits_file, ["id", "group", "label", "fold", "role"], lines)

    def save_roles(self, roles: np.ndarray, pool: np.ndarray | None = None) -> Path:
        """Named by content, so that a running trial never sees another command's roles."""
        pool = np.zeros(0, int) if pool is None else pool
        with replacing(file := self.roles_file(digest(roles, pool))) as draft:
            np.savez_compressed(draft, roles=roles, pool=pool)
        return file

    def save_info(self, info: RunInfo) -> None:
        write_json(self.private / "run.json", info)
        self.info = info

    def save_row(self, row: StoredRow) -> None:
        write_json(self.private / "rows" / f"{slug(row.name)}.json", row)
        self._loaded.pop(row.name, None)  # The same trials may have gained external predictions.

    def stored_rows(self) -> list[StoredRow]:
        return [read_json(file, StoredRow) for file in sorted((self.private / "rows").glob("[!.]*.json"))]

    def publish_model(self, row: StoredRow) -> None:
        """Copy the first fold's and seed's model out of `private/`."""
        trial, target = row.trials[0].hash, self.model_folder(row.name)
        stamp = target / ".trial"
        if not stamp.is_file() or stamp.read_text("utf-8") != trial:
            stamp.unlink(missing_ok=True)
            shutil.rmtree(target / "state", ignore_errors=True)
            shutil.copytree(self.trial_folder(row.name, trial) / MODEL_FOLDER, target, dirs_exist_ok=True)
            write_text(stamp, trial)

    def load(self) -> Run:
        info = self.info
        return Run(
            self.truth,
            self.roles,
            tuple(map(self.row, self.stored_rows())),
            info.options,
            self.externals,
            scans=info.scans,
            has_patients=info.has_patients,
            warnings=info.warnings,
            findings=info.findings,
            notes=info.notes,
            credit=info.credit,
            command=info.command,
            lacks_some_patients=info.lacks_some_patients,
        )

    def row(self, stored: StoredRow) -> Row:
        """With its predictions, which are read once."""
        if stored.name not in self._loaded or self._loaded[stored.name][0] != stored:
            self._loaded[stored.name] = stored, self._read_row(stored)
        return self._loaded[stored.name][1]

    def _read_row(self, stored: StoredRow) -> Row:
        said = {key: value for key, value in vars(stored).items() if key not in ("trials", "origin")}
        for key in ("changes", "settings", "grid"):
            said[key] = with_weight_files(said[key], lambda file: file.name)
        row, folds = Row(**said), len(self.info.folds)
        links = [link for link in stored.trials if link.fold <= folds]
        if row.status == "ok" and (present := len({link.fold for link in links})) < folds:
            reason = f"it has {present} of the {folds} folds; run it again with --folds {folds}"
            return replace(row, status="skipped", reason=reason)
        if not all(self.trial_folder(row.name, link.hash).is_dir() for link in links):
            return replace(row, status="skipped", reason="its stored trials were deleted; run it again")
        return replace(row, trials=tuple(self._trial(stored.name, link) for link in links))

    def _trial(self, row: str, link: TrialLink) -> TrialResult:
        folder = self.trial_folder(row, link.hash)
        record, parts = read_json(folder / RECORD_FILE, Record), load_parts(folder, self.truth)
        external = {}
        for stored, data in zip(self.info.externals, self.externals, strict=True):
            if (predicted := external_folder(folder, self.external_file(stored.key))).is_dir():
                external[data.truth.name] = load_parts(predicted, data.truth)["test"]
        measured = {
            name: getattr(record, name)
            for name in ("seconds", "latency", "cost", "history", "notes", "hardware")
        }
        tuned = with_weight_files(link.tuned, lambda file: file.name)
        return TrialResult(
            link.fold, link.seed, parts["test"], parts.get("val"), external, tuned=tuned, **measured
        )
