"""Each test sample's truth beside the rows' predictions, as one DataFrame. It holds ids."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from zoo.contract.errors import InputError
from zoo.contract.examples import UNKNOWN
from zoo.harness.predictions import label_cell
from zoo.harness.records import GroundTruth, Row, Run
from zoo.report.pooling import by_seed, fold_numbers, pooled_predictions
from zoo.scoring.classification import PooledPredictions


def cases(run: Run, tested: np.ndarray, rows: Sequence[Row], seed: int | None) -> pd.DataFrame:
    """The columns have two levels: what they hold, then whose it is."""
    truth, labels = run.truth, run.truth.labels[tested]
    columns: dict[str, dict[str, Any]] = {
        "group": {"": truth.groups[tested]},
        "fold": {"": fold_numbers(run.roles, tested)},
        "truth": {"": _cells(labels, truth)},
    }
    for name, values in zip(truth.classes, labels.T, strict=True) if truth.multilabel else ():
        columns[f"truth:{name}"] = {"": pd.arrays.BooleanArray(values == 1, values == UNKNOWN)}
    for row in rows:
        for field, values in _fields(_predictions(row, seed, truth, tested), labels, truth):
            columns.setdefault(field, {})[row.name] = values
    columns["metadata"] = {name: values[tested] for name, values in truth.columns.items()}
    flat = {(field, whose): values for field, own in columns.items() for whose, values in own.items()}
    return pd.DataFrame(flat, pd.Index(truth.ids[tested], name="id"))


def _predictions(row: Row, seed: int | None, truth: GroundTruth, tested: np.ndarray) -> PooledPredictions:
    if row.status != "ok":
        raise InputError(f"{row.name} has no predictions, because {row.reason}.")
    seeds = {folds[0].seed: folds for folds in by_seed(row.trials)}
    if seed is not None and seed not in seeds:
        raise InputError(f"{row.name} has no seed {seed}. It has: {', '.join(map(str, seeds))}.")
    return pooled_predictions(seeds[min(seeds) if seed is None else seed], truth, tested)


def _fields(said: PooledPredictions, labels: np.ndarray, truth: GroundTruth) -> Iterator[tuple[str, Any]]:
    if said.decisions is not None:
        yield "predicted", _cells(said.decisions, truth)
        yield "correct", ((said.decisions == labels) | (labels == UNKNOWN)).all(axis=1)
        if truth.multilabel:
            yield from zip((f"predicted:{name}" for name in truth.classes), said.decisions.T, strict=True)
    if said.scores is not None:
        yield from zip((f"p:{name}" for name in truth.classes), said.scores.T, strict=True)


def _cells(present: np.ndarray, truth: GroundTruth) -> np.ndarray:
    """As in predictions.csv. Each distinct set of labels is written once."""
    distinct, which = np.unique(present == 1, axis=0, return_inverse=True)
    return np.array([label_cell(each, truth.classes, truth.multilabel) for each in distinct])[which]
