"""What knowing only where lesions usually lie, and guessing whether there is one, scores."""

import numpy as np

import zoo
from zoo_controls.forest import ForestControl

GRID = 28


class Position(ForestControl):
    """Methods scale their maps by the probability of a lesion, so this does too, from a thumbnail."""

    def features(self, inputs: zoo.Inputs) -> np.ndarray:
        return inputs.images().reshape(len(inputs), -1).astype(np.float32)

    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        super().fit(train, val, context)
        marked = np.flatnonzero(train.regions.marked)
        total = np.zeros((GRID, GRID), np.float32)
        for index in marked.tolist():
            total += train.regions.union(index, GRID)
        self.arrays["mean_region"] = (total / max(len(marked), 1)).clip(0, 1)

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        scores = super().predict(inputs).scores
        assert scores is not None
        lesion = scores[:, self.task.lesion_columns]
        probability = lesion.max(axis=1, initial=0) if self.task.multilabel else lesion.sum(axis=1)
        maps = probability[:, None, None].clip(0, 1) * self.arrays["mean_region"]
        # Not offered as probabilities: few reach a half, so the threshold must come from validation data.
        return zoo.Prediction(heatmaps=maps.astype(np.float32))
