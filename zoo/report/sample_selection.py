"""Choosing and naming the few samples that the audit and the gallery show."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

PRIVATE_NOTICE = "**This page shows patient data. Do not publish it.**"


def pick_examples(labels: np.ndarray, marked: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` indices, taking the classes in turn and those with regions first; sorted by class."""
    present = labels == 1
    order = np.lexsort((keys, ~marked))
    queues = [order[members[order]][:count].tolist() for members in (*present.T, ~present.any(axis=1))]
    chosen: dict[int, int] = {}
    for turn in range(count):
        for number, queue in enumerate(queues):
            if turn < len(queue) and len(chosen) < count:
                chosen.setdefault(queue[turn], number)
    return np.array(sorted(chosen, key=chosen.__getitem__), int)


def label_text(classes: Sequence[str], labels: np.ndarray) -> str:
    return ", ".join(compress(classes, labels == 1)) or ("no finding" if classes else "no label")
