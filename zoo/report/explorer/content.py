"""All that the page knows, as the JSON that web/run.js reads.

A *case* is what the board scores: a test sample, or under `score_by` a study or a patient. Samples are
numbered as the page lists them: the tested ones in order, and then those that appear only as copies.
"""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from zoo.harness.records import TrialResult
from zoo.report.explorer.pictures import Pictures
from zoo.report.explorer.strips import Strips
from zoo.report.pooling import by_seed, fold_numbers, pooled_predictions
from zoo.report.results import Results
from zoo.report.units import Units
from zoo.scoring.subgroups import BLANK, banded
from zoo.storage.csv_text import guard

MOST_SUBGROUPS = 200

type Json = dict[str, Any]
type Heat = Mapping[tuple[str, int], Strips | None]
"""By the row's name and the seed."""


def page_content(results: Results, pictures: Pictures, heat: Heat) -> Json:
    run, tested = results.run, results.tested
    copied = np.array([(pair.first, pair.second) for pair in pictures.copies], int)
    listed = np.concatenate([tested, np.setdiff1d(copied, tested)])
    numbers = np.full(len(run.truth.ids), -1)
    numbers[listed] = np.arange(len(listed))
    cases, swaps = _Cases(results), _swaps(results)
    rows = [
        {
            "name": row.name,
            "control": row.record.control,
            "seeds": [
                cases.predictions(folds)
                | {"heat": (strips := heat[row.name, folds[0].seed]) and asdict(strips)}
                | {"swaps": _swap_calls(folds, swaps)}
                for folds in by_seed(row.record.trials)
            ],
        }
        for row in results.scored
    ]
    drawn = pictures.layers["swaps"].samples if "swaps" in pictures.layers else []
    squares = {pair: square for square, pair in enumerate(zip(drawn, pictures.chests, strict=False))}
    return {
        "name": run.truth.name,
        "classes": run.truth.classes,
        "multilabel": run.truth.multilabel,
        "positive": results.labels.positive,
        "scans": run.scans,
        "scoreBy": run.options.score_by,
        "folds": len(run.roles),
        "warnings": run.warnings,
        "formulaStarts": [start for start in map(chr, range(128)) if guard(start) != start],
        "samples": {
            "ids": run.truth.ids[listed].tolist(),
            "labels": _packed(run.truth.labels[listed], "i1"),
            "columns": [_column(name, values[listed]) for name, values in run.truth.columns.items()],
            "roles": _column("role", run.roles[0, listed]),
        },
        "cases": cases.described(),
        "rows": rows,
        "layers": {
            name: {"strips": asdict(layer.strips), "samples": _packed(numbers[layer.samples], "<i4")}
            for name, layer in pictures.layers.items()
        },
        "swaps": [
            {
                "lungs": int(numbers[lungs]),
                "chest": int(numbers[chest]),
                "square": squares.get((lungs, chest)),
            }
            for lungs, chest in swaps
        ],
        "copies": [
            {"samples": pair, "likeness": copy.likeness, "labelsDiffer": copy.labels_differ}
            for copy, pair in zip(pictures.copies, numbers[copied].tolist(), strict=True)
        ],
        "copiesFound": pictures.copies_found,
    }


class _Cases:
    """Merged and pooled by the board's own code, so that the page's counts are the board's."""

    def __init__(self, results: Results) -> None:
        self._results, run = results, results.run
        self._units = Units(run.truth, run.options.score_by, run.roles)
        self._roles = run.roles[:, self._units.first]
        self._tested = np.flatnonzero((self._roles == "test").any(axis=0))

    def described(self) -> Json:
        run, samples = self._results.run, self._results.tested
        units = samples if run.options.score_by == "sample" else self._units.unit_of[samples]
        by = [(name, self._units.column(banded(name, values))) for name, values in run.truth.columns.items()]
        subgroups = [_column(name, np.where(each == "", BLANK, each)[self._tested]) for name, each in by]
        subgroups.append(_column("test fold", fold_numbers(self._roles, self._tested)))
        return {
            "ofSample": _packed(np.searchsorted(self._tested, units), "<i4"),
            "labels": _packed(self._results.labels.values, "i1"),
            "subgroups": [each for each in subgroups if 1 < len(each["values"]) <= MOST_SUBGROUPS],
        }

    def predictions(self, folds: Sequence[TrialResult]) -> Json:
        positive = self._results.labels.positive
        merged = [replace(fold, test=self._units.merged(fold.test, positive), val=None) for fold in folds]
        pooled = pooled_predictions(merged, self._units.truth, self._tested)
        return {
            "seed": folds[0].seed,
            "scores": None if pooled.scores is None else _packed(pooled.scores.clip(-3e38, 3e38), "<f4"),
            "decisions": None if pooled.decisions is None else _packed(pooled.decisions, "i1"),
            "probabilities": pooled.probabilities,
            "thresholds": [fold.threshold for fold in folds if fold.threshold is not None],
        }


def _swaps(results: Results) -> list[tuple[int, int]]:
    """The lungs and the chest of each swap that some row has seen."""
    trials = (trial for row in results.scored for trial in row.record.trials)
    return sorted({pair for trial in trials for pair in _pairs(trial)})


def _pairs(trial: TrialResult) -> list[tuple[int, int]]:
    swaps = trial.swaps
    return list(zip(swaps.lungs.tolist(), swaps.chests.tolist(), strict=True)) if swaps else []


def _swap_calls(folds: Sequence[TrialResult], swaps: Sequence[tuple[int, int]]) -> list[list[int] | None]:
    calls = {
        pair: np.flatnonzero(called).tolist()
        for fold in folds
        if fold.swaps and fold.swaps.prediction.decisions is not None
        for pair, called in zip(_pairs(fold), fold.swaps.prediction.decisions, strict=True)
    }
    return [calls.get(pair) for pair in swaps]


def _column(name: str, cells: np.ndarray) -> Json:
    values, codes = np.unique(cells, return_inverse=True)
    return {"name": name, "values": values.astype(str).tolist(), "codes": _packed(codes, "<i4")}


def _packed(array: np.ndarray, kind: str) -> str:
    """The bytes of a JavaScript typed array, which is smaller than JSON's numbers and quicker both ways."""
    return base64.b64encode(np.ascontiguousarray(array, kind)).decode()
