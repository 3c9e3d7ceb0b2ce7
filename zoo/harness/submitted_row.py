"""Predictions from any other tool, stored as a trained row's are."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from zoo.contract.errors import InputError
from zoo.harness.decisions import decided
from zoo.harness.folder import RunFolder
from zoo.harness.predictions import save_parts
from zoo.harness.records import GroundTruth, Row, SplitPredictions, TrialResult
from zoo.harness.stored import FORMAT, write_json
from zoo.harness.submission import read_submission
from zoo.harness.trial import RECORD_FILE
from zoo.scoring.thresholds import best_f1_thresholds
from zoo.storage.files import build_once
from zoo.storage.names import digest

METHOD = "submitted"


def add_submitted_row(folder: RunFolder, file: Path, name: str) -> None:
    if not name or not name.isprintable():
        raise InputError("--name needs a name for the row, on one line.")
    if any(row.name == name and not row.submitted for row in folder.stored_rows()):
        raise InputError(f"'{name}' is a row that was trained in this run. Choose another --name.")
    run, links = folder.stored_run(), list[TrialResult]()
    folds = [_decided(parts, run.truth, file) for parts in read_submission(file, run.truth, run.roles)]
    for number, (parts, record) in enumerate(folds, 1):
        trial = digest(file.read_bytes(), run.roles[number - 1].tolist(), FORMAT)
        links.append(link := replace(record, fold=number, hash=trial))
        folder.discard_if_damaged(name, link)
        build_once(folder.trial_folder(name, trial), partial(_store, run.truth, parts, link))
    folder.save_row(Row(name, METHOD, submitted=True, trials=tuple(links)))


def _decided(
    parts: Mapping[str, SplitPredictions], truth: GroundTruth, file: Path
) -> tuple[dict[str, SplitPredictions], TrialResult]:
    """The parts with decisions, and their record. Test labels never choose the decisions."""
    test, val = parts["test"].prediction, parts.get("val")
    record = TrialResult(method=METHOD, decisions_stand=test.decisions is not None)
    thresholds: tuple[float, ...] | None = None
    if truth.multilabel and test.decisions is None:
        if val and val.prediction.scores is not None:
            thresholds = tuple(best_f1_thresholds(truth.labels[val.indices], val.prediction.scores).tolist())
        elif test.probabilities:
            thresholds = (0.5,) * len(truth.classes)
            note = "It came with no decisions and no validation scores, so each threshold is 0.5."
            record = replace(record, notes=(note,))
        else:
            raise InputError(
                f"The scores in {file} are not probabilities, so they decide nothing. "
                "Add the validation samples' rows, or a `predicted` column."
            )
    parts = {
        role: replace(part, prediction=decided(part.prediction, thresholds)) for role, part in parts.items()
    }
    return parts, record


def _store(
    truth: GroundTruth, parts: Mapping[str, SplitPredictions], record: TrialResult, draft: Path
) -> None:
    save_parts(draft, truth, parts)
    write_json(draft / RECORD_FILE, record)
