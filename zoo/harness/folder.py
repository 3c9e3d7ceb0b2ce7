"""A run folder: one data set, one split, and any number of rows. It only grows."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock

from zoo.contract.errors import InputError
from zoo.harness.decisions import by_the_boards_rule
from zoo.harness.method_code import with_other_code_marked
from zoo.harness.model import MODEL_FILE, ModelInfo
from zoo.harness.predictions import TRAIN_AGAIN, label_cell, load_parts
from zoo.harness.public import Gate
from zoo.harness.records import BoardOptions, Row, Run, TrialResult, links
from zoo.harness.stored import DamagedFileError, read_json, reading, write_json
from zoo.harness.swaps import load_swap_prediction
from zoo.harness.trial import MODEL_FOLDER, RECORD_FILE, external_folder, swaps_folder
from zoo.harness.truth import REPEAT, load_fold, load_truth, save_truth
from zoo.storage.csv_text import write_csv
from zoo.storage.files import make_private, replacing, write_text
from zoo.storage.names import digest, printable, slug

PRIVATE_NOTICE = """\
This folder is patient data: it holds ids, file names and pictures of patients. Do not publish it.
"""
REPEAT_COMMAND = "zoo bench --suite suite.toml --out .    # in this folder"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.private = path.absolute() / "private"
        self.truth_file = self.private / "truth.npz"
        self.splits_file = self.private / "splits.csv"
        self.own_suite_file = self.private / "suite.toml"
        """A copy that nobody edits, for later commands to inherit from. Format 1 has none."""
        self.familiar_file = self.private / "familiar.json"
        self.suite_file = path / "suite.toml"
        self.lock = FileLock(self.private / "board.lock")
        """Held while the folder changes, since another command may be adding to it too."""
        self._run_file = self.private / "run.json"
        # Kept while their files stay the same, so that a growing board reads and scores each row once.
        self._run: tuple[bytes, Run, Run, Gate] | None = None
        self._rows: dict[str, tuple[object, Row]] = {}

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (folder := cls(path)).is_run:
            raise InputError(
                f"{path} is not a run: it has no private/run.json. Give the folder that `zoo bench` wrote."
            )
        make_private(folder.private)
        return folder

    @property
    def is_run(self) -> bool:
        return self._run_file.is_file()

    def roles_file(self, name: str) -> Path:
        return self.private / "folds" / f"{name}.npz"

    def external_file(self, key: str) -> Path:
        return self.private / "external" / f"{key}.npz"

    def trial_folder(self, row: str, trial_hash: str) -> Path:
        return self.private / "trials" / slug(row) / trial_hash

    # Reading.

    def stored_run(self) -> Run:
        """Without its rows, and not for the public."""
        return self._read_run()[0]

    def stored_rows(self) -> list[Row]:
        """Their trials are bare links, and they are not for the public."""
        return [read_json(file, Row) for file in sorted((self.private / "rows").glob("[!.]*.json"))]

    def finished_rows(self) -> list[Row]:
        """The rows with a result, as `load` gives them."""
        return [row for row in self.load(warn=False).rows if row.status == "ok"]

    def load(self, options: BoardOptions | None = None, *, strict: bool = False, warn: bool = True) -> Run:
        """The run as reports may see it. A row with a damaged file is `failed`; if `strict`, that raises."""
        _, run, gate = self._read_run()
        run = replace(run, options=options or run.options, command=REPEAT_COMMAND)
        stored_rows, rows = self.stored_rows(), []
        # A run that is gaining folds shows the ones it had, until a method has them all.
        had = [
            max(trial.fold for trial in row.trials) for row in stored_rows if row.trials and not row.control
        ]
        run = replace(run, roles=run.roles[: max(had, default=None)])
        for stored in stored_rows:
            key = replace(stored, trials=()), links(stored.trials), run.options, len(run.roles)
            try:
                if stored.name not in self._rows or self._rows[stored.name][0] != key:
                    self._rows[stored.name] = key, gate.row(self._read_row(stored, run))
                rows.append(self._rows[stored.name][1])
            except DamagedFileError as error:
                if strict:
                    raise
                if warn:
                    logging.getLogger(__name__).warning(printable(f"{stored.name}: {error}"))
                reason = "one of its stored files is damaged or missing; run it again"
                rows.append(gate.row(replace(stored, status="failed", reason=reason, trials=())))
        return replace(run, rows=tuple(with_other_code_marked(rows)))

    def read_trial(self, row: str, link: TrialResult, run: Run) -> TrialResult:
        folder, roles = self.trial_folder(row, link.hash), run.roles[link.fold - 1]
        record = read_json(folder / RECORD_FILE, TrialResult, dict, TRAIN_AGAIN)
        parts = load_parts(folder, run.truth, roles)
        if record.seconds is not None:  # It was trained here, and so has a model.
            read_json(folder / MODEL_FOLDER / MODEL_FILE, ModelInfo, dict, TRAIN_AGAIN)
        external = {
            data.truth.name: load_parts(predicted, data.truth)["test"]
            for data in run.externals
            if (predicted := external_folder(folder, data.key)).is_dir()
        }
        swapped = [swaps_folder(folder, key) for key in run.swaps[link.fold - 1 : link.fold] if key]
        for place in filter(Path.is_dir, swapped):
            record = replace(
                record, swaps=load_swap_prediction(place, parts["test"].prediction.probabilities)
            )
        (linked,) = links((link,))
        trial = replace(record, test=parts["test"], val=parts.get("val"), external=external, **linked)
        return by_the_boards_rule(trial, run.truth, roles, run.options)

    def _read_run(self) -> tuple[Run, Run, Gate]:
        """As stored, as the public may see it, and the gate between the two."""

        def complete(table: dict[str, Any]) -> dict[str, Any]:
            externals = [
                {**each, "truth": load_truth(self.external_file(each["key"]))} for each in table["externals"]
            ]
            roles = np.array([load_fold(self.roles_file(name))["roles"] for name in table["folds"]])
            return {**table, "truth": load_truth(self.truth_file), "roles": roles, "externals": externals}

        content = self._run_file.read_bytes() + self._truth_stamp()
        if self._run is None or self._run[0] != content:
            run = read_json(self._run_file, Run, complete, REPEAT)
            gate = Gate(run.truth)
            self._run, self._rows = (content, run, gate.run(run), gate), {}
        return self._run[1:]

    def _truth_stamp(self) -> bytes:
        with reading(self.truth_file, REPEAT):
            return str(self.truth_file.stat().st_mtime_ns).encode()

    def _read_row(self, row: Row, run: Run) -> Row:
        folds = len(run.roles)
        trials = [link for link in row.trials if link.fold <= folds]
        if row.status == "ok" and (present := len({link.fold for link in trials})) < folds:
            reason = f"it has {present} of the {folds} folds; run it again"
        elif not all(self.trial_folder(row.name, link.hash).is_dir() for link in trials):
            reason = "its stored trials were deleted; run it again"
        else:
            return replace(row, trials=tuple(self.read_trial(row.name, link, run) for link in trials))
        return replace(row, status="skipped", reason=reason, trials=())

    # Writing.

    def mark_private(self) -> None:
        write_text(make_private(self.private) / ".gitignore", "*\n")
        write_text(self.private / "README.txt", PRIVATE_NOTICE)

    def save_roles(self, roles: np.ndarray, pool: np.ndarray | None = None) -> Path:
        """Named by content, so that a running trial never sees another command's roles."""
        pool = np.zeros(0, int) if pool is None else pool
        with replacing(file := self.roles_file(digest(roles, pool))) as draft:
            np.savez_compressed(draft, roles=roles, pool=pool)
        return file

    def save_run(self, run: Run) -> None:
        truth = run.truth
        save_truth(self.truth_file, truth)
        for external in run.externals:
            save_truth(self.external_file(external.key), external.truth)
        labels = [label_cell(row, truth.classes, truth.multilabel) for row in truth.labels]
        samples = list(zip(truth.ids.tolist(), truth.groups.tolist(), labels, strict=True))
        lines = (
            (*sample, fold, role)
            for fold, roles in enumerate(run.roles.tolist(), 1)
            for sample, role in zip(samples, roles, strict=True)
        )
        write_csv(self.splits_file, ["id", "group", "label", "fold", "role"], lines)
        write_json(self._run_file, run)
        self._run = None

    def save_row(self, row: Row) -> bool:
        """Returns False, and leaves the folder as it is, if `row` would take the place of a better result."""
        with self.lock:
            self._rows.pop(row.name, None)  # The same trials may have gained external predictions.
            earlier = next((each for each in self.stored_rows() if each.name == row.name), None)
            if earlier:
                folds = [len({trial.fold for trial in each.trials}) for each in (row, earlier)]
                if folds[0] < min(folds[1], len(self.stored_run().roles)):
                    return False
                first = [each.trials[0].hash for each in (earlier, row) if each.trials]
                row = replace(row, attempts=earlier.attempts + (len(set(first)) == 2))
            write_json(self._row_file(row.name), row)
            return True

    def discard_if_damaged(self, row: str, link: TrialResult) -> None:
        """So that the trial counts as missing, and is made again."""
        if (folder := self.trial_folder(row, link.hash)).is_dir():
            run = self.stored_run()
            try:
                self.read_trial(row, link, run)
            except DamagedFileError:
                shutil.rmtree(folder)

    def remove_row(self, name: str) -> None:
        """With its trials, its model, and each folder that an observer has marked as this row's."""
        self._row_file(name).unlink()
        marked = [
            each.parent for each in self.private.glob("*/*/row.txt") if each.read_bytes() == name.encode()
        ]
        for folder in (self.trial_folder(name, ""), self.path / "models" / slug(name), *marked):
            shutil.rmtree(folder, ignore_errors=True)
        run, left = self.stored_run(), {each for row in self.stored_rows() for each in (row.name, row.method)}
        if run.options.against not in left:
            write_json(self._run_file, replace(run, options=replace(run.options, against=None)))

    def _row_file(self, name: str) -> Path:
        return self.private / "rows" / f"{slug(name)}.json"


def merged_run(folders: Sequence[RunFolder], options: BoardOptions) -> Run:
    """All the folders' rows as one run. A name that is taken gets its run's number."""
    runs = [folder.load(options, strict=True) for folder in folders]
    first, rows, seen = runs[0], dict[str, Row](), set[tuple[str, ...]]()
    for number, (folder, run) in enumerate(zip(folders, runs, strict=True), 1):
        if run.identity != first.identity or not np.array_equal(run.roles, first.roles):
            raise InputError(
                f"{folder.path} and {folders[0].path} differ in their data or splits, so their scores cannot "
                "be compared. Run both on the same data, with the same --folds, --split-seed, --limit and "
                "--window."
            )
        same_externals = [each.key for each in run.externals] == [each.key for each in first.externals]
        for row in run.rows:
            key = row.name, *(trial.hash for trial in row.trials)
            if key in seen or (row.control and row.name in rows):
                continue
            seen.add(key)
            if not same_externals:
                row = replace(row, trials=tuple(replace(trial, external={}) for trial in row.trials))
            name = row.name if row.name not in rows else f"{row.name} (run {number})"
            rows[name] = replace(row, name=name)
    return replace(first, rows=tuple(with_other_code_marked(list(rows.values()))))
