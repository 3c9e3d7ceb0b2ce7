"""What knowing only the class sizes scores."""

import numpy as np

import zoo
from zoo_controls.base import Control, prevalence


class Majority(Control):
    def fit(self, train: zoo.Examples, val: zoo.Examples, context: zoo.Context) -> None:
        self.arrays = {"prevalence": prevalence(train.labels)}

    def predict(self, inputs: zoo.Inputs) -> zoo.Prediction:
        shares = self.arrays["prevalence"]
        chosen = shares > 0.5 if self.task.multilabel else np.arange(len(shares)) == shares.argmax()
        return zoo.Prediction(np.tile(shares, (len(inputs), 1)), decisions=np.tile(chosen, (len(inputs), 1)))
