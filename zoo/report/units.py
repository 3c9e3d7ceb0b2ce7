"""`score_by`: the samples of a study or a patient, scored as one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from zoo.contract.errors import InputError
from zoo.contract.examples import UNKNOWN, Prediction
from zoo.contract.regions import RegionSet
from zoo.harness.records import GroundTruth, SplitPredictions
from zoo.scoring.options import column_named

MIXED = "(mixed)"


class Units:
    """What is scored in one data set. With "sample" everything passes through unchanged."""

    def __init__(self, truth: GroundTruth, score_by: str, roles: np.ndarray | None = None) -> None:
        self._multilabel, self._merges = truth.multilabel, score_by != "sample"
        self.truth, self.first = truth, np.arange(len(truth.labels))
        """`first` has each unit's first sample."""
        if self._merges:
            keys = _keys(truth, score_by, roles)
            _, self.first, self.unit_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
            present, unknown = (_means(self.unit_of, truth.labels == value) > 0 for value in (1, UNKNOWN))
            self.truth = replace(
                truth,
                ids=truth.ids[self.first],
                groups=truth.groups[self.first],
                labels=np.where(present, 1, np.where(unknown, UNKNOWN, 0)).astype(np.int8),
                regions=RegionSet.unannotated(len(self.first)),
                columns={},
            )

    def column(self, values: np.ndarray) -> np.ndarray:
        """Each unit's value, where its samples agree."""
        if not self._merges:
            return values
        return np.where(
            _means(self.unit_of, values != values[self.first][self.unit_of]), MIXED, values[self.first]
        )

    def merged(self, part: SplitPredictions, positive: int | None) -> SplitPredictions:
        """A unit has its samples' mean scores, and the decisions of at least half of them."""
        if not self._merges:
            return part
        units, unit = np.unique(self.unit_of[part.indices], return_inverse=True)
        scores, votes = (
            None if each is None else _means(unit, each)
            for each in (part.prediction.scores, part.prediction.decisions)
        )
        decisions = None if votes is None else self._decisions(votes, scores, positive)
        return SplitPredictions(units, Prediction(scores, part.prediction.probabilities, decisions))

    def _decisions(self, votes: np.ndarray, scores: np.ndarray | None, positive: int | None) -> np.ndarray:
        if self._multilabel:
            return votes >= 0.5
        classes = np.arange(votes.shape[1])
        # A tie goes to the positive class, and with more classes to the highest score.
        preference = classes == positive if positive is not None or scores is None else scores
        most_voted = votes == votes.max(axis=1, keepdims=True)
        return np.where(most_voted, preference, -np.inf).argmax(axis=1)[:, None] == classes


def _unit_column(score_by: str, columns: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """`None` for an external set that lacks the column."""
    try:
        return columns[column_named(score_by, columns)]
    except InputError:
        return None


def _keys(truth: GroundTruth, score_by: str, roles: np.ndarray | None) -> np.ndarray:
    """Ints that are all equal within a unit. A unit has one patient, one role a fold and one class."""
    keys = [truth.groups]
    if score_by != "patient":
        column = _unit_column(score_by, truth.columns)
        column = np.full(len(truth.groups), "") if column is None else column
        alone = -1 - np.arange(len(column))
        keys.append(np.where(column == "", alone, np.unique(column, return_inverse=True)[1]))
    if roles is not None:
        keys += [np.unique(fold, return_inverse=True)[1] for fold in roles]
    if not truth.multilabel:
        keys.append(truth.labels.argmax(axis=1))
    return np.stack(keys, axis=1)


def _means(unit: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.zeros((unit.max(initial=-1) + 1, *values.shape[1:]))
    np.add.at(sums, unit, values)
    return (sums.T / np.bincount(unit)).T
