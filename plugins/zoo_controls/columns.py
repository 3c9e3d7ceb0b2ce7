"""What the columns that other rows are given score alone, with no pixels."""

import math
import zlib

import numpy as np

import zoo
from zoo_controls.forest import ForestControl
from zoo_controls.metadata import MOST_VALUES


class Columns(ForestControl):
    """A cell that holds a number is one feature, and each common text is another."""

    def learn_features(self, inputs: zoo.Inputs) -> dict[str, np.ndarray]:
        arrays = {}
        for at, (numbers, codes) in enumerate(_cells(inputs)):
            known = np.isfinite(numbers)
            texts, counts = np.unique(codes[~known], return_counts=True)
            arrays[f"texts_{at}"] = texts[np.argsort(-counts, kind="stable")[:MOST_VALUES]]
            arrays[f"median_{at}"] = np.array([np.median(numbers[known]) if known.any() else 0.0])
        return arrays

    def features(self, inputs: zoo.Inputs) -> np.ndarray:
        features = []
        for at, (numbers, codes) in enumerate(_cells(inputs)):
            features.append(np.where(np.isfinite(numbers), numbers, self.arrays[f"median_{at}"]))
            features.append(codes[:, None] == self.arrays[f"texts_{at}"])
        return np.column_stack(features).clip(-1e30, 1e30).astype(np.float32)


def _cells(inputs: zoo.Inputs) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each column as numbers, NaN where it has none, and as hashes, since safetensors holds no text."""
    columns = (inputs.metadata[name].tolist() for name in sorted(inputs.metadata))
    return [
        (
            np.array(list(map(_number, cells))),
            np.array([zlib.crc32(cell.encode()) for cell in cells], np.int64),
        )
        for cells in columns
    ]


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
