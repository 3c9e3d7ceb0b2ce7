"""`zoo.submit`: predictions from any other tool, scored as a trained row's are."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from zoo.api.publish import Publisher
from zoo.api.submission import read_submission
from zoo.contract.errors import InputError
from zoo.harness.folder import RunFolder, StoredRow, TrialLink
from zoo.harness.job import RECORD_FILE, Record
from zoo.harness.model import decided
from zoo.harness.predictions import save_parts
from zoo.harness.records import GroundTruth, SplitPredictions
from zoo.harness.stored import write_json
from zoo.report.results import Results
from zoo.scoring.thresholds import best_f1_thresholds
from zoo.storage.files import build_once, user_path
from zoo.storage.names import digest

METHOD = "submitted"


def submit(run: str | Path, file: str | Path, name: str) -> Results:
    """Add the table's predictions to the run's board as the row `name`, replacing an earlier submission."""
    folder, file, name = RunFolder.open(user_path(run)), user_path(file), name.strip()
    if not name or not name.isprintable():
        raise InputError("--name needs a name for the row, on one line.")
    if any(row.name == name and not row.submitted for row in folder.stored_rows()):
        raise InputError(f"'{name}' is a row that was trained in this run. Choose another --name.")
    truth = folder.truth
    folds = [_decided(parts, truth, file) for parts in read_submission(file, truth, folder.roles)]

    links, content = [], file.read_bytes()
    for number, (parts, notes) in enumerate(folds, 1):
        links.append(link := TrialLink(number, 0, digest(content, folder.roles[number - 1].tolist())))
        build_once(folder.trial_folder(name, link.hash), partial(_store, truth, parts, notes))
    folder.save_row(StoredRow(name, METHOD, "ok", submitted=True, trials=tuple(links)))
    return Publisher(folder).write(final=True)


def _decided(
    parts: Mapping[str, SplitPredictions], truth: GroundTruth, file: Path
) -> tuple[dict[str, SplitPredictions], tuple[str, ...]]:
    """The parts with decisions, and what the board should say of those. Test labels never choose them."""
    test, val = parts["test"].prediction, parts.get("val")
    thresholds: tuple[float, ...] | None = None
    notes: tuple[str, ...] = ()
    if truth.multilabel and test.decisions is None:
        if val and val.prediction.scores is not None:
            thresholds = tuple(best_f1_thresholds(truth.labels[val.indices], val.prediction.scores).tolist())
        elif test.probabilities:
            thresholds = (0.5,) * len(truth.classes)
            notes = ("It came with no decisions and no validation scores, so each threshold is 0.5.",)
        else:
            raise InputError(
                f"The scores in {file} are not probabilities, so they decide nothing. "
                "Add the validation samples' rows, or a `predicted` column."
            )
    return {
        role: replace(part, prediction=decided(part.prediction, thresholds)) for role, part in parts.items()
    }, notes


def _store(
    truth: GroundTruth, parts: Mapping[str, SplitPredictions], notes: tuple[str, ...], draft: Path
) -> None:
    save_parts(draft, truth, parts)
    write_json(draft / RECORD_FILE, Record(METHOD, notes=notes))
