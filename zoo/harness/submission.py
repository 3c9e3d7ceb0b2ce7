"""Read another tool's table of predictions, and check it against a run's split."""

import math
import re
import unicodedata
from pathlib import Path

import numpy as np

from zoo.contract.errors import InputError, listing, suggestion
from zoo.contract.examples import Prediction
from zoo.data.reading.tables import Table, read_table
from zoo.data.reading.words import class_key
from zoo.harness.predictions import label_names
from zoo.harness.records import GroundTruth, SplitPredictions
from zoo.scoring import point_score
from zoo.storage.csv_text import unguard

ROLES = ("val", "test")
_SEE_SPLIT = "The run's private/splits.csv has each id with its fold and role."
LEAST_AGREEMENT = 0.25
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_ROUNDING = 0.005
"""Of a probability that was saved with two decimals."""


def read_submission(file: Path, truth: GroundTruth, roles: np.ndarray) -> list[dict[str, SplitPredictions]]:
    """For each fold, its test part and perhaps its validation part, by role."""
    table = read_table(file, ["id", "fold", "role", "predicted", *(f"p:{name}" for name in truth.classes)])
    table, samples, folds = _placed(table, truth, roles)
    prediction = _prediction(table, truth)
    has_val = (roles[folds, samples] == "val").any()
    parts: list[dict[str, SplitPredictions]] = [{} for _ in roles]
    for fold, fold_roles in enumerate(roles):
        for role in ROLES if has_val else ("test",):
            rows = np.flatnonzero((folds == fold) & (fold_roles[samples] == role))
            wanted = np.flatnonzero(fold_roles == role)
            if missing := truth.ids[np.setdiff1d(wanted, samples[rows])].tolist():
                mend = "Give all validation samples, or none." if role == "val" else _SEE_SPLIT
                raise InputError(
                    f"{file} lacks {len(missing):,} {role} sample(s) of fold {fold + 1}:"
                    f"{listing(missing)}\n{mend}"
                )
            parts[fold][role] = SplitPredictions(wanted, prediction.take(rows[np.argsort(samples[rows])]))
    return parts


def _placed(table: Table, truth: GroundTruth, roles: np.ndarray) -> tuple[Table, np.ndarray, np.ndarray]:
    """The rows that are scored, with each one's sample and fold (from 0)."""
    ids = truth.ids.tolist()
    position = {_id_key(name): at for at, name in enumerate(ids)} | {name: at for at, name in enumerate(ids)}
    names = [unguard(cell) for cell in table.column("id")]
    samples = np.array([position.get(name, position.get(_id_key(name), -1)) for name in names])
    if unknown := [names[row] for row in np.flatnonzero(samples < 0)]:
        raise InputError(
            f"{table.path} has {len(unknown):,} id(s) that are not in this run:{listing(unknown)}\n"
            f"An id looks like {ids[0]}. {_SEE_SPLIT}"
        )
    if table.has("fold"):
        folds = np.array(table.parse("fold", lambda cell: _fold(cell, len(roles))))
    else:
        folds = (roles[:, samples] == "test").argmax(axis=0)

    actual = roles[folds, samples]
    scored = np.isin(actual, ROLES)
    if table.has("role"):
        for row in np.flatnonzero(actual != [cell.lower() for cell in table.column("role")]).tolist():
            raise table.fault(row, f"the role of {names[row]} is '{actual[row]}' in this run. {_SEE_SPLIT}")
    elif stray := [names[row] for row in np.flatnonzero(~scored)]:
        raise InputError(
            f"{table.path} has {len(stray):,} sample(s) that this run neither tests nor validates on, so it "
            f"may come from another split:{listing(stray)}\n{_SEE_SPLIT}"
        )
    first = np.unique(folds * len(ids) + samples, return_index=True)[1]
    for row in np.setdiff1d(np.arange(len(names)), first):
        hint = (
            " Several folds' rows need a `fold` column." if len(roles) > 1 and not table.has("fold") else ""
        )
        raise table.fault(row, f"{names[row]} is given twice.{hint}")
    rows = np.flatnonzero(scored).tolist()
    if not rows:
        raise InputError(f"{table.path} has no test sample. {_SEE_SPLIT}")
    kept = Table(table.path, table.header, [table.rows[at] for at in rows], [table.lines[at] for at in rows])
    return kept, samples[rows], folds[rows]


def _id_key(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().replace("\\", "/").removeprefix("./")


def _fold(cell: str, count: int) -> int:
    if (number := _number(cell)) not in range(1, count + 1):
        raise ValueError(f"'{cell}' is no fold: this run has {count}, counted from 1.")
    return int(number) - 1


def _prediction(table: Table, truth: GroundTruth) -> Prediction:
    scores, decisions = _scores(table, truth), None
    if table.has("predicted") and any(table.column("predicted")):
        decisions = np.array(table.parse("predicted", lambda cell: _decision(unguard(cell), truth)))
    if scores is None:
        if decisions is None:
            wanted = ", ".join(f"p:{name}" for name in truth.classes)
            raise InputError(
                f"{table.path} has no predictions. It needs `predicted`, or the columns {wanted}."
            )
        return Prediction(decisions=decisions)
    if decisions is not None and _contradicts(decisions, scores):
        raise InputError(
            f"In {table.path}, `predicted` goes against the scores: a class is mostly named where its score "
            "is low. A higher score must mean more likely. Swap the `p:` columns, or remove `predicted`."
        )
    sums_to_one = np.allclose(scores.sum(axis=1), 1, atol=_ROUNDING * len(truth.classes))
    return Prediction(scores, _within_unit(scores) and (truth.multilabel or sums_to_one), decisions)


def _contradicts(decisions: np.ndarray, scores: np.ndarray) -> bool:
    """Any threshold calls the higher scores, so the scores must rank the calls well above chance."""
    agreement = point_score("auroc", decisions.astype(np.int8), scores, None, multilabel=True)
    return agreement is not None and agreement < LEAST_AGREEMENT


def _scores(table: Table, truth: GroundTruth) -> np.ndarray | None:
    columns: dict[int, np.ndarray] = {}
    for title in table.header:
        prefix, colon, name = title.partition(":")
        if colon and prefix.strip().lower() == "p" and any(table.column(title)):
            try:
                index = _class_index(name.strip(), truth)
            except ValueError as error:
                raise InputError(f"{table.path}, column '{title}': {error}") from None
            if index in columns:
                raise InputError(f"{table.path} has two columns for '{truth.classes[index]}'. Remove one.")
            _check_commas(table, title)
            columns[index] = np.array(table.parse(title, _number))
    if len(columns) == 1 and len(truth.classes) == 2 and not truth.multilabel:
        ((index, column),) = columns.items()
        if _within_unit(column):
            columns[1 - index] = 1 - column
    if not columns:
        return None
    if missing := [f"p:{name}" for index, name in enumerate(truth.classes) if index not in columns]:
        raise InputError(f"{table.path} needs a score for every class, and lacks:{listing(missing)}")
    return np.stack([columns[index] for index in sorted(columns)], axis=1)


def _check_commas(table: Table, title: str) -> None:
    """`1,200` is 1.2 or 1200. It is a decimal comma only if another cell's can be nothing else."""
    commas = {row: cell for row, cell in enumerate(map(unguard, table.column(title))) if "," in cell}
    if commas and all(_THOUSANDS.fullmatch(cell) for cell in commas.values()):
        row, cell = next(iter(commas.items()))
        raise table.fault(
            row, f"the comma in '{cell}' may mark decimals or thousands. Save '{title}' as plain numbers."
        )


def _within_unit(scores: np.ndarray) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _number(cell: str) -> float:
    """Spreadsheets save a decimal comma or a percentage as they show it."""
    try:
        number = float(unguard(cell).removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"'{cell}' is not a finite number.")
    return number / 100 if cell.endswith("%") else number


def _decision(cell: str, truth: GroundTruth) -> np.ndarray:
    decision = np.zeros(len(truth.classes), bool)
    for name in label_names(cell, truth.multilabel):
        if not truth.multilabel or name in truth.classes or class_key(name) != class_key("No Finding"):
            decision[_class_index(name.strip(), truth)] = True
    return decision


def _class_index(name: str, truth: GroundTruth) -> int:
    if name in truth.classes:
        return truth.classes.index(name)
    alike = [index for index, own in enumerate(truth.classes) if class_key(own) == class_key(name)]
    if len(alike) != 1:
        raise ValueError(f"'{name}' is no class of this run. {suggestion(name, truth.classes)}")
    return alike[0]
