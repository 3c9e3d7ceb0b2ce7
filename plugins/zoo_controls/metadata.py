"""What the files' properties score, with no pixels at all."""

import zlib

import numpy as np

import zoo
from zoo_controls.forest import ForestControl

NUMBERS = ("width", "height", "slices")
CATEGORIES = ("container", "mode", "view", "source")
MOST_VALUES = 30
"""The commonest values of a category get a feature each."""


class Metadata(ForestControl):
    def learn_features(self, inputs: zoo.Inputs) -> dict[str, np.ndarray]:
        common = {}
        for name in CATEGORIES:
            values, counts = np.unique(_codes(inputs, name), return_counts=True)
            common[name] = values[np.argsort(-counts, kind="stable")[:MOST_VALUES]]
        return common

    def features(self, inputs: zoo.Inputs) -> np.ndarray:
        width, height, slices = (np.array([float(cell or 1) for cell in _column(inputs, n)]) for n in NUMBERS)
        flags = [_codes(inputs, name)[:, None] == self.arrays[name] for name in CATEGORIES]
        # Trees draw their cuts evenly over a range, so one huge image must not stretch it.
        sizes = np.log([width, height, width / height, slices]).T
        return np.column_stack([sizes, *flags]).astype(np.float32)


def _column(inputs: zoo.Inputs, name: str) -> list[str]:
    return inputs.metadata[name].tolist() if name in inputs.metadata else [""] * len(inputs)


def _codes(inputs: zoo.Inputs, name: str) -> np.ndarray:
    """Text as numbers, which are all that safetensors holds."""
    return np.array([zlib.crc32(cell.encode()) for cell in _column(inputs, name)], np.int64)
