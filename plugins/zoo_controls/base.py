"""What the controls share."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

import zoo


class Control(zoo.Method):
    """Keeps all that it learns in named arrays. A scan is represented by its middle slice."""

    arrays: dict[str, np.ndarray]

    def save(self, folder: Path) -> None:
        contiguous = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        save_file(contiguous, folder / "control.safetensors")

    def load(self, folder: Path) -> None:
        self.arrays = load_file(folder / "control.safetensors")


def prevalence(labels: np.ndarray) -> np.ndarray:
    """Each class's share of the samples for which it is known."""
    return (labels == 1).sum(axis=0) / np.maximum((labels != zoo.UNKNOWN).sum(axis=0), 1)
