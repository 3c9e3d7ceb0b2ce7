"""Copies that their names give away: Roboflow exports `NAME.jpg` as `NAME_jpg.rf.HASH.jpg`."""

import json
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from zoo.contract.samples import Sample

_EXPORTED = re.compile(r"(.+?)(?:_([A-Za-z]{3,4}))?\.rf\.[0-9A-Za-z]{16,}\.\w+")
_MOST_EXPORTS = 50
"""More files than this under one name were many originals that were all called something like `image`."""


def originals_by_name(samples: Sequence[Sample]) -> np.ndarray:
    """Text that is equal for an image and its exports, and empty for a sample that has none."""
    names = [sample.files[0].name for sample in samples]
    matches = [_EXPORTED.fullmatch(name) for name in names]
    if not any(matches):
        return np.full(len(samples), "")
    names = [
        ".".join(filter(None, match.groups())) if match else name
        for name, match in zip(names, matches, strict=True)
    ]
    # Each class and each source may count its files from 1, while a copy keeps its labels.
    originals = [
        json.dumps([name, sorted(sample.labels), sample.columns.get("source")])
        for name, sample in zip(names, samples, strict=True)
    ]
    exports = Counter(original for original, match in zip(originals, matches, strict=True) if match)
    return np.array([original if 0 < exports[original] <= _MOST_EXPORTS else "" for original in originals])
