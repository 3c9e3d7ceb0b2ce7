"""What knowing only where lesions usually lie scores."""

import numpy as np

import zoo
from zoo_controls.base import Control

GRID = 28


class Position(Control):
    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        marked = np.flatnonzero(train.regions.marked)
        total = np.zeros((GRID, GRID), np.float32)
        for index in marked.tolist():
            total += train.regions.union(index, GRID)
        self.arrays = {"mean_region": (total / max(len(marked), 1)).clip(0, 1)}

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        # Not offered as probabilities: few reach a half, so the threshold must come from validation data.
        return zoo.Prediction(heatmaps=np.tile(self.arrays["mean_region"], (len(inputs), 1, 1)))
