"""Per-sample predictions on disk: the stored result, from which every table is derived."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zoo.contract.examples import Prediction
from zoo.harness.records import GroundTruth, SplitPredictions
from zoo.harness.stored import read_json, reading, write_json
from zoo.storage.csv_text import read_csv, write_csv

TABLE, MAPS, KINDS = "predictions.csv", "heatmaps.npy", "predictions.json"
TRAIN_AGAIN = "Copy it again, or repeat the command that made its row."


@dataclass(frozen=True)
class _Kinds:
    decisions: bool
    probabilities: bool
    heatmap_probabilities: bool
    heatmaps: bool = False


def label_cell(present: np.ndarray, classes: Sequence[str], multilabel: bool) -> str:
    """Several classes are joined by `|`; one that holds a `|` itself is then quoted."""
    names = [name for name, on in zip(classes, present, strict=True) if on == 1]
    if not multilabel:
        return names[0]
    cell = io.StringIO()
    csv.writer(cell, delimiter="|", lineterminator="").writerow(names)
    return cell.getvalue()


def label_names(cell: str, multilabel: bool) -> list[str]:
    return next(csv.reader([cell], delimiter="|")) if multilabel else [cell]


def prediction_table(
    prediction: Prediction, count: int, classes: Sequence[str], multilabel: bool
) -> tuple[list[str], list[list[object]]]:
    """The header and rows of the `predicted` and `p:CLASS` columns."""
    decisions, scores = prediction.decisions, prediction.scores
    decided = (
        [""] * count if decisions is None else [label_cell(row, classes, multilabel) for row in decisions]
    )
    scored = [[None] * len(classes)] * count if scores is None else scores.tolist()
    rows: list[list[object]] = [[cell, *row] for cell, row in zip(decided, scored, strict=True)]
    return ["predicted", *(f"p:{name}" for name in classes)], rows


def save_parts(folder: Path, truth: GroundTruth, parts: Mapping[str, SplitPredictions]) -> None:
    """`parts` goes by role."""
    rows: list[list[object]] = []
    for role, part in parts.items():
        header, cells = prediction_table(part.prediction, len(part.indices), truth.classes, truth.multilabel)
        rows += [
            [name, role, *row] for name, row in zip(truth.ids[part.indices].tolist(), cells, strict=True)
        ]
    write_csv(folder / TABLE, ["id", "role", *header], rows)
    if maps := [part.prediction.heatmaps for part in parts.values() if part.prediction.heatmaps is not None]:
        np.save(folder / MAPS, np.concatenate(maps))
    last = part.prediction
    write_json(
        folder / KINDS,
        _Kinds(last.decisions is not None, last.probabilities, last.heatmap_probabilities, bool(maps)),
    )


def load_parts(
    folder: Path, truth: GroundTruth, roles: np.ndarray | None = None
) -> dict[str, SplitPredictions]:
    """By role. `roles` are the fold's, by which a table that was cut short is noticed."""
    kinds = read_json(folder / KINDS, _Kinds, dict, TRAIN_AGAIN)
    prediction = Prediction(
        probabilities=kinds.probabilities, heatmap_probabilities=kinds.heatmap_probabilities
    )
    with reading(folder / TABLE, TRAIN_AGAIN):
        rows = read_csv(folder / TABLE)
        if rows[0][f"p:{truth.classes[0]}"]:
            scores = np.array([[row[f"p:{name}"] for name in truth.classes] for row in rows], np.float64)
            prediction = replace(prediction, scores=scores)
        if kinds.decisions:
            named = (label_names(row["predicted"], truth.multilabel) for row in rows)
            decisions = np.array([[name in names for name in truth.classes] for names in named])
            prediction = replace(prediction, decisions=decisions)
        position = {name: index for index, name in enumerate(truth.ids.tolist())}
        indices, given = (
            np.array([position[row["id"]] for row in rows]),
            np.array([row["role"] for row in rows]),
        )
        if roles is not None and not np.array_equal(
            indices[given == "test"], np.flatnonzero(roles == "test")
        ):
            raise ValueError("It does not hold each test sample once")
    if kinds.heatmaps or (folder / MAPS).exists():
        with reading(folder / MAPS, TRAIN_AGAIN):
            prediction = replace(prediction, heatmaps=np.load(folder / MAPS)[np.arange(len(rows))])
    lines = {role: np.flatnonzero(given == role) for role in set(given.tolist())}
    return {role: SplitPredictions(indices[own], prediction.take(own)) for role, own in lines.items()}
