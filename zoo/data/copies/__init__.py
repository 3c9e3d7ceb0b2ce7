"""Exact and near copies, within one data set or between two."""

from dataclasses import dataclass

import numpy as np

from zoo.contract.progress import Progress, silent
from zoo.data.cache import Prepared
from zoo.data.grouping import equal_pairs


@dataclass(frozen=True)
class Copies:
    """Pairs of samples that show the same image: enough of them to join each group, not every pair."""

    first: np.ndarray
    second: np.ndarray

    def __len__(self) -> int:
        return len(self.first)


def find_copies(prepared: Prepared, progress: Progress = silent) -> Copies:
    return Copies(*equal_pairs(prepared.keys, np.ones(len(prepared.keys), bool)))


def find_copies_between(ours: Prepared, theirs: Prepared, progress: Progress = silent) -> Copies:
    """`first` indexes our samples and `second` theirs."""
    keys, count = np.concatenate([ours.keys, theirs.keys]), len(ours.keys)
    first, second = equal_pairs(keys, np.ones(len(keys), bool))
    across = (first < count) & (second >= count)
    return Copies(first[across], second[across] - count)
